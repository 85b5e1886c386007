"""What tuning keeps of a pilot run. On many arms the rewards of all its trials would take gigabytes."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from jaxbandit.engines.importance.rules.mixture import Samples
from jaxbandit.engines.importance.rules.tilted_job import TiltedBlock
from jaxbandit.problem.families.family import Floats


class Pilot(NamedTuple):
    """The trials that failed."""

    log_weights: Floats
    wrong: NDArray[np.bool_]
    """The others were censored."""
    at_once: NDArray[np.bool_]
    """Wrong on the opening pulls alone."""
    samples: list[Samples | None]
    """Only of the heaviest of each of those three kinds."""
    leads: Floats
    """For each that was wrong at once, how far its highest reward lay above the next."""

    @classmethod
    def of(cls, blocks: Iterable[TiltedBlock], log_ratio: Callable[[Samples], Floats], phases: int, most: int) -> Self:
        """It keeps the first `phases` of the `most` heaviest samples, however the trials are split into `blocks`."""
        pilot = cls(np.empty(0), np.empty(0, bool), np.empty(0, bool), [], np.empty(0))
        for block in blocks:
            failed = block.wrong | block.censored
            samples = block.samples.in_first(phases).of(failed)
            at_once = (block.wrong & (block.pulls == samples.counts.shape[2]))[failed]
            highest = np.partition(samples.sums[at_once, 0], -2)[:, -2:]
            pilot = cls(
                log_weights=np.append(pilot.log_weights, -log_ratio(samples)),
                wrong=np.append(pilot.wrong, block.wrong[failed]),
                at_once=np.append(pilot.at_once, at_once),
                samples=pilot.samples + [samples.of([trial]) for trial in range(len(at_once))],
                leads=np.append(pilot.leads, highest[:, 1] - highest[:, 0]),
            )
            ranked = np.argsort(-pilot.log_weights, kind="stable")
            for kind in (~pilot.wrong, pilot.wrong & ~pilot.at_once, pilot.at_once):
                for trial in ranked[kind[ranked]][most:].tolist():
                    pilot.samples[trial] = None
        return pilot

    def after_the_opening(self) -> "Pilot":
        """Without those that were wrong at once."""
        later = np.flatnonzero(~self.at_once)
        samples = [self.samples[trial] for trial in later]
        return Pilot(self.log_weights[later], self.wrong[later], self.at_once[later], samples, np.empty(0))
