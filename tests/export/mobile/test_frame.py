from dataclasses import replace

import numpy as np
import pytest

from export.mobile import frame
from export.mobile.tracing import op
from facealign_sdk.geometry import Similarity, warp_crop
from facealign_sdk.inference.predictor import round_transform
from facealign_sdk.model.loader import load_model

CROP_SIZE = 40
MAX_DOWNSCALE = 2.5


@pytest.fixture(scope="module")
def run_warp(compile_function):
    config = replace(load_model("default").lam.config, size=CROP_SIZE, max_downscale=MAX_DOWNSCALE)

    def trace_warp(image, rotation, image_from_crop):
        image = op("Reshape", image, op("Shape", image).reshape(3))
        return frame.warp_crop(frame.make_frame(image, rotation), image_from_crop, config)

    return compile_function(trace_warp, np.uint8, np.int64, np.float32)


@pytest.mark.parametrize("seed", range(20))
def test_warp_crop_equals_sdk_for_rounded_transform(run_warp, seed):
    """The crops cross the border of a rotated plane, with and without a halving."""
    rng = np.random.default_rng(seed)
    image = rng.integers(0, 256, (90, 120, rng.choice([1, 3, 4])), np.uint8)
    factor = complex(rng.uniform(0.3, 4) * np.exp(1j * rng.uniform(-np.pi, np.pi)))
    center = complex(*rng.uniform(0, 90, 2))
    transform = round_transform(Similarity(factor, center - factor * (20 + 20j)))
    quarter_turns = seed % 4
    actual = run_warp(np.rot90(image, quarter_turns), 90 * quarter_turns, transform.to_matrix().T)
    colors = np.broadcast_to(image[..., :3], (90, 120, 3)).copy()
    expected = warp_crop(colors, transform, CROP_SIZE, 1, max_downscale=MAX_DOWNSCALE)
    assert expected.any()
    assert np.count_nonzero(actual != expected) <= 1  # a tie may be rounded either way
