import pytest

pytest.importorskip("matplotlib")
pytest.importorskip("jinja2")

ROWS = "set,y,<q>,new\n" + "".join(f"s{i},{i % 2},{i % 2},{1 - i % 2 + i / 9}\n" for i in range(12))


@pytest.mark.parametrize(
    ("command", "flags", "code"),
    [
        ("evaluate", "--truth y --pred <q> --by <q> --metric accuracy", 0),
        ("compare", "--truth y --score <q> --score new --gate roc_auc=0", 3),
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


@pytest.mark.parametrize("argument", ["data.csv", "*.csv", "**/d*", "~/*.csv", "-"])
@pytest.mark.parametrize("report", ["data.csv", "link.html"])
def test_a_report_never_overwrites_an_input(run, save, tmp_path, monkeypatch, argument, report):
    path = save("y,s\n0,1\n1,2\n")
    (tmp_path / "link.html").hardlink_to(path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    with open(path) as redirected:
        monkeypatch.setattr("sys.stdin", redirected)
        done = run("evaluate", argument, "--truth y --score s --report", report)
        assert redirected.read() == "y,s\n0,1\n1,2\n"
    assert done.code == 2
    assert "would overwrite the input" in done.err


def test_a_report_has_its_title_and_the_threshold_that_was_asked_for(run, save, tmp_path):
    page, flags = tmp_path / "page.html", "--truth y --score new --resamples 0"
    run(
        "evaluate",
        save(ROWS),
        flags,
        "--criterion youden",
        ["--report", page, "--title", "<b> & c"],
    )
    html = page.read_text("utf-8")
    assert "<h1>&lt;b&gt; &amp; c</h1>" in html
    assert "The best threshold" in html
    assert "Columns: y (truth); new (scores)." in html
    run("evaluate", save(ROWS), flags, ["--report", page])
    assert "est threshold" not in page.read_text("utf-8")
    assert "Add --report" in run("evaluate", save(ROWS), flags, "--title c").err
