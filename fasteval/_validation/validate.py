"""From estimators and data to their scores on shared splits."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal, Protocol

from fasteval._inputs.documented import Column, with_shared_options
from fasteval._inputs.errors import Caveats, InputError, listing, plural, require
from fasteval._inputs.options import Seed, flag, fraction, seed_from, whole_number
from fasteval._inputs.pairing import require_same_order
from fasteval._metrics.definition import MetricSpec
from fasteval._metrics.names import MetricLike
from fasteval._validation.copies import refuse_copies
from fasteval._validation.data import Data, derived_seeds, read_data
from fasteval._validation.fitting import FitOutputs, FitPlan, fit_all
from fasteval._validation.models import read_models
from fasteval._validation.optimism import Optimism, bootstrap_errors, is_error_or_complement
from fasteval._validation.outputs import epsilon_of, read_threshold
from fasteval._validation.protocols import choose_protocol
from fasteval._validation.score import Score
from fasteval._validation.scoring import compares_rows, read_metrics, score_splits
from fasteval._validation.splits import Splits, gather_splits
from fasteval._validation.uncertainty import Uncertainty
from fasteval._validation.validation import Validation


class Splitter(Protocol):
    def split(self, X: Any, y: Any, groups: Any, /) -> Iterable[Any]: ...


@with_shared_options
def validate(
    estimators: Any,
    X: Any,
    y: Column,
    *,
    cv: Literal["kfold", "holdout", "loo", "bootstrap", "auto"]
    | int
    | Splitter
    | Iterable[Sequence[Column]] = "kfold",
    n_splits: int | None = None,
    n_repeats: int = 1,
    test_size: float | None = None,
    metrics: MetricLike | Iterable[MetricLike] | None = None,
    threshold: float | None = None,
    groups: Column | None = None,
    pos_label: Any = None,
    confidence_level: float = 0.95,
    pretrained: bool = False,
    n_jobs: int | None = None,
    rng: Seed = None,
    progress: bool | None = None,
) -> Validation:
    """Fit a copy of each estimator on each split, and score it on the rows held out.

    Parameters
    ----------
    estimators : estimator or mapping
        Classifiers by name, or one, which is named after its class.
    X : array_like, sparse matrix or data frame
        The features, with a row for each label.
    y : array_like
        The class of each row.
    cv : {"kfold", "holdout", "loo", "bootstrap", "auto"}, int, splitter or list, default "kfold"
        A protocol, a number of folds, a scikit-learn splitter, or (train, test) pairs of positions
        or masks.
    n_splits : int, optional
        The number of folds (by default 10), of hold-outs (1) or of bootstrap resamples (200).
    n_repeats : int, default 1
        How often to repeat the folds. For hold-outs and the bootstrap, the same as `n_splits`.
    test_size : float or int, optional
        For "holdout": the share (by default 0.25) or the number of rows, or of groups, to test on.
    metrics : str, Metric or a sequence of them, optional
        By default the usual ones for predicted labels, which need no `pos_label`.
    threshold : float, optional
        For two classes, a probability of at least this predicts the positive one, in place of
        `predict`. Without `predict_proba` it applies to `decision_function`, and one between 0 and
        1 is refused.
    groups : array_like, optional
        Each row's patient or user. No split divides a group.
    pretrained : bool, default False
        True vouches that whatever the estimators have learnt already, and keep when cloned, comes
        from other rows. Without it such estimators are refused.
    n_jobs : int, optional
        How many fits run at once, or -1 for every core. By default one, unless
        `joblib.parallel_config` says otherwise.
    rng : int, Generator or RandomState, optional
        Seeds the splits, and every `random_state` that was left as None.

    Returns
    -------
    Validation

    Raises
    ------
    ImportError
        Without the `validate` extra.

    References
    ----------
    .. [1] Efron and Tibshirani (1997). Improvements on cross-validation: the .632+ bootstrap
       method. Journal of the American Statistical Association 92.
    .. [2] Harrell, Lee and Mark (1996). Multivariable prognostic models. Statistics in Medicine 15.
    .. [3] Nadeau and Bengio (2003). Inference for the generalization error. Machine Learning 52.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = [[i] for i in range(40)], [0] * 20 + [1] * 20
    >>> fe.validate(GaussianNB(), X, y, cv=4, metrics="roc_auc")["GaussianNB", "roc_auc"].value
    1.0
    """
    require("sklearn", extra="validate")
    if n_jobs is not None:
        n_jobs = whole_number(n_jobs, "n_jobs", least=-1024)
        if n_jobs == 0:
            raise InputError("`n_jobs` cannot be 0. Give 1 or more, or -1 for every core.")
    seed, caveats = seed_from(rng), Caveats()
    level = fraction(confidence_level, "confidence_level")
    data = read_data(X, y, groups, pos_label)
    require_same_order({"X": X, "y": y, "groups": groups})
    specs = read_metrics(metrics, data.classes, has_groups=data.groups is not None)
    threshold = read_threshold(threshold, data.classes)
    needs = tuple(dict.fromkeys(spec.needs for spec in specs if spec.needs != "labels"))
    ranking, (split_seed,) = [s.name for s in specs if compares_rows(s)], derived_seeds(seed, 0, 1)
    protocol = choose_protocol(
        cv, n_splits, n_repeats, test_size, data, split_seed, ranks=bool(ranking)
    )
    pretrained = flag(pretrained, "pretrained")
    models = read_models(
        estimators, data, is_bootstrap=protocol.is_bootstrap, pretrained=pretrained
    )
    # A held-out row takes memory for its position and its cell of the confusion matrix, and for
    # each model's label and columns of scores.
    row_bytes = 16 + len(models) * (4 + 8 * len(data.classes) * len(needs))
    splits = gather_splits(protocol, data, row_bytes, caveats)
    refuse_copies(data, splits)
    pooled = protocol.options["cv"] == "loo" or len(splits.held_out) == len(splits) > 1
    if pooled and ranking:
        _refuse_pooling(ranking, splits, data)
    optimism = Optimism(specs, data) if protocol.is_bootstrap else None
    plan = FitPlan(models, data, ("labels", *needs), seed, threshold)
    fits = fit_all(
        plan, splits, optimism=optimism, n_jobs=n_jobs, progress=progress, caveats=caveats
    )
    epsilon = epsilon_of(fitted.held_out for fitted in fits)
    uncertainty, scores = Uncertainty(specs, data, splits, level, seed), {}
    for model, fitted in zip(models, fits, strict=True):
        own = list(_model_scores(model.name, fitted, specs, data, splits, pooled, epsilon))
        for score in uncertainty.with_intervals(own, fitted.held_out):
            scores[model.name, score.metric] = score
    outputs = {model.name: fitted.held_out for model, fitted in zip(models, fits, strict=True)}
    for spec in specs:
        _warn_if_undefined([scores[model.name, spec.name] for model in models], spec, caveats)
    if optimism:
        scores = _corrected(scores, optimism, fits, splits, caveats)
    grouped = "" if data.groups is None else f" in {plural(len(data.groups.values), 'group')}"
    chosen = {"metrics": [spec.name for spec in specs], "pos_label": data.classes.pos_label}
    chosen |= {} if threshold is None else {"threshold": threshold}
    chosen |= {"pretrained": True} if pretrained else {}
    return Validation(
        splits=splits,
        seed=seed,
        warnings=caveats.issue(),
        _title=f"{protocol.title} on {plural(len(data), 'row')}{grouped} (seed {seed})",
        _options=protocol.options | chosen | {"confidence_level": level, "rng": seed},
        _specs=tuple(replace(spec, custom=None) for spec in specs),
        _scores=scores,
        _outputs=outputs,
        _truth=data.truth,
        _labels=data.labels,
        _classes=data.classes,
        _is_corrected=optimism is not None,
        _differences=uncertainty.differences(scores, outputs),
        _n_groups=None if data.groups is None else len(data.groups.values),
    )


def _refuse_pooling(ranking: Sequence[str], splits: Splits, data: Data) -> None:
    """Leaving a row out moves its fit away from its class, which sinks a pooled ranking."""
    # Forecasts of each next row from those before it are pooled without that bias.
    if all(train.max() < test.min() for train, test in splits):
        return
    by_group = "" if data.groups is None else ", or LeaveOneGroupOut() for the mean over groups"
    raise InputError(
        f"Leave-one-out pools the scores of different fits, which biases {listing(ranking)} "
        f'downwards: a model that ignores `X` gets an AUC of 0. Use `cv="auto"`{by_group}.'
    )


def _model_scores(
    name: Any,
    fits: FitOutputs,
    specs: Sequence[MetricSpec],
    data: Data,
    splits: Splits,
    pooled: bool,
    epsilon: float,
) -> Iterator[Score]:
    values = score_splits(specs, data, splits.held_out, fits.held_out, splits.bounds, epsilon)
    for spec in specs:
        estimates: list[Any] = []
        if fits.apparent is not None and is_error_or_complement(spec):
            apparent, predicted = fits.apparent["labels"], fits.held_out["labels"]
            errors = bootstrap_errors(data.truth, apparent, splits.held_out, predicted)
            estimates = [1 - error if spec.higher_is_better else error for error in errors]
        yield Score(
            name,
            spec.name,
            values[spec.name][:-1],
            float(values[spec.name][-1]),
            "out_of_fold" if pooled else "mean",
            spec.higher_is_better,
            *estimates,
        )


def _corrected(
    scores: dict[Any, Score],
    optimism: Optimism,
    fits: Sequence[FitOutputs],
    splits: Splits,
    caveats: Caveats,
) -> dict[Any, Score]:
    """Add Harrell's estimate to `scores`, which are ordered by model and then by metric."""
    apparent = [own.apparent for own in fits if own.apparent]
    values = optimism.corrected(apparent).ravel().tolist()
    flattered = optimism.flatters(apparent, [own.held_out for own in fits], splits)
    models = dict.fromkeys(score.model for score in scores.values())
    withheld = {model for model, is_so in zip(models, flattered, strict=True) if is_so}
    counts, specs = optimism.n_undefined().ravel().tolist(), list(optimism.specs) * len(fits)
    corrected = dict(scores)
    for (key, score), spec, value, count in zip(scores.items(), specs, values, counts, strict=True):
        if score.model in withheld:
            continue
        corrected[key] = replace(score, optimism_corrected=value)
        # A metric that is undefined on the held-out rows too has had its warning.
        if math.isnan(value) and not math.isnan(score.out_of_fold):
            where = f"{count:,} of {plural(len(score.scores), 'resample')}" if count else "all rows"
            caveats.undefined(
                f"The optimism-corrected {spec.name} of {score.model!r} is NaN, as the metric is "
                f"undefined for the fit on {where}: {spec.why_undefined()}."
            )
    return corrected


def _warn_if_undefined(scores: Sequence[Score], spec: MetricSpec, caveats: Caveats) -> None:
    """One warning for all the models that a metric fails for in the same way."""
    models: dict[str, list[Any]] = {}
    why = spec.why_undefined()
    for score in scores:
        if math.isnan(score.out_of_fold):
            models.setdefault(f"on the held-out rows: {why}.", []).append(score.model)
        elif math.isnan(score.value):
            # Pooling would set the scores of different fits against each other.
            remedy = "Use" if compares_rows(spec) else "Read `out_of_fold`, or use"
            problem = (
                f"on {score.n_undefined:,} of {plural(len(score.scores), 'split')}, and so is its "
                f"mean: {why}. {remedy} larger test sets."
            )
            models.setdefault(problem, []).append(score.model)
    for problem, names in models.items():
        caveats.undefined(f"{spec.name} of {listing(names)} is NaN {problem}")
