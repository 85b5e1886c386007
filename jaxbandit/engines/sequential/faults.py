"""A fault in a rule is an error with its place, never a result."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxbandit.custom.part import Part
from jaxbandit.custom.user_code import definition_place, is_users, user_place
from jaxbandit.engines.sequential.trial import BAD_ARM, MISLED, STUCK, Inputs, Limit, Program, Trial, most_idle_steps
from jaxbandit.errors import InputError


def check_contract(program: Program, inputs: Inputs, limit: Limit, trial: Trial) -> None:
    """Trace one step from a trial of these shapes, and check the shapes and types that it returns."""
    test, choice, stopping_state = jax.eval_shape(program.decide, inputs, np.uint64(0), limit, trial)
    arms = len(inputs.means)

    def need(holds: object, demand: str, part: Any = program.rule) -> None:
        if not holds:
            raise InputError(f"{definition_place(part)}: {part.name} must {demand}")

    pull, answer = choice.pull, trial.answer
    is_arms = (
        pull.shape == (arms,) if pull.dtype == bool else jnp.issubdtype(pull.dtype, jnp.integer) and pull.ndim <= 1
    )
    need(is_arms, f"pull an arm's number or a mask of {arms} arms, not {pull.dtype}{list(pull.shape)}")
    need(answer.dtype.kind in "biu", f"answer with integers or booleans, not {answer.dtype}", inputs.question)
    need(test.answer.dtype.kind in "biu", f"answer with an arm's number or a mask, not {test.answer.dtype}")
    need(choice.repeat is None or choice.pull.dtype == bool, "pull a mask when it gives `repeat`")
    for name, flag in (("stop", test.stop), ("ready", choice.ready)):
        need(
            flag.dtype == bool and flag.shape == (), f"give `{name}` as one boolean, not {flag.dtype}{list(flag.shape)}"
        )
    need(test.evidence.shape == test.threshold.shape == (), "give `evidence` and `threshold` as scalars")
    for state, first, part in (
        (choice.state, trial.rule_state, program.rule),
        (stopping_state, trial.stopping_state, getattr(program.rule, "stopping", None)),
    ):
        layout: object = jax.tree.structure(state)
        need(layout == jax.tree.structure(first), "keep the layout of `init`'s state", part)
        for new, old in zip(jax.tree.leaves(state), jax.tree.leaves(first), strict=True):
            shapes = f"{old.dtype}{list(old.shape)}, not {new.dtype}{list(new.shape)}"
            fits = new.shape == old.shape and np.can_cast(new.dtype, old.dtype, "same_kind")
            need(fits, f"keep its state as `init` made it, {shapes}", part)


def culprit(program: Program, inputs: Inputs) -> Part:
    """The first of the parts that is a user's, or else the rule."""
    parts = program.rule, getattr(program.rule, "stopping", None), inputs.question, inputs.model, inputs.rewards
    return next((part for part in parts if isinstance(part, Part) and is_users(type(part))), program.rule)


def explain(program: Program, inputs: Inputs, key: np.uint64, limit: Limit, number: int, last: Trial) -> InputError:
    """The error for a trial that ended in a fault. Its last step runs again, an operation at a time, to find a NaN."""
    if not np.isfinite(last.true_means(inputs)).all():
        return InputError(f"the means drawn for trial {number} are not all in the range of {inputs.rewards.name} arms")
    if not np.isfinite(last.sums).all():
        return InputError(f"{inputs.rewards.name} paid a reward that is no finite number in trial {number}")
    fault = {
        BAD_ARM: f"chose an arm outside 0 to {len(inputs.means) - 1}, or a set of the wrong size",
        MISLED: "gave `view.lowest` a score that fell as a shared number rose",
        STUCK: f"neither pulled nor stopped in {most_idle_steps(len(inputs.means)):,} steps",
    }.get(int(last.status), "computed a NaN")
    place = definition_place(blamed := culprit(program, inputs))
    try:
        with jax.disable_jit(), jax.debug_nans(True):
            program.decide(*jax.tree.map(jnp.asarray, (inputs, key, limit, last)))
    except FloatingPointError as error:
        if found := user_place(error):
            place, fault = found, "computed a NaN"
    return InputError(f"{place}: {blamed.name} {fault} in trial {number}, after {int(last.pulls)} pulls")
