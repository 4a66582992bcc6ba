"""From the attributes that version 1 pickled to the states of version 2.

Version 1 had no version number, and pickled private objects whole. They arrive here as the
stand-ins of `old_names`, or as whatever class now has their name, so only their stored attributes
are read. Both formats are fixed, so this module uses nothing else in the package.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Plain: TypeAlias = dict[str, Any]


def migrate(class_names: Sequence[str], attributes: _Plain) -> _Plain:
    """The state of an object, given the names of its class and that class's bases."""
    public = {name for kind in class_names for name in _PUBLIC.get(kind, "").split()}
    private = {old: new for kind in class_names for old, new in _PRIVATE.get(kind, {}).items()}
    state: _Plain = {"version": 2}
    for name, value in attributes.items():
        if name in public:
            state[name] = value
        elif name in private:
            key, convert = private[name]
            state[key] = None if value is None else convert(value)
        else:
            state.setdefault("other_attributes", {})[name] = value  # of a user's subclass
    return state


def _same(value: Any) -> Any:
    return value


def _values(mapping: _Plain) -> list[Any]:
    return list(mapping.values())


def _classes(classes: Any) -> _Plain:
    labels, positive = vars(classes)["labels"], vars(classes)["positive"]
    return {"labels": labels, "pos_label": None if positive is None else labels[positive]}


def _metrics(specs: Sequence[Any]) -> tuple[_Plain, ...]:
    return tuple(
        {
            "name": old["name"],
            "is_custom": old["key"].startswith("custom:"),
            "higher_is_better": old["custom"] and old["custom"].higher_is_better,
        }
        for old in map(vars, specs)
    )


def _resampling(settings: Any) -> _Plain:
    old = vars(settings)
    return old | {"approximate": "auto" if old["approximate"] else False}


def _sample_sizes(censuses: dict[Any, Any]) -> dict[Any, _Plain]:
    return {
        segment: {
            "classes": _classes(old["classes"]),
            "observations_by_class": old["observations"],
            "units_by_class": old["units"][:-1],
            "n_units": old["units"][-1].item(),
            "effective_size_by_class": old["effective"][:-1],
            "effective_size": old["effective"][-1].item(),
            "is_grouped": old["is_grouped"],
            "is_weighted": old["is_weighted"],
        }
        for segment, old in zip(censuses, map(vars, censuses.values()), strict=True)
    }


def _sorted_rows(ranked: Any) -> _Plain:
    old = vars(ranked)
    order, design = vars(old["order"]), vars(old["design"])
    return {
        "scores": _scores_of_keys(order["keys"], **vars(order["scale"])),
        "is_positive": (order["flags"] & 1).astype(bool),
        "weights": design["weights"],
        "frequency": design["frequency"],
        "group_codes": None if design["groups"] is None else vars(design["groups"])["codes"],
        "classes": _classes(old["classes"]),
        "n_rows": old["n_rows"],
        "is_pooled": old["is_pooled"],
    }


def _scores_of_keys(
    keys: NDArray[Any], dtype: np.dtype[Any], levels: NDArray[Any] | None
) -> NDArray[Any]:
    """A key was the complement of an integer that ascends with the score."""
    ascending = ~keys.astype(np.int64)
    if levels is not None:  # extended precision, keyed by rank
        return levels[ascending]
    if dtype == np.uint64:
        return ascending.view(np.uint64) ^ np.uint64(2**63)
    if dtype.kind != "f":
        return ascending.astype(dtype)
    # The integer had the sign of the float, and the bits of its magnitude.
    whole, floating = (np.int32, np.float32) if dtype == np.float32 else (np.int64, np.float64)
    magnitudes: NDArray[Any] = np.abs(ascending).astype(whole).view(floating)
    return np.where(ascending < 0, -magnitudes, magnitudes).astype(dtype)


def _score_table(scores: Any) -> _Plain:
    old = vars(scores)
    means, splits = vars(old["means"]), vars(old["splits"])
    return {
        "models": old["models"],
        "datasets": old["datasets"],
        "higher_is_better": old["higher_is_better"],
        "means": means["values"],
        "mean_tolerances": means["noise"],
        "ranks": old["ranks"],
        "split_scores": splits["values"],
        "split_tolerances": splits["noise"],
        "split_bounds": old["bounds"],
    }


# For each class, the attributes that keep their names and values.
_PUBLIC = {
    "Band": "fpr tpr low high simultaneous confidence_level method seed n_undefined warnings",
    "BestThreshold": "low high out_of_bag confidence_level method seed n_undefined warnings",
    "Comparison": "warnings n_omitted baseline",
    "Confusion": "matrix n_omitted seed",
    "Curve": "thresholds n_omitted",
    "Difference": "model baseline pvalue pvalue_adjusted test model_estimate baseline_estimate",
    "Estimate": "metric segment value low high standard_error method confidence_level replicates "
    "n n_positive n_undefined error_bound",
    "Evaluation": "warnings n_omitted",
    "Friedman": "statistic df pvalue f_statistic f_df f_pvalue mean_ranks critical_difference "
    "nemenyi alpha tie_correction warnings",
    "HeldOut": "model labels split row y_true y_pred y_score y_proba",
    "Interval": "value low high confidence_level method",
    "PairTest": "model other t_plus t_minus n method pvalue pvalue_adjusted significant better",
    "Pairwise": "baseline alpha warnings",
    "Point": "criterion index threshold sensitivity specificity confusion",
    "RankGap": "model other rank_difference pvalue significant",
    "Score": "model metric scores out_of_fold summary higher_is_better point632 point632plus",
    "Splits": "test_train_ratio",
    "Summary": "means ranks win_tie_loss pairwise friedman warnings",
    "TTestResult": "statistic df pvalue mean_difference standard_error method alternative warnings",
    "Tally": "model other wins ties losses pvalue n_undefined",
    "Validation": "splits seed warnings",
    "WilcoxonNull": "n support pmf",
    "WilcoxonResult": "statistic pvalue t_plus t_minus n n_zero method alternative zero_method",
    "WinTieLoss": "test alpha warnings",
}

_Changes: TypeAlias = dict[str, tuple[str, Callable[[Any], Any]]]

_OF_A_TEST_SET: _Changes = {
    "_options": ("options", _same),
    "_settings": ("resampling", _resampling),
    "_specs": ("metrics", _metrics),
    "_censuses": ("sample_sizes", _sample_sizes),
}
_PAIRS: _Changes = {"_pairs": ("pairs", _values)}

# For each class, the other attributes: the key that each gets, and what becomes of its value.
_PRIVATE: dict[str, _Changes] = {
    "Comparison": {
        **_OF_A_TEST_SET,
        "_differences": ("differences", _values),
        "_outlines": ("curves", _same),
    },
    "Confusion": {"_classes": ("classes", _classes)},
    "Curve": {
        "_tp": ("tp", _same),
        "_fp": ("fp", _same),
        "_fn": ("fn", _same),
        "_tn": ("tn", _same),
        "_positives": ("positives", _same),
        "_negatives": ("negatives", _same),
        "_classes": ("classes", _classes),
    },
    "Difference": {"_joint_bounds": ("joint_bounds", _same)},
    "Evaluation": {
        **_OF_A_TEST_SET,
        "_estimates": ("estimates", _values),
        "_ranked": ("sorted_rows", _sorted_rows),
        "_why_unranked": ("curve_needs", _same),
    },
    "ModelMeans": {
        "_name": ("name", _same),
        "_models": ("models", _same),
        "_datasets": ("datasets", _same),
        "_means": ("means", _same),
        "_cells": ("by_dataset", _same),
    },
    "Nemenyi": _PAIRS,
    "Pairwise": {**_PAIRS, "_ranks": ("ranks", _same)},
    "Scoreboard": {
        "_scores": ("scores", _score_table),
        "_test_train_ratio": ("test_train_ratio", _same),
    },
    "Splits": {
        "_n_rows": ("n_rows", _same),
        "_held_out": ("test_rows", _same),
        "_bounds": ("split_bounds", _same),
        "_trains": ("train_rows", _same),
    },
    "Summary": {"_scores": ("scores", _score_table)},
    "Validation": {
        "_title": ("title", _same),
        "_options": ("options", _same),
        "_specs": ("metrics", _metrics),
        "_scores": ("scores", _values),
        "_outputs": ("predictions", _same),
        "_truth": ("true_classes", _same),
        "_labels": ("labels", _same),
        "_classes": ("classes", _classes),
    },
    "WilcoxonNull": {"_first": ("cumulative", _same)},
    "WilcoxonResult": {
        "_ascending": ("sorted_differences", _same),
        "_exact_interval": ("exact_interval", _same),
        "_notes": ("notes", _same),
    },
    "WinTieLoss": {**_PAIRS, "_test_train_ratio": ("test_train_ratio", _same)},
}
