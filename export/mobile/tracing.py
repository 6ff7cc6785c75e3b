"""Builds an ONNX graph by running Python code on symbolic tensors.

Python's `if` and `for` run while the graph is built, so they depend on the model alone. `branch`,
`for_loop` and `while_loop` become ONNX control flow, and may depend on the graph's inputs. ONNX
Script cannot serve: it compiles a function's source once, whatever the model.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

_INT64_MAX = np.iinfo(np.int64).max
_MIN_SHARED_CONSTANT_BYTES = 256  # stored once, in the main graph; the others in each subgraph
_BOOL_OPERATORS = {"Equal", "Greater", "GreaterOrEqual", "IsNaN", "Less", "LessOrEqual"}
_INT64_OPERATORS = {"ArgMax", "ArgMin", "NonMaxSuppression", "NonZero", "Shape", "Size"}


def _make_operator(op_type: str, *, is_reflected: bool = False) -> Callable[..., "Tensor"]:
    def apply_operator(self: "Tensor", other: Any) -> "Tensor":
        operands = self, to_tensor(other, self.dtype)
        return op(op_type, *(operands[::-1] if is_reflected else operands))

    return apply_operator


class Tensor:
    """A value of the graph. Operators and indices follow NumPy; `/` truncates integers."""

    __array_ufunc__ = None  # `array * tensor` calls `__rmul__`

    def __init__(self, name: str, dtype: Any) -> None:
        self.name = name
        self.dtype = np.dtype(dtype)
        self._reshaped_from: Tensor | None = None

    __add__ = __radd__ = _make_operator("Add")
    __mul__ = __rmul__ = _make_operator("Mul")
    __sub__ = _make_operator("Sub")
    __rsub__ = _make_operator("Sub", is_reflected=True)
    __truediv__ = _make_operator("Div")
    __rtruediv__ = _make_operator("Div", is_reflected=True)
    __matmul__ = _make_operator("MatMul")
    __rmatmul__ = _make_operator("MatMul", is_reflected=True)
    __mod__ = _make_operator("Mod")
    __lt__ = _make_operator("Less")
    __le__ = _make_operator("LessOrEqual")
    __gt__ = _make_operator("Greater")
    __ge__ = _make_operator("GreaterOrEqual")
    __and__ = _make_operator("And")
    __or__ = _make_operator("Or")
    equals = _make_operator("Equal")

    def __neg__(self) -> "Tensor":
        return op("Neg", self)

    def __invert__(self) -> "Tensor":
        return op("Not", self)

    def __bool__(self) -> bool:
        raise TypeError(f"the value of {self.name} is unknown until the graph runs: use `branch`")

    def __getitem__(self, key: Any) -> "Tensor":
        """Take an index, an index array or a slice on each axis, or add an axis with None."""
        result = self
        entries = key if isinstance(key, tuple) else (key,)
        axes = itertools.accumulate((entry is not None for entry in entries), initial=0)
        for axis, entry in reversed(list(zip(axes, entries, strict=False))):
            if entry is None:
                result = op("Unsqueeze", result, [axis])
            elif not isinstance(entry, slice):
                result = op("Gather", result, entry, axis=axis)
            elif entry != slice(None):
                step = entry.step or 1
                start = (0 if step > 0 else -1) if entry.start is None else entry.start
                stop = _INT64_MAX * np.sign(step) if entry.stop is None else entry.stop
                limits = (
                    limit.reshape(1) if isinstance(limit, Tensor) else [limit]
                    for limit in (start, stop)
                )
                result = op("Slice", result, *limits, [axis], [step])
        return result

    def astype(self, dtype: Any) -> "Tensor":
        if self.dtype == dtype:
            return self
        element_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return add_node("Cast", [self], [dtype], to=element_type)[0]

    def reshape(self, *shape: int) -> "Tensor":
        """Consecutive reshapes become one node. `shape` cannot contain 0."""
        source = self if self._reshaped_from is None else self._reshaped_from
        result = op("Reshape", source, np.array(shape, np.int64))
        result._reshaped_from = source
        return result

    def transpose(self, *axes: int) -> "Tensor":
        return op("Transpose", self, perm=axes or (1, 0))

    def reduce(
        self, operation: str, axis: int | None = None, *, keepdims: bool = False
    ) -> "Tensor":
        """Apply `Reduce<operation>`, such as "Sum" or "L2", on one axis or on all."""
        return op(f"Reduce{operation}", self, None if axis is None else [axis], keepdims=keepdims)

    def count_rows(self) -> "Tensor":
        return op("Shape", self)[0]

    def has_rows(self) -> "Tensor":
        return op("Size", self) > 0

    def split(self, count: int, axis: int = 0) -> list["Tensor"]:
        """Return `count` equal parts, which keep `axis`."""
        return add_node("Split", [self], [self.dtype] * count, axis=axis, num_outputs=count)

    def select_rows(self, mask: "Tensor") -> "Tensor":
        return op("Compress", self, mask, axis=0)


class Scope:
    """The nodes and constants of a graph, or of a subgraph of a branch or a loop."""

    def __init__(self, parent: "Scope | None") -> None:
        self.root: Scope = parent.root if parent else self
        self.indices: Iterator[int] = parent.indices if parent else itertools.count()
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[tuple[Any, ...], onnx.TensorProto] = {}

    def make_tensor(self, dtype: Any) -> Tensor:
        return Tensor(f"t{next(self.indices)}", dtype)

    def build_graph(
        self, inputs: Sequence[onnx.ValueInfoProto], outputs: Sequence[onnx.ValueInfoProto]
    ) -> onnx.GraphProto:
        """Return the graph, without the nodes and constants on which no output depends."""
        required_names = {output.name for output in outputs}
        nodes = []
        for node in reversed(self.nodes):
            if required_names.intersection(node.output):
                required_names.update(_list_input_names(node))
                nodes.append(node)
        constants = [value for value in self.constants.values() if value.name in required_names]
        return helper.make_graph(nodes[::-1], f"g{next(self.indices)}", inputs, outputs, constants)


_scope: ContextVar[Scope] = ContextVar("scope")


@contextmanager
def open_scope() -> Iterator[Scope]:
    """Collect the nodes that the `with` block creates."""
    scope = Scope(_scope.get(None))
    with _scope.set(scope):
        yield scope


def _list_input_names(node: onnx.NodeProto) -> Iterator[str]:
    yield from node.input
    for attribute in node.attribute:
        for child in attribute.g.node:
            yield from _list_input_names(child)


def describe_tensor(tensor: Tensor, shape: Sequence[Any] | None = None) -> onnx.ValueInfoProto:
    element_type = helper.np_dtype_to_tensor_dtype(tensor.dtype)
    return helper.make_tensor_value_info(tensor.name, element_type, shape)


def to_tensor(value: Any, dtype: Any = None) -> Tensor:
    """Return `value` if it is a tensor, or else a constant. Floats become float32."""
    if isinstance(value, Tensor):
        return value
    array = np.asarray(value, dtype)
    if array.dtype == np.float64:
        array = array.astype(np.float32)
    scope = _scope.get()
    if array.nbytes >= _MIN_SHARED_CONSTANT_BYTES:
        scope = scope.root
    key = array.dtype, array.shape, array.tobytes()
    if key not in scope.constants:
        scope.constants[key] = numpy_helper.from_array(array, scope.make_tensor(array.dtype).name)
    return Tensor(scope.constants[key].name, array.dtype)


def add_node(
    op_type: str, inputs: Sequence[Any], output_dtypes: Sequence[Any], **attributes: Any
) -> list[Tensor]:
    """Add a node and return its outputs. An input of None is omitted."""
    scope = _scope.get()
    input_names = ["" if value is None else to_tensor(value).name for value in inputs]
    outputs = [scope.make_tensor(dtype) for dtype in output_dtypes]
    output_names = [output.name for output in outputs]
    scope.nodes.append(helper.make_node(op_type, input_names, output_names, **attributes))
    return outputs


def op(op_type: str, *inputs: Any, **attributes: Any) -> Tensor:
    """Add a standard operator that has one output."""
    dtype: Any = to_tensor(inputs[op_type == "Where"]).dtype
    if op_type in _BOOL_OPERATORS | _INT64_OPERATORS:
        dtype = np.bool_ if op_type in _BOOL_OPERATORS else np.int64
    return add_node(op_type, inputs, [dtype], **attributes)[0]


def concatenate(*tensors: Any, axis: int = 0) -> Tensor:
    return op("Concat", *tensors, axis=axis)


def sort_descending(keys: Tensor) -> Tensor:
    """Return the indices that sort (N,) keys. Equal keys keep their order."""
    return add_node("TopK", [keys, op("Shape", keys)], [keys.dtype, np.int64])[1]


def _flatten_tree(tree: Any) -> list[Tensor]:
    """Return the leaves of nested tuples, other than None."""
    if isinstance(tree, tuple):
        return [leaf for child in tree for leaf in _flatten_tree(child)]
    return [] if tree is None else [to_tensor(tree)]


def _rebuild_tree(tree: Any, leaves: Iterator[Tensor]) -> Any:
    if isinstance(tree, tuple):
        return getattr(tree, "_make", tuple)(_rebuild_tree(child, leaves) for child in tree)
    return None if tree is None else next(leaves)


def _copy_outputs(tree: Any) -> list[Tensor]:
    """A subgraph must produce each of its outputs itself."""
    return [op("Identity", leaf) for leaf in _flatten_tree(tree)]


def branch(condition: Tensor, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
    """Run one of two functions, which return tensors or nested tuples of the same structure."""
    graphs = {}
    for name, function in (("else_branch", if_false), ("then_branch", if_true)):
        with open_scope() as scope:
            tree = function()
            outputs = _copy_outputs(tree)
            graphs[name] = scope.build_graph([], [describe_tensor(output) for output in outputs])
    results = add_node("If", [condition], [output.dtype for output in outputs], **graphs)
    return _rebuild_tree(tree, iter(results))


def while_loop(
    body: Callable[[Tensor, Any], tuple[Any, Any]],
    state: Any,
    *,
    condition: Any = True,
    max_count: Any = None,
) -> Any:
    """Repeat `condition, state = body(index, state)` while `condition`, and return the state."""
    initial = _flatten_tree(state)
    with open_scope() as scope:
        index = scope.make_tensor(np.int64)
        variables = [scope.make_tensor(leaf.dtype) for leaf in initial]
        inputs = [describe_tensor(index, []), describe_tensor(scope.make_tensor(np.bool_), [])]
        inputs += map(describe_tensor, variables)
        outputs = _copy_outputs(body(index, _rebuild_tree(state, iter(variables))))
        graph = scope.build_graph(inputs, [describe_tensor(output) for output in outputs])
    dtypes = [leaf.dtype for leaf in initial]
    results = add_node("Loop", [max_count, condition, *initial], dtypes, body=graph)
    return _rebuild_tree(state, iter(results))


def for_loop(count: Any, body: Callable[[Tensor, Any], Any], state: Any) -> Any:
    """Repeat `state = body(index, state)` `count` times, and return the state."""
    return while_loop(lambda index, values: (True, body(index, values)), state, max_count=count)
