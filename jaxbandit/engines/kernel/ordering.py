"""Sorting and its relatives, with no branch. Of equal keys the first comes first, as in XLA."""

from collections.abc import Iterator, Sequence

import numpy as np

from jaxbandit.engines.kernel.arithmetic import fold, is_nan, total_order
from jaxbandit.engines.kernel.graph import BOOL, I32, Value, where


def sort(columns: Sequence[Sequence[Value]], keys: int) -> list[list[Value]]:
    """Sorts every column by the first `keys` of them. NaN comes last, and the two zeros are equal."""
    orders = [[*map(sorting_key, column)] for column in columns[:keys]]
    return _sorted_by(orders, columns)


def top(values: Sequence[Value], count: int) -> list[list[Value]]:
    """The `count` greatest, falling, and their places."""
    falling = [~total_order(value) for value in values]
    return [column[:count] for column in _sorted_by([falling], [values, _places(values)])]


def place_of_extreme(values: Sequence[Value], dtype: np.dtype, greatest: bool) -> Value:
    """argmax or argmin. The first NaN wins."""

    def better(first: tuple[Value, Value], second: tuple[Value, Value]) -> tuple[Value, Value]:
        stays = (first[0] >= second[0] if greatest else first[0] <= second[0]) | is_nan(first[0])
        return where(stays, first[0], second[0]), where(stays, first[1], second[1])

    return fold(better, list(zip(values, _places(values), strict=True)))[1].cast(dtype)


def sorting_key(value: Value) -> Value:
    return total_order(where(is_nan(value), np.nan, where(value.eq(0), 0, value))) if value.is_float else value


def is_after(first: Sequence[Value], second: Sequence[Value]) -> Value:
    """Whether the first keys sort strictly after the second."""
    after = first[0].graph.constant(False, BOOL)
    for a, b in reversed(list(zip(first, second, strict=True))):
        after = (a > b) | (a.eq(b) & after)
    return after


def _places(values: Sequence[Value]) -> list[Value]:
    return [value.graph.constant(place, I32) for place, value in enumerate(values)]


def _sorted_by(orders: Sequence[Sequence[Value]], columns: Sequence[Sequence[Value]]) -> list[list[Value]]:
    # The place is the last key, which makes the network stable.
    records = [list(record) for record in zip(*orders, _places(columns[0]), *columns, strict=True)]
    keys = len(orders) + 1
    for low, high in _comparators(len(records)):
        first, second = records[low], records[high]
        swap = is_after(first[:keys], second[:keys])
        records[low] = [where(swap, b, a) for a, b in zip(first, second, strict=True)]
        records[high] = [where(swap, a, b) for a, b in zip(first, second, strict=True)]
    return [[record[keys + column] for record in records] for column in range(len(columns))]


def _comparators(size: int) -> Iterator[tuple[int, int]]:
    """Batcher's odd-even merge sort, for any size."""
    for power in range((size - 1).bit_length()):
        merged = 1 << power
        for gap in (merged >> halvings for halvings in range(power + 1)):
            for start in range(gap % merged, size - gap, 2 * gap):
                for low in range(start, min(start + gap, size - gap)):
                    if low // (2 * merged) == (low + gap) // (2 * merged):
                        yield low, low + gap
