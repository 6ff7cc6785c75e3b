"""The page of `examples/web`, at the size of a small phone."""

import base64
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from benchmarks.browser import EXAMPLE_DIRECTORY, build_example, launch_browser, serve_directory
from benchmarks.scenes import PHOTO_12MP, load_sample_scene, render_scene
from facealign_sdk import Aligner
from facealign_sdk.io.encoding import encode_image
from facealign_sdk.io.images import load_image
from tests.parity.vite import run_dev_server

pytestmark = pytest.mark.skipif(
    not (shutil.which("chromium") and (EXAMPLE_DIRECTORY / "node_modules").exists()),
    reason="needs chromium, and `npm install` in examples/web",
)
expect.set_options(timeout=180_000)

VIEWPORT = {"width": 360, "height": 640}
RECORD_CAMERA_TRACKS = """
globalThis.cameraTracks = [];
const getUserMedia = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
navigator.mediaDevices.getUserMedia = async (constraints) => {
  const stream = await getUserMedia(constraints);
  cameraTracks.push(...stream.getTracks());
  await globalThis.cameraDelay;
  return stream;
};
"""
MEASURE_GREEN_AREA = """(canvas) => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const green = data.filter((value, index) => index % 4 === 1 && value - data[index - 1] > 200);
  return green.length * (canvas.clientWidth / canvas.width) ** 2;
}"""


@pytest.fixture(scope="module")
def browser(sample_image, tmp_path_factory):
    """Chromium, whose camera shows the sample portrait."""
    camera = tmp_path_factory.mktemp("camera") / "camera.mjpeg"
    camera.write_bytes(cv2.imencode(".jpg", sample_image[..., ::-1])[1].tobytes() * 10)
    flags = ["--use-fake-device-for-media-stream", f"--use-file-for-fake-video-capture={camera}"]
    with launch_browser(flags) as launched:
        yield launched


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with serve_directory(build_example(tmp_path_factory.mktemp("site"))) as served_url:
        yield served_url


def open_page(browser):
    page = browser.new_page(viewport=VIEWPORT, permissions=["camera"])
    page.add_init_script(RECORD_CAMERA_TRACKS)
    return page


@pytest.fixture
def blank_page(browser):
    with open_page(browser) as page:
        yield page


@pytest.fixture(scope="module")
def page(browser, url):
    """The loaded page. Tests share it, since loading the model takes seconds."""
    with open_page(browser) as page:
        page.goto(url)
        expect_status(page, "Drop a photo here")
        yield page


def expect_status(page, text):
    expect(page.get_by_role("status")).to_contain_text(text)


def select_file(page, name, contents):
    page.set_input_files("#file", {"name": name, "mimeType": "", "buffer": contents})


def count_live_tracks(page):
    return page.evaluate("cameraTracks.filter((track) => track.readyState === 'live').length")


def test_dev_server_page_finds_face_without_other_hosts(blank_page, sample_image_path):
    page = blank_page
    hosts = set()
    page.context.on("request", lambda request: hosts.add(request.url.split("/")[2].split(":")[0]))
    with run_dev_server(EXAMPLE_DIRECTORY) as dev_url:
        page.goto(dev_url)
        page.set_input_files("#file", sample_image_path)
        expect_status(page, "1 face in")
    assert hosts == {"127.0.0.1"}


@pytest.mark.parametrize("frame_size", [PHOTO_12MP, PHOTO_12MP[::-1]])
def test_large_photo_fits_viewport_with_visible_points(page, frame_size):
    image = render_scene(load_sample_scene(), 300, frame_size).image
    select_file(page, "large.jpg", cv2.imencode(".jpg", image[..., ::-1])[1].tobytes())
    expect_status(page, "1 face in")
    view = page.locator("#view")
    expect(view).to_be_in_viewport(ratio=0.999)
    box = view.bounding_box()
    assert box["width"] / box["height"] == pytest.approx(frame_size[0] / frame_size[1], rel=0.01)
    assert view.evaluate(MEASURE_GREEN_AREA) > 68  # over one CSS pixel a point


def read_view(page):
    """Return the canvas as (H, W, 3) RGB."""
    url = page.locator("#view").evaluate("(canvas) => canvas.toDataURL()")
    return load_image(base64.b64decode(url.split(",")[1]))


def select_image(page, selector, image):
    contents = encode_image(image, "png")
    page.set_input_files(selector, {"name": "a.png", "mimeType": "", "buffer": contents})
    expect_status(page, "1 face in")


def test_filter_textures_mesh_and_downloads_it_on_demand(blank_page, url, sample_image):
    page = blank_page
    requested_urls = []
    page.context.on("request", lambda request: requested_urls.append(request.url))
    page.goto(url)
    select_image(page, "#file", sample_image)
    assert ["default-" in url for url in requested_urls if url.endswith(".onnx")] == [True]
    page.check("#filter")
    expect_status(page, "1 face in")
    (face,) = Aligner("mesh", "fp32").detect(sample_image)
    oval = np.zeros(sample_image.shape[:2], np.uint8)
    cv2.fillPoly(oval, [face.region("face_oval").round().astype(np.int32)], 1)
    is_changed = cv2.absdiff(read_view(page), sample_image).max(2) > 10
    assert is_changed[oval > 0].mean() > 0.7
    assert not is_changed[cv2.dilate(oval, np.ones((7, 7))) == 0].any()

    # An image without a face is stretched over the mesh: its top left quarter must land there.
    texture = np.full((64, 64, 3), (0, 0, 255), np.uint8)
    texture[:32, :32] = 255, 0, 0
    select_image(page, "#texture-file", texture)
    view = read_view(page)
    for point, expected in (
        (face.region("right_brow").mean(0), (255, 0, 0)),
        (face.region("left_brow").mean(0), (0, 0, 255)),
        (face.five_points[3] - (3, 0), (0, 0, 255)),
    ):
        np.testing.assert_allclose(view[round(point[1]), round(point[0])], expected, atol=20)

    # A face, used as its own texture, must land on itself.
    select_image(page, "#texture-file", sample_image)
    assert cv2.absdiff(read_view(page), sample_image)[oval > 0].mean() < 3


def test_unreadable_file_gets_advice_as_text(page):
    select_file(page, "<b>x.jpg", b"text")
    expect_status(page, "<b>x.jpg is not an image")
    page.set_input_files("#file", Path(__file__).parents[1] / "data/astronaut-sideways.heic")
    expect_status(page, "is a HEIC photo, which this browser cannot read. Save it as JPEG")


@pytest.mark.parametrize("pattern", ["**/*.onnx", "**/*.wasm", "**/worker-*.js", "**/dist-*.js"])
def test_missing_file_gets_advice(blank_page, url, pattern):
    page = blank_page
    page.context.route(pattern, lambda route: route.fulfill(status=404))
    page.goto(url)
    expect_status(page, "The model did not load. Check the connection")
    expect(page.locator("#progress")).to_be_hidden()


def test_last_action_wins_while_model_loads(blank_page, url, sample_image_path):
    page = blank_page
    routes = []
    page.context.route("**/*.onnx", lambda route, _request: routes.append(route))
    with page.context.expect_event("request", lambda request: request.url.endswith(".onnx")):
        page.goto(url)
    expect(page.locator("#progress")).to_be_visible()
    for _ in range(3):
        page.click("#camera")
    page.set_input_files("#file", sample_image_path)
    routes[0].continue_()
    expect_status(page, "1 face in")
    expect(page.locator("#camera")).to_have_text("Start the camera")
    assert page.evaluate("cameraTracks.length") == 0


def test_camera_stops_when_stopped_during_its_prompt(page):
    page.evaluate("void (cameraDelay = new Promise((resolve) => (globalThis.allow = resolve)))")
    page.click("#camera")
    while not count_live_tracks(page):
        expect_status(page, "Waiting for the camera")
    page.click("#camera")
    page.evaluate("allow()")
    expect_status(page, "The camera is off")
    assert count_live_tracks(page) == 0


def test_camera_button_keeps_focus_and_releases_camera(page):
    page.press("#camera", "Enter")
    expect_status(page, "Tracking 1 face")
    expect(page.locator("#camera")).to_be_focused()
    page.keyboard.press("Enter")
    expect_status(page, "The camera is off")
    expect(page.locator("#speed")).to_be_hidden()
    assert count_live_tracks(page) == 0


def test_camera_that_ends_or_is_refused_is_reported(page):
    page.click("#camera")
    expect_status(page, "Tracking 1 face")
    page.evaluate("cameraTracks.at(-1).dispatchEvent(new Event('ended'))")
    expect_status(page, "The camera stopped")
    expect(page.locator("#speed")).to_be_hidden()
    page.context.clear_permissions()
    page.context.grant_permissions([])
    page.click("#camera")
    expect_status(page, "The camera was refused")
    page.context.grant_permissions(["camera"])
