"""A sequential job whose trials draw their means from a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxbandit.engines.compiler import Compiler
from jaxbandit.engines.pool import stream
from jaxbandit.engines.sequential.job import SequentialJob
from jaxbandit.engines.sequential.mixture import Samples
from jaxbandit.engines.sequential.tilt import Proposal
from jaxbandit.stats.tally import Block
from jaxbandit.theory.tilting import Floats, geometry

FIRST_SPARE_TRIAL = 2**62
"""No run has trial numbers this high, so pilots and searches share no key with any."""


@dataclass(frozen=True)
class TiltedBlock(Block):
    components: Any = None
    samples: Any = None


@dataclass(frozen=True)
class TiltedJob(SequentialJob):
    """Its inputs hold a proposal, and its blocks say what each trial drew from it."""

    def block(self, first: int, facts: NDArray[Any]) -> Block:
        arms = len(self.good)
        plain = super().block(first, facts[: 3 + arms].astype(np.int32))
        components, counts, sums = np.split(facts[3 + arms :].T, [1, 1 + arms], axis=1)
        return TiltedBlock(**vars(plain), components=components[:, 0].astype(int), samples=Samples(counts, sums))

    @classmethod
    def of(cls, job: SequentialJob, means: Floats, shares: Floats, lasting: bool = False, **more: Any) -> Any:
        """A `lasting` tilt never gives way to the job's own means."""
        cumulative, cap = np.cumsum(shares), job.inputs.max_pulls
        needed, horizon = (np.ones_like(job.good), cap) if lasting else (job.good, tilt_horizon(job))
        inputs = job.inputs._replace(proposal=Proposal(means, cumulative / cumulative[-1], needed, np.int32(horizon)))
        return cls(job.program, inputs, job.levels, job.good, job.seed, job.wanted_backend, **more)

    def gather(self, trials: range, workers: Sequence[Any], compiler: Compiler, width: int | None) -> TiltedBlock:
        """All of a few trials, as one block."""
        blocks: Any = [page[0] for page in stream(self, trials.start, trials.stop, workers, compiler, width)]
        columns: dict[str, Any] = {
            name: np.concatenate([getattr(block, name) for block in blocks])
            for name in ("wrong", "censored", "pulls", "components")
        }
        samples = Samples(*map(np.concatenate, zip(*(block.samples for block in blocks), strict=True)))
        return TiltedBlock(trials.start, samples=samples, **columns)


def tilt_horizon(job: SequentialJob) -> float:
    """Several times the pulls that it takes to tell the nearest wrong arm from the best; the cap, if that is near."""
    even = geometry(job.program.family).to_even(job.inputs.means)
    gap = even.max() - even[~job.good].max() if not job.good.all() else 1
    pulls = 8 * len(even) * (max(job.levels[0], 0) + 10) / min(max(gap, 1e-9), 0.5) ** 2
    return pulls if 4 * pulls < job.inputs.max_pulls else job.inputs.max_pulls
