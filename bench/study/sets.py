"""The two sets of populations.

Methods and warning rules are chosen on the development set. `HELD_OUT` is only reported: whoever
tunes a method on it must first move it to `DEVELOPMENT` and write a new one.
"""

import itertools

from scipy import special, stats

from bench.study.populations import (
    Binary,
    Multiclass,
    ScoredClasses,
    binormal,
    equal,
    exponential,
    gumbel,
    laplace,
    logistic,
    lognormal,
    lognormal_sizes,
    mislabelled,
    pareto,
    power_law,
    student,
    two_weights,
    zipf,
)
from bench.study.real import Real, breast_cancer, bundled, generated

NEAR_ONE = "Nearly perfect models"
RARE = "Rare positives"
SKEWED = "Skewed or heavy-tailed scores"
SMALL = "Under 20 rows of a class"
ORDINAL = "Ordinal scores"
CONFIDENT = "Overconfident models"
WEIGHTS = "Uneven weights"
FEW_GROUPS = "8 to 30 groups"
UNEVEN_GROUPS = "Groups of very uneven size"
ALIKE = "Groups of nearly equal rows"
TWINS = "Nearly identical models"
DAMAGED = "A few damaged rows"
CLASSES = "Many classes"
SCORED = "Scores of many classes"
LARGE = "Approximate resampling"

DEVELOPMENT = {
    "exponential 0.97": Binary(NEAR_ONE, exponential(0.97), 300),
    "exponential 0.99": Binary(NEAR_ONE, exponential(0.99), 300),
    "exponential 0.995": Binary(NEAR_ONE, exponential(0.995), 1000),
    "2% hard positives": Binary(NEAR_ONE, mislabelled(0.02, 0, 5), 300),
    "1% hard positives": Binary(NEAR_ONE, mislabelled(0.01, 0, 5), 1000),
    "1% hard, balanced": Binary(NEAR_ONE, mislabelled(0.01, 0, 3.5), 400, 0.5),
    "t 0.98": Binary(NEAR_ONE, student(5.5, 3), 1000, 0.1),
    "rare, strong": Binary(RARE, exponential(0.98), 3000, 0.016),
    "rare, fair": Binary(RARE, exponential(0.85), 3000, 0.013),
    "rare, weak": Binary(RARE, exponential(0.65), 3000, 0.016),
    "rare, t": Binary(RARE, student(2, 3), 3000, 0.03),
    "exponential 0.8": Binary(SKEWED, exponential(0.8), 300),
    "t 0.8": Binary(SKEWED, student(1.5, 3), 1500),
    "small t": Binary(SKEWED, student(3, 3), 150),
    "barely any signal": Binary(SKEWED, binormal(0.52), 1000),
    "small, weak": Binary(SKEWED, binormal(0.6), 200),
    "12 positives": Binary(SMALL, binormal(0.85), 100, 0.12),
    "40 rows": Binary(SMALL, exponential(0.85), 40, 0.45),
    "five grades": Binary(ORDINAL, binormal(0.85), 300, step=1.0),
    "grade near the point": Binary(ORDINAL, binormal(0.87), 1000, step=0.8),
    "confident": Binary(CONFIDENT, binormal(0.95), 200, 0.5, gain=9),
    "confident, strong": Binary(CONFIDENT, binormal(0.997), 200, 0.5, gain=12),
    "0.5% flipped": Binary(CONFIDENT, mislabelled(0.005, 0.005, 4), 300, 0.5, gain=6),
    "0.2% flipped": Binary(CONFIDENT, mislabelled(0.002, 0.002, 4), 1000, 0.5, gain=6),
    "lognormal 1.5, small": Binary(WEIGHTS, exponential(0.9), 500, weights=lognormal(1.5)),
    "lognormal 1.5": Binary(WEIGHTS, exponential(0.9), 2000, weights=lognormal(1.5)),
    "lognormal 2": Binary(WEIGHTS, exponential(0.9), 2000, weights=lognormal(2)),
    "8 groups": Binary(FEW_GROUPS, binormal(0.88), equal(8, 60)),
    "20 groups": Binary(FEW_GROUPS, binormal(0.88), equal(20, 40)),
    "12 uneven groups": Binary(FEW_GROUPS, exponential(0.85), lognormal_sizes(12, 30, 0.7)),
    "Zipf, 50": Binary(UNEVEN_GROUPS, binormal(0.88), zipf(50, 300)),
    "Zipf, 200": Binary(UNEVEN_GROUPS, binormal(0.88), zipf(200, 300)),
    "Zipf, 700": Binary(UNEVEN_GROUPS, binormal(0.88), zipf(700, 300)),
    "power law": Binary(UNEVEN_GROUPS, binormal(0.88), power_law(400, 2.0)),
    "heavy users harder": Binary(UNEVEN_GROUPS, binormal(0.9), power_law(500, 2.0), harder=0.1),
    "twins": Binary(TWINS, binormal(0.88), 1000, between=0.9998),
    "close": Binary(TWINS, binormal(0.88), 1000, between=0.995),
    "differ on 1%": Binary(TWINS, binormal(0.88), 1000, between=0.3, differing=0.01),
    "0.6% of 10%": Binary(DAMAGED, exponential(0.9), 1000, 0.1, between=0.999, damaged=0.006),
    "0.6% of 30%": Binary(DAMAGED, exponential(0.9), 1000, between=0.999, damaged=0.006),
    "1.25% of 30%": Binary(DAMAGED, binormal(0.9), 1000, between=0.999, damaged=0.0125),
    "4% of 15%": Binary(DAMAGED, binormal(0.85), 600, 0.15, between=0.98, damaged=0.04),
    "0.2% of 50%": Binary(DAMAGED, binormal(0.9), 2000, 0.5, between=0.9999, damaged=0.002),
    "10 classes": Multiclass(CLASSES, 10, 300, 0.85, 0.65),
    "20 classes": Multiclass(CLASSES, 20, 1500, 0.9, 0.6),
    "20 classes, strong": Multiclass(CLASSES, 20, 700, 0.98, 0.92),
    "100 even classes": Multiclass(CLASSES, 100, 2500, 0.75, 0.75, power=0.0),
    "3 scored classes": ScoredClasses(SCORED, 3, 150, 2.0, 1.0, power=0.5),
    "10 scored classes": ScoredClasses(SCORED, 10, 600, 2.5, 1.2, second=0.8),
    "10 strong classes": ScoredClasses(SCORED, 10, 500, 4.0, 3.0, power=0.0),
    "50 scored classes": ScoredClasses(SCORED, 50, 1500, 2.0, 2.0, power=0.0, second=0.25),
    "50 small classes": ScoredClasses(SCORED, 50, 900, 1.5, 0.5, power=0.0, second=1.5),
    "8 nearly perfect classes": ScoredClasses(SCORED, 8, 800, 5.0, 4.0, power=0.0),
    "5 classes at their budget": ScoredClasses(SCORED, 5, 1000, 5.0, 4.5, power=0.0, second=0.6),
    "25 middling classes": ScoredClasses(SCORED, 25, 1000, 2.0, 1.0, power=0.0, second=1.5),
    "20 weak classes": ScoredClasses(SCORED, 20, 2000, 0.5, 0.1, power=0.5),
    "Gumbel 0.985": Binary(NEAR_ONE, gumbel(4.2), 500, 0.25),
    "1.5% and 0.5% mislabelled": Binary(NEAR_ONE, mislabelled(0.015, 0.005, 4.5), 600, 0.4),
    "wide positives 0.99": Binary(NEAR_ONE, binormal(0.99, 2.0), 400, 0.2),
    "rare, Gumbel": Binary(RARE, gumbel(2.5), 2500, 0.02),
    "rare, wide": Binary(RARE, binormal(0.8, 1.6), 4000, 0.015),
    "Gumbel 0.77": Binary(SKEWED, gumbel(1.2), 250, 0.4),
    "t with 2 degrees": Binary(SKEWED, student(2.5, 2), 800, 0.2),
    "mostly positive": Binary(SKEWED, exponential(0.88), 400, 0.8),
    "60 rows": Binary(SMALL, gumbel(2), 60, 0.3),
    "seven grades": Binary(ORDINAL, gumbel(2), 500, 0.35, step=1.2),
    "coarse grades": Binary(ORDINAL, binormal(0.8, 1.3), 250, 0.4, step=1.1),
    "confident, Gumbel": Binary(CONFIDENT, gumbel(4), 350, 0.4, gain=5),
    "0.4% flipped": Binary(CONFIDENT, mislabelled(0.004, 0.004, 3.6), 700, 0.35, gain=5),
    "Pareto weights": Binary(WEIGHTS, binormal(0.9, 1.3), 1200, weights=pareto(1.5)),
    "5% weigh 25": Binary(WEIGHTS, gumbel(2.2), 1500, 0.4, weights=two_weights(0.05, 25)),
    "lognormal 1.7": Binary(WEIGHTS, student(2.2, 5), 1500, 0.25, weights=lognormal(1.7)),
    "9 groups": Binary(FEW_GROUPS, gumbel(2), equal(9, 80), 0.4, within=0.2),
    "15 groups": Binary(FEW_GROUPS, student(2, 5), lognormal_sizes(15, 40, 0.5), within=0.4),
    "28 groups": Binary(FEW_GROUPS, binormal(0.93, 1.4), equal(28, 20), 0.25),
    "Zipf, 120": Binary(UNEVEN_GROUPS, gumbel(2.2), zipf(120, 250, 0.9), within=0.25),
    "lognormal sizes": Binary(UNEVEN_GROUPS, student(2, 4), lognormal_sizes(150, 3, 1.4)),
    "power law 2.2": Binary(UNEVEN_GROUPS, exponential(0.85), power_law(600, 2.2), within=0.4),
    "twins, Gumbel": Binary(TWINS, gumbel(2.2), 700, 0.4, between=0.999),
    "differ on 2%": Binary(TWINS, student(2, 5), 600, between=0.0, differing=0.02),
    "0.8% score low": Binary(DAMAGED, gumbel(2.5), 1200, 0.15, between=0.998, damaged=0.008),
    "0.5% score high": Binary(
        DAMAGED, binormal(0.92), 1500, 0.6, between=0.9995, damaged=0.005, damage=0.999
    ),
    "6 classes": Multiclass(CLASSES, 6, 250, 0.9, 0.55),
    "30 classes": Multiclass(CLASSES, 30, 2000, 0.93, 0.7, power=0.8),
    "200 even classes": Multiclass(CLASSES, 200, 6000, 0.85, 0.6, power=0.0),
    "40,000 rows": Binary(LARGE, gumbel(3), 40_000, 0.1, between=0.98),
    "40,000 weighted rows": Binary(LARGE, student(2.5, 4), 40_000, weights=lognormal(1.5)),
    "12,000 groups": Binary(LARGE, binormal(0.9, 1.3), power_law(12_000, 2.0, 500), 0.2),
    "exponential 0.98": Binary(NEAR_ONE, exponential(0.98), 450, 0.35),
    "3% hard positives": Binary(NEAR_ONE, mislabelled(0.03, 0.002, 4.2), 800, 0.2),
    "logistic 0.99": Binary(NEAR_ONE, logistic(6.5), 600, 0.45),
    "rare, logistic": Binary(RARE, logistic(3), 3500, 0.015),
    "rare, narrow": Binary(RARE, binormal(0.88, 0.7), 2000, 0.025),
    "Laplace 0.8": Binary(SKEWED, laplace(1.5), 350, 0.35),
    "t with 4 degrees": Binary(SKEWED, student(2.2, 4), 500, 0.15),
    "two thirds positive": Binary(SKEWED, gumbel(1.8), 300, 0.67),
    "70 rows": Binary(SMALL, logistic(2.6), 70, 0.25),
    "six grades": Binary(ORDINAL, logistic(2.5), 400, 0.3, step=2.0, gain=0.8),
    "four grades": Binary(ORDINAL, binormal(0.83, 1.2), 700, 0.25, step=1.4),
    "confident, Laplace": Binary(CONFIDENT, laplace(4), 450, 0.45, gain=4),
    "0.7% flipped": Binary(CONFIDENT, mislabelled(0.007, 0.003, 3.8), 500, 0.4, gain=5),
    "Pareto 1.8": Binary(WEIGHTS, logistic(3), 900, 0.35, weights=pareto(1.8)),
    "10% weigh 12": Binary(WEIGHTS, binormal(0.86, 1.4), 1000, weights=two_weights(0.1, 12)),
    "lognormal 1.3": Binary(WEIGHTS, laplace(2.4), 800, 0.2, weights=lognormal(1.3)),
    "10 groups": Binary(FEW_GROUPS, logistic(2.8), equal(10, 50), 0.35, within=0.25),
    "16 groups": Binary(FEW_GROUPS, binormal(0.85, 1.3), lognormal_sizes(16, 35, 0.6), 0.4),
    "25 groups": Binary(FEW_GROUPS, laplace(2.2), equal(25, 30), 0.2, within=0.35),
    "Zipf, 90": Binary(UNEVEN_GROUPS, logistic(3), zipf(90, 200, 0.85), 0.35),
    "lognormal sizes, 250": Binary(
        UNEVEN_GROUPS, binormal(0.87, 1.2), lognormal_sizes(250, 2, 1.2)
    ),
    "power law 2.4": Binary(UNEVEN_GROUPS, gumbel(2.4), power_law(500, 2.4), within=0.35),
    "twins, logistic": Binary(TWINS, logistic(3), 900, 0.25, between=0.9995),
    "differ on 1.5%": Binary(TWINS, gumbel(2.3), 800, 0.4, between=0.2, differing=0.015),
    "1% score low": Binary(DAMAGED, logistic(3.4), 900, 0.25, between=0.999, damaged=0.01),
    "0.7% score high": Binary(
        DAMAGED, exponential(0.88), 1400, 0.45, between=0.998, damaged=0.007, damage=0.99
    ),
    "8 classes": Multiclass(CLASSES, 8, 400, 0.88, 0.6),
    "40 classes": Multiclass(CLASSES, 40, 3000, 0.9, 0.65, power=0.7),
    "150 even classes": Multiclass(CLASSES, 150, 4000, 0.8, 0.7, power=0.0),
    "30,000 rows": Binary(LARGE, logistic(3.5), 30_000, 0.15, between=0.99),
    "25,000 weighted rows": Binary(LARGE, laplace(2), 25_000, weights=pareto(1.7)),
    "9,000 groups": Binary(LARGE, gumbel(2.4), power_law(9000, 2.1, 400), 0.25),
    "rare, Laplace": Binary(RARE, laplace(3.2), 4500, 0.012),
    "eight grades": Binary(ORDINAL, student(2, 6), 450, 0.28, step=1.0),
    "near copies": Binary(ALIKE, binormal(0.98), equal(100, 12), 0.35, 3, within=0.95, pure=True),
    "80 scans": Binary(ALIKE, binormal(0.995), equal(80, 9), 0.35, 4, within=0.8, pure=True),
    "50 videos": Binary(ALIKE, logistic(6), lognormal_sizes(50, 15, 0.5), within=0.85),
}

HELD_OUT = {
    "Laplace 0.985": Binary(NEAR_ONE, laplace(5.6), 520, 0.28),
    "2.5% hard, 0.4% easy": Binary(NEAR_ONE, mislabelled(0.025, 0.004, 4.8), 650, 0.33),
    "narrow positives 0.98": Binary(NEAR_ONE, binormal(0.98, 0.75), 380, 0.22),
    "rare, heavy tails": Binary(RARE, student(3, 4), 4000, 0.014),
    "rare, t with 5 degrees": Binary(RARE, student(2.6, 5), 2200, 0.035),
    "logistic 0.74": Binary(SKEWED, logistic(1.6), 320, 0.3),
    "exponential 0.92": Binary(SKEWED, exponential(0.92), 420, 0.12),
    "three quarters positive": Binary(SKEWED, student(2.4, 3), 360, 0.75),
    "80 rows": Binary(SMALL, laplace(2.1), 80, 0.22),
    "nine grades": Binary(ORDINAL, logistic(2.9), 500, 0.32, step=1.5),
    "five wide grades": Binary(ORDINAL, gumbel(2.3), 600, 0.2, step=1.7),
    "confident, logistic": Binary(CONFIDENT, logistic(5.2), 400, 0.35, gain=3.5),
    "0.6% flipped": Binary(CONFIDENT, mislabelled(0.006, 0.006, 4.1), 600, 0.45, gain=5.5),
    "Pareto 1.6": Binary(WEIGHTS, gumbel(2.5), 1100, 0.28, weights=pareto(1.6)),
    "8% weigh 15": Binary(WEIGHTS, logistic(2.7), 1300, 0.35, weights=two_weights(0.08, 15)),
    "lognormal 1.4": Binary(WEIGHTS, binormal(0.91, 1.2), 1000, 0.25, weights=lognormal(1.4)),
    "11 groups": Binary(FEW_GROUPS, student(2.1, 5), equal(11, 45), 0.32, within=0.3),
    "18 groups": Binary(FEW_GROUPS, gumbel(2.3), lognormal_sizes(18, 30, 0.55), 0.27),
    "24 groups": Binary(FEW_GROUPS, exponential(0.9), equal(24, 25), 0.38, within=0.4),
    "120 patients": Binary(FEW_GROUPS, logistic(3.3), equal(120, 4), 0.18, within=0.6, pure=True),
    "Zipf, 150": Binary(UNEVEN_GROUPS, laplace(2.3), zipf(150, 180, 0.9), 0.25),
    "lognormal sizes, 200": Binary(UNEVEN_GROUPS, logistic(2.6), lognormal_sizes(200, 3, 1.1), 0.4),
    "power law 2.3": Binary(UNEVEN_GROUPS, student(2.2, 5), power_law(550, 2.3), within=0.3),
    "70 scans": Binary(ALIKE, laplace(5), equal(70, 14), 0.4, 2.5, within=0.9, pure=True),
    "90 videos": Binary(ALIKE, gumbel(4.5), lognormal_sizes(90, 10, 0.6), 0.25, within=0.75),
    "twins, Laplace": Binary(TWINS, laplace(2.3), 850, 0.33, between=0.9993),
    "differ on 1.2%": Binary(TWINS, logistic(2.9), 950, 0.27, between=0.1, differing=0.012),
    "0.9% score low": Binary(DAMAGED, student(2.4, 5), 1100, 0.2, between=0.9992, damaged=0.009),
    "0.6% score high": Binary(
        DAMAGED, gumbel(2.6), 1300, 0.5, between=0.9985, damaged=0.006, damage=0.995
    ),
    "7 classes": Multiclass(CLASSES, 7, 350, 0.92, 0.62, power=0.9),
    "25 classes": Multiclass(CLASSES, 25, 1800, 0.88, 0.66, power=0.6),
    "120 even classes": Multiclass(CLASSES, 120, 3600, 0.82, 0.66, power=0.0),
    "5 logistic scores": ScoredClasses(SCORED, 5, 300, 4.0, 2.0, 0.7, noise=stats.logistic),
    "12 Laplace scores": ScoredClasses(SCORED, 12, 900, 6.0, 4.0, 0.3, noise=stats.laplace),
    "30 Gumbel scores": ScoredClasses(
        SCORED, 30, 1200, 2.5, 1.0, 0.2, second=0.7, noise=stats.gumbel_r
    ),
    "35,000 rows": Binary(LARGE, laplace(3), 35_000, 0.12, between=0.985),
    "28,000 weighted rows": Binary(LARGE, logistic(2.8), 28_000, 0.25, weights=lognormal(1.4)),
    "10,000 groups": Binary(LARGE, student(2.3, 5), power_law(10_000, 2.15, 450), 0.3),
}


def textbook(n_rows, prevalence, auc, grouped):
    """Scores are the posterior of a normal marker. A group is three rows of one class."""
    law = binormal(auc)
    return Binary(
        f"AUC {auc}, {'groups' if grouped else 'rows'}",
        law,
        equal(n_rows // 3, 3) if grouped else n_rows,
        prevalence,
        gain=2 * law.cut,
        offset=float(special.logit(prevalence)),
        within=0.5,
        pure=True,
    )


_SIZES = [(100, 0.3), (300, 0.3), (300, 0.1), (3000, 0.3), (10_000, 0.01)]
BINORMAL = {
    f"AUC {auc}, {n:,} {'in groups' if grouped else 'rows'}, {share:.0%}": textbook(
        n, share, auc, grouped
    )
    for grouped, auc, (n, share) in itertools.product((False, True), (0.8, 0.95), _SIZES)
}


def real(name, source, models, *sizes, **design):
    return {f"{name}, {size:,}": Real(source, models, size, **design) for size in sizes}


_FAIR, _CLEAN = generated(11, 0.35, 0.9, 0.02), generated(12, 0.25, 1.8, 0)
DEVELOPMENT |= (
    real("breast cancer", breast_cancer, ("naive_bayes", "logistic"), 100, 300, 569)
    | real("digit 9", bundled("digits", 9), ("forest", "logistic"), 400)
    | real("fair task", _FAIR, ("forest", "boosting"), 200, 1000)
    | real("fair task in groups", _FAIR, ("logistic", "boosting"), 15, is_grouped=True)
    | real("clean task", _CLEAN, ("forest", "boosting"), 500)
)

_HARD, _EASY = generated(21, 0.3, 0.7, 0.04), generated(22, 0.2, 1.9, 0)
_RARE, _NOISY = generated(23, 0.04, 1.3, 0.003), generated(24, 0.45, 2.2, 0.008)
HELD_OUT |= (
    real("diabetes", bundled("diabetes", 1), ("bayes", "logistic"), 100, 400)
    | real("digit 3", bundled("digits", 3), ("extra trees", "logistic"), 350, 900)
    | real("digits", bundled("digits"), ("extra trees", "shrunk"), 400)
    | real("hard task", _HARD, ("forest", "boosting"), 120, 800, 2500)
    | real("hard task, two forests", _HARD, ("forest", "extra trees"), 400)
    | real("hard task, two lines", _HARD, ("shrunk", "logistic"), 800)
    | real("hard task, weighted", _HARD, ("neighbours", "boosting"), 600, unevenness=1.0)
    | real("hard task in groups", _HARD, ("logistic", "boosting"), 15, 50, is_grouped=True)
    | real("easy task", _EASY, ("forest", "boosting"), 350, 1200)
    | real("rare task", _RARE, ("logistic", "boosting"), 600, 2500)
    | real("noisy task", _NOISY, ("bayes", "boosting"), 300, 1000)
)

SETS = {"development": DEVELOPMENT | BINORMAL, "held-out": HELD_OUT}
