"""Many segments, many classes and many labels, beside peers that give the values alone."""

import numpy as np
import pytest

import fasteval as fe
from bench.cases import Case, Peer
from bench.results import Ratio, best_times

metrics = pytest.importorskip("sklearn.metrics")


def check(found, title, ours, peer, repeat=3):
    times = best_times(ours, peer.run, repeat=repeat)
    found.on_tables.append(ratio := Ratio(Case(title, None, 0, ours, (peer,)), peer, *times))
    assert not ratio.is_short, f"{ratio.times:.3g} x"


def one_auc(truth, scores, floor):
    return Peer(
        "scikit-learn, one AUC", "sklearn", lambda: metrics.roc_auc_score(truth, scores), floor
    )


def segmented(n, n_segments):
    rng = np.random.default_rng(0)
    truth = rng.random(n) < 0.23
    return truth, rng.normal(size=n) + 1.3 * truth, rng.integers(n_segments, size=n), rng


@pytest.mark.parametrize("n_segments", [1000, 10_000])
def test_values_in_segments(found, n_segments):
    pl, bearings = pytest.importorskip("polars"), pytest.importorskip("polarbearings")
    truth, scores, by, _ = segmented(3_000_000, n_segments)
    frame = pl.DataFrame({"truth": truth.astype(np.int8), "score": scores, "by": by})

    def ours():
        return fe.evaluate(
            "truth", y_score="score", by="by", data=frame, metrics="roc_auc", n_resamples=0
        )

    def theirs():
        return frame.group_by("by").agg(bearings.roc_auc("truth", "score"))

    assert [own.value for own in ours()][1:] == pytest.approx(theirs().sort("by")[:, 1].to_list())
    peer = Peer("polarbearings", "polarbearings", theirs, 1.5)
    check(found, f"AUC values of 3,000,000 rows in {n_segments:,} segments", ours, peer, repeat=5)


@pytest.mark.parametrize(("n_segments", "floor"), [(1000, 0.5), (10_000, 0.33)])
def test_intervals_in_segments(found, n_segments, floor):
    truth, scores, by, _ = segmented(3_000_000, n_segments)

    def ours():
        return fe.evaluate(truth, y_score=scores, by=by, metrics="roc_auc")

    one, expected = ours()["roc_auc", 7], metrics.roc_auc_score(truth[by == 7], scores[by == 7])
    assert one.low < one.value == pytest.approx(expected)
    title = f"AUCs with intervals, 3,000,000 rows in {n_segments:,} segments"
    check(found, title, ours, one_auc(truth, scores, floor))


def test_a_review_of_two_models(found):
    truth, scores, by, rng = segmented(10_000_000, 30)
    models = {"old": scores, "new": scores + 0.3 * rng.normal(size=len(by))}
    models = {name: 1 / (1 + np.exp(1.5 - own)) for name, own in models.items()}
    weights, users = rng.uniform(0.5, 2, len(by)), rng.integers(1_000_000, size=len(by))
    names = ["roc_auc", "average_precision", "log_loss", "brier"]

    def ours():
        return fe.compare(
            truth, y_score=models, metrics=names, by=by, groups=users, sample_weight=weights
        )

    rows = by == 7
    expected = metrics.roc_auc_score(truth[rows], models["new"][rows], sample_weight=weights[rows])
    assert ours()["new", "roc_auc", 7].model_estimate.value == pytest.approx(expected)
    title = "Two models, four metrics, groups, weights and 30 segments, 10,000,000 rows"
    check(found, title, ours, one_auc(truth, scores, 2))


def test_a_thousand_classes(found):
    rng = np.random.default_rng(0)
    truth = rng.integers(1000, size=50_000)
    predicted = np.where(rng.random(len(truth)) < 0.8, truth, rng.integers(1000, size=len(truth)))

    def ours():
        return fe.evaluate(truth, y_pred=predicted, metrics=["precision[*]", "recall[*]", "f1[*]"])

    def theirs():
        return metrics.classification_report(truth, predicted, output_dict=True)

    assert ours()["f1[7]"].value == pytest.approx(theirs()["7"]["f1-score"])
    peer = Peer("scikit-learn, values alone", "sklearn", theirs, 0.5)
    check(found, "Precision, recall and F1 of 1,000 classes, 50,000 rows", ours, peer, repeat=7)


def test_five_hundred_labels(found):
    rng = np.random.default_rng(0)
    truth = rng.random((20_000, 500)) < rng.uniform(0.01, 0.1, 500)
    scores = rng.normal(size=truth.shape) + 2 * truth

    def ours():
        (own,) = fe.evaluate(
            truth, y_score=scores, multilabel=True, metrics="average_precision_macro"
        )
        return own

    def theirs():
        return metrics.average_precision_score(truth, scores)

    assert ours().low < ours().value == pytest.approx(theirs())
    peer = Peer("scikit-learn, value alone", "sklearn", theirs, 1.5)
    check(found, "Mean average precision of 20,000 rows by 500 labels", ours, peer)
