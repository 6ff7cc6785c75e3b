"""The web package as users get it: packed, installed in a new Vite app, built, and run."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from benchmarks.browser import (
    PACKAGE_DIRECTORY,
    build_app,
    build_page,
    launch_browser,
    serve_directory,
)
from facealign_sdk import Aligner
from facealign_sdk.markup import MESH478
from tests.parity.cases import PORT_CASES
from tests.parity.comparison import assert_same_results, run_cases
from tests.parity.vite import run_dev_server

pytestmark = pytest.mark.skipif(
    not (shutil.which("chromium") and (PACKAGE_DIRECTORY / "node_modules").exists()),
    reason="needs chromium, and `npm install` in examples/web",
)

DRIVER = (Path(__file__).parent / "drivers/web.js").read_text()
NESTED_WORKER = """
import { Aligner } from "facealign-sdk";
onmessage = async ({ data }) => postMessage((await (await Aligner.create()).detect(data)).length);
"""
MESH_APP = """
import { Aligner, Tracker } from "facealign-sdk/mesh";
globalThis.countLandmarks = async () => {
  const tracker = new Tracker(await Aligner.create());
  return (await tracker.update(await (await fetch("portrait.png")).blob()))[0].landmarks.length;
};
"""
START_WORKER = """
globalThis.startWorker = () =>
  new Worker(new URL("./nested.js", import.meta.url), { type: "module" });
"""
SET_UP = """async () => {
  globalThis.aligner = await facealign.Aligner.create();
  globalThis.blob = await (await fetch("portrait.png")).blob();
  globalThis.bitmap = await createImageBitmap(blob);
  globalThis.canvas = Object.assign(document.createElement("canvas"), { width: 400, height: 300 });
  canvas.getContext("2d").drawImage(bitmap, 0, 0);
}"""
PLAYING_VIDEO = """await (async () => {
  const video = document.createElement("video");
  Object.assign(video, { srcObject: canvas.captureStream(), muted: true });
  canvas.getContext("2d").drawImage(bitmap, 0, 0);
  await video.play();
  return video;
})()"""


@pytest.fixture(scope="module")
def app_directory(tmp_path_factory, sample_image):
    directory = tmp_path_factory.mktemp("app")
    (directory / "public").mkdir()
    Image.fromarray(sample_image).save(directory / "public/portrait.png")
    (directory / "nested.js").write_text(NESTED_WORKER)
    build_app(directory, DRIVER + START_WORKER)
    return directory


@pytest.fixture(scope="module")
def browser():
    with launch_browser() as launched:
        yield launched


@pytest.fixture(scope="module")
def page(browser, app_directory, case_directory):
    shutil.copytree(app_directory / "dist", case_directory, dirs_exist_ok=True)
    with serve_directory(case_directory) as url:
        page = browser.new_page()
        page.goto(url)
        page.evaluate(SET_UP)
        yield page


@pytest.fixture(scope="module")
def results(page, get_script):
    return run_cases(lambda script: page.evaluate("runScript", script), get_script, PORT_CASES)


def evaluate_async(page, expression):
    return page.evaluate(f"async () => {expression}")


@pytest.mark.parametrize("name", PORT_CASES)
def test_web_package_matches_sdk(results, get_script, name):
    assert_same_results(results[name], get_script(name))


@pytest.mark.parametrize(
    "source",
    [
        "blob",
        "bitmap",
        "canvas",
        "canvas.getContext('2d').getImageData(0, 0, 400, 300)",
        "Object.assign(new Image(), { src: 'portrait.png?not-yet-loaded' })",
        "new VideoFrame(canvas, { timestamp: 0 })",
        pytest.param(PLAYING_VIDEO, id="video"),
    ],
)
def test_detect_accepts_each_source(page, reference_landmarks, source):
    landmarks = evaluate_async(page, f"(await aligner.detect({source}))[0].landmarks")
    assert np.linalg.norm(landmarks - reference_landmarks, axis=1).mean() < 3


@pytest.mark.parametrize(
    "init",
    [
        "{}",
        "{ visibleRect: { x: 40, y: 20, width: 302, height: 270 } }",
        "{ displayWidth: 600, displayHeight: 450 }",
        "{ rotation: 180 }",
        "{ flip: true }",
    ],
)
def test_video_frame_is_read_as_displayed_and_may_be_closed(page, init):
    actual, expected = page.evaluate(f"""async () => {{
      const frame = new VideoFrame(canvas, {{ timestamp: 0, ...{init} }});
      const displayed = await createImageBitmap(frame);
      const options = {{ rotation: frame.rotation }};
      const calls = [frame, displayed].map((image) => aligner.detect(image, options));
      frame.close();
      return (await Promise.all(calls)).map(([face]) => face.landmarks);
    }}""")
    np.testing.assert_allclose(actual, expected, atol=0.5)


def test_face_gives_regions_and_five_points(page, face):
    actual = evaluate_async(
        page,
        "(await aligner.detect(blob)).map((face) =>"
        " [face.size, face.region('left_eye'), face.fivePoints, aligner.meanFace.length])[0]",
    )
    expected = face.size, face.region("left_eye"), face.five_points, 68
    for pair in zip(actual, expected, strict=True):
        np.testing.assert_allclose(*pair, atol=2)


def test_mesh_face_gives_topology_and_ibug68_view(page, sample_image):
    actual = page.evaluate("""async () => {
      const meshAligner = await facealign.Aligner.create({ model: "mesh" });
      const [face] = await meshAligner.detect(blob);
      meshAligner.close();
      const view = face.toIbug68();
      const lips = [face.region("inner_lips"), view.region("inner_lips")];
      return [face.markup.triangles, ...lips, view.landmarks, view.box, view.depth, view.irises];
    }""")
    (face,) = Aligner("mesh", "fp32").detect(sample_image)
    view = face.to_ibug68()
    lips = face.region("inner_lips"), view.region("inner_lips")
    expected = MESH478.triangles, *lips, view.landmarks, view.box, view.depth, view.irises
    for pair in zip(actual, expected, strict=True):
        np.testing.assert_allclose(*pair, atol=0.3)


def test_draw_adds_edges_only_to_large_mesh(page):
    """The middle of a cheek's edge is far from every point and contour."""
    opacities = page.evaluate("""async () => {
      const meshAligner = await facealign.Aligner.create({ model: "mesh" });
      const [face] = await meshAligner.detect(blob);
      meshAligner.close();
      const [[x1, y1], [x2, y2]] = [face.landmarks[50], face.landmarks[123]];
      return [1.5, 4].map((scale) => {
        const context = new OffscreenCanvas(1600, 1200).getContext("2d");
        context.scale(scale, scale);
        facealign.draw(context, face);
        const [x, y] = [x1 + x2, y1 + y2].map((sum) => scale * (sum + 1) / 2);
        return context.getImageData(x, y, 1, 1).data[3];
      });
    }""")
    assert opacities[0] == 0 < opacities[1]


def test_mesh_entry_point_builds_without_other_weights(browser, app_directory, sample_image):
    (app_directory / "mesh").mkdir()
    site = build_page(app_directory / "mesh", MESH_APP)
    assert [path.name.split("-")[0] for path in site.rglob("*.onnx")] == ["mesh"]
    Image.fromarray(sample_image).save(site / "portrait.png")
    with serve_directory(site) as url, browser.new_page() as page:
        page.goto(url)
        assert page.evaluate("countLandmarks()") == 478


def test_detect_reads_each_image_when_buffers_are_reused(page):
    face_counts = page.evaluate("""async () => {
      const portrait = canvas.getContext("2d").getImageData(0, 0, 400, 300);
      const blank = new ImageData(400, 300);
      const results = [await aligner.detect(portrait), await aligner.detect(blank)];
      const calls = [portrait, blank, portrait].map((image) => aligner.detect(image));
      return [...results, ...(await Promise.all(calls))].map((faces) => faces.length);
    }""")
    assert face_counts == [1, 0, 1, 0, 1]


def test_tracker_orders_calls_that_are_not_awaited(page):
    ids = page.evaluate("""async () => {
      const tracker = new facealign.Tracker(aligner);
      const calls = [tracker.update(blob), tracker.update("no image").catch(() => [])];
      calls.push(tracker.update(bitmap));
      tracker.reset();
      calls.push(tracker.update(bitmap));
      return (await Promise.all(calls)).map((faces) => faces.map((face) => face.trackId));
    }""")
    assert ids == [[0], [], [0], [1]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("facealign.Aligner.create({ minScore: 2 })", "minScore must be from 0 to 1, not 2"),
        ("facealign.Aligner.create({ max_faces: 1 })", "unknown option: max_faces"),
        ("facealign.Aligner.create({ model: 'best' })", "not best"),
        ("facealign.Aligner.create({ model: new URL('no.onnx', location) })", "status 404"),
        ("facealign.Aligner.create({ model: new Uint8Array(9) })", "cannot load the model"),
        ("aligner.detect('photo.jpg')", "cannot read the image photo.jpg"),
        ("aligner.detect(document.createElement('video'))", "cannot read the image"),
        ("aligner.detect(blob, { rotation: 45 })", "rotation must be a multiple of 90, not 45"),
        ("aligner.detect(blob, { boxes: [[9, 9, 2, 2]] })", "each box must be"),
        ("new facealign.Tracker(aligner).update(blob, NaN)", "timestamp must be finite"),
        ("facealign.Aligner.create().then((a) => (a.close(), a.detect(blob)))", "is closed"),
    ],
)
def test_invalid_call_rejects_with_its_cause(page, call, message):
    error = evaluate_async(page, f"{call}.catch(String)")
    assert error.startswith("FaceAlignError")
    assert message in error


def test_package_runs_inside_a_worker(page):
    face_count = page.evaluate("""() => new Promise((resolve, reject) => {
      Object.assign(startWorker(), { onmessage: ({ data }) => resolve(data), onerror: reject })
        .postMessage(blob);
      setTimeout(reject, 180_000);
    })""")
    assert face_count == 1


def test_package_runs_under_the_dev_server(browser, app_directory):
    with run_dev_server(app_directory) as url, browser.new_page() as page:
        page.goto(url)
        page.evaluate(SET_UP)
        assert evaluate_async(page, "(await aligner.detect(blob)).length") == 1
