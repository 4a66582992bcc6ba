"""The exact sign test, which on discordant pairs is also McNemar's."""

from scipy import special

# The incomplete beta function underflows too early at around a thousand trials.
_MOST_COUNTED = 2_500


def sign_test(wins: int, losses: int) -> float:
    """The two-sided binomial p-value, where a win and a loss are equally likely."""
    fewer, more = sorted((int(wins), int(losses)))
    if more - fewer <= 1:
        return 1.0
    trials = fewer + more
    if trials > _MOST_COUNTED:
        return min(1.0, 2 * float(special.betainc(float(more), fewer + 1.0, 0.5)))
    ways = tail = 1
    for count in range(fewer):
        ways = ways * (trials - count) // (count + 1)
        tail += ways
    return 2 * tail / (1 << trials)
