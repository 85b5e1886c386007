"""One contest behind a screen: only the arms near its cut-off have their scores worked out.

A score is a falling function of one uniform, and a few leading bits of that show that most arms are above the window
or below it. If the cut-off then proves to lie outside the window, all the arms are scored from the same uniforms. So
the window changes no result.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.engines.elimination.windows import Window
from jaxbandit.randomness import masks
from jaxbandit.randomness.fence import fence
from jaxbandit.randomness.round_quantiles import RoundQuantiles
from jaxbandit.randomness.selection import top_k
from jaxbandit.randomness.sliced_uniforms import compare, uniforms_at


class Draw(NamedTuple):
    """All that decides who wins a contest."""

    quantiles: RoundQuantiles
    means: Array
    """By rank, and padded to whole chunks."""
    entrants: Array
    """A mask of ranks."""
    pulls: Array
    keep: Array
    score_key: Array
    tie_key: Array

    def scores(self, ranks: Array) -> Array:
        means = fence(masks.take(self.means, ranks))
        return self.quantiles.scores(self.pulls, means, uniforms_at(self.score_key, ranks))


class Selection(NamedTuple):
    winners: Array
    """A mask of ranks."""
    cutoff: Array
    """The lowest score among them."""
    is_settled: Array
    """If not, the other two mean nothing."""


def select(draw: Draw, window: Window, chunks: int, chunk_size: int) -> Selection:
    """The `draw.keep` entrants with the highest scores. The other arguments decide only how long that takes.

    Args:
        draw: The contest.
        window: Where its cut-off is likely to be.
        chunks: How many chunks of arms in doubt there is room for.
        chunk_size: How many arms are scored at a time.
    """

    def start_again(failed: Selection) -> Selection:
        # Unless the work seems to depend on the loop's state, XLA lifts it out of the loop and always does it.
        tied_draw, _ = lax.optimization_barrier((draw, failed.cutoff))
        return score_all(tied_draw, chunk_size)

    # A loop of at most one turn, since under `vmap` a branch would always be taken.
    return lax.while_loop(lambda found: ~found.is_settled, start_again, screen(draw, window, chunks, chunk_size))


def screen(draw: Draw, window: Window, chunks: int, chunk_size: int) -> Selection:
    """`select`, but not settled if the cut-off is outside the window or too many arms are in doubt."""
    above, not_below = compare(draw.score_key, window.ceiling_bars, window.floor_bars, window.draws)
    sure = draw.entrants & above
    doubtful = masks.Numbering.of(fence(draw.entrants & not_below & ~above))
    ranks, scores = _score_some(draw, doubtful, chunks, chunk_size)

    wanted = draw.keep - masks.size_of(sure)
    fits = (wanted >= 1) & (wanted <= doubtful.size) & (doubtful.size <= len(ranks))
    # Where it does not fit, the selection must still end, and is thrown away.
    eligible = jnp.arange(len(ranks), dtype=jnp.int32) < jnp.maximum(doubtful.size, 1)
    kept = top_k(draw.tie_key, scores, eligible, jnp.where(fits, wanted, 1), names=ranks)
    cutoff = jnp.where(kept, scores, jnp.inf).min()
    is_settled = fits & (window.floor < cutoff) & (cutoff < window.ceiling)
    return Selection(masks.with_places(sure, ranks, kept), cutoff, is_settled)


def score_all(draw: Draw, chunk_size: int) -> Selection:
    """`select` with no screen, which is its definition."""
    ranks = jnp.arange(len(draw.means), dtype=jnp.int32)
    scores = lax.map(draw.scores, ranks.reshape(-1, chunk_size)).reshape(-1)
    kept = top_k(draw.tie_key, scores, masks.to_flags(draw.entrants), draw.keep, names=ranks)
    return Selection(masks.from_flags(kept), jnp.where(kept, scores, jnp.inf).min(), jnp.bool_(True))


def _score_some(draw: Draw, arms: masks.Numbering, chunks: int, chunk_size: int) -> tuple[Array, Array]:
    """The ranks and the scores of as many of `arms` as there is room for. Chunks past the last arm cost nothing."""

    def score_chunk(chunk: Array, found: tuple[Array, Array]) -> tuple[Array, Array]:
        ranks, scores = found
        these = fence(arms.places(chunk * chunk_size + jnp.arange(chunk_size, dtype=jnp.int32)))
        return ranks.at[chunk].set(these), scores.at[chunk].set(draw.scores(these))

    needed = jnp.minimum((arms.size + chunk_size - 1) // chunk_size, chunks)
    blank = jnp.zeros((chunks, chunk_size), jnp.int32)
    ranks, scores = lax.fori_loop(jnp.int32(0), needed, score_chunk, (blank, blank.astype(jnp.float64)))
    return ranks.reshape(-1), scores.reshape(-1)
