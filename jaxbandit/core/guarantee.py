"""What theory says of a setting."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Guarantee:
    """`reason` names the theorem, or the condition that is not met."""

    status: Literal["proved", "outside-assumptions", "heuristic"]
    reason: str


class Proof(Guarantee):
    """A proof that this project has read. It covers the package's own code and no other."""

    def __init__(self, source: str) -> None:
        super().__init__("proved", source)


NO_CLAIM = Guarantee("heuristic", "a fixed budget makes no claim on δ")


@dataclass(frozen=True)
class Bound:
    """On the cost, to show beside a result."""

    name: str
    kind: Literal["lower", "upper"]
    pulls: float
