"""How much each row moves an area: the sums from which its standard error follows."""

from fasteval._inputs.arrays import Array
from fasteval._kernels.jit import helper, kernel
from fasteval._kernels.steps import CLOSES, POSITIVE


@kernel(writes="sums values")
def area_influence(
    flags: Array, weights: Array, starts: Array, limits: Array, sums: Array, values: Array
) -> None:
    """Each segment's weighted sums of x and x^2, over the positives and then over the negatives.

    x is the share of the other class that a row is ranked wrongly against, counting only the part
    of the curve up to a limit. A row of `limits` holds the positives, the negatives, and the tp and
    fp at that limit. `values`, unless empty, gets each step's two x.
    """
    step = 0
    for segment in range(len(limits)):
        per_positive, per_negative = 1 / limits[segment, 0], 1 / limits[segment, 1]
        most_tp, most_fp, own = limits[segment, 2], limits[segment, 3], (0.0, 0.0, 0.0, 0.0)
        tp = fp = gain = loss = 0.0
        for i in range(starts[segment], starts[segment + 1]):
            weight = weights[i] if len(weights) else 1.0
            gain += weight * (flags[i] & POSITIVE)
            loss += weight * (1 - (flags[i] & POSITIVE))
            if flags[i] & CLOSES:
                # The share of the step that lies within the limit.
                part = 1.0 if fp + loss <= most_fp else max(most_fp - fp, 0.0) / max(loss, 1e-300)
                above = (part * (fp + part * loss / 2) + (1 - part) * most_fp) * per_negative
                below = part * max(most_tp - tp - part * gain / 2, 0.0) * per_positive
                own = _add(own, gain, above, loss, below)
                if len(values):
                    values[step, 0], values[step, 1] = above, below
                    step += 1
                tp, fp, gain, loss = tp + gain, fp + loss, 0.0, 0.0
        sums[segment, 0], sums[segment, 1], sums[segment, 2], sums[segment, 3] = own


@kernel(writes="values")
def precision_influence(
    flags: Array, weights: Array, positives: float, negatives: float, values: Array
) -> tuple[float, float, float, float]:
    """The sums of `area_influence`, where x is what a row adds to the positives' total precision.

    1 is subtracted from a positive's x, which keeps the sums small for a good classifier.
    """
    sums = (0.0, 0.0, 0.0, 0.0)
    tp, fp, step = positives, negatives, len(values)
    gain = loss = help_given = harm_done = 0.0
    for i in range(len(flags) - 1, -1, -1):
        weight = weights[i] if len(weights) else 1.0
        gain += weight * (flags[i] & POSITIVE)
        loss += weight * (1 - (flags[i] & POSITIVE))
        if i == 0 or flags[i - 1] & CLOSES:
            each = 1 / max(tp + fp, gain + loss)  # the subtractions below may round
            help_given += gain * fp * each * each
            harm_done += gain * tp * each * each
            sums = _add(sums, gain, help_given - fp * each, loss, -harm_done)
            if len(values):
                step -= 1
                values[step, 0], values[step, 1] = help_given - fp * each, -harm_done
            tp, fp, gain, loss = tp - gain, fp - loss, 0.0, 0.0
    return sums


@helper
def _add(
    sums: tuple[float, float, float, float], gain: float, x: float, loss: float, y: float
) -> tuple[float, float, float, float]:
    return sums[0] + gain * x, sums[1] + gain * x * x, sums[2] + loss * y, sums[3] + loss * y * y
