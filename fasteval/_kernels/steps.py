"""Entries in descending order of score, and the threshold steps that they form.

Each entry has a byte of flags. A step is all entries of one score, with its negatives first.
An empty array of weights means that each entry weighs 1.
"""

import numpy as np

from fasteval._inputs.arrays import Array
from fasteval._kernels.jit import helper, kernel

POSITIVE = 1
CLOSES = 2  # the last entry of its step
OPENS_TIE = 4  # the first negative of a step that holds both classes
TIED = 8  # a positive of such a step


@kernel(writes="flags rows")
def mark_steps(starts: Array, keys: Array, flags: Array, rows: Array) -> None:
    """`mark` each segment on its own, so that no tie spans two."""
    for segment in range(len(starts) - 1):
        begin, end = starts[segment], starts[segment + 1]
        mark(keys[begin:end], flags[begin:end], rows[begin:end])


@kernel(writes="keys flags")
def unpack_steps(keys: Array, n_negative: int, flags: Array) -> None:
    """Undo `sort.pack_classes` in place, and `mark` the sorted keys."""
    sign = -1 << (8 * keys.itemsize - 1)
    for i in range(len(keys)):
        flags[i] = keys[i] & POSITIVE
        keys[i] = (keys[i] >> 1 & ~sign) | (sign if i < n_negative else 0)
    mark(keys, flags, flags[:0])


@helper
def mark(keys: Array, flags: Array, rows: Array) -> None:
    """Add the step flags to flags that hold only the class, putting each tie's negatives first.

    `rows`, unless it is empty, is reordered along with them.
    """
    n = np.uint64(len(keys))
    one = np.uint64(1)
    start = np.uint64(0)
    while start < n:
        stop = start + one
        if stop < n and keys[stop] == keys[start]:
            border = start
            stop = start
            while stop < n and keys[stop] == keys[start]:
                if len(rows):
                    rows[border], rows[stop] = rows[stop], rows[border]
                border += np.uint64(flags[stop] == 0)
                stop += one
            mixed = start < border < stop
            for i in range(start, stop):
                flags[i] = (i >= border) * (POSITIVE + TIED * mixed)
            flags[start] |= OPENS_TIE * mixed
        flags[stop - one] |= CLOSES
        start = stop


@kernel(writes="tp fp")
def cumulate(flags: Array, weights: Array, tp: Array, fp: Array) -> None:
    """Write the cumulative weight of each class at zero and after every step."""
    tp[0] = fp[0] = positives = negatives = 0.0
    point = np.uint64(1)
    for i in range(len(flags)):
        weight = weights[i] if len(weights) else 1.0
        gain = weight * (flags[i] & POSITIVE)
        positives += gain
        negatives += weight - gain
        tp[point], fp[point] = positives, negatives
        point += np.uint64((flags[i] & CLOSES) != 0)


@kernel(writes="merged sizes ends")
def merge_runs(
    flags: Array, frequencies: Array, joinable: int, merged: Array, sizes: Array, ends: Array
) -> int:
    """Merge each step's entries of one class, and runs of steps that hold only a joinable class.

    `joinable` has bit 0 for negatives and bit 1 for positives. Returns the number of new entries;
    `ends` is the position just past the last old entry in each.
    """
    n, count = len(flags), np.uint64(0)
    size, opening = 0, np.int64(0)
    for i in range(n):
        flag = np.int64(flags[i])
        following = np.int64(flags[i + 1]) if i + 1 < n else ~flag
        size += frequencies[i] if len(frequencies) else 1
        opening |= flag
        merged[count], sizes[count], ends[count] = (opening & ~CLOSES) | flag, size, i + 1
        # Branch-free, because the classes of neighbouring rows cannot be predicted.
        other_class = (flag ^ following) & POSITIVE
        in_a_tie = ((flag & TIED) | (following & (OPENS_TIE | TIED))) != 0
        kept_apart = in_a_tie | ((joinable >> (flag & POSITIVE)) & 1 == 0)
        finished = other_class | (((flag & CLOSES) != 0) & kept_apart)
        count += np.uint64(finished)
        size &= finished - 1
        opening &= finished - 1
    return int(np.int64(count))


@kernel(writes="landmarks")
def find_landmarks(flags: Array, weights: Array, spacing: int, landmarks: Array) -> int:
    """Write (position, tp, fp) at 0 and at a step's end about every `spacing` entries.

    Returns the number of landmarks.
    """
    tp = fp = 0.0
    start = count = 0
    landmarks[0, 0] = landmarks[0, 1] = landmarks[0, 2] = 0.0
    while start < len(flags):
        stop = min(start + spacing, len(flags))
        while stop < len(flags) and not flags[stop - 1] & CLOSES:
            stop += 1
        own = flags[start:stop]
        if len(weights):
            weighed = weights[start:stop]
            for i in range(len(own)):
                gain = weighed[i] * (own[i] & POSITIVE)
                tp += gain
                fp += weighed[i] - gain
        else:
            positives = 0
            for i in range(len(own)):
                positives += own[i] & POSITIVE
            tp, fp = tp + positives, fp + (len(own) - positives)
        start, count = stop, _add_edge(landmarks, count, stop, tp, fp)
    return count + 1


@kernel(writes="edges")
def find_edges(
    flags: Array,
    weights: Array,
    landmarks: Array,
    positive_marks: Array,
    negative_marks: Array,
    edges: Array,
) -> int:
    """Write (position, tp, fp) after each step that takes a class's weight to its next mark.

    A step that outweighs the stretch before it gets an edge in front too, so that a heavy tie
    stands alone. The marks ascend and end in infinity. Returns the number of edges.
    """
    count = next_positive = next_negative = 0
    edges[0, 0] = edges[0, 1] = edges[0, 2] = 0.0
    for block in range(1, len(landmarks)):
        stop, tp, fp = int(landmarks[block, 0]), landmarks[block, 1], landmarks[block, 2]
        is_short = tp < positive_marks[next_positive] and fp < negative_marks[next_negative]
        if is_short and stop < len(flags):
            continue
        step_start = int(landmarks[block - 1, 0])
        tp, fp = tp_before, fp_before = landmarks[block - 1, 1], landmarks[block - 1, 2]
        for i in range(step_start, stop):
            weight = weights[i] if len(weights) else 1.0
            gain = weight * (flags[i] & POSITIVE)
            tp += gain
            fp += weight - gain
            if not flags[i] & CLOSES:
                continue
            reached = tp >= positive_marks[next_positive] or fp >= negative_marks[next_negative]
            if reached or i + 1 == len(flags):
                stretch = tp_before + fp_before - edges[count, 1] - edges[count, 2]
                if step_start > edges[count, 0] and tp + fp - tp_before - fp_before > stretch:
                    count = _add_edge(edges, count, step_start, tp_before, fp_before)
                count = _add_edge(edges, count, i + 1, tp, fp)
                while positive_marks[next_positive] <= tp:
                    next_positive += 1
                while negative_marks[next_negative] <= fp:
                    next_negative += 1
            step_start, tp_before, fp_before = i + 1, tp, fp
    return count + 1


@helper
def _add_edge(edges: Array, last: int, position: int, tp: float, fp: float) -> int:
    edges[last + 1, 0], edges[last + 1, 1], edges[last + 1, 2] = position, tp, fp
    return last + 1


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
