"""Bins of neighbouring scores, and the bin of any score."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fasteval._inputs.arrays import Array, stretches
from fasteval._kernels import locate
from fasteval._rows.keys import Scale

_MOST_SLOT_BITS = 12
_NO_CLASSES = np.empty(0, np.uint8)


@dataclass(frozen=True)
class Locator:
    """Finds a score's bin from the bins' highest keys. The two outer bins are open-ended."""

    scale: Scale
    highs: Array

    def __len__(self) -> int:
        return len(self.highs)

    def __getstate__(self) -> dict[str, Any]:
        return {"scale": self.scale, "highs": self.highs}  # Workers build the guide themselves.

    def bins(self, scores: Array) -> Array:
        return self.places(scores, _NO_CLASSES)

    def places(self, scores: Array, positive: Array) -> Array:
        """Twice each score's bin, and one more for a positive."""
        places, guide = np.empty(len(scores), np.int32), self._guide
        for rows in stretches(len(scores), 1 << 18):
            bits = self.scale.bits(scores[rows])
            locate.locate(bits, self.scale.floating, *guide, positive[rows], places[rows])
        return places

    @cached_property
    def _guide(self) -> tuple[Array, int, Array, Array]:
        highs = self.highs.astype(np.int64, copy=False)
        span = int(highs[-1]) - int(highs[0])
        shift = max(0, span.bit_length() - min(len(highs).bit_length(), _MOST_SLOT_BITS))
        slots = np.empty(((span >> shift) + 1, 2), np.int64)
        guide = np.empty(4 * len(highs) + len(slots) + 1, np.int32)
        locate.build_guide(highs, shift, slots, guide)
        return highs, shift, slots, guide
