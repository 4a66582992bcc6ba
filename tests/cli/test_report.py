import pytest

pytest.importorskip("matplotlib")
pytest.importorskip("jinja2")

ROWS = "set,y,<q>,new\n" + "".join(f"s{i},{i % 2},{i % 2},{1 - i % 2 + i / 9}\n" for i in range(12))


@pytest.mark.parametrize(
    ("command", "flags", "code"),
    [
        ("evaluate", "--truth y --pred y --by <q> --metric accuracy", 0),
        ("compare", "--truth y --score <q> --score new --margin 0 --resamples 0", 4),
        ("rank", "--dataset set", 0),
    ],
)
def test_a_report_is_written_beside_the_usual_output(run, save, tmp_path, command, flags, code):
    page, flags = (
        tmp_path / "page.html",
        f"{flags} --format csv" + " --seed 1" * (command != "rank"),
    )
    outcome = run(command, save(ROWS), flags, ["--report", page])
    assert (outcome.code, outcome.out) == (code, run(command, save(ROWS), flags).out)
    html = page.read_text("utf-8")
    assert "<table" in html
    assert "<q>" not in html
    assert command == "evaluate" or "&lt;q&gt;" in html
