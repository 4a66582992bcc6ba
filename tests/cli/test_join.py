"""Truth and predictions in separate files."""

import numpy as np
import pytest

from fasteval._inputs import limits

SOLUTION, SUBMISSION = "Id,Outcome\n1,0\n2,1\n3,1\n4,0\n", "id;Outcome\n4;1\n1.0;1\n2;1\n3;0\n"
NAMED = "--truth solution.Outcome --pred submission.Outcome"


@pytest.fixture
def joined(run, save):
    def command(submission=SUBMISSION, flags=NAMED, solution=SOLUTION):
        other = ["--join", save(submission, "submission.csv"), "--on", "Id"]
        shown = "--metric accuracy --resamples 0 --format json"
        return run("evaluate", save(solution, "solution.csv"), other, flags, shown)

    return command


def test_rows_are_matched_by_key(joined):
    assert joined().json["rows"][0]["value"] == 0.25


@pytest.mark.parametrize(
    ("submission", "message"),
    [
        (SUBMISSION + "2;0\n", "row 4 of"),
        (SUBMISSION + "2;0\n", "share 1 key"),
        (SUBMISSION + "5;0\n6;1\n", "0 of 4 rows"),
        (SUBMISSION.replace("4;", "04;"), "1 of 4 rows"),
        (SUBMISSION.replace("3;0", "3;"), "no value in row 5 of"),
        ("key,Outcome\n1,0\n", "no column 'Id'"),
    ],
)
def test_bad_keys_and_cells_are_named(joined, submission, message):
    outcome = joined(submission)
    assert (outcome.code, message in outcome.err) == (2, True), outcome.err


def test_unmatched_rows_are_dropped_on_request(joined):
    answer = joined(SUBMISSION.replace("4;", ";"), f"{NAMED} --drop-missing").json
    assert answer["rows"][0]["value"] == pytest.approx(1 / 3)
    assert "The keys of 1 of 4 rows" in answer["warnings"][0]
    assert answer["n_omitted"] == 2


def test_a_name_in_both_files_needs_its_stem(joined):
    assert "'submission.Outcome'" in joined(flags="--truth Outcome --pred Outcome").err


def test_a_column_is_not_compared_with_itself(run, save):
    for flag in ("--pred outcome", "--score Outcome"):
        assert "--join" in run("evaluate", save(SOLUTION), "--truth Outcome", flag).err


def test_a_join_too_large_is_refused(joined, monkeypatch):
    monkeypatch.setattr(limits, "usable_memory", lambda: 200)
    assert "too large to match" in joined().err


def test_shuffled_files_give_the_result_of_one(run, save):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 300)
    a, b = rng.normal(y, 1), rng.normal(y, 2)

    def file(name, header, *columns, order=range(300)):
        lines = (",".join([f"k{i}", *(str(c[i]) for c in columns)]) for i in order)
        return save("\n".join([header, *lines]), name)

    others = [
        file(f"{n}.csv", f"k,{n}", c, order=rng.permutation(300))
        for n, c in zip("ab", (a, b), strict=True)
    ]
    flags = "--truth y --score a --score b --seed 0 --resamples 200 --format json"
    apart = run("compare", file("y.csv", "k,y", y), ["--join", *others], "--on k", flags)
    assert apart.json == run("compare", file("all.csv", "k,y,a,b", y, a, b), flags).json


@pytest.mark.parametrize(
    ("kind", "keys", "written"),
    [
        ("ubigint", [2**64 - 1, 2**63, 7], None),
        ("bigint", [2**63 - 1, -(2**63), 0], None),
        ("double", [7.0, 2.5, -1.0], ["7", "2.5", "-1.0"]),
        ("varchar", ["007", "7", "\u00e9"], [" 007", "7.0", "e\u0301 "]),
    ],
)
def test_keys_match_between_typed_and_text_files(run, save, parquet, kind, keys, written):
    rows = ", ".join(f"('{key}'::{kind}, {label})" for label, key in enumerate(keys))
    truth = parquet(f"select * from (values {rows}) t(k, y)")
    lines = [f"{key},{label}\n" for label, key in enumerate(written or keys)]
    other = ["--join", save("".join(["k,p\n", *reversed(lines)]))]
    flags = "--on k --truth y --pred p --metric accuracy --resamples 0 --format json"
    assert run("evaluate", truth, other, flags).json["rows"][0]["value"] == 1
