"""What a rule sees of its trial."""

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any

import jax.numpy as jnp
from jax import Array
from jax.extend.core import get_opaque_trace_state

from jaxbandit.core.algorithm import Scope, Union
from jaxbandit.core.model import Model, Statistics
from jaxbandit.core.pieces import Pieces
from jaxbandit.randomness import counters, keys
from jaxbandit.randomness.ties import priorities, random_arm, scramble

if TYPE_CHECKING:
    from jaxbandit.core.question import Question

# Each idle step has a range of the rule's counters.
_DRAWS_PER_STEP = 1 << 16
# Past this many arms, sorting is quicker.
_COMPARED_IN_PAIRS = 64


class View:
    """All that a rule may see of a trial. Every arm has been pulled at least once."""

    def __init__(
        self,
        rule: Any,
        model: Model,
        question: "Question",
        statistics: Statistics,
        *,
        key: Array,
        pulls: Array,
        idle_steps: Array,
        budget: Array | None,
        feedback_every: Array | None,
        stopping_state: Any,
        units: float,
    ) -> None:
        statistics = model.fitted(statistics)
        self.model, self.question, self.statistics, self.stopping_state = model, question, statistics, stopping_state
        self.family: Any = model.one_parameter_family
        self.top: Any = question.highest.top
        """How many of the highest arms the answer is to name."""
        self.epsilon = question.highest.epsilon
        """The slack, a float64; None at ε = 0."""
        self.scope = Scope.of(self.top, self.family)
        self.budget: Any = budget
        """The pulls to spend, an int32; None at a fixed confidence."""
        self.feedback_every: Any = feedback_every
        """The pulls in a batch of feedback, an int32; None where each reward is seen at once."""
        self.counts, self.sums, self.means, _ = statistics
        self.arms = len(self.counts)
        self.pulls = pulls
        """t, the total number of pulls: int32."""
        self._rule, self._key, self._units, self._idle_steps = rule, key, units, idle_steps.astype(jnp.uint32)
        self._trace, self._known, self._draws, self._ties = get_opaque_trace_state(), dict[Hashable, Any](), 0, 0
        self.best_mean = jnp.max(self.means)
        self.at_best = self.means == self.best_mean
        """Which arms share the best empirical mean: bool [arms]."""
        self.leader = random_arm(self.at_best, self._next_salt())
        """One of those arms, drawn afresh after each pull."""
        self.is_leader = self.mask(self.leader)
        self.answer = question.answer_in(self)

    @property
    def in_top(self) -> Array:
        """The `top` arms with the best empirical means: bool [arms]."""
        return self.is_leader if self.top == 1 else self.answer

    @property
    def pieces(self) -> Pieces:
        """The bandits on which `answer` is wrong."""
        return self.once("pieces", lambda: self.pieces_under(self.answer))

    def pieces_under(self, answer: Array) -> Pieces:
        return self.model.restricted(self.question.all_pieces(answer, self.arms), self.arms)

    @property
    def union(self) -> Union:
        return self.model.widened(self.question.union(self.arms), self.arms)

    @property
    def variances(self) -> Array:
        """Each arm's mean squared distance from its empirical mean: float64 [arms]."""
        return self.model.sample_variances(self.statistics)

    @property
    def shortfalls(self) -> Array:
        """μ̂ − max μ̂ as float32 [arms]. Bounds measured from the best mean keep their digits wherever that lies."""
        return (self.means - self.best_mean).astype(jnp.float32)

    @property
    def slack(self) -> Array:
        """ε as a float32."""
        return jnp.float32(0) if self.epsilon is None else self.epsilon.astype(jnp.float32)

    def costs(self, weights: Array | None = None) -> Any:
        """The float32 `Costs` of the pieces under positive `weights` [arms], by default the counts."""
        if weights is None:
            return self.once("costs", lambda: self.costs(self.counts))
        return self.pieces.costs(self.model, self.statistics, weights.astype(jnp.float32))

    def smooth_costs(self, weights: Array) -> Any:
        """The same for an ascent in the weights: see `Pieces.smooth_costs`."""
        return self.pieces.smooth_costs(self.model, self.statistics, weights.astype(jnp.float32))

    def beta(self, level: Array) -> Array:
        """β(t, δ), by the rule's threshold."""
        return self._rule.beta(self, level)

    def once(self, name: Hashable, work: Callable[[], Any]) -> Any:
        """Traced once for all who ask. What a branch or a loop works out must not leave it, so that is not kept."""
        if name in self._known:
            return self._known[name]
        return self._known.setdefault(name, work()) if get_opaque_trace_state() == self._trace else work()

    def mask(self, arm: Array) -> Array:
        """bool [arms], true at `arm`."""
        return jnp.arange(self.arms, dtype=jnp.int32) == arm

    def sums_since(self, earlier: Array) -> Array:
        """What each arm has paid since `sums` was `earlier`, with the ties of whole rewards kept exact."""
        fresh = self.sums - earlier
        return fresh if self._units == 1 else jnp.round(fresh * self._units) / self._units

    def random_bits(self) -> Array:
        """A fresh uint64 at each call and each step, to use as bits or as a key of `jaxbandit.randomness.keys`."""
        counter, self._draws = jnp.uint32(counters.FIRST_OF_RULE + self._draws), self._draws + 1
        return keys.bits(self._key, self.pulls, counter + self._idle_steps * _DRAWS_PER_STEP)

    def random_arm(self, candidates: Array) -> Array:
        """A uniform choice among the arms where `candidates` is true, fresh at each call and each step."""
        self._ties += 1
        return random_arm(candidates, scramble(self._salt(self._ties - 1) + 1 + (self._idle_steps << 16)))

    def argmax(self, scores: Array) -> Array:
        """The arm with the highest score. A NaN gives an arm that does not exist.

        Ties are broken at random, and alike until the next pull, so that an iteration can settle.
        """
        highest = jnp.max(scores)
        return jnp.where(jnp.isnan(highest), -1, random_arm(scores == highest, self._next_salt()))

    def argmin(self, scores: Array) -> Array:
        return self.argmax(-scores)

    def highest(self, scores: Array, count: Array | int) -> Array:
        """A mask of the `count` arms with the highest scores, ties broken at random."""
        luck = priorities(len(scores), self._next_salt())
        if len(scores) > _COMPARED_IN_PAIRS:
            return jnp.argsort(jnp.lexsort((luck, -scores))) < count
        ahead = (scores[:, None] > scores) | ((scores[:, None] == scores) & (luck[:, None] > luck))
        return jnp.sum(ahead, axis=0, dtype=jnp.int32) < count

    def _next_salt(self) -> Array:
        self._ties += 1
        return self._salt(self._ties)

    def _salt(self, number: int) -> Array:
        """Breaking a tie takes only a light hash of the key and the step, for a fraction of the cost of Threefry."""
        if number:
            return self.once(number, lambda: scramble(self._salt(number - 1) + 1))
        high, low = keys.high_word, keys.low_word
        return self.once(0, lambda: scramble(high(self._key) + self.pulls.astype(jnp.uint32)) ^ low(self._key))
