from pathlib import Path

import torch

from training.engine.state import load_state
from training.recipe import read_recipe

RELEASED_RECIPE = Path(__file__).parents[2] / "data/release-187ca81/recipe.toml"
RELEASED_NETWORK = {
    "kind": "heat-map",
    "size": 128,
    "widths": [32, 64, 96, 128],
    "depths": [0, 1, 1, 1],
    "decoder_kernels": [3, 3],
}


def test_released_state_resumes_with_its_own_layers(tmp_path):
    """The run started from a `default/lam` that had other layers than today's."""
    loss = dict.fromkeys(("contour", "warm_up", "consistency", "heat", "gaps", "score"), 0)
    stage = {
        "network": RELEASED_NETWORK,
        "sources": {"train": 1},
        "steps": 400,
        "batch": 64,
        "echoes": 1,
        "rate": 0.003,
        "decay": 0.05,
        "seed": 0,
        "start_from": "default/lam",
        "balanced": [],
        "winks": [],
        "markup": {"mirror": [1, 0, 2, 4, 3]},
        "face_size": 44,
        "max_halvings": 1,
        "jitter": [{"degrees": 8, "scale": 0.1, "shift": 0.08}],
        "occlusion": 0.25,
        "bending": 0,
        "shear": 0,
        "loss": loss | {"curves": [], "only": [], "confidence": 0.05, "visible": 0.08},
    }
    torch.save({"stage": stage, "step": 7}, path := tmp_path / "lam.pt")
    config, state = load_state(path, read_recipe(str(RELEASED_RECIPE))[1]["lam"])
    assert (config.network, state["step"]) == (RELEASED_NETWORK, 7)
