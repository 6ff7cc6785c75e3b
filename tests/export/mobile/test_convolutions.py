import numpy as np
import onnx
import pytest

from export.mobile.convolutions import replace_small_convolutions
from facealign_sdk.model.loader import load_model
from facealign_sdk.model.session import SessionFactory


@pytest.mark.parametrize("model_name", ["fast", "paper"])
@pytest.mark.parametrize("network_name", ["fnm", "lam"])
def test_replaced_convolutions_give_same_outputs(model_name, network_name, sample_image):
    network = getattr(load_model(model_name, SessionFactory("fp32")), network_name)
    model = onnx.load(network.path)
    original_count = sum(node.op_type == "Conv" for node in model.graph.node)
    model.graph.CopyFrom(replace_small_convolutions(model))
    assert sum(node.op_type == "Conv" for node in model.graph.node) < original_count
    inputs = {"image": sample_image[: network.config.size, : network.config.size].copy()}
    actual = SessionFactory().create_session(model.SerializeToString()).run(None, inputs)
    for pair in zip(actual, network.session.run(None, inputs), strict=True):
        np.testing.assert_allclose(*pair, atol=1e-3)
