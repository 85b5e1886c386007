"""Who wrote an equation of a traced program, and the programs inside it."""

import sysconfig
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import jax
from jax.extend import core

_JAX, _PACKAGE = str(Path(jax.__file__).parent), str(Path(__file__).parents[3])
CALLS = {
    **dict.fromkeys(("jit", "remat2"), "jaxpr"),
    **dict.fromkeys(("closed_call", "custom_jvp_call", "custom_vjp_call"), "call_jaxpr"),
}
"""The primitives that only call a program, each with the parameter that holds it."""


def author(equation: Any) -> str | None:
    """The file and the line of the user's code that asked JAX for it. None if the package did."""
    frame = next(_frames(equation), None)
    return _place(frame) if frame and not _is_in(frame.file_name, _PACKAGE) else None


def caller(equation: Any) -> str | None:
    """The innermost line of the user's code that led to it, also by way of the package."""
    return next((_place(frame) for frame in _frames(equation) if not _is_in(frame.file_name, _PACKAGE)), None)


def programs_in(equation: Any) -> list[Any]:
    """As open jaxprs."""
    held = [each for value in equation.params.values() for each in (value if isinstance(value, tuple) else [value])]
    return [opened(each) for each in held if isinstance(each, (core.Jaxpr, core.ClosedJaxpr))]


def opened(program: Any) -> Any:
    return getattr(program, "jaxpr", program)


def _frames(equation: Any) -> Iterator[Any]:
    traceback = equation.source_info.traceback
    return (frame for frame in (traceback.frames if traceback else ()) if not _is_machinery(frame.file_name))


@cache
def _is_machinery(file: str) -> bool:
    """JAX's, or Python's own."""
    return _is_in(file, _JAX) or (_is_in(file, sysconfig.get_path("stdlib")) and "-packages" not in file)


@cache
def _is_in(file: str, folder: str) -> bool:
    return Path(file).is_relative_to(folder)


def _place(frame: Any) -> str:
    return f"{frame.file_name}, line {frame.line_num}"
