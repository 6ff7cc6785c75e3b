"""`python -m benchmarks.browser`: time the web package in headless Chromium, as an app gets it."""

import argparse
import gzip
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from playwright.sync_api import Browser, expect, sync_playwright

from benchmarks.performance.inputs import render_clip, render_frames
from benchmarks.scenes import load_sample_scene
from facealign_sdk.io.encoding import encode_image

_ROOT = Path(__file__).parent.parent
PACKAGE_DIRECTORY = _ROOT / "packages/web"
EXAMPLE_DIRECTORY = _ROOT / "examples/web"
_IMAGE_DIRECTORY = _ROOT / "docs/images"
_OFFLINE_FLAGS = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
)

_BENCHMARK_SCRIPT = """
import { Aligner, Tracker } from "facealign-sdk";

async function loadFrames(name) {
  const bytes = new Uint8ClampedArray(await (await fetch(name)).arrayBuffer());
  const size = 640 * 480 * 4;
  const readFrame = (_, index) => new ImageData(bytes.slice(index * size, (index + 1) * size), 640);
  return Array.from({ length: bytes.length / size }, readFrame);
}

globalThis.measureSpeed = async (roundCount) => {
  const [frames, clip] = await Promise.all(["frames", "clip"].map(loadFrames));
  const workloads = {};
  const init = { format: "RGBX", codedWidth: 640, codedHeight: 480, timestamp: 0 };
  const videoFrames = clip.map(({ data }) => new VideoFrame(data, init));
  for (const model of ["fast", "default", "mesh"]) {
    for (const maxFaces of [1, undefined]) {
      const aligner = await Aligner.create({ model, maxFaces });
      const tracker = new Tracker(aligner);
      const suffix = `${model}${maxFaces ? ", maxFaces: 1" : ""}`;
      workloads[`update, ${suffix}`] = [clip, (frame) => tracker.update(frame)];
      workloads[`detect, ${suffix}`] = [frames, (frame) => aligner.detect(frame)];
      if (maxFaces) {
        const name = `update, ${suffix}, VideoFrame`;
        workloads[name] = [videoFrames, (frame) => tracker.update(frame)];
      }
    }
  }
  const best = {};
  for (let round = 0; round < roundCount; round++) {
    for (const [name, [images, findFaces]] of Object.entries(workloads)) {
      const start = performance.now();
      for (const image of images) {
        if (!(await findFaces(image)).length) throw new Error(`${name} found no face`);
      }
      best[name] = Math.min(best[name] ?? Infinity, (performance.now() - start) / images.length);
    }
  }
  return best;
};
"""


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        """Discard the access log."""


def _run_npm(directory: Path, *arguments: str | Path) -> None:
    subprocess.run(["npm", "--loglevel=error", *arguments], cwd=directory, check=True)


def build_app(directory: Path, script: str) -> Path:
    """Pack the package, install it in a new Vite app that runs `script`, and return the build."""
    (directory / "package.json").write_text('{"private": true, "type": "module"}')
    _run_npm(PACKAGE_DIRECTORY, "pack", "--pack-destination", directory)
    (tarball,) = directory.glob("*.tgz")
    _run_npm(directory, "install", "--prefer-offline", "--no-audit", "--no-fund", "vite", tarball)
    return build_page(directory, script)


def build_page(directory: Path, script: str) -> Path:
    """Build a page that runs `script`, in an app's directory or below it, and return the build."""
    (directory / "index.html").write_text('<script type="module" src="main.js"></script>')
    (directory / "main.js").write_text(script)
    _run_npm(directory, "exec", "--", "vite", "build", directory, "--logLevel", "error")
    return directory / "dist"


def build_example(directory: Path) -> Path:
    """Build `examples/web` into the empty `directory`, and return it."""
    _run_npm(PACKAGE_DIRECTORY, "run", "build")
    _run_npm(EXAMPLE_DIRECTORY, "run", "build", "--", "--logLevel", "error", "--outDir", directory)
    return directory


@contextmanager
def serve_directory(directory: Path) -> Iterator[str]:
    """Serve static files on the loopback address, and yield the URL."""
    handler = partial(_QuietHandler, directory=directory)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


@contextmanager
def launch_browser(flags: Sequence[str] = ()) -> Iterator[Browser]:
    path = shutil.which("chromium")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=[*_OFFLINE_FLAGS, *flags]) as browser,
    ):
        yield browser


def _print_speed_and_size(directory: Path, round_count: int) -> None:
    site = build_app(directory, _BENCHMARK_SCRIPT)
    for path in sorted((site / "assets").iterdir()):
        print(f"{path.name:45}{len(gzip.compress(path.read_bytes())) / 1e6:6.2f} MB gzipped")
    for name, scenes in (("frames", render_frames()), ("clip", render_clip())):
        np.array([cv2.cvtColor(image, cv2.COLOR_RGB2RGBA) for image, _ in scenes]).tofile(
            site / name
        )
    with serve_directory(site) as url, launch_browser() as browser:
        page = browser.new_page()
        page.goto(url)
        for name, milliseconds in page.evaluate("measureSpeed", round_count).items():
            print(f"{name:44}{milliseconds:6.2f} ms{1000 / milliseconds:6.0f} frames a second")


def _save_screenshots(directory: Path) -> None:
    contents = encode_image(load_sample_scene().image[10:280, 60:390], "png")
    with serve_directory(build_example(directory)) as url, launch_browser() as browser:
        page = browser.new_page(viewport={"width": 360, "height": 480})
        page.goto(url)
        page.set_input_files(
            "#file", {"name": "a.png", "mimeType": "image/png", "buffer": contents}
        )
        expect(page.get_by_role("status")).to_contain_text("1 face", timeout=60_000)
        page.screenshot(path=_IMAGE_DIRECTORY / "web.png")
        page.check("#filter")
        expect(page.get_by_role("status")).to_contain_text("1 face", timeout=60_000)
        page.screenshot(path=_IMAGE_DIRECTORY / "web-filter.png")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.browser", description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="the best one counts (default: 5)")
    parser.add_argument("--screenshot", action="store_true", help="redraw docs/images/web*.png")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if options.screenshot:
            _save_screenshots(Path(name))
        else:
            _print_speed_and_size(Path(name), options.rounds)


if __name__ == "__main__":
    main()
