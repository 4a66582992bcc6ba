"""The one table of cases, which drives both the agreement checks and the timings."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from bench import contenders as c
from bench import data, designs

MILLION = 1_000_000


@dataclass(frozen=True)
class Peer:
    """Its time over ours must reach `floor`.

    Attributes:
        package: What must be installed.
        n_resamples: Fewer than the case's, from which its time is scaled up.
        make_data: Other data than the case's, for a comparison of fasteval with itself.
        same_answer: Whether it does the same job on the same data.
        is_one_thread: Whether the floor gives way to what the cores can gain at all.
    """

    name: str
    package: str
    run: Callable
    floor: float | None = None
    n_resamples: int | None = None
    make_data: Callable | None = None
    same_answer: bool = True
    is_one_thread: bool = False


@dataclass(frozen=True)
class Case:
    title: str
    make_data: Callable
    n_resamples: int
    run: Callable
    peers: tuple[Peer, ...]
    expected: Callable | None = None  # The values, where no peer that is timed gives them.


def loop(floor=None, n_resamples=4, **options):
    run = partial(c.sklearn_loop, **options)
    return Peer("scikit-learn", "sklearn", run, floor, n_resamples)


def rapidstats(run=c.rapidstats_score, floor=None, n_resamples=30):
    return Peer("rapidstats", "rapidstats", run, floor, n_resamples)


def ourselves(name, run, floor, **options):
    return Peer(f"fasteval, {name}", "fasteval", run, floor, **options)


def one_auc(floor, same_answer=False):
    name = "scikit-learn, one AUC"
    return Peer(name, "sklearn", _one_auc, floor, same_answer=same_answer)


def _one_auc(rows, _):
    return c.sklearn_loop(rows, 0)


def real(title, floor, *metrics, **options):
    design, rows = designs.Design(metrics, **options), partial(data.scored, 10 * MILLION, 0.1)
    return Case(title, rows, 2000, design, (one_auc(floor),), design.expected)


def _validation_data():
    from bench.validation_overhead import make_data

    return make_data()


_million = partial(data.scored, MILLION)
_distinct = ourselves("first row", c.evaluate, 3, make_data=_million, same_answer=False)
_groups, _weights = {"groups": "groups"}, {"sample_weight": "weights"}
_FOUR = ("roc_auc", "average_precision", "log_loss", "sensitivity@fpr=0.01")
_EVERYTHING = {"is_paired": True, "is_grouped": True, "is_weighted": True}

CASES = {
    "auc": Case(
        "AUC interval: 1,000,000 distinct scores, 2,000 exact resamples",
        _million,
        2000,
        c.evaluate,
        (
            loop(600),
            rapidstats(floor=150),
            Peer("scors", "scors", c.scors_auc, n_resamples=60),
            Peer("pROC", "pROC", c.proc_interval, n_resamples=3),
            ourselves("one thread", partial(c.evaluate, n_jobs=1), 1.7, is_one_thread=True),
        ),
    ),
    "auc_rare": Case(
        "The same, 1% positives",
        partial(_million, prevalence=0.01),
        2000,
        c.evaluate,
        (loop(), _distinct),
    ),
    "auc_rounded": Case(
        "The same, scores rounded to 3 decimals",
        partial(_million, decimals=3),
        2000,
        c.evaluate,
        (loop(), _distinct),
    ),
    "auc_groups": Case(
        "The same, 100,000 groups",
        _million,
        2000,
        partial(c.evaluate, columns=_groups),
        (ourselves("no groups", c.evaluate, 1 / 3),),
    ),
    "auc_weights": Case(
        "The same, a weight for each row",
        _million,
        2000,
        partial(c.evaluate, columns=_weights),
        (ourselves("no weights", c.evaluate, 1 / 3, same_answer=False),),
    ),
    "average_precision": Case(
        "Average precision interval: 1,000,000 rows, 2,000 exact resamples",
        _million,
        2000,
        partial(c.evaluate, metric="average_precision"),
        (
            loop(300, metric="average_precision_score"),
            rapidstats(partial(c.rapidstats_score, metric="average_precision")),
        ),
    ),
    "compare": Case(
        "Two models' AUCs: 1,000,000 rows, 2,000 exact resamples",
        _million,
        2000,
        c.compare,
        (loop(400, 2, paired=True),),
    ),
    "compare_groups": Case(
        "The same, 100,000 groups",
        _million,
        2000,
        partial(c.compare, columns=_groups),
        (ourselves("no groups", c.compare, 1 / 3),),
    ),
    "compare_weights": Case(
        "The same, a weight for each row",
        _million,
        2000,
        partial(c.compare, columns=_weights),
        (ourselves("no weights", c.compare, 1 / 3, same_answer=False),),
    ),
    "auc_small": Case(
        "AUC interval: 1,000 rows, 2,000 resamples",
        partial(data.scored, 1000),
        2000,
        c.evaluate,
        (
            loop(500, None),
            rapidstats(n_resamples=None),
            Peer("scors", "scors", c.scors_auc),
            Peer("pROC", "pROC", c.proc_interval),
        ),
    ),
    "auc_bins": Case(
        "AUC interval: 20,000,000 rows, 10,000 resamples of bins",
        partial(data.scored, 20 * MILLION),
        10_000,
        partial(c.evaluate, approximate="auto"),
        (one_auc(5, same_answer=True),),
    ),
    "real_paired": real(
        "Two models' AUCs: 10,000,000 rows, 2,000 resamples", 5, "roc_auc", is_paired=True
    ),
    "real_groups": real(
        "AUC and average precision: 10,000,000 rows in 1,000,000 groups",
        4,
        *_FOUR[:2],
        is_grouped=True,
    ),
    "real_losses": real("Log loss and Brier score: 10,000,000 rows", 10, "log_loss", "brier"),
    "real_all": real(
        "Two models, four metrics, groups and weights: 10,000,000 rows", 2, *_FOUR, **_EVERYTHING
    ),
    "real_segments": real(
        "The same, by 30 segments", 0.7, *_FOUR, **_EVERYTHING, is_segmented=True
    ),
    "real_macro": Case(
        "Macro AUC interval: 50,000 rows, 1,000 classes",
        partial(data.classified, 50_000, 1000),
        2000,
        designs.macro_auc,
        (Peer("scikit-learn, the value", "sklearn", designs.sklearn_macro_auc, 3),),
    ),
    **{
        f"custom_threshold_{n_rows}": Case(
            f"AUC and best threshold by a `Metric` of your own: {n_rows:,} rows, 2,000 resamples",
            partial(data.scored, n_rows),
            2000,
            partial(c.best_threshold, is_custom=True),
            (ourselves("built in", partial(c.best_threshold, is_custom=False), 1 / 3),),
        )
        for n_rows in (1000, 100_000, 10 * MILLION)
    },
    "matrices": Case(
        "Confusion matrices: 1,000,000 rows, 10,000 resamples",
        _million,
        10_000,
        c.matrices,
        (
            rapidstats(c.rapidstats_matrices, 5000, 200),
            Peer("NumPy, one matrix", "numpy", c.numpy_matrix, 0.5),
        ),
    ),
    "thresholds": Case(
        "Matrices at 101 thresholds: 1,000,000 rows, 2,000 resamples",
        _million,
        2000,
        c.matrices_at_thresholds,
        (rapidstats(c.rapidstats_at_thresholds, 1000, 20),),
    ),
    "one_auc": Case(
        "One AUC: 10,000,000 rows",
        partial(data.scored, 10 * MILLION),
        0,
        c.evaluate,
        (
            loop(n_resamples=None),
            rapidstats(floor=3, n_resamples=None),
            Peer("scors", "scors", c.scors_auc),
        ),
    ),
    "one_matrix": Case(
        "One matrix: 10,000,000 boolean rows",
        partial(data.scored, 10 * MILLION),
        0,
        c.matrix,
        (
            Peer("scikit-learn", "sklearn", c.sklearn_matrix, 100),
            Peer("mmu", "mmu", c.mmu_matrix, 1),
        ),
    ),
    "tiny_auc": Case(
        "One AUC: 100 rows",
        partial(data.scored, 100),
        0,
        c.evaluate,
        (loop(n_resamples=None), rapidstats(n_resamples=None), Peer("scors", "scors", c.scors_auc)),
    ),
    "tiny_matrix": Case(
        "One matrix: 100 rows",
        partial(data.scored, 100),
        0,
        c.matrix,
        (Peer("scikit-learn", "sklearn", c.sklearn_matrix), Peer("mmu", "mmu", c.mmu_matrix)),
    ),
    "wilcoxon": Case(
        "Exact Wilcoxon test: 1,000 untied pairs",
        partial(data.differences, 1000),
        0,
        c.wilcoxon,
        (Peer("SciPy", "scipy", c.scipy_wilcoxon, 30),),
    ),
    "wilcoxon_ties": Case(
        "The same, 500 heavily tied pairs",
        partial(data.differences, 500, decimals=0),
        0,
        c.wilcoxon,
        (Peer("SciPy, which ignores ties", "scipy", c.scipy_wilcoxon, same_answer=False),),
    ),
    "validate": Case(
        "Validation: 100,000 rows, 10 x 10 folds, six metrics, a trivial model",
        _validation_data,
        0,
        partial(c.validation, way="with_fasteval"),
        (
            Peer(
                "a loop that only fits and predicts",
                "sklearn",
                partial(c.validation, way="bare_loop"),
                1 / 1.2,
                same_answer=False,
            ),
            Peer("scikit-learn", "sklearn", partial(c.validation, way="with_scikit_learn")),
        ),
    ),
    "command_line": Case(
        "Command line: 569 rows, two intervals and the best threshold",
        lambda: data.EXAMPLE_FILE,
        0,
        c.command_line,
        (Peer("pandas and scikit-learn, one AUC", "pandas", c.sklearn_script, 1),),
    ),
}
