"""Text labels, ids and segments, beside Polars' own count and beside the same table as integers."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fasteval as fe
from bench.cases import Case, Peer
from bench.results import Ratio, best_times, duration

pl = pytest.importorskip("polars")

N, N_USERS = 3_000_000, 300_000
LIBRARIES = {"Arrow": lambda table: table, "pandas": pa.Table.to_pandas, "Polars": pl.from_arrow}
NAMES = {
    "label": ["legitimate", "fraud"],
    "call": ["legitimate", "fraud"],
    "user": [f"user-{number:08x}" for number in range(N_USERS)],
    "country": [f"country {number:02}" for number in range(30)],
}

each_library = pytest.mark.parametrize("library", LIBRARIES)


@pytest.fixture(scope="module")
def tables():
    """The same rows with text, and with integers."""
    rng = np.random.default_rng(0)
    label = (rng.random(N) < 0.3).astype(np.int64)
    old = rng.standard_normal(N, np.float32) + label.astype(np.float32)
    columns = {
        "label": label,
        "call": (old > 0.5).astype(np.int64),
        "old": old,
        "new": old + 0.3 * rng.standard_normal(N, np.float32),
        "user": rng.integers(N_USERS, size=N),
        "country": rng.integers(30, size=N),
    }
    text = {name: pa.array(own).take(columns[name]) for name, own in NAMES.items()}
    return pa.table(columns | text), pa.table(columns)


def against_integers(found, title, call, text, integers, most, repeat=15):
    ours, plain = call(text, "fraud"), call(integers, 1)
    for one, other in zip(ours, plain, strict=True):
        assert abs(one.value - other.value) <= one.error_bound + other.error_bound + 1e-12
        assert one.standard_error == pytest.approx(other.standard_error, rel=0.15)
    times = best_times(lambda: call(text, "fraud"), lambda: call(integers, 1), repeat=repeat)
    ratio = times[0] / times[1]
    found.text.append((title, *map(duration, times), f"{ratio:.2f}", f"{most:g}"))
    assert ratio <= most


@each_library
def test_accuracy_of_text_labels(found, tables, library):
    data, frame = LIBRARIES[library](tables[0]), pl.from_arrow(tables[0])

    def ours():
        return fe.evaluate("label", y_pred="call", metrics="accuracy", data=data)["accuracy"]

    def theirs():
        return frame.group_by("label", "call").len()

    n_right = theirs().filter(pl.col("label") == pl.col("call"))["len"].sum()
    assert ours().low < ours().value == n_right / N < ours().high
    peer = Peer("Polars' count of the pairs", "polars", theirs, 0.5)
    case = Case(f"Accuracy of 3,000,000 text labels, from {library}", None, 0, ours, (peer,))
    found.on_tables.append(ratio := Ratio(case, peer, *best_times(ours, theirs)))
    assert not ratio.is_short, f"{ratio.times:.3g} x"


@each_library
def test_auc_by_text_ids(found, tables, library):
    def call(data, _):
        return fe.evaluate("label", y_score="old", groups="user", metrics="roc_auc", data=data)

    text = tables[1].drop_columns("user").append_column("user", tables[0]["user"])
    title = f"AUC of 3,000,000 rows by 300,000 users, from {library}"
    against_integers(found, title, call, *map(LIBRARIES[library], (text, tables[1])), 2)


@pytest.mark.parametrize("library", [*LIBRARIES, "Parquet"])
def test_a_streamed_comparison(found, tables, library, monkeypatch, tmp_path):
    def saved(table):
        path = tmp_path / f"{table['user'].type}.parquet"
        pq.write_table(table, path)
        return path

    def call(data, positive):
        options = {"groups": "user", "by": "country", "metrics": "roc_auc", "pos_label": positive}
        return fe.compare("label", y_score=["old", "new"], data=data, **options)

    # A small machine would stream these rows.
    monkeypatch.setattr("fasteval._inputs.limits.usable_memory", lambda: 2 * 10**8)
    title = f"Two AUCs by user and in 30 countries, streamed from {library}"
    against_integers(found, title, call, *map(LIBRARIES.get(library, saved), tables), 1.5, repeat=3)
