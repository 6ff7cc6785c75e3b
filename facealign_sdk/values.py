"""The base of results that hold arrays."""

from typing import Any

import numpy as np


class ArrayValue:
    """Gives a frozen dataclass read-only arrays, equality by value, and pickles that keep both."""

    def __post_init__(self) -> None:
        fields = self.__dict__
        for name, value in fields.items():
            if isinstance(value, np.ndarray):
                fields[name] = view = value.view()  # the array that was passed stays writable
                view.setflags(write=False)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and all(
            np.array_equal(value, vars(other)[name]) for name, value in vars(self).items()
        )

    def __hash__(self) -> int:
        return hash(
            tuple(value for value in vars(self).values() if not isinstance(value, np.ndarray))
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(vars(self).values())
