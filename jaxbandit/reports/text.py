"""Users' words and options as text that is safe to show."""

import json
import re
from typing import Any

from jaxbandit.values import format_count

PLAUSIBLE = "only the estimate is under δ, and a tilt cannot rule out a way to err that it never proposes"
# Control characters, line separators, overrides of the writing direction, and what no UTF-8 or XML file can hold.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    r"""
    >>> print(printable("δ\x1b[2J\0\n"))
    δ\x1b[2J\x00\n
    """
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def printable_json(value: Any) -> str:
    """JSON that leaves letters as they are."""
    return _UNPRINTABLE.sub(lambda found: json.dumps(found[0])[1:-1], json.dumps(value, ensure_ascii=False))


def shortened(text: str, length: int) -> str:
    """Keeps both ends, as the end of a label tells it from its namesakes.

    >>> shortened("track-and-stop [streams 1]", 20)
    'track-and…streams 1]'
    """
    return text if len(text) <= length else f"{text[: (length - 1) // 2]}…{text[-(length // 2) :]}"


def set_answer(size: str) -> str:
    return f"a set of {size} arms, which is right if any of them is good"


def verdict_text(verdict: str, set_size: int) -> str:
    return f"{verdict} for a set of {format_count(set_size)}" if set_size > 1 else verdict
