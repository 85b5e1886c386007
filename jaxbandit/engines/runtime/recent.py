"""What is costly to make, kept for as long as it is among the most recently used."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any

import jax


class Recent:
    def __init__(self, most: int) -> None:
        self._most, self._kept, self._lock = most, OrderedDict[Hashable, Any](), threading.RLock()

    def get(self, name: Hashable, examples: Any, build: Callable[[], Any]) -> Any:
        """What `build` gave the first time for this name and for arrays like `examples`."""
        leaves, structure = jax.tree.flatten(examples)
        key = name, structure, tuple((leaf.shape, leaf.dtype) for leaf in leaves)
        with self._lock:
            if key not in self._kept:
                self._kept[key] = build()
                if len(self._kept) > self._most:
                    self._kept.popitem(last=False)
            self._kept.move_to_end(key)
            return self._kept[key]

    def clear(self) -> None:
        self._kept.clear()
