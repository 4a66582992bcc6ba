"""The stored forms of what an evaluation or a comparison holds."""

from typing import Any

import numpy as np

from fasteval._engine.ranked import KeptRows, RankedRows
from fasteval._engine.sizes import SampleSizes
from fasteval._engine.task import Settings
from fasteval._inputs.arrays import Array, stretches, whole
from fasteval._kernels import steps
from fasteval._metrics.stored import CLASSES
from fasteval._rows.order import Order
from fasteval._rows.sample import Design
from fasteval._rows.scores import Scale
from fasteval._rows.sheets import IN_ORDER
from fasteval._stored.state import Form, Plain, dict_of, record

# A new option goes here, with the value that holds for results that were stored without it.
_OPTION_DEFAULTS = {
    "threshold": None,
    "nan_policy": "raise",
    "ignore_index": None,
    "background": None,
    "multidim": False,
    "crossed": True,
    "period": None,
}


def _restore_options(options: Plain) -> Plain:
    return options | {key: value for key, value in _OPTION_DEFAULTS.items() if key not in options}


OPTIONS = Form(dict, _restore_options)


def _store_resampling(settings: Settings) -> Plain:
    return {
        "n_resamples": settings.n_resamples,
        "confidence_level": settings.confidence_level,
        "method": settings.method,
        "stratify": settings.stratify,
        "approximate": "auto" if settings.approximate else False,
        "seed": settings.seed,
        "n_jobs": settings.n_jobs,
        "progress": settings.progress,
    }


def _restore_resampling(
    n_resamples: int,
    confidence_level: float,
    method: str,
    stratify: bool,
    approximate: Any,
    seed: int,
    n_jobs: int | None = None,
    progress: bool | None = None,
    widens_thresholds: object = None,  # Older states hold this key, and nothing reads it.
) -> Settings:
    may_approximate = approximate == "auto"
    return Settings(
        n_resamples, confidence_level, method, stratify, may_approximate, seed, n_jobs, progress
    )


RESAMPLING = record(_store_resampling, _restore_resampling)


def _store_sample_size(sizes: SampleSizes) -> Plain:
    """A unit is a group or, without groups, an observation. Effective sizes are Kish's."""
    return {
        "classes": CLASSES.store(sizes.classes),
        "observations_by_class": sizes.observations,
        "units_by_class": sizes.units[:-1],
        "n_units": sizes.units[-1].item(),
        "effective_size_by_class": sizes.effective[:-1],
        "effective_size": sizes.effective[-1].item(),
        "is_grouped": sizes.is_grouped,
        "is_weighted": sizes.is_weighted,
    }


def _restore_sample_size(
    classes: Plain,
    observations_by_class: Array,
    units_by_class: Array,
    n_units: int,
    effective_size_by_class: Array,
    effective_size: float,
    is_grouped: bool = False,
    is_weighted: bool = False,
) -> SampleSizes:
    units = np.append(units_by_class, n_units)
    effective = np.append(effective_size_by_class, effective_size)
    return SampleSizes(
        CLASSES.restore(classes), observations_by_class, units, effective, is_grouped, is_weighted
    )


SAMPLE_SIZES = dict_of(record(_store_sample_size, _restore_sample_size))


def _store_sorted_rows(kept: KeptRows) -> Plain:
    """Rows in descending order of score, with the negatives first among equal scores.

    Scores keep the type that they came in. Groups are numbered from 0, and lose their names. From
    partitions, a row stands for all those of its class in a bin, and has the bin's lowest score;
    `is_pooled` says that some bin held several scores, and `n_rows` counts the original rows.
    """
    ranked = kept.sorted()
    order, design = ranked.order, ranked.design
    scores = np.empty(len(order.keys), order.scale.dtype)
    for rows in stretches(len(scores)):
        scores[rows] = order.scale.scores(order.keys[rows])
    return {
        "scores": scores,
        "is_positive": (order.flags & steps.POSITIVE).astype(bool),
        "weights": design.weights,
        "frequency": design.frequency,
        "group_codes": None if design.groups is None else design.coded_groups.codes,
        "classes": CLASSES.store(ranked.classes),
        "n_rows": ranked.n_rows,
        "is_pooled": ranked.is_pooled,
    }


def _restore_sorted_rows(
    scores: Array,
    is_positive: Array,
    classes: Plain,
    n_rows: int,
    weights: Array | None = None,
    frequency: Array | None = None,
    group_codes: Array | None = None,
    is_pooled: bool = False,
) -> RankedRows:
    scale = Scale.of(scores)
    keys, flags = np.empty(len(scores), scale.key_type), np.array(is_positive, np.uint8)
    for rows in stretches(len(scores)):
        keys[rows] = scale.keys(scores[rows])
    steps.mark_steps(whole(len(keys)), keys, flags, IN_ORDER)
    order, design = Order(scale, keys, flags, IN_ORDER), Design(weights, frequency, group_codes)
    return RankedRows(order, design, CLASSES.restore(classes), n_rows, is_pooled)


SORTED_ROWS = record(_store_sorted_rows, _restore_sorted_rows)
