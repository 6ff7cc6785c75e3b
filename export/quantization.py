"""Quantizes a graph's convolutions, from the ranges that its checkpoint stores."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.utils
from onnx import helper, numpy_helper
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

from export.rounding import round_kernels, round_stem
from facealign_sdk.geometry import ImageArray


class _SingleImageCalibrationReader(CalibrationDataReader):  # type: ignore[misc]
    """The quantizer requires calibration data, although the stored ranges override its result."""

    def __init__(self, image: ImageArray) -> None:
        self._feeds = iter([{"image": image}])

    def get_next(self) -> dict[str, Any] | None:
        return next(self._feeds, None)


def quantize_model(
    model: onnx.ModelProto, ranges: dict[str, list[float]], sample_input: ImageArray
) -> onnx.ModelProto:
    """`ranges` is by tensor name. The heads stay in floating point."""
    nodes = model.graph.node
    input_name = next(node for node in nodes if node.op_type == "Conv").input[0]
    overrides = {
        name: [{"rmin": np.float32(low), "rmax": np.float32(high)}]
        for name, (low, high) in (ranges | {input_name: [0.0, 255.0]}).items()
    }
    backbone_nodes = _find_backbone_nodes(model.graph, input_name) + [
        node.name for node in nodes if node.output[0] in ranges
    ]
    with tempfile.TemporaryDirectory() as directory:
        source, target = Path(directory, "fp32.onnx"), Path(directory, "int8.onnx")
        onnx.save(model, source)
        quantize_static(
            source,
            target,
            _SingleImageCalibrationReader(sample_input),
            nodes_to_quantize=backbone_nodes,
            per_channel=True,
            # 7-bit weights: without VNNI, x86 sums pairs of products in 16 bits, which saturate.
            reduce_range=True,
            activation_type=QuantType.QUInt8,
            weight_type=QuantType.QInt8,
            extra_options={"TensorQuantOverrides": overrides},
        )
        quantized = onnx.load(target)
    _remove_input_quantization(quantized.graph, input_name)
    _round_weights_again(model.graph, quantized.graph)
    for node in [node for node in quantized.graph.node if node.op_type == "Resize"]:
        _replace_resize_with_tile(quantized.graph, node)
    return onnx.utils.Extractor(quantized).extract_model(  # removes unused nodes
        *([value.name for value in values] for values in (model.graph.input, model.graph.output))
    )


def _find_backbone_nodes(graph: onnx.GraphProto, input_name: str) -> list[str]:
    """The nodes from the first convolution on that some convolution depends on or is."""
    required_tensors, names = set[str](), []
    for node in reversed(graph.node):
        if node.op_type == "Conv" or required_tensors.intersection(node.output):
            names.append(node.name)
            required_tensors |= set(node.input) - {input_name}
    return names


def _remove_input_quantization(graph: onnx.GraphProto, input_name: str) -> None:
    """The image is already bytes: remove its cast to float, and the quantization that undoes it."""
    (cast,) = (node for node in graph.node if input_name in node.output)
    (quantize,) = (node for node in graph.node if input_name in node.input)
    (dequantize,) = (node for node in graph.node if quantize.output[0] in node.input)
    assert cast.op_type == "Cast"
    dequantize.input[0] = cast.input[0]
    graph.node.remove(cast)
    graph.node.remove(quantize)


def _round_weights_again(source: onnx.GraphProto, quantized: onnx.GraphProto) -> None:
    """Replace the quantizer's nearest rounding of each convolution, and keep its scales."""
    tensors = {tensor.name: tensor for tensor in (*source.initializer, *quantized.initializer)}
    names = [node.input[1] for node in source.node if node.op_type == "Conv"]
    for name in names:
        scales = numpy_helper.to_array(tensors[f"{name}_scale"]).reshape(-1, 1, 1, 1)
        steps = numpy_helper.to_array(tensors[name]) / scales
        rounded = round_stem(steps) if name == names[0] else round_kernels(steps)
        stored = tensors[f"{name}_quantized"]
        stored.CopyFrom(numpy_helper.from_array(rounded, stored.name))


def _replace_resize_with_tile(graph: onnx.GraphProto, resize: onnx.NodeProto) -> None:
    """ONNX Runtime resizes bytes one at a time, but tiles whole pixels: ten times as fast.

    Its int8 convolutions work channels-last, so it drops the two transposes.
    """
    (dequantize,) = (node for node in graph.node if resize.input[0] in node.output)
    (quantize,) = (node for node in graph.node if resize.output[0] in node.input)
    assert dequantize.input[1:] == quantize.input[1:]
    (value,) = (value for value in graph.value_info if value.name == resize.output[0])
    channel_count = value.type.tensor_type.shape.dim[1].dim_value
    repeats, shape, last, tiled, doubled = (
        f"{resize.name}_{part}" for part in ("repeats", "shape", "last", "tiled", "doubled")
    )
    # A 0 copies the tiled tensor's dimension, so the shape is constant for any image size.
    for name, values in ((repeats, (1, 1, 2, 2)), (shape, (1, -1, 0, channel_count))):
        graph.initializer.append(numpy_helper.from_array(np.array(values, np.int64), name))
    nodes = [
        helper.make_node("Transpose", dequantize.input[:1], [last], perm=(0, 2, 3, 1)),
        helper.make_node("Tile", [last, repeats], [tiled]),
        helper.make_node("Reshape", [tiled, shape], [doubled]),
        helper.make_node("Transpose", [doubled], quantize.output, perm=(0, 3, 1, 2)),
    ]
    for node in nodes:
        graph.node.insert(list(graph.node).index(quantize), node)
    for node in (dequantize, resize, quantize):
        graph.node.remove(node)
