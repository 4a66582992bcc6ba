"""`fasteval validate`."""

import os
import shlex
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

import fasteval as fe
from fasteval._cli.arguments import drop_flags, files_from, labels_from, require_distinct
from fasteval._cli.flags import ValidateFlags
from fasteval._cli.output import Answer, Warn, in_flags
from fasteval._inputs.arrays import Array
from fasteval._inputs.cells import Kind
from fasteval._inputs.classes import Classes, find_classes
from fasteval._inputs.coding import folded, require_alike_codings, require_single_classes
from fasteval._inputs.columns import Rules, read_columns
from fasteval._inputs.errors import InputError, listing, plural, require, suggestion
from fasteval._inputs.limits import table_bytes
from fasteval._inputs.options import seed_from
from fasteval._inputs.partitioned import require_in_memory
from fasteval._metrics.confusion import MOST_CLASSES_PRINTED
from fasteval._metrics.names import parse_metrics
from fasteval._tables.features import read_features
from fasteval._tables.files import ClassOptions, matching_tables, open_files
from fasteval._tables.join import Join, model_names
from fasteval._tables.reader import ReadOptions, Where
from fasteval._tables.source import CellSource
from fasteval._validation.features import (
    estimator_named,
    gives_class_away,
    has_alike_rows,
    identifies,
    independent_rows,
    is_named_like_an_id,
    keeps_class,
    prepared,
)
from fasteval._validation.scoring import read_metrics, usual_metrics
from fasteval._validation.validation import ByDataset

_DEFAULT_MODELS = ("logistic", "tree", "knn", "bayes")


class _Dataset(NamedTuple):
    """`columns` are all of the file's, and `features` those in `X`."""

    columns: list[str]
    features: list[str]
    X: Array
    is_text: Array
    y: Array
    groups: Array | None
    classes: Classes
    n_omitted: int
    dropped: dict[str, tuple[Array, bool]]

    def by_name(self) -> dict[str, tuple[Array, bool]]:
        return dict(zip(self.features, zip(self.X.T, self.is_text, strict=True), strict=True))

    def codes(self) -> list[Array]:
        """Each row's class and group. Without groups, each row is its own."""
        groups = np.arange(len(self.y)) if self.groups is None else self.groups
        return [np.unique(own, return_inverse=True)[1] for own in (self.y, groups)]


def validate(flags: ValidateFlags, warn: Warn) -> Answer:
    require("sklearn", extra="validate")
    require_distinct("--model", flags.model or ())
    first = parse_metrics(flags.metric or "accuracy")[0]
    estimators = {name: estimator_named(name) for name in flags.model or _DEFAULT_MODELS}
    paths = [p for own in flags.files for p in ([own] if os.path.exists(own) else _matched(own))]
    if len(set(map(os.path.realpath, paths))) < len(paths):
        raise InputError("A file is given twice, so it would count as two data sets.")
    if flags.join and len(paths) > 1:
        raise InputError(
            f"--join adds columns to one data set, but each of {listing(paths)} is one. Give one "
            "file, or join each data set's files beforehand."
        )
    has_board = len(paths) > 1 and len(estimators) > 1
    if has_board and (first.higher_is_better is None or first.label == "*"):
        raise InputError(
            f"Models are ranked by the first --metric, and {first.name!r} cannot rank them. Put "
            "another first."
        )
    names = model_names(paths) if len(paths) > 1 else [""]
    # Every file is checked before the first fit.
    datasets = {}
    for name, path in zip(names, paths, strict=True):
        with _about(name, warn):
            datasets[name] = _read(replace(flags, files=[path]))
    _require_known(flags, [column for own in datasets.values() for column in own.columns])
    for name, data in datasets.items():
        with _about(name, warn):
            read_metrics(flags.metric or None, data.classes, has_groups=data.groups is not None)
            _refuse_divided_groups(flags, data)
    _refuse_spoilers(flags, datasets)
    seed, runs = seed_from(flags.seed), {}
    for name, data in datasets.items():
        with _about(name, warn):
            runs[name] = _validated(flags, data, estimators, seed)
    if len(runs) == 1:
        (run,), (data,) = runs.values(), datasets.values()
        return Answer(run, {"seed": seed, **_facts(run, data)})
    facts: dict[str, Any] = {"seed": seed}
    facts["datasets"] = {name: _facts(run, datasets[name]) for name, run in runs.items()}
    values = {
        model: [run[model, first.name].value for run in runs.values()]
        for model in (estimators if has_board else ())
    }
    # Where the metric is undefined, each run has warned of it.
    if not has_board or not np.isfinite(list(values.values())).all(axis=0).any():
        return Answer(ByDataset(runs), facts)
    board = fe.Scoreboard.from_frame(
        {"dataset": names} | {model: np.ma.masked_invalid(own) for model, own in values.items()},
        higher_is_better=first.higher_is_better,
        models=list(values),
        nan_policy="omit",
    ).summary()
    facts |= {"ranked_by": first.name, "scoreboard": board.to_dicts()}
    return Answer(ByDataset(runs, first.name), facts, derived=[board], keeps_rows=True)


def _matched(pattern: str) -> list[str]:
    return [pattern] if pattern == "-" else matching_tables(pattern)


@contextmanager
def _about(dataset: str, warn: Warn) -> Iterator[None]:
    """Errors and warnings in the block name the data set, if there are several."""
    start = f"In data set {dataset!r}: " if dataset else ""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: warn(in_flags(f"{start}{message}"))
            yield
    except InputError as error:
        raise InputError(f"{start}{error}") from error


def _read(flags: ValidateFlags) -> _Dataset:
    named = {"y_true": [flags.truth]} | ({"groups": [flags.group]} if flags.group else {})
    roles = [name for (name,) in named.values()]
    require_distinct("The column", roles)
    kinds: dict[str, Kind] = {"y_true": "label", "groups": "group"}
    rules = Rules("omit" if flags.drop_missing else "raise")
    files = replace(files_from(flags, flags.drop_missing), truths=[flags.truth])
    with open_files(files, roles, every_column=True) as table, ExitStack() as cleanup:
        reading = ReadOptions(table_bytes(whole=True), cleanup)
        options = ClassOptions(labels_from(flags.labels) or None, flags.positive, None)
        found = table.read(named, kinds, rules, options, reading)
        given = {key: (own, kinds[key]) for key, own in found.columns.items()}
        require_in_memory(given, "validate")
        n_rows, source = len(found.columns["y_true"]), table.sources[0]
        # A row that a joined file lacks is left out, or its features would all be imputed.
        is_unmatched = isinstance(source, Join) and ~source.is_matched
        numbers = np.ma.array(np.arange(n_rows), mask=is_unmatched)
        kept = read_columns(given | {"row": (numbers, "number")}, rules, found.cite)
        features = _feature_names(source, flags, roles)
        X, is_text, notes = read_features(table, features, reading)
        columns, dropped = list(source.names), {}
        for name in filter(source.has, flags.drop or ()):
            with suppress(InputError):  # A column may be dropped because it cannot be read.
                cells, (text,), _ = read_features(table, [name], reading)
                dropped[name] = cells[kept.numeric["row"], 0], text
    truth, rows, (labels, positive, _) = kept.coded["y_true"], kept.numeric["row"], found.classes
    if labels is None:
        require_single_classes(truth.values.tolist(), [positive])
        require_alike_codings({"y_true": Counter(np.asarray(truth).tolist())}, [positive])
    if len(rows) < n_rows:
        lacking = "no class, no group or no match" if flags.join else "no class or no group"
        notes.append(f"Left out {plural(n_rows - len(rows), 'row')} with {lacking}.")
    for note in notes:
        warnings.warn(note, fe.StatisticalWarning, stacklevel=1)
    groups = np.asarray((kept.coded | kept.numeric)["groups"]) if flags.group else None
    classes = find_classes({"y": truth.values}, None, positive)
    y, n_omitted = np.asarray(truth), n_rows - len(rows)
    return _Dataset(columns, features, X[rows], is_text, y, groups, classes, n_omitted, dropped)


def _feature_names(source: CellSource, flags: ValidateFlags, roles: Sequence[str]) -> list[str]:
    tested = Where.parsed(flags.where or ()).names
    others = [*roles, *tested, *(flags.on or ()), *filter(source.has, flags.drop or ())]
    for name in others:  # A nested column takes its fields with it, and they take theirs.
        others += source.fields_of(name)
    taken = set(source.find_all(others))
    names = [name for name in source.names_without_index if not source.fields_of(name)]
    places = source.find_all(names)
    names = [name for name, place in zip(names, places, strict=True) if place not in taken]
    if not names:
        raise InputError(f"{source.name} has no column left to be a feature.")
    return names


def _require_known(flags: ValidateFlags, columns: Sequence[str]) -> None:
    """A name need occur in only one of the files."""
    known = set(map(folded, columns))
    for flag, names in (("--drop", flags.drop), ("--keep", flags.keep)):
        for name in names or ():
            if folded(name) not in known:
                advice = suggestion(name, dict.fromkeys(columns))
                raise InputError(f"{flag} {name!r} is not a column. {advice}")


def _refuse_divided_groups(flags: ValidateFlags, data: _Dataset) -> None:
    """Refuse a column that is really the patient. Dropping it would only hide the leak."""
    kept, (truth, groups) = set(map(folded, flags.keep or ())), data.codes()
    found = []
    for name, (values, is_text) in (data.by_name() | data.dropped).items():
        if folded(name) in kept:
            continue
        is_id = not flags.group and identifies(name, values, is_text) == "groups"
        is_pure = keeps_class(name, values, is_text, truth, groups)
        is_id = is_id and name not in data.dropped
        if is_pure and (name in data.dropped or not is_named_like_an_id(name)):
            # A category can all but settle the class too, but its rows differ in other ways.
            others = data.X[:, [own != name for own in data.features]]
            is_pure = not flags.group and has_alike_rows(values, others, truth, groups)
        if is_id or is_pure:
            found.append((not is_id, not is_text, bool((values % 1 > 0).any()), name, is_pure))
    if found:
        *_, name, is_pure = min(found)
        quoted = f"{'=' if name[:1] == '-' else ' '}{shlex.quote(name)}"
        otherwise = (
            f"Dropping it does not help, as those rows are alike in other columns too. If new "
            f"rows will come from the same groups, add --keep{quoted} beside --drop."
            if name in data.dropped
            else f"If it is a real feature, whose values new rows will share, give --keep{quoted}. "
            "Use --drop only if it is not known until the class is."
        )
        raise InputError(
            f"Column {name!r} seems to identify groups of rows, such as a patient's or the copies "
            f"of one row{', that mostly share their class' * is_pure}. A split would divide them, "
            f"which flatters every model. Give --group{quoted} to keep each whole. {otherwise}"
        )


def _refuse_spoilers(flags: ValidateFlags, datasets: dict[str, _Dataset]) -> None:
    """Refuse, all at once, the columns with which the scores would not hold for new rows."""
    kept, problems = set(map(folded, flags.keep or ())), []
    spoilers: dict[str, None] = {}
    for dataset, data in datasets.items():
        truth, groups = data.codes()
        rows = independent_rows(truth, groups)
        for name, (values, is_text) in data.by_name().items():
            if folded(name) in kept:
                continue
            if identifies(name, values, is_text) == "rows":
                problem = "identifies rows, as nearly each has a value of its own"
            elif gives_class_away(values, is_text, truth, groups, rows):
                problem = "gives the class away, as it alone tells it in nearly every row"
                if (
                    not flags.group
                    and 2 * len(data.classes) < len(np.unique(values)) <= len(values) / 2
                ):
                    problem += ". If it names a patient or the like, give it as --group instead"
            else:
                continue
            problems.append(f"Column {name!r}{f' of {dataset!r}' * bool(dataset)} {problem}.")
            spoilers[name] = None
    if spoilers:
        drop = drop_flags(spoilers)
        more = f" There are {len(problems) - 10:,} more such columns." * (len(problems) > 10)
        raise InputError(
            f"{' '.join(problems[:10])}{more} The scores would not hold for new rows. Add {drop} "
            "or, for a real feature that is known before the class is, --keep and its name."
        )


def _validated(
    flags: ValidateFlags, data: _Dataset, estimators: dict[str, Any], seed: int
) -> fe.Validation:
    metrics = flags.metric or [spec.name for spec in usual_metrics(data.classes)]
    methods = ("decision_function", "predict_proba")
    has_scores = all(any(hasattr(own, name) for name in methods) for own in estimators.values())
    if not flags.metric and has_scores and flags.cv != "loo":
        metrics.append("roc_auc" if len(data.classes) == 2 else "roc_auc_macro")
    run = fe.validate(
        {name: prepared(name, own, data.X, data.is_text) for name, own in estimators.items()},
        data.X,
        data.y,
        cv=int(flags.cv) if flags.cv.isdecimal() else flags.cv,
        n_splits=flags.splits,
        n_repeats=flags.repeats,
        test_size=int(size) if (size := flags.test_size) and size >= 1 and not size % 1 else size,
        metrics=metrics,
        threshold=flags.threshold,
        groups=data.groups,
        pos_label=data.classes.pos_label,
        confidence_level=flags.confidence,
        pretrained=flags.pretrained,
        n_jobs=flags.jobs,
        rng=seed,
    )
    texts = [name for name, is_text in zip(data.features, data.is_text, strict=True) if is_text]
    n_missing = int(np.isnan(data.X).sum())
    about = plural(len(data.features), "feature")
    about += f", with categories in {listing(texts)}" * bool(texts)
    about += f", and {plural(n_missing, 'missing cell')}" * bool(n_missing)
    about += ". Each split prepared them from its own training rows."
    return replace(run, warnings=tuple(map(in_flags, run.warnings)), _preparation=about)


def _facts(run: fe.Validation, data: _Dataset) -> dict[str, Any]:
    facts = {"options": run.options, "features": data.features, "n_omitted": data.n_omitted}
    facts["differences"] = list(run._differences)
    if len(data.classes) <= MOST_CLASSES_PRINTED:
        facts["confusion"] = [
            {"model": model} | row
            for model in run.models
            for row in run.confusion(model).to_dicts()
        ]
    return facts
