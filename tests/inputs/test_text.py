"""Text labels, segments and ids in each container, against Python's own comparison of strings."""

import tracemalloc
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fasteval as fe
from tests.batches.common import quietly


def library(name):
    return pytest.importorskip(name)


def scattered(texts):
    """Chunks that start within their buffers."""
    cells = pa.array(["before", *texts], pa.string())
    return pa.chunked_array([cells[1:3], cells[3:3], cells[3:]])


FORMS = {
    "list": list,
    "distinct objects": lambda texts: np.array([t and t.encode().decode() for t in texts], object),
    "fixed width": lambda texts: np.array(texts),
    "variable width": lambda texts: np.array(texts, np.dtypes.StringDType(na_object=None)),
    "arrow": scattered,
    "large": lambda texts: pa.array(texts, pa.large_string()),
    "views": lambda texts: pa.array(["before", *texts], pa.string_view())[1:],
    "dictionary": lambda texts: scattered(texts).dictionary_encode(),
    "pandas": lambda texts: library("pandas").Series(texts, dtype="string[pyarrow]"),
    "pandas objects": lambda texts: library("pandas").Series(texts, dtype="string[python]"),
    "pandas categories": lambda texts: library("pandas").Series(texts, dtype="category"),
    "polars": lambda texts: library("polars").Series(texts),
    "polars categories": lambda texts: (pl := library("polars")).Series(texts).cast(pl.Categorical),
}
# Texts that share long starts, and end on either side of each word that the hash reads.
TEXTS = st.builds(
    lambda n, end: "x" * n + end,
    st.sampled_from([0, 6, 7, 11, 12, 14, 15, 16, 31, 40]),
    st.text("abé日😀", min_size=1, max_size=2),
)
CASES = st.tuples(
    st.lists(TEXTS, min_size=2, max_size=30, unique=True),
    st.sampled_from([50, 5000]),
    st.booleans(),
    st.integers(0, 999),
)


def drawn(names, n, has_gaps, seed):
    choices = np.array([*names, *[None] * has_gaps], object)
    return choices[np.random.default_rng(seed).integers(0, len(choices), (2, n))].tolist()


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=12)
@given(CASES)
def test_labels_and_segments_are_counted(form, case):
    (truth, called), names = drawn(*case), case[0]
    pairs = Counter(zip(truth, called, strict=True))
    found = fe.confusion_matrix(*map(FORMS[form], (truth, called)), labels=names, nan_policy="omit")
    assert found.matrix.tolist() == [[pairs[one, other] for other in names] for one in names]
    ones = np.ones(len(truth))
    means = fe.evaluate(y_score=ones, by=FORMS[form](truth), metrics="mean", n_resamples=0)
    assert {e.segment: e.n for e in list(means)[1:]} == Counter(t or "(missing)" for t in truth)


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=12)
@given(CASES)
def test_ids_form_the_groups_that_numbers_would(form, case):
    ids, _ = drawn(*case)
    numbers = [np.nan if own is None else case[0].index(own) for own in ids]
    rng = np.random.default_rng(0)
    truth, scores = rng.integers(0, 2, len(ids)), rng.random(len(ids))
    options = {"y_score": scores, "metrics": "group_auc", "n_resamples": 0, "nan_policy": "omit"}
    found, expected = (
        quietly(fe.evaluate, truth, groups=own, **options)["group_auc"]
        for own in (FORMS[form](ids), numbers)
    )
    assert (found.n, found.value) == (expected.n, pytest.approx(expected.value, nan_ok=True))


@pytest.mark.parametrize("form", FORMS)
def test_a_group_spans_batches_in_different_containers(form):
    ids = [f"{'é' * (i % 11)}user {i}" for i in range(5000)]
    results = np.random.default_rng(0).random(5000)
    acc = fe.Accumulator(metrics="mean", n_resamples=50, rng=0)
    acc.update(y_score=results, groups=ids)
    acc.update(y_score=-results, groups=FORMS[form](ids))
    # Each group adds up to 0, as does every resample, unless some group has come apart.
    assert abs(quietly(acc.result)["mean"].replicates).max() < 1e-12


@pytest.mark.parametrize("form", ["list", "arrow", "pandas objects", "polars"])
def test_one_long_text_does_not_widen_every_row(form):
    ids = FORMS[form](["x" * 100_000, *map("user {}".format, range(9999))])
    truth, options = np.arange(10_000) % 2, {"metrics": "accuracy", "n_resamples": 0}
    fe.evaluate(truth, y_pred=truth, groups=ids, **options)
    tracemalloc.start()
    fe.evaluate(truth, y_pred=truth, groups=ids, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6
