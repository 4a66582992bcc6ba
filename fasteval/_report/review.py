"""The pages of contrasts, gates and leaderboards."""

from fasteval._api.contrast import Contrast
from fasteval._api.gate import Gate
from fasteval._api.leaderboard import Leaderboard
from fasteval._inputs.errors import plural
from fasteval._inputs.segments import segment_text
from fasteval._intervals.gaps import Gap
from fasteval._metrics.definition import MetricSpec
from fasteval._report.contents import (
    PageContents,
    Picture,
    direction,
    in_words,
    options_of,
    percent,
)


def of_contrast(contrast: Contrast) -> PageContents:
    findings = [_about_gaps(contrast, spec) for spec in contrast._specs]
    pictures = [
        Picture.of(f"Gaps between segments: {name}", contrast, metrics=name)
        for name in contrast.metrics
    ]
    return PageContents("Contrast", findings, pictures, options_of(contrast))


def of_gap(gap: Gap) -> PageContents:
    kind = "over" if gap.is_ratio else "minus"
    subject = f"{gap.metric} in {segment_text(gap.segment)} {kind} that in {_reference(gap)}"
    method = {"method": gap.method, "confidence_level": gap.confidence_level}
    return PageContents("Contrast", [f"The {subject} is {gap:.3g}."], (), method)


def of_gate(gate: Gate) -> PageContents:
    level = gate._checks[0].difference.confidence_level
    pictures = [Picture.of("Each check's loss against its margin", gate)]
    return PageContents("Release gate", [gate._headline()], pictures, {"confidence_level": level})


def of_leaderboard(board: Leaderboard) -> PageContents:
    spec, leaders = board._specs[0], [own.model for own in board if own.rank == 1]
    rivals = [own.model for own in board if own.rank_low == 1 and own.rank > 1]
    outcome = "none of the models has a value"
    if leaders:
        verb = "leads" if len(leaders) == 1 else "lead"
        doubt = f"but {in_words(rivals)} could also be the best" if rivals else "clearly"
        outcome = f"{in_words(leaders)} {verb} the {plural(len(board), 'model')}, {doubt}"
    finding = f"In {spec.name}{direction(spec.higher_is_better)}, {outcome}."
    pictures = [Picture.of("The leaderboard", board)]
    return PageContents("Leaderboard", [finding], pictures, options_of(board))


def _about_gaps(contrast: Contrast, spec: MetricSpec) -> str:
    gaps = [gap for gap in contrast if gap.metric == spec.name]
    level, reference = gaps[0].confidence_level, _reference(gaps[0])
    if all(gap.test == "none" for gap in gaps):
        return f"In {spec.name}, no segment was tested against {reference}."
    clear = [gap for gap in gaps if gap.pvalue_adjusted <= 1 - level]
    allowing = f"at the {percent(1 - level)} level, allowing for {plural(len(gaps), 'segment')}"
    if not clear:
        return f"In {spec.name}, no segment differs clearly from {reference}, {allowing}."
    words = {None: ("lower", "higher"), True: ("worse", "better"), False: ("better", "worse")}
    sides: dict[str, list[str]] = {}
    for gap in clear:
        word = words[spec.higher_is_better][gap.value > gap.is_ratio]
        sides.setdefault(word, []).append(segment_text(gap.segment))
    clauses = " and ".join(f"{word} in {in_words(names)}" for word, names in sides.items())
    return f"Against {reference}, {spec.name} is {clauses}, {allowing}."


def _reference(gap: Gap) -> str:
    return "all the rows" if gap.baseline is None else segment_text(gap.baseline)
