"""Which arms pool their rewards in a fit. Alike arms form a group, so that no table has a row for each pair of arms."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from jaxbandit.problem.families.family import Floats

# With more distinct means than this, neighbours share a group.
_MOST_APART = 64
# A group spans at most this share of the means' range, and this factor in their rank. The best are then each alone.
_WIDEST, _RANK_FACTOR = 1 / 32, 1.25


@dataclass(frozen=True)
class Pools:
    group: NDArray[np.intp]
    """[arms]."""
    members: Floats
    """[arms, groups]: 1 or 0."""
    sizes: Floats
    squared_gaps: Floats
    """[groups, groups], infinite between groups of two kinds."""

    @classmethod
    def of(cls, means: Floats, kinds: NDArray[np.int_]) -> Self:
        """For `means` on the even scale. Arms of different `kinds` never pool."""
        levels, ranks = np.unique(-means, return_inverse=True)
        traits: list[NDArray[np.number]] = [kinds, ranks]
        if len(levels) > _MOST_APART:
            for kind in np.unique(kinds):
                ranks[kinds == kind] -= ranks[kinds == kind].min()
            traits = [kinds, np.log1p(ranks) // np.log(_RANK_FACTOR), means // (_WIDEST * np.ptp(means))]
        _, firsts, group = np.unique(np.column_stack(traits), return_index=True, return_inverse=True, axis=0)
        members = np.eye(len(firsts))[group.ravel()]
        sizes = members.sum(axis=0)
        centres = means @ members / sizes
        squared_gaps = np.where(kinds[firsts, None] == kinds[firsts], (centres[:, None] - centres) ** 2, np.inf)
        return cls(group.ravel(), members, sizes, squared_gaps)

    def nearness(self, pulls: Floats, width: float) -> Floats:
        """[components, groups, groups], from 1 for equal arms to 0 for those two `width` standard errors apart.

        `pulls` [components, arms] are those of one trial.
        """
        pulls = pulls @ self.members / self.sizes
        scores = self.squared_gaps / width**2 * np.maximum(pulls[:, :, None], pulls[:, None])
        return np.maximum(1 - scores / 4, 0) ** 2

    def totals(self, values: Floats) -> Floats:
        """[..., groups] from [..., arms]."""
        return values @ self.members

    def spread(self, amounts: Floats, nearness: Floats) -> Floats:
        """`amounts` [components, arms], with each arm's shared out among the arms near it."""
        reach = nearness @ self.sizes
        return np.einsum("cgh,ch->cg", nearness, self.totals(amounts) / reach)[:, self.group]
