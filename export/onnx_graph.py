"""Converts one network to a simplified fp32 ONNX graph that takes one image."""

import ast
import copy

import numpy as np
import onnx
import onnxsim
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from export.dense_head import FusedDenseHead
from export.detector_head import FusedDetectorHead
from export.heatmap_head import FusedHeatmapHead
from export.regressor_head import FusedRegressorHead
from facealign_sdk.geometry import ImageArray
from training.networks.dense import DenseNet
from training.networks.detector import DetectorNet
from training.networks.heatmap import HeatmapModel
from training.networks.layers import ConvNormAct
from training.networks.regressor import Regressor

OPSET = 21
_DENORMAL_THRESHOLD = 1e-20  # smaller weights are zeroed: denormals slow a CPU many times
_FP16_MIN_ELEMENT_COUNT = 10_000  # as in checkpoints; it spares the stem, which needs precision


class InferenceWrapper(nn.Module):
    """A network as the runtime calls it: fused layers, no batch axis and final activations."""

    def __init__(self, network: nn.Module, landmark_count: int) -> None:
        super().__init__()
        self.network = network = _fuse_batch_norms(copy.deepcopy(network))
        self.head = _fuse_head(network, landmark_count)
        # A submodule cannot shadow a method, so it is set as a plain attribute too.
        vars(network)["forward_head"] = self.head

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        outputs: dict[str, Tensor] = self.network(image[None])
        return outputs


def _fuse_head(network: nn.Module, landmark_count: int) -> nn.Module:
    match network:
        case DenseNet():
            return FusedDenseHead(network)
        case HeatmapModel():
            return FusedHeatmapHead(network, landmark_count)
        case Regressor():
            return FusedRegressorHead(network)
        case DetectorNet():
            return FusedDetectorHead(network)
    raise TypeError(f"{type(network).__name__} has no ONNX form")


def _fuse_batch_norms(module: nn.Module) -> nn.Module:
    if isinstance(module, ConvNormAct):
        return module.fuse_batch_norm()
    for name, child in module.named_children():
        setattr(module, name, _fuse_batch_norms(child))
    return module


def convert_to_onnx(
    network: nn.Module, landmark_count: int, sample_input: ImageArray
) -> tuple[onnx.ModelProto, dict[str, str]]:
    """Return the graph, and the name of each module's output tensor by module name."""
    wrapper = InferenceWrapper(network, landmark_count).eval().requires_grad_(False)
    for weights in wrapper.parameters():
        weights[weights.abs() < _DENORMAL_THRESHOLD] = 0
    image, dynamic_shapes = torch.from_numpy(np.array(sample_input)), None
    if isinstance(network, DetectorNet):
        rows, columns = torch.export.Dim("rows"), torch.export.Dim("columns")
        dynamic_shapes = ({0: network.multiple * rows, 1: network.multiple * columns},)
    program = torch.onnx.export(
        wrapper,
        (image,),
        input_names=["image"],
        output_names=list(wrapper(image)),
        dynamic_shapes=dynamic_shapes,
        opset_version=OPSET,
        verbose=False,
    )
    assert program is not None
    model = program.model_proto
    graph, tensor_names = model.graph, {}
    for node in graph.node:
        for entry in node.metadata_props:
            if entry.key == "pkg.torch.onnx.name_scopes":  # from the root module to the operator
                module_name = ast.literal_eval(entry.value)[-2].removeprefix("network.")
                tensor_names[module_name] = node.output[0]
    # The exporter's metadata holds stack traces, with the paths of the machine that ran it.
    values = *graph.input, *graph.output, *graph.value_info, *graph.initializer
    for message in (graph, *graph.node, *values):
        message.ClearField("metadata_props")
    return onnxsim.simplify(model)[0], tensor_names


def store_weights_as_fp16(model: onnx.ModelProto) -> onnx.ModelProto:
    """Return a copy whose large fp32 weights are fp16. Loading folds their casts to fp32."""
    model = copy.deepcopy(model)
    for tensor in model.graph.initializer:
        weights = numpy_helper.to_array(tensor)
        if weights.dtype == np.float32 and weights.size > _FP16_MIN_ELEMENT_COUNT:
            name = tensor.name
            tensor.CopyFrom(numpy_helper.from_array(weights.astype(np.float16), f"{name}_fp16"))
            cast = helper.make_node("Cast", [tensor.name], [name], to=TensorProto.FLOAT)
            model.graph.node.insert(0, cast)
    return model
