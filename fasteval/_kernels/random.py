"""Random numbers from SplitMix64, where any point of a stream can be computed directly."""

import math
from typing import Any

import numpy as np

from fasteval._kernels.jit import helper

GAMMA = np.uint64(0x9E3779B97F4A7C15)  # the stream's state advances by this much


@helper
def mix(z: Any) -> Any:
    """64 random bits from a state. Works on one state, on lanes, or (as `py_func`) on arrays."""
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@helper
def unit_interval(bits: Any) -> float:
    """A number in [0, 1) from the top 53 bits."""
    return np.int64(bits >> np.uint64(11)) * 2.0**-53


@helper
def binomial(n: float, p: float, state: Any) -> tuple[float, Any]:
    """An exact binomial draw and the next state. Where n keeps changing, NumPy's is far slower."""
    smaller = min(p, 1.0 - p)
    if n * smaller < 10:
        count, state = _by_inversion(n, smaller, state)
    else:
        count, state = _by_rejection(n, smaller, state)
    return (count if p <= 0.5 else n - count), state


@helper
def _by_inversion(n: float, p: float, state: Any) -> tuple[float, Any]:
    state += GAMMA
    u = unit_interval(mix(state))
    count, mass = 0.0, math.exp(n * math.log1p(-p))
    while u > mass and count < n and mass > 0:
        u -= mass
        mass *= (n - count) / (count + 1) * p / (1 - p)
        count += 1
    return count, state


@helper
def _by_rejection(n: float, p: float, state: Any) -> tuple[float, Any]:
    """Hörmann's transformed rejection (BTRS, 1993), for p <= 1/2 and n p >= 10."""
    deviation = math.sqrt(n * p * (1 - p))
    b = 1.15 + 2.53 * deviation
    a = -0.0873 + 0.0248 * b + 0.01 * p
    while True:
        u = unit_interval(mix(state + GAMMA)) - 0.5
        state += GAMMA + GAMMA
        v = unit_interval(mix(state))
        edge = 0.5 - abs(u)
        count = np.floor((2 * a / edge + b) * u + n * p + 0.5)
        if edge >= 0.07 and v * b <= 0.92 * b - 4.2:
            return count, state
        height = v * (2.83 + 5.1 / b) * deviation / (a / (edge * edge) + b)
        if 0 <= count <= n and _lies_under_mass(height, count, n, p):
            return count, state


@helper
def _lies_under_mass(height: float, k: float, n: float, p: float) -> bool:
    """Whether height <= P(k) / P(mode)."""
    mode = np.floor((n + 1) * p)
    odds, variance, distance = p / (1 - p), n * p * (1 - p), abs(k - mode)
    if distance <= 20:
        ratio, i = 1.0, min(k, mode) + 1
        while i <= max(k, mode):
            ratio *= odds * ((n + 1) / i - 1)
            i += 1
        return height <= ratio if k > mode else height * ratio <= 1
    level = math.log(height)
    if distance < variance / 2 - 1:  # the normal curve, with a bound on its error, mostly decides
        normal = -distance * distance / (2 * variance)
        slack = distance / variance * (((distance / 3 + 0.625) * distance + 1 / 6) / variance + 0.5)
        if abs(level - normal) > slack:
            return level < normal
    return level <= (
        (mode + 0.5) * math.log((mode + 1) / (odds * (n - mode + 1)))
        + (n + 1) * math.log1p((k - mode) / (n - k + 1))
        + (k + 0.5) * math.log(odds * (n - k + 1) / (k + 1))
        + (_stirling_error(mode) + _stirling_error(n - mode))
        - (_stirling_error(k) + _stirling_error(n - k))
    )


@helper
def _stirling_error(k: float) -> float:
    x = k + 1
    if k < 30:
        return math.lgamma(x) - (x - 0.5) * math.log(x) + x - 0.5 * math.log(2 * math.pi)
    return (1 / 12 - (1 / 360 - 1 / 1260 / (x * x)) / (x * x)) / x
