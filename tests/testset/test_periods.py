import datetime as dt
import pickle
from collections import Counter
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import csv, parquet

import fasteval as fe

PERIODS = ("hour", "day", "week", "month", "year")
RANDOM, N = np.random.default_rng(0), 400
TIMES = np.datetime64("2023-12-20T00:00:00") + RANDOM.integers(86400 * 60, size=N)
RESULTS, SITES = RANDOM.random(N), RANDOM.choice(["a", "b"], N)


def start(time, period):
    return {
        "hour": dt.datetime(time.year, time.month, time.day, time.hour),
        "day": time.date(),
        "week": dt.date.fromisocalendar(*time.isocalendar()[:2], 1),
        "month": dt.date(time.year, time.month, 1),
        "year": dt.date(time.year, 1, 1),
    }[period]


def evaluate(by, period, results=None, **options):
    results = np.arange(len(by)) / 7 if results is None else results
    options = {"metrics": "mean", "n_resamples": 0} | options
    return fe.evaluate(y_score=results, by=by, period=period, **options)


def sizes(ev):
    return {segment: ev["mean", segment].n for segment in ev.segments}


@pytest.mark.hypothesis
@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(
        st.none() | st.datetimes(dt.datetime(1900, 1, 1), dt.datetime(2100, 1, 1)), min_size=1
    ),
    st.sampled_from(PERIODS),
)
def test_every_container_gives_the_calendars_periods(times, period):
    texts = [time and time.isoformat() for time in times]
    expected = Counter("(missing)" if time is None else start(time, period) for time in times)
    for column in (times, np.array(times, "M8[ns]"), pa.array(times), texts, pa.array(texts)):
        assert sizes(evaluate(column, period)) == expected


@pytest.mark.parametrize("kind", ["list", "arrow", "text", "pandas", "polars"])
@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Kathmandu"])
def test_times_keep_their_own_zone(kind, zone):
    first = dt.datetime(2024, 11, 2, tzinfo=dt.UTC)  # New York's clocks go back the next day.
    times = [(first + dt.timedelta(minutes=7 * i)).astimezone(ZoneInfo(zone)) for i in range(600)]
    column = pa.array([int(t.timestamp()) for t in times], pa.timestamp("s", zone))
    if kind in ("pandas", "polars"):
        library = pytest.importorskip(kind)
        column = column.to_pandas() if kind == "pandas" else library.from_arrow(column)
    column = {"list": times, "text": pa.array(map(str, times))}.get(kind, column)
    assert sizes(evaluate(column, "day")) == Counter(time.date() for time in times)
    hours = {hour.isoformat(): n for hour, n in sizes(evaluate(column, "hour")).items()}
    assert hours == Counter(time.replace(minute=0).isoformat() for time in times)


@pytest.mark.parametrize("crossed", [True, False])
@pytest.mark.parametrize("route", ["csv", "parquet", "stream", "dask", "accumulator", "compare"])
def test_every_route(route, crossed, tmp_path):
    table = pa.table({"time": TIMES, "site": SITES, "a": RESULTS, "b": RESULTS / 2})
    options = {"metrics": "mean", "period": "week", "crossed": crossed, "n_resamples": 0}
    columns, data = {"y_score": "a", "by": ["time", "site"]}, tmp_path / route
    if route in ("csv", "parquet"):
        (csv.write_csv if route == "csv" else parquet.write_table)(table, data)
    elif route == "dask":
        data = pytest.importorskip("dask.dataframe").from_pandas(table.to_pandas(), npartitions=3)
    else:
        data = table.to_reader(150)
    if route == "accumulator":
        acc = fe.Accumulator(**options)
        for batch in data:
            acc = pickle.loads(pickle.dumps(acc))
            acc.update(data=batch, **columns)
        found = list(acc.result())
    elif route == "compare":
        cmp = fe.compare(data=data, **columns | {"y_score": ["a", "b"]}, **options)
        found = [own.baseline_estimate for own in cmp]
    else:
        found = list(fe.evaluate(data=data, **columns, **options))
    weeks = [start(time, "week") for time in TIMES.tolist()]
    expected = evaluate({"time": weeks, "site": SITES}, None, RESULTS, crossed=crossed)
    assert [own.segment for own in found] == [own.segment for own in expected]
    assert [own.value for own in found] == pytest.approx([own.value for own in expected])


def test_a_file_may_have_more_times_than_there_may_be_segments(tmp_path):
    times = np.datetime64("2024-01-01T00:00:00") + np.arange(120_000)
    csv.write_csv(pa.table({"t": times, "r": np.ones(len(times))}), tmp_path / "a.csv")
    ev = evaluate("t", "day", "r", data=tmp_path / "a.csv")
    assert list(sizes(ev).values()) == [86_400, 33_600]


def test_any_time_finds_its_period():
    ev = evaluate(TIMES, "month")
    for time in ("2024-01-01", dt.datetime(2024, 1, 31, 23), np.datetime64("2024-01-15")):
        assert ev["mean", time].segment == dt.date(2024, 1, 1)
    assert ev.contrast("2024-01-01").reference == dt.date(2024, 1, 1)


@pytest.mark.parametrize(
    ("by", "period", "message"),
    [
        (None, "day", "as `by`"),
        (TIMES[:2], "quarter", "cannot be 'quarter'"),
        ([1700000000, 1700000001], "day", "no column of `by`"),
        (["01/02/2024", "02/02/2024"], "day", "2024-03-31"),
        (["2024-01-02", "soon"], "day", "'soon'"),
        (pa.array(["2024-01-02", "2024-02-30"]), "day", "2024-02-30"),
    ],
)
def test_refusals(by, period, message):
    with pytest.raises(fe.InputError, match=message):
        evaluate(by, period, [0.1, 0.2])


def test_times_are_drawn_as_a_line_with_its_band():
    figure = pytest.importorskip("matplotlib.figure")
    times = np.where(RESULTS > 0.95, np.datetime64("NaT"), TIMES)
    ev = evaluate(times, "week", RESULTS, n_resamples=200, rng=0)
    models = {"a": RESULTS, "b": RESULTS**2}
    cmp = fe.compare(y_score=models, metrics="mean", by=times, period="week", rng=0)
    weeks = ev.segments[:-1]
    for result, key in ((ev, ()), (ev.contrast(), ()), (cmp, ("b",))):
        ax = result.plot(figure.Figure().add_subplot())
        points = [result[*key, "mean", week] for week in weeks]
        assert list(ax.lines[-1].get_xdata()) == weeks
        assert list(ax.lines[-1].get_ydata()) == [own.value for own in points]
        heights = set(ax.collections[0].get_paths()[0].vertices[:, 1])
        assert heights == {bound for own in points for bound in (own.low, own.high)}
        assert "no time" in ax.get_xlabel()
    crossed = evaluate({"time": TIMES, "site": SITES}, "month", RESULTS)
    legend = crossed.plot(figure.Figure().add_subplot()).get_legend()
    assert [text.get_text() for text in legend.texts] == ["mean, a", "mean, b"]


def test_the_page_has_the_line(tmp_path):
    pytest.importorskip("matplotlib")
    pytest.importorskip("jinja2")
    for by, is_drawn in ((TIMES.astype("M8[M]"), True), (SITES, False)):
        fe.report(evaluate(by, None, RESULTS), tmp_path / "page.html")
        assert ("mean over time" in (tmp_path / "page.html").read_text("utf-8")) == is_drawn


@pytest.mark.parametrize("n", [10_001, 100_001])
def test_too_many_times_ask_for_a_period(n, tmp_path):
    table = pa.table({"result": np.ones(n), "time": TIMES[0] + np.arange(n)})
    parquet.write_table(table, path := tmp_path / "log.parquet")
    with pytest.raises(fe.InputError, match='period="month"'):
        fe.evaluate(y_score="result", metrics="mean", by="time", data=path)
