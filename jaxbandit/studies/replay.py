"""One trial of a run again, with all that happened in it."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

from jaxbandit.bandits.bandit import Bandit
from jaxbandit.engines.elimination.engine import RoundRecord
from jaxbandit.engines.sequential.replay import StepRecord


@dataclass(frozen=True)
class Replay:
    trial: int
    delta: float | None
    budget: int | None
    answer: Any
    """In the question's own form; None if the trial was censored."""
    answer_size: int | None
    wrong: bool
    censored: bool
    pulls: int
    steps: list[StepRecord]
    """Of a sequential rule."""
    rounds: list[RoundRecord]
    """Of a schedule."""
    arm: int | None = None
    """As in `Outcome`, with its true mean, and its label if it came from a table."""
    mean: float | None = None
    label: str | None = None

    def naming(self, arm: int | None, bandit: Bandit) -> Self:
        if arm is None:
            return self
        label = bandit.labels[arm] if bandit.labels else None
        return replace(self, arm=arm, mean=float(bandit.levels[bandit.run_of(arm)]), label=label)

    def to_json(self) -> dict[str, Any]:
        def fields(record: StepRecord | RoundRecord) -> dict[str, Any]:
            items = record._asdict().items()
            return {
                key: None if isinstance(value, float) and not math.isfinite(value) else value for key, value in items
            }

        return {**vars(self), "steps": list(map(fields, self.steps)), "rounds": list(map(fields, self.rounds))}
