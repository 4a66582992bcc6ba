"""The Bayesian signed-rank test, with a region of practical equivalence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fasteval._inputs.arrays import Array, stretches
from fasteval._kernels.lanes import LANES
from fasteval._kernels.signed_rank import walsh_shares
from fasteval._show.described import Described
from fasteval._show.table import Figure, Table, format_number
from fasteval._significance.lookups import Pair, Pairs, by_models
from fasteval._significance.scores import Differences, Scores, subtract

N_DRAWS = 51_200  # The standard error of a probability is then at most 0.0023.
PRIOR_STRENGTH = 0.5
_WEIGHTS_AT_ONCE = 1 << 16


@dataclass(frozen=True, repr=False, eq=False)
class BayesianTest(Pair):
    """The Bayesian signed-rank test of one pair of models. Its probabilities add up to 1.

    Attributes
    ----------
    model, other : object
        The two models' names.
    p_better : float
        The posterior probability that `model` is better than `other` by more than the rope.
    p_equivalent : float
        The posterior probability that the two are within the rope of each other.
    p_worse : float
        The posterior probability that `model` is worse by more than the rope.

    Examples
    --------
    >>> board = fe.Scoreboard({"svm": [91, 84, 77, 95, 88], "tree": [85, 80, 78, 90, 81]})
    >>> board.bayesian(rope=1, rng=0)["tree", "svm"].p_worse > 0.95
    True
    """

    p_better: float
    p_equivalent: float
    p_worse: float

    def _reversed(self) -> Self:
        names = {"model": self.other, "other": self.model}
        return replace(self, **names, p_better=self.p_worse, p_worse=self.p_better)


@dataclass(frozen=True, repr=False, eq=False)
class BayesianTests(Pairs[BayesianTest], Described):
    """A `BayesianTest` for each pair of models. Look up ``[model, other]`` in either order.

    Attributes
    ----------
    rope : float
        The largest difference of scores that counts as no difference in practice.
    baseline : object or None
        The model that each other one was compared with, or None if all pairs were.
    seed : int
        The `rng` that repeats the result.
    warnings : tuple of str
        The warnings of the scoreboard that was tested.

    Examples
    --------
    >>> board = fe.Scoreboard({"svm": [91, 84, 77, 95, 88], "tree": [85, 80, 78, 90, 81]})
    >>> [(test.model, test.other) for test in board.bayesian(rope=1, baseline="svm")]
    [('tree', 'svm')]
    """

    rope: float
    baseline: Any
    seed: int
    warnings: tuple[str, ...] = ()

    def _methods(self) -> list[str]:
        other = "each other one" if self.baseline is None else self.baseline
        return [
            f"Each model was compared with {other} by the Bayesian signed-rank test (Benavoli, "
            "Corani, Mangili, Zaffalon and Ruggeri, 2014), with a prior of half an observation of "
            f"no difference and seed {self.seed}.",
            f"Differences of up to {self.rope:g} counted as practically equivalent.",
        ]

    def _tables(self) -> Sequence[Table]:
        rows = [
            [str(test.model), str(test.other)]
            + [
                Figure(format_number(p, 3))
                for p in (test.p_better, test.p_equivalent, test.p_worse)
            ]
            for test in self
        ]
        header = ["Model", "Against", "P(better)", "P(equivalent)", "P(worse)"]
        notes = [
            f"Scores within {self.rope:g} of each other count as equivalent.",
            f"The probabilities come from {N_DRAWS:,} posterior draws (seed {self.seed}).",
            *self.warnings,
        ]
        return [Table(header, rows, "Bayesian signed-rank tests", notes)]


def bayesian_tests(
    scores: Scores,
    pairs: Sequence[tuple[int, int]],
    rope: float,
    baseline: Any,
    seed: int,
    warnings: tuple[str, ...],
) -> BayesianTests:
    """Test each pair of columns. All share the draws, so a pair's result depends on no other."""
    sorted_pairs = [
        _order_and_cuts(subtract(scores.means[:, a], scores.means[:, b]), rope) for a, b in pairs
    ]
    n = len(scores.datasets) + 1
    rng, running = np.random.default_rng(seed), np.empty((n + 1, LANES))
    counts = np.zeros((len(pairs), 3))
    for blocks in stretches(N_DRAWS // LANES, max(1, _WEIGHTS_AT_ONCE // (n * LANES))):
        # Dirichlet weights are normalized gamma variates. Normalizing would change no comparison.
        weights = rng.standard_exponential((blocks.stop - blocks.start, n, LANES))
        weights[:, 0] = rng.standard_gamma(PRIOR_STRENGTH, (len(weights), LANES))
        shares = np.empty((3, len(weights), LANES))
        for count, (order, cuts) in zip(counts, sorted_pairs, strict=True):
            walsh_shares(weights, order, cuts, running, shares)
            count += (shares == shares.max(axis=0)).sum(axis=(1, 2))
    # Identical models with no rope tie in every draw, and so get a half on each side.
    probabilities = counts / counts.sum(axis=1, keepdims=True)
    better_first = probabilities[:, ::-1] if scores.higher_is_better else probabilities
    tests = [
        BayesianTest(scores.models[a], scores.models[b], *row)
        for (a, b), row in zip(pairs, better_first.tolist(), strict=True)
    ]
    return BayesianTests(by_models(tests), rope, baseline, seed, warnings)


def _order_and_cuts(differences: Differences, rope: float) -> tuple[Array, Array]:
    """The order of the differences, and where their Walsh averages cross the edges of the rope.

    The prior is one more difference, of zero, which comes first. `walsh_shares` describes the cuts.
    """
    values = np.append(0.0, differences.signs() * differences.size.values)
    order = np.argsort(values, kind="stable")
    values, noise = values[order], np.append(0.0, differences.size.noise)[order]
    # An average within rounding noise of the rope's edge is on it. Both bounds must stay sorted.
    least = np.maximum.accumulate(values - noise)
    most = np.minimum.accumulate((values + noise)[::-1])[::-1]
    cuts = [
        cut
        for edge in (-2 * rope, 2 * rope)
        for cut in (most.searchsorted(edge - most), least.searchsorted(edge - least, "right"))
    ]
    return order, np.column_stack(cuts)
