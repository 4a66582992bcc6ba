"""Every metric against the oracles: on the data as they are, and inside single resamples."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fasteval as fe
from tests import oracles
from tests.counts.common import close
from tests.oracles import AVERAGES, LABEL_METRICS, LOSS_METRICS, SCORE_METRICS, with_average
from tests.testset.common import (
    DESIGNS,
    assert_are_resamples,
    design,
    in_numpy,
    observed_weights,
    quiet,
    rival,
    scored,
)

pytestmark = quiet

ALL = SCORE_METRICS + LABEL_METRICS
OF_LABELS = oracles.OVERALL_METRICS + [
    with_average(name, average) for name in oracles.PER_CLASS_METRICS for average in AVERAGES
]
OF_CLASS_SCORES = LOSS_METRICS + [
    with_average(name, average) for name in oracles.RANKING_METRICS for average in AVERAGES
]
FEW = {"n_resamples": 70, "method": "percentile", "rng": 0}
CHECKED = (0, 37, 69)

rows = st.lists(
    st.tuples(st.integers(0, 1), st.integers(0, 8), st.integers(0, 8)), min_size=2, max_size=14
).map(lambda drawn: np.array(drawn).T)


def two_class_value(name, y, scores, weights):
    if name in SCORE_METRICS:
        return oracles.score_value(name, y, scores, weights)
    return oracles.label_value(name, y, (scores >= 0.5).astype(int), weights)


def probes(truth, predicted):
    """Metrics that show the weight in each of these cells, and so what a resample drew."""
    return [
        fe.Metric(f"cell {t} {p}", lambda cm, t=t, p=p: cm.matrix[..., t, p])
        for t, p in zip(truth, predicted, strict=True)
    ]


def drawn_weights(estimates):
    return np.array([estimate.replicates for estimate in estimates]).T


@given(rows, st.sampled_from(DESIGNS), st.sampled_from([0, 2]), st.booleans())
def test_two_classes(columns, names, n_resamples, with_losses):
    y, scores, options = columns[0], columns[1] / 8, design(names, columns[0])
    metrics = [name for name in ALL if with_losses or name not in LOSS_METRICS]
    ev = fe.evaluate(
        y, y_score=scores, threshold=0.5, metrics=metrics, n_resamples=n_resamples, **options
    )
    weights = observed_weights(options, len(y))
    for name in metrics:
        assert ev[name].value == close(two_class_value(name, y, scores, weights)), name
        assert len(ev[name].replicates) == n_resamples


@given(rows, st.sampled_from(DESIGNS), st.sampled_from([0, 2]))
def test_a_difference_is_the_model_less_the_baseline(columns, names, n_resamples):
    y, old, new, options = columns[0], columns[1] / 8, columns[2] / 8, design(names, columns[0])
    cmp = fe.compare(
        y,
        y_score={"new": new, "old": old},
        baseline="old",
        threshold=0.5,
        metrics=ALL,
        n_resamples=n_resamples,
        **options,
    )
    weights = observed_weights(options, len(y))
    for name in ALL:
        before, after = (two_class_value(name, y, scores, weights) for scores in (old, new))
        d = cmp["new", name]
        assert [d.baseline_estimate.value, d.model_estimate.value] == close([before, after]), name
        assert d.value == close(after - before), name


@pytest.mark.parametrize("name", ALL)
def test_a_metric_does_not_depend_on_its_company(name):
    y, scores = scored(60, digits=1)
    alone = fe.evaluate(y, y_score=scores, threshold=0.5, metrics=name, **FEW)
    assert alone[name].value == close(two_class_value(name, y, scores, None))


@pytest.mark.parametrize("names", DESIGNS)
def test_score_metrics_inside_resamples(names):
    y, old = scored(24, digits=1)
    new, own_label, options = rival(old), np.arange(24), design(names, y)
    shown = probes(y, own_label)
    options |= {"metrics": [*SCORE_METRICS, *shown], "pos_label": 1, **FEW}
    ev = fe.evaluate(y, y_pred=own_label, y_score=old, **options)
    cmp = fe.compare(
        y, y_pred={"old": own_label, "new": own_label}, y_score={"old": old, "new": new}, **options
    )
    paired = {d.metric: d for d in cmp}
    for scores, estimates in [
        (old, {e.metric: e for e in ev}),
        (old, {name: d.baseline_estimate for name, d in paired.items()}),
        (new, {name: d.model_estimate for name, d in paired.items()}),
    ]:
        weights = drawn_weights(estimates[probe.name] for probe in shown)
        assert_are_resamples(weights, y, options)
        for name in SCORE_METRICS:
            expected = oracles.score_value(name, y, scores, weights[-1])
            assert estimates[name].replicates[-1] == close(expected), name
        for name, values in in_numpy(y, scores, weights).items():
            if name in SCORE_METRICS:
                assert estimates[name].replicates == close(values), name
    assert not any(paired[probe.name].replicates.any() for probe in shown)  # the same resamples
    for d in cmp:
        assert d.replicates == close(d.model_estimate.replicates - d.baseline_estimate.replicates)


@pytest.mark.parametrize("names", ["plain", "stratify", "groups sample_weight frequency"])
@pytest.mark.parametrize("k", [2, 3, 6])
def test_label_metrics_inside_resamples(k, names):
    rng = np.random.default_rng(k)
    y = np.arange(60) % k
    predicted = np.where(rng.random(60) < 0.5, y, rng.integers(0, k, 60))
    cells = np.unique([y, predicted], axis=1)
    options = design(names, y) | {"y_pred": predicted, "pos_label": 1, **FEW}
    weights = drawn_weights(fe.evaluate(y, metrics=probes(*cells), **options))
    for e in fe.evaluate(y, metrics=OF_LABELS + oracles.PER_CLASS_METRICS, **options):
        observed = oracles.label_value(e.metric, y, predicted, observed_weights(options, 60))
        assert e.value == close(observed), e.metric
        expected = oracles.label_value(e.metric, *cells, weights[-1], range(k))
        assert e.replicates[-1] == close(expected), e.metric


def four_classes():
    y, predicted = np.divmod(np.random.default_rng(0).permutation(16), 4)
    tenths = np.random.default_rng(1).multinomial(10, (np.eye(4)[y] + 1) / 5)
    return y, predicted, (tenths + 1) / 14


@pytest.mark.parametrize("names", ["plain", "frequency stratify", "groups sample_weight frequency"])
def test_class_probabilities_inside_resamples(names):
    y, predicted, scores = four_classes()
    shown, options = probes(y, predicted), design(names, y)
    metrics = OF_CLASS_SCORES + oracles.RANKING_METRICS
    ev = fe.evaluate(
        y, y_pred=predicted, y_score=scores, metrics=metrics + shown, pos_label=2, **options, **FEW
    )
    weights = drawn_weights(ev[probe] for probe in shown)
    assert_are_resamples(weights, y, options)
    for name in metrics:
        for found, own in [
            (ev[name].value, observed_weights(options, 16)),
            (ev[name].replicates[-1], weights[-1]),
        ]:
            assert found == close(oracles.class_scores_value(name, y, scores, own, 2)), name


def test_scikit_learn_agrees_inside_resamples():
    sk = pytest.importorskip("sklearn.metrics")
    y, predicted, scores = four_classes()
    hot = np.eye(4)[y]
    peers = {
        "accuracy": lambda **w: sk.accuracy_score(y, predicted, **w),
        "balanced_accuracy": lambda **w: sk.balanced_accuracy_score(y, predicted, **w),
        "mcc": lambda **w: sk.matthews_corrcoef(y, predicted, **w),
        "kappa": lambda **w: sk.cohen_kappa_score(y, predicted, **w),
        "log_loss": lambda **w: sk.log_loss(y, scores, **w),
        "roc_auc@max_fpr=0.3": lambda **w: sk.roc_auc_score(y == 2, scores[:, 2], max_fpr=0.3, **w),
    }
    for average in AVERAGES:
        for name, function, columns in [
            ("f1", sk.f1_score, (y, predicted)),
            ("jaccard", sk.jaccard_score, (y, predicted)),
            ("roc_auc", sk.roc_auc_score, (hot, scores)),
            ("average_precision", sk.average_precision_score, (hot, scores)),
        ]:
            peers[f"{name}_{average}"] = lambda f=function, c=columns, a=average, **w: f(
                *c, average=a, **w
            )
    shown, options = probes(y, predicted), design("sample_weight frequency stratify", y) | FEW
    ev = fe.evaluate(
        y, y_pred=predicted, y_score=scores, metrics=[*peers, *shown], pos_label=2, **options
    )
    weights = drawn_weights(ev[probe] for probe in shown)
    for name, peer in peers.items():
        assert ev[name].value == close(peer(sample_weight=observed_weights(options, 16))), name
        for b in CHECKED:
            assert ev[name].replicates[b] == close(peer(sample_weight=weights[b])), name


@pytest.mark.parametrize("names", DESIGNS)
def test_a_metric_of_ones_own(names):
    y, scores = scored(80)
    mine = fe.Metric("mine", lambda cm: 2 * cm.tp / (2 * cm.tp + cm.fp + cm.fn))
    options = design(names, y) | FEW | {"method": "bca"}
    ev = fe.evaluate(y, y_score=scores, threshold=0.5, metrics=["roc_auc", "f1", mine], **options)
    own, built_in = ev[mine], ev["f1"]
    assert own.replicates == close(built_in.replicates)
    assert [own.value, own.low] == pytest.approx([built_in.value, built_in.low], rel=1e-9)


@pytest.mark.parametrize("n_resamples", [0, 2])
@given(columns=rows)
def test_shared_invariants(columns, n_resamples):
    y, scores, copies = columns[0], columns[1] / 8, columns[2] % 4
    copies[0] += 1

    def values(y, scores, **options):
        ev = fe.evaluate(
            y, y_score=scores, threshold=0.5, metrics=ALL, n_resamples=n_resamples, **options
        )
        return [estimate.value for estimate in ev]

    expected = close(values(y.repeat(copies), scores.repeat(copies)))
    assert values(y, scores, frequency=copies) == expected
    assert values(y[::-1], scores[::-1], sample_weight=copies[::-1]) == expected
    assert values(y, scores, sample_weight=copies * 1e-7) == expected
    names = np.array(["well", "ill"])  # the positive class now sorts first
    options = {"labels": ["ill", "well"], "pos_label": "ill", "frequency": copies}
    assert values(names[y], scores, **options) == expected


def test_two_columns_of_probabilities_equal_the_positive_one():
    y, scores = scored(90)
    options = {"threshold": 0.5, "metrics": ALL, **FEW}
    one = fe.evaluate(y, y_score=scores, **options)
    for columns, labels in [([1 - scores, scores], None), ([scores, 1 - scores], [1, 0])]:
        two = fe.evaluate(y, y_score=np.transpose(columns), labels=labels, **options)
        assert [e.value for e in two] == close([e.value for e in one])


def test_a_frame_of_probabilities_is_read_by_its_header():
    pd = pytest.importorskip("pandas")
    y, _, scores = four_classes()
    names = np.array(["d", "b", "a", "c"])
    frame = pd.DataFrame(scores, columns=names)
    ev = fe.evaluate(names[y], y_score=frame, metrics="log_loss", **FEW)
    assert ev["log_loss"].value == close(oracles.class_scores_value("log_loss", y, scores))
    with pytest.raises(fe.InputError, match="same order"):
        fe.evaluate(names[y], y_score=frame, labels=sorted(names))


@pytest.mark.parametrize("names", ["plain", "stratify", "groups"])
def test_one_class_against_the_rest(names):
    y, _, scores = four_classes()
    options = design(names, y) | FEW | {"threshold": 0.5, "metrics": ALL, "pos_label": 2}
    for e in fe.evaluate(y, y_score=2 * scores[:, 2].clip(0, 0.5), **options):
        expected = two_class_value(e.metric, (y == 2) * 1, 2 * scores[:, 2].clip(0, 0.5), None)
        assert (e.value, e.n, e.n_positive) == (close(expected), 16, 4), e.metric


def test_default_metrics():
    y, predicted, scores = four_classes()
    two = ["accuracy", "sensitivity", "specificity", "precision", "f1", "mcc"]
    areas = ["roc_auc", "average_precision"]
    for truth, given_, expected in [
        (y % 2, {"y_pred": predicted % 2}, two),
        (y % 2, {"y_score": scores[:, 0]}, areas),
        (y % 2, {"y_score": scores[:, 0], "threshold": 0.2}, areas + two),
        (y, {"y_pred": predicted}, ["accuracy", "balanced_accuracy", "f1_macro", "mcc"]),
        (y, {"y_score": scores}, ["roc_auc_macro", "average_precision_macro"]),
    ]:
        assert fe.evaluate(truth, **given_, **FEW).metrics == expected


def test_label_metrics_use_y_pred_beside_scores():
    y, scores = scored(50)
    ev = fe.evaluate(y, y_pred=1 - y, y_score=scores, **FEW)
    assert ev["accuracy"].value == 0
    assert ev["roc_auc"].value == close(oracles.score_value("roc_auc", y, scores))


NUMERIC = [np.int8, np.uint8, np.int16, np.uint32, np.int64, np.uint64, np.float16, np.float32]


@pytest.mark.parametrize("dtype", [*NUMERIC, np.longdouble, ">f8", ">i4", object])
def test_every_numeric_type(dtype):
    y, scores = scored(300, digits=2)
    scores, counts = (100 * scores).round(), np.arange(300) % 100 + 27

    def results(convert):
        found = []
        for name in (None, "sample_weight", "frequency", "groups"):
            options = {"y_score": convert(scores), **({name: convert(counts)} if name else {})}
            ev = fe.evaluate(convert(y), threshold=50, **options, **FEW)
            batch = fe.bootstrap_confusion(convert(y), n_resamples=2, rng=0, **options)
            found += [ev.to_json(), ev.best_threshold().threshold, batch.matrix.tolist()]
        return found

    def awkward(column):
        strided = column.astype(int).astype(dtype).repeat(2)[::2]
        strided.flags.writeable = False
        return strided

    assert results(awkward) == results(lambda column: column)


@pytest.mark.parametrize(
    "scores",
    [
        np.array([0, 2, 1, 3]) + 2**62,
        np.array([0, 2, 1, 3], np.uint64) + np.uint64(2**63 - 2),
        np.array([0, 2, 1, 3]) * 5e-324,
        np.array([-1.7e308, 1e308, -1e308, 1.7e308]),
        np.array([-1.0, -0.0, -0.5, 0.0]),
        np.array([False, True, False, True]),
    ],
)
def test_extreme_scores_keep_their_order(scores):
    y, cut = [0, 1, 0, 1], scores[1].item()
    for options in ({}, {"groups": range(4)}):
        ev = fe.evaluate(y, y_score=scores, threshold=cut + 0, **options, **FEW)
        assert {e.value for e in ev} == {1}
        assert ev.best_threshold().threshold == cut
        batch = fe.bootstrap_confusion(y, y_score=scores, thresholds=[cut + 0], **options)
        assert not batch.fp.any()
        assert not batch.fn.any()
