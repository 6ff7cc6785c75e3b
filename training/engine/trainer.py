"""Trains one network through all stages of its recipe."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from facealign_sdk.model.terms import Terms, merge_terms
from training.checkpoint import Checkpoint
from training.config import RunOptions, TrainingConfig
from training.datasets.labels import DataError
from training.engine.batches import Batches
from training.engine.calibration import measure_ranges
from training.engine.cuda_graph import EAGER_WARMUP_STEPS, CudaGraphStep
from training.engine.optimizer import Optimizer
from training.engine.state import State, load_state, save_state
from training.engine.weights import copy_weights
from training.networks import build_network, select_device
from training.networks.cascades import Cascade, convert_to_gray
from training.provenance import check_commercial_use, collect_terms
from training.recipe import read_recipe, resolve_checkpoint_path
from training.tasks.alignment import AlignmentTask
from training.tasks.base import Task, Tensors, move_to_device
from training.tasks.detection import DetectionTask

SAVE_INTERVAL_SECONDS = 30
_VALIDATION_COUNT = 4  # in each stage
_CALIBRATION_CROP_COUNT = 512


def train_recipe(
    recipe: str,
    options: RunOptions,
    runs_directory: Path,
    network_name: str | None = None,
    seed: int | None = None,
) -> None:
    """Train the recipe's networks, or only `network_name`, and save their checkpoints."""
    model_name, configs = read_recipe(recipe)
    if network_name and network_name not in configs:
        raise DataError(f"the recipe has no table {network_name!r}, only {', '.join(configs)}")
    for name in [network_name] if network_name else configs:
        config = configs[name]
        if seed is not None:
            stages = [replace(stage, seed=seed) for stage in config.fine_tune]
            config = replace(config, seed=seed, fine_tune=stages)
        checkpoint = train(config, options, runs_directory / model_name / f"{name}.pt")
        path = options.models_directory / model_name / f"{name}.safetensors"
        checkpoint.save(path)
        print(f"wrote {path}: {checkpoint.report}")


def train(config: TrainingConfig, options: RunOptions, state_path: Path) -> Checkpoint:
    """Train all stages, resuming from `state_path` (NAME.pt) and the later ones' NAME.1.pt, etc."""
    stages = [replace(config, fine_tune=[]), *config.fine_tune]
    paths = [state_path, *(state_path.with_suffix(f".{n}.pt") for n in range(1, len(stages)))]
    resumed = [load_state(path, stage) for path, stage in zip(paths, stages, strict=True)]
    # A stage's state is valid only while the states of all stages before it exist.
    saved_count = next((n for n, (_, state) in enumerate(resumed) if state is None), len(stages))
    first_index = max(saved_count - 1, 0)
    crop_counts = [stage.steps * stage.batch for stage in stages]
    checkpoint = None
    if config.start_from and not saved_count:
        checkpoint = Checkpoint.load(resolve_checkpoint_path(config.start_from))
    terms = merge_terms(
        checkpoint.terms if checkpoint else (),
        *(state["terms"] for _, state in resumed[:saved_count] if state),
        *(collect_terms(stage, options) for stage in stages[first_index:]),
    )
    if config.commercial:
        check_commercial_use(terms)
    for index in range(first_index, len(stages)):
        stage, state = resumed[index]
        if index >= saved_count:
            state = None
            for stale_path in paths[index:]:
                stale_path.unlink(missing_ok=True)
        max_minutes = options.max_minutes * crop_counts[index] / sum(crop_counts)
        stage_options = replace(options, max_minutes=max_minutes)
        checkpoint = _train_stage(stage, stage_options, paths[index], state, checkpoint, terms)
    assert checkpoint is not None
    return checkpoint


def _train_stage(
    config: TrainingConfig,
    options: RunOptions,
    state_path: Path,
    state: State | None,
    initial: Checkpoint | None,
    terms: Terms,
) -> Checkpoint:
    task = (DetectionTask if config.is_detector else AlignmentTask)(config, options)
    template = None if task.template is None else task.template.tolist()
    point_count = len(template or ())
    batches = Batches(task, config)
    torch.manual_seed(config.seed)
    network = build_network(config.network, task.template)
    ranges = {}
    if isinstance(network, Cascade):
        report = _fit_cascade(network, batches)
    else:
        if initial is not None:
            copy_weights(initial, network, point_count)
        network.to(select_device())
        report = _train_network(network, batches, options, state_path, state, terms)
        indices = range(-math.ceil(_CALIBRATION_CROP_COUNT / config.batch), 0)
        images = (move_to_device(batches[index], network)["image"] for index in indices)
        with torch.no_grad():
            ranges = measure_ranges(network.eval(), images)
    report["validation"] = _validate(task, network)
    stage = config.to_dict() | {"point_count": point_count}
    return Checkpoint(network.cpu().eval(), stage, template, ranges, report, terms)


def _fit_cascade(cascade: Cascade, batches: Batches) -> dict[str, Any]:
    """Fit a cascade to the crops of all steps at once."""
    start_time = time.perf_counter()
    parts = [
        (convert_to_gray(batch["image"].cpu()), batch["points"].cpu().numpy())
        for batch in map(batches.__getitem__, range(batches.config.steps))
    ]
    gray_crops, targets = map(np.concatenate, zip(*parts, strict=True))
    cascade.fit(gray_crops, targets, batches.config.seed)
    minutes = round((time.perf_counter() - start_time) / 60, 1)
    return {"steps": len(parts), "minutes": minutes, "device": "cpu"}


def _build_train_step(
    network: nn.Module, task: Task, optimizer: Optimizer, options: RunOptions
) -> Callable[[Tensors], Tensor]:
    """Return a function of `step`, `progress` and, if the host renders it, the batch."""
    device_type = select_device().type
    forward = torch.compile(network, dynamic=False) if options.compile else network

    def train_step(inputs: Tensors) -> Tensor:
        batch = inputs if "image" in inputs else task.sample_batch()
        with torch.autocast(device_type, torch.bfloat16, options.bf16, cache_enabled=False):
            outputs = forward(batch["image"])
            if "center_image" in batch:  # a detector's `tiles.center_crop`
                outputs["center_cells"] = forward(batch["center_image"])["cells"]
        loss = task.compute_loss(outputs, batch, inputs["progress"])
        loss.backward()
        optimizer.step(inputs["step"], inputs["progress"])
        return loss.detach()

    return CudaGraphStep(train_step) if device_type == "cuda" else train_step


def _iterate_inputs(batches: Batches, first_step: int, options: RunOptions) -> Iterator[Tensors]:
    """Yield each step's batch or, if the step samples its own, seed it and yield no tensor."""
    if not batches.task.backend.is_resident:
        yield from batches.iterate(first_step, options.worker_count, select_device())
        return
    for step in range(first_step, batches.config.steps):
        batches.set_seed(step)
        yield {}


def _train_network(
    network: nn.Module,
    batches: Batches,
    options: RunOptions,
    state_path: Path,
    state: State | None,
    terms: Terms,
) -> dict[str, Any]:
    config = batches.config
    optimizer = Optimizer(network, config.rate, config.decay)
    first_step = 0
    seconds = 0.0
    if state:
        network.load_state_dict(state["network"])
        optimizer.load_state_dict(state["optimiser"])
        first_step = state["step"]
        seconds = state["seconds"]
    for module in network.modules() if config.frozen_norm else ():
        if isinstance(module, nn.BatchNorm2d):
            module.eval()
    train_step = _build_train_step(network, batches.task, optimizer, options)
    max_seconds = 60 * options.max_minutes
    progress = max(first_step / config.steps, seconds / max_seconds)
    completed_steps = first_step
    last_save_seconds = seconds
    inputs = _iterate_inputs(batches, first_step, options)
    progress_bar = tqdm(inputs, state_path.stem, config.steps, initial=first_step, disable=None)
    last_time = time.perf_counter()
    for batch in progress_bar:
        if progress >= 1:
            break
        schedule = {"step": torch.tensor(completed_steps), "progress": torch.tensor(progress)}
        loss = train_step(batch | schedule)
        completed_steps += 1
        current_time = time.perf_counter()
        is_compiling = options.compile and completed_steps - first_step <= EAGER_WARMUP_STEPS + 1
        seconds += 0 if is_compiling else current_time - last_time
        last_time = current_time
        validation_index = int(progress * _VALIDATION_COUNT)
        progress = max(completed_steps / config.steps, seconds / max_seconds)
        if seconds >= last_save_seconds + SAVE_INTERVAL_SECONDS or progress >= 1:
            if not loss.isfinite():
                raise DataError(f"the loss is {loss.item()} with `rate` {config.rate}: lower it")
            save_state(state_path, config, network, optimizer, completed_steps, seconds, terms)
            last_save_seconds = seconds
        if validation_index < int(progress * _VALIDATION_COUNT) < _VALIDATION_COUNT:
            summary = f"loss {loss.item():.3f}, validation {_validate(batches.task, network)}"
            progress_bar.write(f"step {completed_steps}, {seconds / 60:.1f} min: {summary}")
    return {
        "steps": completed_steps,
        "minutes": round(seconds / 60, 1),
        "crops_per_second": round(completed_steps * config.batch / max(seconds, 1e-3)),
        "device": torch.cuda.get_device_name() if select_device().type == "cuda" else "cpu",
    }


def _validate(task: Task, network: nn.Module) -> dict[str, float]:
    modes = {module: module.training for module in network.modules()}
    with torch.no_grad():
        metrics = task.validate(network.eval())
    for module, is_training in modes.items():
        module.training = is_training
    return {name: round(value, 3) for name, value in metrics.items()}
