"""Each command's flags, as a dataclass. Its docstring is the command's help."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

COLUMN = "COLUMN"


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    MARKDOWN = "markdown"
    LATEX = "latex"


def _takes(metavar: str, text: str, **settings: Any) -> Any:
    return Option(metavar=metavar, help=text, **settings)


def _switch(flag: str, text: str) -> Any:
    return Option(flag, help=text)


@dataclass(frozen=True, kw_only=True)
class OutputFlags:
    format: Annotated[Format, Option(case_sensitive=False, help="What to print.")] = Format.TABLE
    digits: Annotated[int | None, _takes("N", "Decimals in tables.", min=0, max=17)] = None
    report: Annotated[Path | None, _takes("FILE.html", "Also write a page with pictures.")] = None
    title: Annotated[str | None, _takes("TEXT", "The heading of that page.")] = None


@dataclass(frozen=True, kw_only=True)
class CommonFlags(OutputFlags):
    files: Annotated[
        list[str],
        Argument(
            metavar="FILE",
            help="CSV, TSV, Parquet, Arrow, JSON or a workbook; a glob; - for standard input.",
        ),
    ]
    delimiter: Annotated[str | None, _takes("CHAR", "Between cells: a character, or 'tab'.")] = None
    decimal: Annotated[str | None, _takes("CHAR", "The decimal mark: '.' or ','.")] = None
    skip_rows: Annotated[int | None, _takes("N", "Rows above the header.", min=0)] = None
    encoding: Annotated[str | None, _takes("NAME", "If not UTF-8: cp1252, utf-16, ...")] = None
    quote: Annotated[str | None, _takes("CHAR", "Around cells: a character, or 'none'.")] = None
    no_header: Annotated[bool, _switch("--no-header", "The columns are 1, 2, ...")] = False
    sheet: Annotated[str | None, _takes("NAME", "Of a workbook.")] = None
    where: Annotated[
        list[str] | None, _takes("COLUMN=VALUE", "Keep only such rows. Repeatable.")
    ] = None
    join: Annotated[list[str] | None, _takes("FILE", "Add its columns. Repeatable.")] = None
    on: Annotated[
        list[str] | None, _takes(COLUMN, "The key that matches rows, if not position. Repeatable.")
    ] = None


@dataclass(frozen=True, kw_only=True)
class IntervalFlags(OutputFlags):
    metric: Annotated[
        list[str] | None,
        _takes("NAME", "Such as roc_auc, f1_macro or sensitivity@specificity=0.9. Repeatable."),
    ] = None
    resamples: Annotated[int, _takes("N", "Bootstrap resamples; 0 for no intervals.")] = 2000
    confidence: Annotated[float, _takes("LEVEL", "The intervals' confidence level.")] = 0.95
    method: Annotated[str, _takes("NAME", "Intervals: auto, bca, percentile or analytic.")] = "auto"
    stratify: Annotated[bool, _switch("--stratify", "Keep each class's size in resamples.")] = False
    seed: Annotated[int | None, _takes("N", "Makes the resamples repeatable.")] = None


@dataclass(frozen=True, kw_only=True)
class OneTestSetFlags(IntervalFlags, CommonFlags):
    truth: Annotated[
        list[str] | None, _takes(COLUMN, "The true classes. mean and selection_rate need none.")
    ] = None
    lower_is_positive: Annotated[
        bool, _switch("--lower-is-positive", "A low score means positive: score <= T.")
    ] = False
    logits: Annotated[
        bool, _switch("--logits", "The scores are logits. --threshold is then a probability.")
    ] = False
    multilabel: Annotated[
        bool, _switch("--multilabel", "A row may have several labels. Repeat --truth for each.")
    ] = False
    label_separator: Annotated[
        str | None, _takes("CHAR", "With --multilabel, a cell is a set of labels: sea|sky.")
    ] = None
    pred_confidence: Annotated[
        list[str] | None, _takes(COLUMN, "The probability of the class that --pred names.")
    ] = None
    ignore_index: Annotated[
        str | None, _takes("LABEL", "Leave out the rows that have this true label.")
    ] = None
    background: Annotated[
        str | None, _takes("LABEL", "A class whose errors count, but which averages leave out.")
    ] = None
    positive: Annotated[
        str | None, _takes("LABEL", "The positive class, unless it is 1 or true.")
    ] = None
    labels: Annotated[
        list[str] | None, _takes("A,B,...", "Every class, in order. Or repeat the flag.")
    ] = None
    weight: Annotated[str | None, _takes(COLUMN, "Each row's weight.")] = None
    frequency: Annotated[str | None, _takes(COLUMN, "How many observations each row is.")] = None
    group: Annotated[str | None, _takes(COLUMN, "Resample whole groups, such as patients.")] = None
    by: Annotated[
        list[str] | None, _takes(COLUMN, "Also give a result for each segment. Repeatable.")
    ] = None
    each: Annotated[
        bool,
        _switch("--each", "Break down by each column of --by on its own, not by combinations."),
    ] = False
    period: Annotated[
        str | None, _takes("NAME", "Cut times at each hour, day, week, month or year.")
    ] = None
    mean_of_segments: Annotated[
        bool, _switch("--mean-of-segments", "Add the plain mean over the segments of --by.")
    ] = False
    pool: Annotated[
        bool, _switch("--pool", "Add a random-effects estimate, with the segments as a sample.")
    ] = False
    per_class: Annotated[
        bool, _switch("--per-class", "Each class's precision, recall and F1, and their averages.")
    ] = False
    exact: Annotated[bool, _switch("--exact", "Never bin; hold all rows in memory.")] = False
    drop_missing: Annotated[
        bool, _switch("--drop-missing", "Leave out rows with a missing value.")
    ] = False
    jobs: Annotated[int | None, _takes("N", "Threads. Every core by default.")] = None


@dataclass(frozen=True, kw_only=True)
class EvaluateFlags(OneTestSetFlags):
    """How good is a classifier, and how sure are we?

    \b
    Example:
      fasteval evaluate predictions.csv --truth diagnosis --positive malignant \\
          --score logistic --threshold 0.5
    """

    pred: Annotated[list[str] | None, _takes(COLUMN, "The predicted classes.")] = None
    score: Annotated[
        list[str] | None,
        _takes(COLUMN, "Scores, higher for positive. Repeat it for each class's probability."),
    ] = None
    threshold: Annotated[str | None, _takes("T", "Predict positive where score >= T.")] = None
    criterion: Annotated[
        str | None,
        _takes(
            "NAME",
            "What the best threshold is best at: closest (default), f1, recall@precision=0.8",
        ),
    ] = None
    contrast: Annotated[
        bool, _switch("--contrast", "Test each segment against all the rows, or --reference.")
    ] = False
    reference: Annotated[
        list[str] | None, _takes("SEGMENT", "The segment to contrast with. One for each --by.")
    ] = None
    ratio: Annotated[bool, _switch("--ratio", "Contrast by ratios, not differences.")] = False


@dataclass(frozen=True, kw_only=True)
class CountsFlags(IntervalFlags):
    """Intervals for a published 2 x 2 table.

    \b
    Example:
      fasteval counts --tp 9 --fn 10 --fp 10 --tn 15
    """

    tp: Annotated[int, _takes("COUNT", "True positives.", min=0)]
    fn: Annotated[int, _takes("COUNT", "False negatives.", min=0)]
    fp: Annotated[int, _takes("COUNT", "False positives.", min=0)]
    tn: Annotated[int, _takes("COUNT", "True negatives.", min=0)]


@dataclass(frozen=True, kw_only=True)
class ModelsFlags(OneTestSetFlags):
    score: Annotated[list[str] | None, _takes(COLUMN, "A model's scores. Repeat it.")] = None
    pred: Annotated[list[str] | None, _takes(COLUMN, "Or its predicted classes. Repeat it.")] = None
    model: Annotated[
        str | None, _takes(COLUMN, "In a long table, the column that names each row's model.")
    ] = None
    model_per_file: Annotated[
        bool, _switch("--model-per-file", "Each file, folder or quoted glob is a model.")
    ] = False
    lower_is_positive_for: Annotated[
        list[str] | None, _takes(COLUMN, "A model whose low scores mean positive. Repeatable.")
    ] = None
    baseline: Annotated[
        str | None, _takes(COLUMN, "The model to compare with. The first by default.")
    ] = None
    threshold: Annotated[
        list[str] | None, _takes("T", "Predict positive where score >= T. One, or one a model.")
    ] = None


@dataclass(frozen=True, kw_only=True)
class CompareFlags(ModelsFlags):
    """Is one classifier better than another on the same rows?

    \b
    Example:
      fasteval compare predictions.csv --truth diagnosis --positive malignant \\
          --score naive_bayes --score logistic --gate roc_auc=0.005
    """

    gate: Annotated[
        list[str] | None,
        _takes(
            "METRIC=M",
            "The loss to tolerate, in segments too. M may be 1%. Repeatable. Exit with 0 for pass, "
            "3 fail, 4 inconclusive.",
        ),
    ] = None
    segment_gate: Annotated[
        list[str] | None, _takes("METRIC=M", "The margins within segments, if not --gate's.")
    ] = None
    runs: Annotated[
        list[str] | None,
        _takes(
            "RECIPE=A,B,...", "Compare recipes, whose training runs are those models. Repeat it."
        ),
    ] = None
    paired_runs: Annotated[
        bool, _switch("--paired-runs", "Runs in the same position share a seed or their data.")
    ] = False
    leaderboard: Annotated[
        bool, _switch("--leaderboard", "Rank all the models by the first metric.")
    ] = False


@dataclass(frozen=True, kw_only=True)
class SlicesFlags(ModelsFlags):
    """Where is a classifier worse than elsewhere, or worse than its baseline?

    \b
    Example:
      fasteval slices predictions.csv --truth label --score old --score new --baseline old \\
          --metric roc_auc --feature country device age
    """

    feature: Annotated[list[str], _takes(COLUMN, "A column that describes slices. Repeatable.")]
    metric: Annotated[list[str] | None, _takes("NAME", "The one metric, such as roc_auc.")] = None
    baseline: Annotated[
        str | None, _takes(COLUMN, "Of two models, the one that the other is set against.")
    ] = None
    max_columns: Annotated[int, _takes("N", "The most columns in a slice.")] = 2
    slices: Annotated[int, _takes("N", "The most slices to report.")] = 10
    by: Annotated[list[str] | None, Option(hidden=True)] = None
    each: Annotated[bool, Option("--each", hidden=True)] = False
    mean_of_segments: Annotated[bool, Option("--mean-of-segments", hidden=True)] = False
    pool: Annotated[bool, Option("--pool", hidden=True)] = False
    per_class: Annotated[bool, Option("--per-class", hidden=True)] = False
    method: Annotated[str, Option(hidden=True)] = "auto"


@dataclass(frozen=True, kw_only=True)
class ValidateFlags(CommonFlags):
    """Which classifier is best for a table of features, and how sure are we?

    Every other column is a feature. Each file is a data set, and several add a scoreboard.

    \b
    Example:
      fasteval validate patients.csv --truth diagnosis --drop id --model logistic forest
    """

    truth: Annotated[str, _takes(COLUMN, "The classes.")]
    model: Annotated[
        list[str] | None,
        _takes("NAME", "logistic, tree, knn, bayes (the defaults), forest, svm or module:name."),
    ] = None
    drop: Annotated[list[str] | None, _takes(COLUMN, "Not a feature. Repeatable.")] = None
    keep: Annotated[
        list[str] | None, _takes(COLUMN, "A feature, though it looks like an id or a leak.")
    ] = None
    group: Annotated[str | None, _takes(COLUMN, "Keep groups whole, such as patients.")] = None
    cv: Annotated[str, _takes("NAME", "kfold, holdout, loo, bootstrap or auto.")] = "kfold"
    splits: Annotated[int | None, _takes("N", "Folds (10), hold-outs (1) or resamples (200).")] = (
        None
    )
    repeats: Annotated[int, _takes("N", "How often to repeat the folds.")] = 1
    test_size: Annotated[float | None, _takes("SIZE", "A hold-out's share (0.25) or rows.")] = None
    metric: Annotated[
        list[str] | None, _takes("NAME", "Repeatable. The first ranks the models over data sets.")
    ] = None
    positive: Annotated[
        str | None, _takes("LABEL", "The positive class, if a metric needs one.")
    ] = None
    labels: Annotated[list[str] | None, _takes("A,B,...", "Every class, where one is doubted.")] = (
        None
    )
    threshold: Annotated[float | None, _takes("T", "Predict positive from this probability.")] = (
        None
    )
    confidence: Annotated[float, _takes("LEVEL", "The intervals' confidence level.")] = 0.95
    drop_missing: Annotated[
        bool, _switch("--drop-missing", "Leave out rows with no class or no group.")
    ] = False
    pretrained: Annotated[
        bool, _switch("--pretrained", "What your models have learnt comes from other rows.")
    ] = False
    seed: Annotated[int | None, _takes("N", "Makes the splits and fits repeatable.")] = None
    jobs: Annotated[int | None, _takes("N", "Fits at once: 1 by default, -1 for every core.")] = (
        None
    )


@dataclass(frozen=True, kw_only=True)
class RankFlags(CommonFlags):
    """Which classifiers are best over many data sets?

    The table has a column for each model or, with --model and --value, a row for each result. With
    --model alone it has a row for each model, and with --model-per-file each file is one.

    \b
    Example:
      fasteval rank results.csv --dataset dataset --model model --value accuracy \\
          --split fold --format latex
    """

    dataset: Annotated[str | None, _takes(COLUMN, "The data sets' names.")] = None
    model: Annotated[str | None, _takes(COLUMN, "The models' names.")] = None
    model_per_file: Annotated[
        bool, _switch("--model-per-file", "Each file is a model, and its other columns are splits.")
    ] = False
    value: Annotated[str | None, _takes(COLUMN, "The one column of results.")] = None
    drop: Annotated[list[str] | None, _takes(COLUMN, "It holds no results. Repeatable.")] = None
    split: Annotated[list[str] | None, _takes(COLUMN, "The fold or the run. Repeatable.")] = None
    test: Annotated[
        str | None,
        _takes("NAME", "Count only significant wins: corrected, paired, pooled or wilcoxon."),
    ] = None
    test_train_ratio: Annotated[
        float | None, _takes("R", "Test rows / training rows, for --test corrected.")
    ] = None
    baseline: Annotated[str | None, _takes("MODEL", "Compare the others with this one.")] = None
    only: Annotated[list[str] | None, _takes("MODEL", "Rank only these. Repeatable.")] = None
    drop_missing: Annotated[
        bool, _switch("--drop-missing", "Leave out what some model has no result for.")
    ] = False
    spread: Annotated[bool, _switch("--spread", "Show the splits' standard deviation.")] = False
    rope: Annotated[
        float | None, _takes("R", "Add Bayesian tests, with differences up to R as equivalent.")
    ] = None
    seed: Annotated[int | None, _takes("N", "Makes the Bayesian tests repeatable.", min=0)] = None
    alternative: Annotated[
        str, _takes("SIDE", "Of the Wilcoxon tests: two-sided, greater or less.")
    ] = "two-sided"
    alpha: Annotated[float, _takes("LEVEL", "The significance level.")] = 0.05
    lower_is_better: Annotated[
        bool, _switch("--lower-is-better", "The results are errors or losses.")
    ] = False
    higher_is_better: Annotated[
        bool, _switch("--higher-is-better", "They are not, although they are named like a loss.")
    ] = False
