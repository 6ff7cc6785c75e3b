"""Rewrites convolutions that have few output pixels as matrix products.

ONNX Runtime packs the weights of Gemm once, but its generic Conv, which WebAssembly and Arm use,
is vectorized over output pixels. At 3x3 pixels Gemm is twice as fast, and at 1x1 several times.
"""

from typing import Any

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from onnx import helper, numpy_helper

from export.mobile.tracing import Tensor, concatenate, op, open_scope, to_tensor

_MAX_OUTPUT_AREA = 64  # pixels; above this, Conv is as fast


def replace_small_convolutions(model: onnx.ModelProto) -> onnx.GraphProto:
    """Return an equivalent graph. Quantized, grouped and dynamically sized convolutions stay."""
    graph = onnx.shape_inference.infer_shapes(model).graph
    shapes = {
        value.name: [dimension.dim_value for dimension in value.type.tensor_type.shape.dim]
        for value in graph.value_info
    }
    weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    pixel_rows: dict[str, Tensor] = {}  # (H * W, C) forms of (1, C, H, W) values
    with open_scope() as scope:
        for node in graph.node:
            name, inputs = node.output[0], list(node.input)
            _, _, height, width = shapes[name] if len(shapes.get(name, ())) == 4 else (0,) * 4
            if node.op_type == "Cast" and inputs[0] in weights:
                weights[name] = weights[inputs[0]]  # stored as fp16
            if node.op_type in ("Relu", "Add") and _has_rows_of_one_shape(node, pixel_rows, shapes):
                pixel_rows[name] = op(node.op_type, *map(pixel_rows.get, inputs))
            elif _is_dense_convolution(node, weights) and 0 < height * width <= _MAX_OUTPUT_AREA:
                rows = pixel_rows.get(inputs[0])
                if rows is None:
                    rows = Tensor(inputs[0], np.float32).reshape(shapes[inputs[0]][1], -1)
                    rows = rows.transpose()
                pixel_rows[name] = _multiply_windows(node, rows, shapes[inputs[0]], weights)
            else:
                scope.nodes.append(node)
                continue
            planes = pixel_rows[name].transpose().reshape(*shapes[name])
            scope.nodes.append(helper.make_node("Identity", [planes.name], [name]))
        scope.constants |= {(tensor.name,): tensor for tensor in graph.initializer}
        return scope.build_graph(graph.input, graph.output)


def _has_rows_of_one_shape(
    node: onnx.NodeProto, pixel_rows: dict[str, Tensor], shapes: dict[str, list[int]]
) -> bool:
    output_shape = shapes.get(node.output[0])
    return all(name in pixel_rows and shapes[name] == output_shape for name in node.input)


def _is_dense_convolution(node: onnx.NodeProto, weights: dict[str, np.ndarray]) -> bool:
    if node.op_type != "Conv" or not all(name in weights for name in node.input[1:]):
        return False
    attributes = _read_attributes(node)
    has_explicit_padding = attributes.get("auto_pad", b"NOTSET") == b"NOTSET"
    is_dilated = max(attributes.get("dilations", [1])) > 1
    return attributes.get("group", 1) == 1 and has_explicit_padding and not is_dilated


def _read_attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def _multiply_windows(
    node: onnx.NodeProto, rows: Tensor, input_shape: list[int], weights: dict[str, np.ndarray]
) -> Tensor:
    """Apply the convolution `node` to (H * W, C) rows, and return the output's rows."""
    _, channel_count, height, width = input_shape
    attributes = _read_attributes(node)
    kernels, *biases = (weights[name] for name in node.input[1:])
    top, left, bottom, right = attributes.get("pads", [0] * 4)
    y_stride, x_stride = attributes.get("strides", [1, 1])
    indices = np.arange(height * width, dtype=np.int32).reshape(height, width)
    indices = np.pad(indices, ((top, bottom), (left, right)), constant_values=-1)
    windows = sliding_window_view(indices, kernels.shape[2:])[::y_stride, ::x_stride].ravel()
    if windows.min() < 0:
        rows = concatenate(rows, np.zeros((1, channel_count), np.float32))
    if not np.array_equal(windows, indices.ravel()):
        rows = rows[windows]
    matrix = kernels.transpose(2, 3, 1, 0).reshape(-1, len(kernels))
    parameters = (to_tensor(array).astype(np.float32) for array in (matrix, *biases))
    return op("Gemm", rows.reshape(-1, len(matrix)), *parameters)
