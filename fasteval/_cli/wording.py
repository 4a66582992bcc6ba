"""The library's messages in the command line's terms."""

import re

_FLAGS = {
    "y_true": "--truth",
    "y_pred": "--pred",
    "y_score": "--score",
    "y_confidence": "--pred-confidence",
    "ignore_index": "--ignore-index",
    "background": "--background",
    "data": "the file",
    "pos_label": "--positive",
    "metrics": "--metric",
    "sample_weight": "--weight",
    "groups": "--group",
    "n_resamples": "--resamples",
    "confidence_level": "--confidence",
    "rng": "--seed",
    "n_jobs": "--jobs",
    "test_train_ratio": "--test-train-ratio",
    'nan_policy="omit"': "--drop-missing",
    "models": "--only",
    "rope": "--rope",
    "spread": "--spread",
    "approximate=False": "--exact",
    "stratify=True": "--stratify",
    "stratify=False": "no --stratify",
    "higher_is_better=False": "--lower-is-better",
    "higher_is_better=True": "--higher-is-better",
    "lower_is_positive": "--lower-is-positive",
    "lower_is_positive=True": "--lower-is-positive",
    "crossed=False": "--each",
    "logits=True": "--logits",
    "multilabel=True": "--multilabel",
    "margins": "--gate",
    "segment_margins": "--segment-gate",
    "reference": "--reference",
    "frame": "the file",
} | {
    name: f"--{name}"
    for name in (
        *("alpha", "baseline", "by", "dataset", "frequency", "labels", "method"),
        *("metric", "model", "split", "stratify", "test", "threshold", "value"),
    )
}
# Users' own text is always quoted. It is matched first, so that backticks within it stay.
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_PARTS = re.compile(
    rf"(?<!\w)(?:{_QUOTED})|`(?P<name>\w+)(?:\[(?P<column>{_QUOTED})\]|=(?P<value>[^`]*))?`"
    r"|`(?P<command>fasteval \w+)`"
)


def in_flags(message: str) -> str:
    """`pos_label` becomes --positive, and `y_score['new']` becomes column 'new'."""
    return _PARTS.sub(_translate, message)


def _translate(match: re.Match[str]) -> str:
    name, column, value = match.group("name", "column", "value")
    if match["command"]:
        return f"'{match['command']}'"
    if column:
        return f"{'column' if match.start() else 'Column'} {column}"
    if value and f"{name}={value}" in _FLAGS:
        return _FLAGS[f"{name}={value}"]
    if name not in _FLAGS:
        return match[0]
    return " ".join(filter(None, [_FLAGS[name], value and value.strip('"')]))
