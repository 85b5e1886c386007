"""Stopping thresholds β(t, δ). Each is a part that grows with t plus a constant that the host works out.

A proved one has this property under any sampling: for any two arms, N_a·d(μ̂_a, μ_a) + N_b·d(μ̂_b, μ_b) ever passes β
with probability at most δ/(K − 1). docs/sequential.md derives each rule's guarantee from it.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.special import zeta

from jaxbandit import values
from jaxbandit.core.guarantee import Guarantee, Proof
from jaxbandit.core.stopping import Threshold
from jaxbandit.custom import provenance
from jaxbandit.custom.part import option
from jaxbandit.problem.families import Family


@dataclass(frozen=True)
class LogLog(Threshold):
    """log(log t + 1) + c, whatever δ is."""

    name = "loglog"

    c: float = option(2.0, "the constant")

    def __post_init__(self) -> None:
        object.__setattr__(self, "c", values.number("c", self.c))

    def growth(self, pulls: Array) -> Array:
        return jnp.log(jnp.log(pulls) + 1)

    def constant(self, arms: int, delta: float) -> float:
        return self.c

    def guarantee(self, family: Family) -> Guarantee:
        return Guarantee("heuristic", "no proof covers the threshold log(log t + 1) + c")


class _Proved(Threshold):
    source: ClassVar[str]

    def guarantee(self, family: Family) -> Guarantee:
        if (name := provenance.stock_class(self).name) in family.thresholds:
            return Proof(f"the {self.name} threshold ({self.source})")
        return Guarantee("outside-assumptions", f"the {name} threshold is not proved for {family.label} arms")


class Heuristic(Threshold):
    """log((log t + 1)/δ)."""

    name = "heuristic"

    def growth(self, pulls: Array) -> Array:
        return jnp.log(jnp.log(pulls) + 1)

    def constant(self, arms: int, delta: float) -> float:
        return -math.log(delta)

    def guarantee(self, family: Family) -> Guarantee:
        return Guarantee("heuristic", "no proof covers the threshold log((log t + 1)/δ)")


class Informational(_Proved):
    """log(2(K − 1)t/δ): Theorem 10 of Garivier and Kaufmann (2016), with Lemma 11 and Appendix C.1."""

    name = "informational"
    source = "Theorem 10 of Garivier and Kaufmann"

    def growth(self, pulls: Array) -> Array:
        return jnp.log(pulls)

    def constant(self, arms: int, delta: float) -> float:
        return math.log(2 * (arms - 1)) - math.log(delta)


class GaussianMixture(_Proved):
    """4·log(4 + log(t/2)) + 2·C_G(log((K − 1)/δ)/2).

    Theorem 9 of Kaufmann and Koolen (2021) for two arms, where log(4 + log N) is concave and N_a + N_b ≤ t.
    """

    name = "gaussian"
    source = "Theorem 9 of Kaufmann and Koolen"

    def growth(self, pulls: Array) -> Array:
        return 4 * jnp.log(4 + jnp.log(pulls / 2))

    def constant(self, arms: int, delta: float) -> float:
        return 2 * gaussian_calibration((math.log(arms - 1) - math.log(delta)) / 2)

    def widened(self, arms: int) -> Threshold:
        return _OverAllArms(self, arms)


class Mixture(_Proved):
    """6·log(1 + log(t/2)) + 2·C_exp(log((K − 1)/δ)/2).

    Equation (25) of Kaufmann and Koolen (2021), from their Theorem 7 on one-parameter exponential families.
    """

    name = "mixture"
    source = "Theorem 7 and equation (25) of Kaufmann and Koolen"

    def growth(self, pulls: Array) -> Array:
        return 6 * jnp.log(1 + jnp.log(pulls / 2))

    def constant(self, arms: int, delta: float) -> float:
        return 2 * exponential_family_calibration((math.log(arms - 1) - math.log(delta)) / 2)

    def widened(self, arms: int) -> Threshold:
        return _OverAllArms(self, arms)


@dataclass(frozen=True)
class _OverAllArms(Threshold):
    """The same theorem of Kaufmann and Koolen on the set of all K arms, which needs no union bound."""

    pair: Threshold
    arms: int

    def growth(self, pulls: Array) -> Array:
        return self.arms / 2 * self.pair.growth(2 / self.arms * pulls)

    def constant(self, arms: int, delta: float) -> float:
        return self.arms / 2 * self.pair.constant(2, delta ** (2 / self.arms))

    def guarantee(self, family: Family) -> Guarantee:
        return self.pair.guarantee(family)


def gaussian_calibration(x: float) -> float:
    """C_G(x) of Theorem 9, a minimum over λ in (½, 1). Any λ is valid, so a fine grid errs on the safe side."""
    lam = 1 - np.geomspace(1e-5, 0.499, 20_001)
    penalty = 2 * lam - 2 * lam * np.log(4 * lam) + np.log(zeta(2 * lam)) - 0.5 * np.log1p(-lam)
    return float(np.min((penalty + x) / lam))


def exponential_family_calibration(x: float) -> float:
    """C_exp(x) = 2·H((h⁻¹(1 + x) + log(π²/3))/2) of equation (10), where H(z) is a minimum over y in (1, 3/2]."""
    z = (_inverse_h(1 + x) + math.log(math.pi**2 / 3)) / 2
    y = min(1.5, math.exp(1 / _inverse_h(z)))  # where the derivative in y is zero
    return 2 * y * (z - math.log(math.log(y)))


def _inverse_h(value: float) -> float:
    """The u ≥ 1 with u − log u = value. The function is convex, so Newton descends on it from above."""
    u = 2 * value
    while (step := (u - math.log(u) - value) * u / (u - 1)) > 1e-12 * u:
        u -= step
    return u


THRESHOLD_NAMES = ("proved", *Threshold.built_in())


def find_threshold(given: str | Threshold, family: Family | None, arms: int, width: int) -> Threshold:
    """`proved` is the tightest that is proved for the family, and for pieces that involve `width` arms."""
    if given == "proved":
        fitting = [name for name in family.thresholds if width <= 2 or name != Informational.name] if family else []
        given = fitting[0] if fitting else Mixture.name
    threshold = given if isinstance(given, Threshold) else Threshold.built_in()[given]()
    return threshold.widened(arms) if width > 2 else threshold
