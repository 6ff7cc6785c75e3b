"""A model's networks as ONNX functions, so that a file stores each network's weights once."""

from typing import Any

import onnx
from onnx import helper

from export.mobile.convolutions import replace_small_convolutions
from export.mobile.tracing import Tensor, add_node
from facealign_sdk.model.loader import Network

FUNCTION_DOMAIN = "facealign"


class NetworkFunction:
    def __init__(self, name: str, network: Network[Any]) -> None:
        model = onnx.load(network.path)
        graph = replace_small_convolutions(model)
        self._output_dtypes = {
            output.name: helper.tensor_dtype_to_np_dtype(output.type.tensor_type.elem_type)
            for output in graph.output
        }
        self.output_names = list(self._output_dtypes)
        nodes = [
            helper.make_node("Constant", [], [tensor.name], value=tensor)
            for tensor in graph.initializer
        ]
        nodes += graph.node
        for node in nodes:
            node.ClearField("name")
        opsets = [opset for opset in model.opset_import if not opset.domain]
        self.function = helper.make_function(
            FUNCTION_DOMAIN, name, ["image"], self.output_names, nodes, opsets
        )

    def __call__(self, image: Tensor) -> dict[str, Tensor]:
        dtypes = list(self._output_dtypes.values())
        outputs = add_node(self.function.name, [image], dtypes, domain=FUNCTION_DOMAIN)
        return dict(zip(self.output_names, outputs, strict=True))
