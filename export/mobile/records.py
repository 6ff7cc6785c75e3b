"""Records as float32 rows, which a graph can append, sort and pass between runs as one tensor."""

import math
from typing import Any

import numpy as np

from export.mobile.tracing import Tensor, concatenate, op, to_tensor
from facealign_sdk.geometry import FloatArray

_MAX_GATHERED_FIELD_SIZE = 256  # one Gather is faster than Slice and Reshape up to this size


class RowLayout[Record: tuple[Any, ...]]:
    """Converts between a named tuple of tensors and (R, width) rows."""

    def __init__(self, record_type: type[Record], **shapes: tuple[int, ...] | None) -> None:
        """`shapes` has each field's shape in one row, or None for a field that is absent."""
        self._record_type: Any = record_type
        self._shapes = {name: shape for name, shape in shapes.items() if shape is not None}
        self._sizes = [math.prod(shape) for shape in self._shapes.values()]
        self.width = sum(self._sizes)

    def make_zeros(self, row_count: int) -> Tensor:
        return to_tensor(np.zeros((row_count, self.width), np.float32))

    def pack(self, record: Record) -> Tensor:
        """Return the rows of one record, or of a record whose fields have a leading axis R."""
        columns = (
            to_tensor(getattr(record, name)).astype(np.float32).reshape(-1, size)
            for name, size in zip(self._shapes, self._sizes, strict=True)
        )
        return concatenate(*columns, axis=1)

    def make_row(self, **values: float) -> FloatArray:
        """Return a constant (width,) row with `values` in the named fields, and 0 elsewhere."""
        return np.repeat([values.get(name, 0) for name in self._shapes], self._sizes).astype("f4")

    def unpack(self, rows: Tensor) -> Record:
        """Return the fields of (R, width) rows, each with a leading axis R."""
        return self._split_fields(rows, (-1,))

    def unpack_row(self, row: Tensor) -> Record:
        """Return the fields of one row."""
        return self._split_fields(row.reshape(-1), ())

    def _split_fields(self, rows: Tensor, leading_shape: tuple[int, ...]) -> Record:
        """Each field has its own nodes, so that an unused field costs nothing."""
        fields: dict[str, Tensor | None] = dict.fromkeys(self._record_type._fields)
        axis = len(leading_shape)
        start = 0
        for (name, shape), size in zip(self._shapes.items(), self._sizes, strict=True):
            if size <= _MAX_GATHERED_FIELD_SIZE:
                indices = np.arange(start, start + size, dtype=np.int32).reshape(shape)
                fields[name] = op("Gather", rows, indices, axis=axis)
            else:
                column = op("Slice", rows, [start], [start + size], [axis])
                fields[name] = column.reshape(*leading_shape, *shape)
            start += size
        return self._record_type(**fields)
