"""The pages of `find_slices`."""

from fasteval._api.slices import Slice, Slices
from fasteval._inputs.errors import plural
from fasteval._report.contents import (
    PageContents,
    about_data,
    attributes,
    direction,
    options_of,
    percent,
)
from fasteval._report.estimates import judged, note_on, row_of_difference, with_p, worse_side
from fasteval._report.forest import MOST_ROWS, Block, Forest


def of_slices(slices: Slices) -> PageContents:
    spec, (model, baseline) = slices._specs[0], slices._models
    subject = "the model is worse than in the other rows"
    subject = subject if model is None else f"{model} is worse than {baseline}"
    finding = (
        f"In {spec.name}{direction(spec.higher_is_better)}, a search of "
        f"{plural(slices.n_tried, 'slice')} found {len(slices) or 'none'} where {subject}."
    )
    sides = ("other rows", "value") if model is None else ("baseline", "challenger")
    rows = [
        judged(
            with_p(row_of_difference(own.segment, own, sides, n=f"{own.n:,}"), own, True), "worse"
        )
        for own in slices[:MOST_ROWS]
    ]
    block = Block(spec.name, rows, note_on(spec), worse_side(spec))
    forest = Forest(
        "Slices that are shown to be worse", "slice", [block], slices._about_the_search()
    )
    return PageContents(
        "Slices",
        [finding, *map(_about, slices[:1])],
        method=options_of(slices),
        status="warning" if slices else "",
        forests=[forest] * bool(slices),
        data=about_data([f"{slices._about_the_data()}.", *slices._notes([slices.overall])]),
    )


def of_slice(found: Slice) -> PageContents:
    return PageContents(
        "Slice", [_about(found)], (), attributes(found, "method", "confidence_level")
    )


def _about(found: Slice) -> str:
    numbers = (found.model_estimate, found.baseline_estimate, found, found.low, found.high)
    own, other, gap, low, high = (found._figure(float(number)).text for number in numbers)
    if found.model is None:
        values = f"{own}, against {other} in the other rows"
    else:
        values = f"{own} for {found.model}, against {other} for {found.baseline}"
    return (
        f"Where {found.segment}, {found.metric} is {values}: a difference of {gap} "
        f"({percent(found.confidence_level)} interval {low} to {high}, allowing for the search)."
    )
