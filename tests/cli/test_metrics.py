"""`fasteval metrics`, and the names that it lists."""

import re

import numpy as np
import pytest

import fasteval as fe
from fasteval._cli import main
from tests.cli.conftest import EXAMPLE
from tests.testset.common import scored


@pytest.fixture
def listed(capsys):
    """Each metric's name, then its aliases."""
    with pytest.raises(SystemExit) as stopped:
        main(["metrics"])
    assert stopped.value.code == 0
    lines = re.findall(r"^(.*?) +(?:labels|scores|probabilities)  ", capsys.readouterr().out, re.M)
    return [line.replace(",", " ").split() for line in lines]


def test_every_listed_name_works_and_its_aliases_give_the_same_value(listed):
    y, p = scored(2000)
    assert ["roc_auc", "auroc", "c_statistic"] in listed
    assert ["average_precision", "pr_auc", "auprc"] in listed
    listed.remove(["hamming_loss"])
    for names in listed:
        scores = p if names[0].startswith("mean") else np.transpose([1 - p, p])
        found = fe.evaluate(
            y,
            y_score=scores,
            threshold=0.5,
            groups=np.arange(2000) % 50,
            metrics=names,
            n_resamples=0,
        )
        assert all(found[name].value == found[names[0]].value != 0 for name in names)


def test_every_listed_name_is_documented(listed):
    page = EXAMPLE.with_name("metrics.md").read_text("utf-8")
    names = {name.partition("=")[0] for names in listed for name in names}
    assert len(names) > 30
    assert {name for name in names if not re.search(f"`{name}[`=]", page)} == set()


@pytest.mark.parametrize(("typed", "guess"), [("nonsense", ""), ("prauc", "'pr_auc'")])
def test_an_unknown_metric_points_to_the_list(run, save, typed, guess):
    done = run("evaluate", save("y,s\n0,1\n1,2\n"), "--truth y --score s --metric", typed)
    assert done.code == 2
    assert "'fasteval metrics' lists every metric" in done.err
    assert guess in done.err
    assert " more" not in done.err


def test_a_metric_of_ones_own_keeps_a_name_that_is_also_an_alias():
    y, p = scored(200)
    own = fe.Metric("pr_auc", lambda cm: cm.tp)
    options = {"threshold": 0.5, "metrics": [own, "average_precision"], "n_resamples": 0}
    assert fe.evaluate(y, y_score=p, **options)["pr_auc"].value == (y * (p >= 0.5)).sum()
