import numpy as np
import torch

from export.onnx_graph import InferenceWrapper
from training.networks import build_network


def test_fused_head_equals_training_head_with_random_weights():
    torch.manual_seed(0)
    template = np.random.default_rng(0).uniform(4, 28, (40, 2)).astype(np.float32)
    layers = {"size": 32, "widths": [16, 16, 16], "depths": [0, 0, 0], "decoder_kernels": [3]}
    config = layers | {"kind": "dense", "anchors": [1, 5, 9, 20, 33], "hidden": 8, "scored": True}
    network = build_network(config, template).eval().requires_grad_(False)
    for weights in network.parameters():
        weights.add_(0.2 * torch.randn_like(weights))
    image = torch.randint(256, (32, 32, 3), dtype=torch.uint8)
    actual = InferenceWrapper(network, len(template))(image)
    expected = {name: values[0] for name, values in network(image[None]).items()}
    expected["visible"] = expected["visible"] > 0
    assert expected["depth"].std() > 0.1
    torch.testing.assert_close(actual, expected, atol=2e-3, rtol=1e-4)
