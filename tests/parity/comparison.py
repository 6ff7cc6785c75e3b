"""Compares a driver's output with the SDK's faces."""

import json
import math
import os
import subprocess

import numpy as np

from facealign_sdk.markup import MESH478

MAX_FACE_DISTANCE = 0.015  # eye distances, for one face


def run_cases(run_script, get_script, names):
    """Run the named cases as one script. Return each one's results, a list of faces per call."""
    commands, aligner_command = [], None
    for name in names:
        for command in get_script(name).commands:
            if command != aligner_command:  # loading a model is slow
                commands.append(command)
            if command.startswith("aligner"):
                aligner_command = command
    lines = iter(run_script("\n".join(commands)).splitlines())
    return {name: [json.loads(next(lines)) for _ in get_script(name).expected] for name in names}


def run_process(command, script, directory):
    """Return the output of a driver that reads its script from `script.txt` in `directory`."""
    (directory / "script.txt").write_text(script)
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
    return subprocess.check_output(command, cwd=directory, env=environment, text=True, timeout=900)


def assert_same_results(actual, script):
    expected = script.expected
    actual_ids = [[face["track_id"] for face in faces] for faces in actual]
    assert actual_ids == [[face.track_id for face in faces] for faces in expected]
    distances = [
        _compare_faces(*pair)
        for lists in zip(actual, expected, strict=True)
        for pair in zip(*lists, strict=True)
    ]
    assert max(distances) < MAX_FACE_DISTANCE
    assert np.mean(distances) < script.max_mean_distance


def _compare_faces(actual, expected):
    """Check every field, and return the mean distance between (3D) points, in eye distances."""
    pose, gaze, size = expected.pose, expected.gaze, expected.size
    for name, value, tolerance in (
        ("box", expected.box, 0.025 * size),
        ("score", expected.score, 0.02),
        ("confidence", expected.confidence, 0.15),
        ("pose", pose and (pose.yaw, pose.pitch, pose.roll), 2),
        ("matrix", pose and pose.matrix, 0.03 * size),
        ("depth", expected.depth, 0.02 * size),
        ("irises", expected.irises, 0.01 * size),
        ("gaze", gaze and (gaze.yaw, gaze.pitch), 3),
        ("eye_openness", expected.eye_openness, 0.08),
        ("mouth_openness", expected.mouth_openness, 0.03),
    ):
        assert (actual[name] is None) == (value is None), name
        if value is not None:
            values = np.ravel(actual[name]), np.ravel(value)
            np.testing.assert_allclose(*values, rtol=0, atol=tolerance, err_msg=name)
    assert (actual["visible"] is None) == (expected.visible is None)
    assert np.not_equal(actual["visible"], expected.visible).sum() <= 3
    offsets = np.reshape(actual["landmarks"], (-1, 2)) - expected.landmarks
    if expected.depth is not None:
        offsets = np.column_stack((offsets, actual["depth"] - expected.depth))
    distance = np.linalg.norm(offsets, axis=1).mean()
    return distance / math.dist(*expected.landmarks[list(expected.markup.outer_eye_corners)])


def assert_triangles_listed(run_script):
    """Check a native port, whose driver has the command `triangles`."""
    output = run_script("aligner mesh 0.5 - - 0\ntriangles\naligner fast 0.5 - - 0\ntriangles")
    assert list(map(json.loads, output.splitlines())) == [MESH478.to_dict()["triangles"], []]


def assert_invalid_arguments_rejected(run_script, directory):
    """Check a native port, whose driver prints the message of each rejected command."""
    (directory / "short.raw").write_bytes(bytes(100))
    messages = {
        "aligner fast 1.5 - - 0": "minScore must be from 0 to 1, not 1.5",
        "aligner fast 0.5 3 - 0": "minFaceSize must be at least 8",
        "aligner fast 0.5 - 0 0": "maxFaces must be positive, not 0",
        "detect short.raw 10 10 2 20 0": "channels must be 1, 3 or 4, not 2",
        "detect short.raw 10 10 1 9 0": "rowStride must be at least 10, not 9",
        "detect short.raw 10 10 1 11 0": "109",
        "detect short.raw 10 10 1 10 45": "rotation must be a multiple of 90, not 45",
        "detect short.raw 10 10 1 10 0 8 8 2 2": "each box must be",
        "detect short.raw 10 10 1 10 0 0.1 0.1 0.9 0.9": "in pixels",
    }
    lines = run_script("\n".join(("aligner fast 0.5 - - 0", *messages))).splitlines()
    for line, message in zip(lines, messages.values(), strict=True):
        assert message in line
