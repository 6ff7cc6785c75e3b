"""The reference cases of every port. The Python SDK gives their expected results at test time.

A case is a script that each driver in `drivers/` reads, one command a line:

    aligner MODEL MIN_SCORE MIN_FACE_SIZE MAX_FACES ANY_ROTATION
    tracker SMOOTH
    reset
    detect FILE WIDTH HEIGHT CHANNELS ROW_STRIDE ROTATION [X1 Y1 X2 Y2]...
    update FILE WIDTH HEIGHT CHANNELS ROW_STRIDE ROTATION TIMESTAMP

`-` is an omitted value, and FILE holds raw bytes. For each `detect` and `update`, a driver prints
one line: a JSON list of faces.
"""

import math
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from benchmarks.scenes import (
    add_sensor_noise,
    load_sample_scene,
    paste_head,
    render_face_grid,
    render_scene,
)
from export.mobile.graphs import GraphBuilder
from export.mobile.packages import PACKAGED_MODEL_NAMES
from facealign_sdk import Aligner, Tracker
from facealign_sdk.model.loader import load_model
from facealign_sdk.model.session import SessionFactory

RELEASED_MODELS = Path(__file__).parents[1] / "data/release-187ca81/models"
PORTRAIT = load_sample_scene()
FRAME_SIZE = 400, 300
FRAME_INTERVAL = 0.037  # seconds; no scan step or timeout falls exactly on a frame
_CONVERSIONS = {1: cv2.COLOR_RGB2GRAY, 3: cv2.COLOR_RGB2BGR, 4: cv2.COLOR_RGB2RGBA}


@cache
def load_reference_model(model, precision):
    return load_model(model, SessionFactory(precision))


class Script:
    """Records commands, and what the SDK returns for each."""

    def __init__(self, directory):
        self.directory = directory
        self.commands = []
        self.expected = []
        self.max_mean_distance = 0.003  # eye distances, over all faces

    def add_command(self, *words):
        self.commands.append(" ".join("-" if word is None else str(word) for word in words))

    def create_aligner(self, model="default", precision="fp32", **options):
        reference = load_reference_model(model, precision)
        self.aligner = Aligner(reference, **options)
        if model not in PACKAGED_MODEL_NAMES or precision != "fp32":
            model = f"{self.directory.name}-{len(self.commands)}.onnx"
            graph = GraphBuilder(reference).build_app_graph()
            (self.directory.parent / model).write_bytes(graph.SerializeToString())
        limits = options.get("min_score", 0.5), *map(options.get, ("min_face_size", "max_faces"))
        self.add_command("aligner", model, *limits, int(options.get("any_rotation", False)))

    def create_tracker(self, *, smooth=True):
        self.tracker = Tracker(self.aligner, smooth=smooth)
        self.add_command("tracker", int(smooth))

    def reset_tracker(self):
        self.tracker.reset()
        self.add_command("reset")

    def detect_faces(self, image, boxes=None, **layout):
        image, words = self._write_frame(image, **layout)
        self.add_command("detect", *words, *np.ravel(boxes or []))
        self.expected.append(self.aligner.detect(image, boxes))
        return self.expected[-1]

    def track_faces(self, image, timestamp, **layout):
        image, words = self._write_frame(image, **layout)
        self.add_command("update", *words, timestamp)
        self.expected.append(self.tracker.update(image, timestamp))
        return [face.track_id for face in self.expected[-1]]

    def track_clip(self, images, **layout):
        """Return each frame's track ids. The clock is too large for float32."""
        return [
            self.track_faces(image, 1e9 + FRAME_INTERVAL * len(self.expected), **layout)
            for image in images
        ]

    def _write_frame(self, image, channels=4, padding=0, rotation=0):
        """Store the upright `image` as a camera would. Return what the SDK must see instead."""
        plane = np.atleast_3d(cv2.cvtColor(image, _CONVERSIONS[channels]))
        stored = np.rot90(plane, rotation // 90)
        height, width = stored.shape[:2]
        rows = np.pad(stored.reshape(height, -1), ((0, 0), (0, padding)), constant_values=255)
        name = f"{self.directory.name}/{len(self.expected)}.raw"
        (self.directory.parent / name).write_bytes(rows.tobytes()[: rows.size - padding])
        words = name, width, height, channels, rows.shape[1], rotation
        return (plane[..., 0] if channels == 1 else image), words


def render_portrait(face_size=110, frame_size=FRAME_SIZE, **placement):
    return render_scene(PORTRAIT, face_size, frame_size, **placement)


def render_heads(*heads, color=(90, 120, 150), seed=None):
    """Return a plain frame with heads, each a size and a center; with a `seed`, add noise."""
    image = np.full((*FRAME_SIZE[::-1], 3), color, np.uint8)
    for face_size, center in heads:
        image = paste_head(image, PORTRAIT, face_size, center).image
    return image if seed is None else add_sensor_noise(image, 3, np.random.default_rng(seed))


def record_images(script):
    script.create_aligner()
    scenes = (
        render_portrait(),
        render_portrait(60, (333, 251), roll=30),
        render_portrait(160, (640, 480), center=50 + 240j, roll=-20),
        render_portrait(700, (1501, 1100), roll=10),
        render_portrait(20, (32, 32)),
    )
    for scene in scenes:
        assert len(script.detect_faces(scene.image)) == 1
    assert len(script.detect_faces(render_heads((110, 110 + 150j), (70, 300 + 120j)))) == 2
    dark = add_sensor_noise(scenes[0].image // 4, 3, np.random.default_rng(0))
    assert len(script.detect_faces(dark)) == 1
    for shape in ((1, 1), (37, 1001), (333, 251)):
        assert not script.detect_faces(np.zeros((*shape, 3), np.uint8))


def record_camera_planes(script):
    script.create_aligner("fast")
    image = render_portrait(center=150 + 170j).image
    for channels, padding, rotation in ((1, 48, 90), (4, 64, 180), (3, 1, 270), (1, 0, -90)):
        assert script.detect_faces(image, channels=channels, padding=padding, rotation=rotation)


def record_given_boxes(script):
    script.max_mean_distance = 0.0002  # a missing pass of FNM moves a face's points by 0.002
    script.create_aligner()
    scene = render_portrait(roll=15)
    x1, y1, x2, y2 = scene.box
    boxes = [scene.box, [x1 - 15, y1 - 30, x2 + 15, y2 + 5], [x1 + 12, y1, x2 + 12, y2]]
    boxes += [np.add(scene.box, shift).tolist() for shift in range(1, 17)]  # FNM's extra pass
    assert len(script.detect_faces(scene.image, boxes)) == len(boxes)


def record_score_threshold(script):
    """One blurred face, with `min_score` just under and just over its score."""
    clear = render_portrait(70).image
    reference = Aligner(load_reference_model("default", "fp32"))
    images = [cv2.GaussianBlur(clear, (0, 0), sigma) for sigma in np.arange(2, 12, 0.5)]
    scored = [(face.score, image) for image in images for face in reference.detect(image)]
    score, image = min(scored, key=lambda pair: abs(pair[0] - 0.95))
    logit = math.log(score / (1 - score))
    for offset, face_count in ((-0.2, 1), (0.2, 0)):
        script.create_aligner(min_score=1 / (1 + math.exp(-logit - offset)))
        assert len(script.detect_faces(image)) == face_count


def record_size_threshold(script):
    script.create_aligner(min_face_size=80)
    assert len(script.detect_faces(render_portrait(86).image)) == 1
    assert not script.detect_faces(render_portrait(73).image)
    script.create_tracker()
    ids = script.track_clip(render_portrait(size).image for size in range(90, 45, -7))
    assert ids[3] == [0]  # a track may shrink below the limit
    assert ids[-1] == []


def record_face_limit(script):
    script.create_aligner(max_faces=2)
    heads = (70, 320 + 90j), (110, 100 + 150j), (45, 250 + 230j)
    assert len(script.detect_faces(render_heads(*heads))) == 2
    script.create_tracker()
    clip = [render_heads(*heads[1:])] * 2 + [render_heads(*heads)] * 7
    assert script.track_clip(clip)[-1] == [0, 1]


def record_any_rotation(script):
    script.create_aligner(any_rotation=True)
    for roll, rotation in ((90, 0), (180, 90), (-90, 0), (0, 180)):
        scene = render_portrait(center=170 + 140j, roll=roll)
        assert len(script.detect_faces(scene.image, rotation=rotation)) == 1
        script.detect_faces(scene.image, [scene.box], rotation=rotation)


def record_motion(script):
    """A noisy face that is still, moves slowly, moves fast and jumps."""
    script.create_aligner()
    offsets = np.cumsum([0] * 8 + [1] * 4 + [9] * 4 + [-75, 0, 0]).tolist()
    clip = [render_heads((100, 190 + x + 150j), seed=seed) for seed, x in enumerate(offsets)]
    script.create_tracker()
    assert script.track_clip(clip) == [[0]] * len(clip)
    script.create_tracker(smooth=False)
    for timestamp in (None, 5, 5.001, None, 2):
        assert script.track_faces(clip[len(script.expected) % 4], timestamp) == [0]


def record_track_ids(script):
    """Faces enter, leave briefly, and leave for longer than the timeout."""
    script.create_aligner()
    script.create_tracker()
    large, small = (100, 100 + 150j), (50, 310 + 230j)
    both, alone = render_heads(large, small), render_heads(large)
    layout = {"channels": 1, "padding": 16, "rotation": 270}
    ids = script.track_clip([alone] * 2 + [both] * 8 + [alone] * 3 + [both] * 2, **layout)
    assert ids[9:] == [[0, 1], [0], [0], [0], [0, 1], [0, 1]]
    moved = render_heads(large, (50, 288 + 215j))
    assert script.track_clip([moved], **layout) == [[0, 1]]
    script.track_clip([alone], **layout)
    assert script.track_faces(both, 1e9 + 2, **layout) == [0, 2]
    assert script.track_faces(cv2.resize(both, (520, 390)), None) == [0, 2]
    script.reset_tracker()
    assert script.track_faces(both, None) == [3, 4]


def record_cuts(script):
    """A flash resumes the shot, and a cut does not."""
    script.create_aligner("fast")
    script.create_tracker()
    first, second = (render_heads((100, 200 + 150j), color=color) for color in (40, 200))
    flash = np.full_like(first, 255)
    ids = script.track_clip([first, first, flash, first, first, second, second])
    assert ids == [[0], [0], [], [0], [0], [1], [1]]


def record_crowd(script):
    script.create_aligner()
    script.create_tracker()
    image = render_face_grid([PORTRAIT], 1, 60)[0]
    sizes = range(130, 70, -10)  # distinct, so that the order of the faces is defined
    tiles = [cv2.resize(image, (size, size)) for size in sizes]
    padded = [np.pad(tile, ((0, 130 - len(tile)), (0, 0), (0, 0)), "edge") for tile in tiles]
    assert script.track_clip([np.hstack(padded)] * 3)[-1] == list(range(len(tiles)))


def record_mesh(script):
    """A noisy face, so that smoothing moves the points and the depths; then a new frame size."""
    script.max_mean_distance = 0.001
    script.create_aligner("mesh")
    scene = render_portrait(roll=15)
    assert script.detect_faces(scene.image)
    script.detect_faces(scene.image, [scene.box])
    script.create_tracker()
    clip = [render_heads((100, 190 + 150j), seed=seed) for seed in range(10)]
    assert script.track_clip([*clip, cv2.resize(clip[-1], (520, 390))]) == [[0]] * 11


def make_model_case(model, precision="fp32"):
    def record_model(script):
        script.create_aligner(model, precision)
        scene = render_portrait(roll=15)
        assert script.detect_faces(scene.image)
        script.detect_faces(scene.image, [scene.box])
        script.create_tracker()
        assert script.track_clip([scene.image] * 3) == [[0]] * 3

    return record_model


PORT_CASES = {
    "images": record_images,
    "given_boxes": record_given_boxes,
    "motion": record_motion,
    "crowd": record_crowd,
    "camera_planes": record_camera_planes,
    "track_ids": record_track_ids,
    "cuts": record_cuts,
    "score_threshold": record_score_threshold,
    "size_threshold": record_size_threshold,
    "face_limit": record_face_limit,
    "any_rotation": record_any_rotation,
    "mesh": record_mesh,
    "paper": make_model_case("paper"),
}
# These differ only inside the graph, so one driver runs them.
MODEL_CASES = {
    "int8": make_model_case("default", "int8"),
    **{name: make_model_case(name) for name in ("accurate", "projected-3d")},
    **{name: make_model_case(RELEASED_MODELS / name) for name in ("flipped", "judged")},
}
