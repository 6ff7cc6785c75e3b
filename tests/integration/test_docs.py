"""The documented code runs, and the examples give the results that they describe."""

import importlib.util
import json
import re
import runpy
import shlex
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from benchmarks.performance.peers import DLIB_MODEL
from facealign_sdk.cli import main

REPOSITORY_ROOT = Path(__file__).parents[2]
FRAME_RATE = 25
# Two blinks, then a closure of one second.
CLOSED_FRAME_INDICES = {*range(5, 8), *range(15, 18), *range(25, 50)}
FRAME_COUNT = 55


def read_code_blocks(page, language="python"):
    text = (REPOSITORY_ROOT / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def paint_closed_eyes(image, landmarks):
    """Paint a lid and a line of lashes over each eye."""
    result = image.copy()
    for eye in (landmarks[36:42], landmarks[42:48]):
        x, y = eye.mean(0).round().astype(int).tolist()
        lid_color = (0.85 * image[y + 12, x]).tolist()
        cv2.ellipse(result, (x, y - 1), (12, 6), 0, 0, 360, lid_color, cv2.FILLED, cv2.LINE_AA)
        cv2.ellipse(result, (x, y), (10, 3), 0, 0, 180, (50, 30, 25), 1, cv2.LINE_AA)
    return result


@pytest.fixture(autouse=True)
def example_workspace(tmp_path, monkeypatch, sample_image, reference_landmarks):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(sample_image).save("photo.jpg")
    closed_image = paint_closed_eyes(sample_image, reference_landmarks)
    writer = cv2.VideoWriter("clip.mp4", cv2.VideoWriter.fourcc(*"mp4v"), FRAME_RATE, (400, 300))
    for index in range(FRAME_COUNT):
        image = closed_image if index in CLOSED_FRAME_INDICES else sample_image
        writer.write(cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
    writer.release()
    Path(DLIB_MODEL.name).symlink_to(DLIB_MODEL)


def run_page(page):
    """Run the page's Python blocks as one program, and return its variables."""
    namespace = {}
    exec("\n".join(read_code_blocks(page)), namespace)
    return namespace


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/mesh.md",
        *(f"docs/{name}.md" for name in ("python", "video", "crops", "eyes", "masks", "quality")),
    ],
)
def test_page_code_finds_face(page):
    assert run_page(page)["face"].score > 0.5


def test_events_page_reports_blinks_and_closure():
    events = run_page("docs/events.md")["events"]
    assert [event.kind for event in events] == ["blink", "blink", "eyes_closed"]
    times = [(event.start, event.end) for event in events]
    np.testing.assert_allclose(times, [(0.2, 0.32), (0.6, 0.72), (1, 2)], atol=0.05)


def test_anonymize_page_leaves_no_face(aligner):
    assert aligner.detect(run_page("docs/anonymize.md")["image"]) == []
    for line in read_code_blocks("docs/anonymize.md", "sh")[0].splitlines():
        assert main(shlex.split(line, comments=True)[1:]) == 0
    assert aligner.detect("shared.jpg") == []


@pytest.mark.parametrize(
    "block", read_code_blocks("docs/migrating.md"), ids=lambda block: block.split()[3]
)
def test_migrated_code_gives_same_landmarks(block, reference_landmarks):
    library = block.split()[3]
    namespace = {}
    if library == "mediapipe":
        exec(block[block.index("# After") :], namespace)
        mesh = json.loads((REPOSITORY_ROOT / "tests/data/astronaut-mesh.json").read_bytes())
        assert np.abs(namespace["after"][0] - np.array(mesh)[:, :2]).mean() < 2
    elif importlib.util.find_spec(library) and DLIB_MODEL.exists() and library != "face_alignment":
        exec(block, namespace)
        for points in (namespace["after"], namespace["with_boxes"]):
            assert np.abs(np.subtract(points, namespace["before"])).mean() < 2
    else:
        exec(block[block.index("# After") :].split("# Or keep")[0], namespace)
        expected = reference_landmarks[36:42] if "region" in block else reference_landmarks
        assert np.abs(namespace["after"][0] - expected).mean() < 2


@pytest.mark.parametrize(
    ("example", "argument", "expected"),
    [
        ("count_blinks.py", "clip.mp4", "person 0: 2 blinks"),
        ("align_folder.py", ".", "(1, 3, 112, 112)"),
    ],
)
def test_example_prints_expected_result(capsys, example, argument, expected):
    runpy.run_path(REPOSITORY_ROOT / "examples" / example)["main"](argument)
    assert expected in capsys.readouterr().out


def test_link_targets_exist():
    for pattern in ("*.md", "docs/*.md", "models/*/*.md"):
        for page in REPOSITORY_ROOT.glob(pattern):
            for target in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text(encoding="utf-8")):
                assert (page.parent / target).exists(), f"{page.name}: {target}"
