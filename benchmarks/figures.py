"""`python -m benchmarks.figures LATENCY_JSON`: redraw the images in `docs/images`."""

import argparse
import json
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from benchmarks.gate import ACCURACY_BASELINE_PATH
from benchmarks.scenes import load_sample_scene
from facealign_sdk import Aligner, draw
from training.fitting.pose import make_rotation_matrix

IMAGE_DIRECTORY = Path(__file__).parent.parent / "docs/images"
# docs/benchmarks.md says how the peers' metrics were measured.
_PEER_ERRORS = {"pfld": 4.09}
_PEER_RECALLS = {"dlib": 75.2, "mediapipe": 80.5, "yunet": 94.8}


def _draw_portrait() -> None:
    image = cv2.resize(
        load_sample_scene().image[20:230, 85:365], None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC
    )
    Image.fromarray(draw(image, Aligner().detect(image))).save(
        IMAGE_DIRECTORY / "astronaut.jpg", quality=92
    )


def _draw_markup_and_pose() -> None:
    aligner = Aligner()
    mean_face = aligner.mean_face
    markup = aligner.markup
    assert mean_face is not None
    figure = Figure((7.5, 6), layout="constrained")
    axes = figure.subplots()
    for name, region in markup.regions.items():
        axes.plot(*mean_face[list(region), :2].T, "o", label=name)
    for index, (x, y, _) in enumerate(mean_face.tolist()):
        # The two lip lines meet at the corners, so the inner one is numbered below.
        offset = (-4, -10) if index in markup.regions["inner_lips"] else (-4, 4)
        axes.annotate(str(index), (x, y), offset, textcoords="offset points", size=7)
    axes.set_aspect("equal")
    axes.invert_yaxis()
    axes.set_axis_off()
    figure.legend(loc="outside right center")
    figure.savefig(IMAGE_DIRECTORY / "markup.png", dpi=100)

    figure = Figure((7.5, 2.8), layout="constrained")
    for axes, name, angles in zip(
        figure.subplots(1, 3), ("yaw", "pitch", "roll"), 30 * np.eye(3), strict=True
    ):
        projection = make_rotation_matrix(angles)[:2].T
        for curve in markup.curves:
            axes.plot(*(mean_face[list(curve)] @ projection).T, color="gray")
        for label, tip in zip(
            ("x", "y", "ahead"), np.diag((0.5, 0.5, -1.2)) @ projection, strict=True
        ):
            axes.plot((0, tip[0]), (0, tip[1]), linewidth=2)
            axes.annotate(label, tip)
        axes.set(title=f"{name} = +30°", aspect="equal", xlim=(-1.3, 1.3), ylim=(1.6, -0.8))
        axes.set_axis_off()
    figure.savefig(IMAGE_DIRECTORY / "pose.png", dpi=100)


def _plot_speed(times: dict[str, float]) -> None:
    baseline = json.loads(ACCURACY_BASELINE_PATH.read_bytes())["accuracy"]
    errors = {
        model: baseline[f"{model}.300w.full.inter_ocular"]
        for model in ("fast", "default", "accurate", "paper")
    }
    recalls = {
        model: baseline[f"{model}.fddb.recall.all"] for model in ("fast", "default", "paper")
    }
    panels = (
        ("given_box", errors, _PEER_ERRORS, "Given a box", "300-W error, inter-ocular (%)"),
        ("frame", recalls, _PEER_RECALLS, "A 640x480 frame", "FDDB recall (%)"),
    )
    figure = Figure((9, 3.6), layout="constrained")
    for axes, (workload, model_values, peer_values, title, label) in zip(
        figure.subplots(1, 2), panels, strict=True
    ):
        for name, value in (model_values | peer_values).items():
            if (time := times.get(f"{name}.{workload}")) is None:  # a peer that was not timed
                continue
            axes.plot(time, value, "o", color="tab:green" if name in model_values else "gray")
            axes.annotate(name, (time, value), (5, 3), textcoords="offset points")
        axes.set(title=title, xscale="log", xlabel="Milliseconds on one core", ylabel=label)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter("")
        axes.set_xticks((0.2, 0.5, 1, 2) if workload == "given_box" else (0.5, 1, 2, 5, 10, 20, 50))
        axes.margins(0.15)
        axes.grid(alpha=0.3)
    figure.axes[0].axvline(times["dlib.given_box"], color="gray", linestyle=":", label="dlib")
    figure.axes[0].legend()
    figure.savefig(IMAGE_DIRECTORY / "speed.png", dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.figures", description=__doc__)
    parser.add_argument("latency", type=Path, help="`benchmarks.latency --json`, with dlib")
    options = parser.parse_args()
    _draw_portrait()
    _draw_markup_and_pose()
    _plot_speed(json.loads(options.latency.read_bytes()))


if __name__ == "__main__":
    main()
