"""`python -m training.pose MODEL --data ROOT --out FILE`: write `pose.json`."""

from pathlib import Path
from typing import Any

from facealign_sdk.markup import MESH478
from facealign_sdk.model.loader import Model
from training.fitting.command import run_fitting_command
from training.fitting.mesh import fit_mesh_pose
from training.fitting.pose import fit_pose


def fit_model_pose(model: Model, data_root: Path) -> dict[str, Any]:
    """Fit the pose weights and the mean face: a mesh's on FairFace, others' on 300W-LP."""
    return fit_mesh_pose(data_root) if model.markup == MESH478 else fit_pose(model, data_root)


if __name__ == "__main__":
    run_fitting_command("pose", fit_model_pose)
