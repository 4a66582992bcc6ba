"""What every result promises: immutability, pickling and each output form."""

import copy
import json
import pickle

import numpy as np
import pytest

import fasteval as fe
from fasteval._show.progress import Progress


def curve():
    return fe.roc_curve(["no", "yes", "no"], [0.1, 0.7, 0.7], pos_label="yes")


MAKERS = {
    "matrix": lambda: fe.confusion_matrix(["a", "b", "c"], ["a", "c", "c"]),
    "batch": lambda: fe.Confusion.from_counts(tp=[1, 2], fn=3, fp=4, tn=5.5),
    "curve": curve,
    "weighted curve": lambda: fe.roc_curve([0, 1], [1, 2], sample_weight=[0.5, 2]),
    "family": lambda: fe.Curve(curve().confusion),
    "point": lambda: curve().best_threshold(),
}


@pytest.fixture(params=MAKERS)
def result(request):
    return MAKERS[request.param]()


@pytest.mark.parametrize(
    "clone", [lambda r: r, copy.deepcopy, lambda r: pickle.loads(pickle.dumps(r))]
)
def test_immutable_also_when_copied(result, clone):
    twin = clone(result)
    assert (twin.to_dicts(), repr(twin)) == (result.to_dicts(), repr(result))
    for name in (name for name in dir(twin) if not name.startswith("_")):
        with pytest.raises(AttributeError):
            setattr(twin, name, 0)
        with pytest.raises(AttributeError):
            delattr(twin, name)
        value = getattr(twin, name)
        assert not (isinstance(value, np.ndarray) and value.flags.writeable), name


def test_json_holds_the_rows(result):
    rows = result.to_dicts()
    assert {type(v) for row in rows for v in row.values()} <= {int, float, str, type(None)}
    expected = [{k: "Infinity" if v == np.inf else v for k, v in row.items()} for row in rows]
    assert json.loads(result.to_json(), parse_constant=pytest.fail) == expected


def test_frames_hold_the_rows(result):
    pytest.importorskip("pandas")
    pytest.importorskip("polars")
    assert result.to_pandas().to_dict("records") == result.to_dicts()
    assert result.to_polars().to_dicts() == result.to_dicts()


@pytest.mark.parametrize("first", [2**53, -(2**60), 2**63])
def test_long_integer_segments_stay_apart_in_pandas(first):
    pytest.importorskip("pandas")
    found = fe.evaluate(
        y_score=[0, 1] * 2, metrics="mean", by=[first] * 2 + [first + 1] * 2, n_resamples=0
    )
    assert found.to_pandas()["segment"].tolist() == [None, first, first + 1]


def test_undefined_rates_are_null():
    with pytest.warns(fe.UndefinedMetricWarning):
        rows = json.loads(fe.roc_curve([0], [1]).to_json(), parse_constant=pytest.fail)
    assert [row["tpr"] for row in rows] == [None, None]


def test_thresholds_keep_their_digits():
    huge = fe.roc_curve([0, 1], [2**60, 2**60 + 1])
    assert json.loads(huge.to_json())[1]["threshold"] == 2**60 + 1
    assert "0.123456789" in repr(fe.roc_curve([0, 1], [0, 0.123456789]))
    extended = fe.roc_curve([0, 1], np.array([1, 2], np.longdouble))
    assert [row["threshold"] for row in json.loads(extended.to_json())] == ["Infinity", 2, 1]


def test_each_form_of_a_matrix():
    cm = fe.Confusion.from_counts(tp=9, fn=10, fp=1234, tn=15)
    assert repr(cm).splitlines() == [
        "Confusion matrix",
        "truth / predicted   0      1",
        "-----------------  --  -----",
        "0                  15  1,234",
        "1                  10      9",
        "Positive class: 1.",
    ]
    assert "| 0                 | 15 | 1,234 |" in cm.to_markdown()
    assert r"0                 & 15 & 1,234 \\" in cm.to_latex()
    assert '<td style="text-align:right">1,234</td>' in cm._repr_html_()
    assert cm.to_dicts()[1] == {"truth": 0, "predicted": 1, "count": 1234}


@pytest.mark.parametrize("show", [True, False, None])
def test_progress_goes_to_stderr_when_asked_for(show, capsys):
    with Progress("Resampling", 2, show) as progress:
        progress.advance(2)
    out, err = capsys.readouterr()
    assert (out, "Resampling" in err) == ("", bool(show))


def test_polars_holds_times_across_a_change_of_the_clocks_and_beside_other_values():
    pytest.importorskip("polars")
    pd = pytest.importorskip("pandas")
    hours = pd.date_range("2023-10-29", periods=3, freq="h", tz="UTC")
    times = pd.Series(hours.repeat(20).tz_convert("Europe/Berlin"))

    def segments(by, **options):
        given = {"y_score": np.arange(60) % 2, "metrics": "mean", "n_resamples": 0}
        return fe.evaluate(**given, by=by, **options).to_polars()["segment"].to_list()[1:]

    assert segments(times, period="hour") == list(hours)
    assert segments(times.where(times.index > 4), period="day") == ["2023-10-29", "(missing)"]
    assert segments({"day": times}, period="day", crossed=False) == [["day", "2023-10-29"]]
