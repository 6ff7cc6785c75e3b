from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks.metrics import compute_nme
from benchmarks.models import load_torch_network
from export.model_directory import export_model
from facealign_sdk import Aligner
from facealign_sdk.geometry import compute_bounding_box
from facealign_sdk.inference.predictor import LandmarkPredictor
from training.checkpoint import Checkpoint
from training.config import LossConfig, TileConfig
from training.datasets.labels import DataError
from training.engine import trainer
from training.engine.optimizer import Optimizer
from training.tasks import base
from training.tasks.alignment import AlignmentTask
from training.tasks.detection import DetectionTask


@pytest.fixture(autouse=True)
def skip_slow_measurements(monkeypatch):
    monkeypatch.setattr(trainer, "_CALIBRATION_CROP_COUNT", 8)
    monkeypatch.setattr(DetectionTask, "validate", lambda *_: {})


@pytest.mark.parametrize(
    ("recipe", "network_name", "renderer", "interrupted_call"),
    [
        ("default", "lam", "opencv", 2),
        ("default", "fnm", "torch", 6),
        ("detector", "detector", "opencv", 4),
    ],
)
def test_interrupted_run_resumes_to_same_weights(
    make_short_config, run_options, tmp_path, monkeypatch, recipe, network_name, renderer,
    interrupted_call,
):  # fmt: skip
    stage = make_short_config(recipe, network_name, steps=4, batch=2, echoes=2)
    config = replace(stage, fine_tune=[replace(stage, rate=0.005)])
    options = replace(run_options, renderer=renderer)
    monkeypatch.setattr(trainer, "SAVE_INTERVAL_SECONDS", 0)
    expected = trainer.train(config, options, tmp_path / "uninterrupted.pt")
    original_step = Optimizer.step
    calls = []

    def step_or_interrupt(*arguments):
        calls.append(arguments)
        if len(calls) == interrupted_call + 1:
            raise KeyboardInterrupt
        original_step(*arguments)

    monkeypatch.setattr(Optimizer, "step", step_or_interrupt)
    with pytest.raises(KeyboardInterrupt):
        trainer.train(config, options, tmp_path / "state.pt")
    actual = trainer.train(config, options, tmp_path / "state.pt")
    assert len(calls) == 9  # no completed step was repeated
    torch.testing.assert_close(
        actual.network.state_dict(), expected.network.state_dict(), rtol=0, atol=0
    )
    with pytest.raises(DataError, match="another recipe"):
        trainer.train(replace(config, seed=1), options, tmp_path / "state.pt")


def test_fine_tune_stage_starts_from_previous_weights(make_short_config, run_options, tmp_path):
    stage = make_short_config("paper", "fnm", steps=3)
    expected = trainer.train(stage, run_options, tmp_path / "first.pt")
    config = replace(stage, fine_tune=[replace(stage, rate=0)])
    actual = trainer.train(config, run_options, tmp_path / "both.pt")
    assert expected.network.head.weight.any()
    assert actual.network.head.weight.equal(expected.network.head.weight)


def test_gpu_path_reduces_loss_on_cpu(make_short_config, run_options, tmp_path, monkeypatch):
    losses = []
    compute_loss = AlignmentTask.compute_loss

    def record_loss(*arguments):
        loss = compute_loss(*arguments)
        losses.append(loss.item())
        return loss

    monkeypatch.setattr(AlignmentTask, "compute_loss", record_loss)
    config = make_short_config("default", "fnm", steps=120, batch=16)
    trainer.train(config, replace(run_options, renderer="torch"), tmp_path / "state.pt")
    assert np.mean(losses[-20:]) < 0.6 * np.mean(losses[:20])


class OperatorRecorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = set()

    def __torch_dispatch__(self, operator, _types, args=(), kwargs=None):
        self.names.add(operator.overloadpacket.__name__)
        return operator(*args, **kwargs or {})


@pytest.mark.parametrize(
    ("recipe", "network_name", "changes"),
    [
        ("default", "lam", {}),
        ("detector", "detector", {"tiles": TileConfig(pasting=1)}),
        ("paper", "lam", {"shear": 0.02, "placed_by": "paper/fnm"}),
    ],
)
def test_gpu_path_never_synchronizes_or_uploads(
    make_short_config, run_options, recipe, network_name, changes
):
    """A CUDA graph cannot record these operators."""
    config = make_short_config(recipe, network_name, -1, batch=2, **changes)
    task_class = DetectionTask if config.is_detector else AlignmentTask
    task = task_class(config, replace(run_options, renderer="torch"))
    network = trainer.build_network(config.network, task.template)
    progress = torch.zeros(())

    def compute_gradients():
        batch = task.sample_batch()
        task.compute_loss(network(batch["image"]), batch, progress).backward()

    compute_gradients()  # the trainer's warm-up steps fill the caches
    with OperatorRecorder() as recorder:
        compute_gradients()
    assert "searchsorted" in recorder.names
    assert not recorder.names & {"_local_scalar_dense", "nonzero", "lift_fresh", "masked_select"}


def test_backend_keeps_images_on_host_if_gpu_memory_is_too_small(
    make_short_config, run_options, monkeypatch
):
    monkeypatch.setattr(base, "select_device", lambda: torch.device("cuda"))
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (100_000, 100_000))
    task = AlignmentTask(make_short_config("paper", "fnm"), run_options)
    assert not task.backend.is_resident
    assert task.sample_batch()["image"].shape == (8, 30, 30, 3)


def test_exported_model_predicts_training_face(
    make_short_config, run_options, tmp_path, sample_image, reference_landmarks
):
    for name in ("fnm", "lam"):
        config = make_short_config("paper", name, steps=200, bending=0)
        checkpoint = trainer.train(config, run_options, tmp_path / f"{name}.pt")
        checkpoint.save(tmp_path / f"mine/{name}.safetensors")
    export_model(tmp_path / "mine", tmp_path / "exported", quantize=False)
    shifted_box = compute_bounding_box(reference_landmarks) + 7  # by 17% of the eye distance
    (face,) = Aligner(tmp_path / "exported").detect(sample_image, [shifted_box])
    assert compute_nme(face.landmarks, reference_landmarks) < 7


@pytest.mark.parametrize(("recipe", "sizes"), [("sdm", {"components": 4}), ("lbf", {"trees": 2})])
def test_stored_cascade_predicts_training_face(
    make_short_config, run_options, tmp_path, sample_image, reference_landmarks, recipe, sizes
):
    config = make_short_config(recipe, "lam", steps=20)
    config = replace(config, network=config.network | sizes | {"reaches": [30, 20]})
    path = tmp_path / "lam.safetensors"
    trainer.train(config, run_options, tmp_path / "unused.pt").save(path)
    lam = LandmarkPredictor(load_torch_network(Checkpoint.load(path), path))
    transform = lam.template.fit_to_landmarks(reference_landmarks + 2)
    initial_error = compute_nme(transform.apply(lam.template.crop_points), reference_landmarks)
    points = lam.predict(sample_image, transform).image_points
    assert compute_nme(points, reference_landmarks) < 0.7 * initial_error
    with pytest.raises(DataError, match="no ONNX form"):
        export_model(tmp_path, tmp_path / "exported", quantize=False)


@torch.no_grad()
def test_68_point_recipe_copies_head_of_70_point_checkpoint(
    make_short_config, run_options, tmp_path, sample_image
):
    config = make_short_config("default", "lam", steps=1, rate=0)
    network = trainer.build_network(config.network, AlignmentTask(config, run_options).template)
    for parameter in network.parameters():
        parameter.add_(0.1 * torch.randn_like(parameter))
    path = tmp_path / "irises.safetensors"
    Checkpoint(network, config.to_dict(), np.zeros((70, 2)).tolist(), {}, {}).save(path)
    config = replace(config, start_from=str(path), loss=LossConfig(score=1))
    with torch.enable_grad():
        checkpoint = trainer.train(config, run_options, tmp_path / "state.pt")
    crops = torch.from_numpy(sample_image[:128, :256].reshape(2, 128, 128, 3).copy())
    # Training mode ignores the running statistics, which the one step has changed.
    expected = Checkpoint.load(path).network.train()(crops)
    actual = checkpoint.network.train()(crops)
    assert checkpoint.stage["point_count"] == 68
    for name in ("points", "confidence", "visible"):
        torch.testing.assert_close(actual[name], expected[name][:, :68], atol=1e-3, rtol=1e-4)


def test_frozen_norm_keeps_statistics_through_validation(make_short_config, run_options, tmp_path):
    tiles = TileConfig(center_crop=True)
    config = make_short_config("detector", "detector", steps=4, batch=2, tiles=tiles)
    network = trainer.train(
        replace(config, frozen_norm=True), run_options, tmp_path / "a.pt"
    ).network
    norm = network.encoder[0][0].norm
    assert not norm.running_mean.any()
    assert norm.bias.any()
