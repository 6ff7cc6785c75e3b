"""The accuracy suites by name. Each takes a model and the data root, and returns its metrics."""

from collections.abc import Callable
from pathlib import Path

from benchmarks.suites import (
    anonymization,
    clips,
    detection,
    expressions,
    eyes,
    hard_cases,
    landmarks,
    mesh,
    occlusion,
    quality,
    rotation,
    tracking,
)
from benchmarks.suites.results import Metrics
from facealign_sdk.model.loader import Model

SUITES: dict[str, Callable[[Model, Path], Metrics]] = {
    "300w": landmarks.evaluate_300w,
    "own_boxes": landmarks.evaluate_end_to_end,
    "box_styles": landmarks.evaluate_box_styles,
    "profiles": landmarks.evaluate_profiles,
    "pose": landmarks.evaluate_pose,
    "aflw2000_3d": landmarks.evaluate_aflw2000_3d,
    "depth": landmarks.evaluate_depth,
    "mesh": mesh.evaluate_mesh,
    "own_labels": landmarks.evaluate_custom_dataset,
    "eyelids": expressions.evaluate_eyelids,
    "lips": expressions.evaluate_lips,
    "fddb": detection.evaluate_fddb,
    "fairness": detection.evaluate_fairness,
    "monkeys": detection.evaluate_monkeys,
    "hard_cases": hard_cases.evaluate_hard_cases,
    "low_key": hard_cases.evaluate_low_key,
    "image_sizes": hard_cases.evaluate_image_sizes,
    "positions": hard_cases.evaluate_positions,
    "real_masks": occlusion.evaluate_real_masks,
    "painted_masks": occlusion.evaluate_painted_masks,
    "overlap": occlusion.evaluate_overlap,
    "rotation": rotation.evaluate_rotation,
    "pose_filter": rotation.evaluate_pose_filter,
    "video": tracking.evaluate_tracking,
    "track_ids": tracking.evaluate_track_ids,
    "cuts_clip": clips.evaluate_cuts_clip,
    "crowd_clip": clips.evaluate_crowd_clip,
    "eye_openness": eyes.evaluate_eye_openness,
    "gaze": eyes.evaluate_gaze,
    "events": eyes.count_clip_events,
    "quality": quality.evaluate_quality,
    "quality_fairness": quality.evaluate_quality_fairness,
    "anonymized_photos": anonymization.evaluate_anonymized_photos,
    "anonymized_clips": anonymization.evaluate_anonymized_clips,
}
