"""The error probabilities of rules on a budget, by quadrature and by summation. They share no code with jaxbandit."""

import numpy as np
from scipy import special, stats


def uniform_on_gaussians(means, budget, epsilon=0.0):
    """Some wrong arm has the highest empirical mean. The budget is a multiple of the arms, and σ is 1."""
    means = np.asarray(means, float)
    centres = means * np.sqrt(budget / len(means))
    x, step = np.linspace(centres.min() - 10, centres.max() + 10, 20_001, retstep=True)
    under = special.log_ndtr(x[:, None] - centres)
    wins = stats.norm.logpdf(x[:, None] - centres) + under.sum(axis=1, keepdims=True) - under
    return np.exp(special.logsumexp(wins[:, means < means.max() - epsilon])) * step


def uniform_on_coins(means, budget, epsilon=0.0):
    """Likewise. A tie goes to the arm with the highest of independent uniform draws."""
    means = np.asarray(means, float)
    heads = np.arange(budget // len(means) + 1)[:, None]
    at, under = stats.binom.pmf(heads, heads[-1], means), stats.binom.cdf(heads - 1, heads[-1], means)
    total = 0.0
    for node, weight in zip(*np.polynomial.legendre.leggauss(len(means)), strict=True):
        beaten = np.log(np.maximum(under + (node + 1) / 2 * at, 1e-300))
        wins = at * np.exp(beaten.sum(axis=1, keepdims=True) - beaten)
        total += weight / 2 * wins[:, means < means.max() - epsilon].sum()
    return total


def halving_on_gaussians(means, budget):
    """For one good arm, the first, among equal ones: in some round at least half of the arms beat it."""
    left, gap = len(means), means[0] - means[1]
    rounds, error = (left - 1).bit_length(), 0.0
    noise, step = np.linspace(-40, 10, 20_001, retstep=True)
    while left > 1:
        kept, beats = (left + 1) // 2, special.ndtr(-noise - gap * np.sqrt(budget // (left * rounds)))
        error += (1 - error) * step * stats.norm.pdf(noise) @ special.betainc(kept, left - kept, beats)
        left = kept
    return error
