"""`python -m benchmarks.bulk scaling|track|memory`: long runs of the commands and the API."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from benchmarks.performance.inputs import render_clip
from benchmarks.performance.timing import Workload, measure_best_rounds
from facealign_sdk import Aligner, Tracker
from facealign_sdk.io.encoding import encode_image
from facealign_sdk.io.images import load_image
from facealign_sdk.io.video import VideoReader

_JPEG_COUNT = 5_000
_MEMORY_IMAGE_COUNT = 20_000
_MEMORY_FRAME_COUNT = 100_000
_TRACK_ROUND_COUNT = 3


def time_command(*arguments: str | Path) -> float:
    """Return the seconds that `facealign` takes with `arguments`, from process start to exit."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "facealign_sdk", *arguments]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def report_scaling() -> None:
    """Time `facealign detect` on 640x480 JPEGs, with one worker and with two."""
    files = [encode_image(frame.image, "jpg") for frame in render_clip()]
    with tempfile.TemporaryDirectory() as directory:
        for index, contents in enumerate(islice(cycle(files), _JPEG_COUNT)):
            Path(directory, f"{index}.jpg").write_bytes(contents)
        serial_seconds = time_command("detect", directory, "--workers", "1")
        parallel_seconds = time_command("detect", directory, "--workers", "2")
    rounds = {"decode": Workload(load_image, files).measure_round}
    decoding_seconds = measure_best_rounds(rounds, 10)["decode"] * _JPEG_COUNT
    print(
        f"{_JPEG_COUNT} JPEGs: {serial_seconds:.1f} s with one worker,"
        f" {parallel_seconds:.1f} s with two ({serial_seconds / parallel_seconds:.2f} times)"
    )
    print(f"decoding is {decoding_seconds / serial_seconds:.0%} of the time with one worker")


def _time_decoding(video_path: Path) -> float:
    start = time.perf_counter()
    with VideoReader(video_path) as reader:
        for _ in reader:
            pass
    return time.perf_counter() - start


def report_tracking(video_path: Path) -> None:
    """Time `facealign track` on a video, and the decoding alone."""
    rounds = {
        "track": partial(time_command, "track", video_path),
        "decode": partial(_time_decoding, video_path),
    }
    seconds = measure_best_rounds(rounds, _TRACK_ROUND_COUNT)
    print(f"{video_path.name}: {seconds['track']:.2f} s; decoding alone {seconds['decode']:.2f} s")


def _print_resident_sizes(name: str, results: Iterable[object], total_count: int) -> None:
    sizes = []
    for count, _ in enumerate(results, 1):
        if count in {total_count // 10, total_count}:
            page_count = int(Path("/proc/self/statm").read_text().split()[1])
            sizes.append(f"{page_count * resource.getpagesize() / 2**20:.1f} MB after {count}")
    print(f"{name}: {', '.join(sizes)}")


def report_memory() -> None:
    """Print the resident memory early and late in long runs. It needs Linux."""
    aligner = Aligner()
    images = [frame.image for frame in render_clip()]
    # Sizes vary, since a runtime may cache something for each size.
    varied_images = (
        images[0][: 340 + index % 139, : 430 + index % 211] for index in range(_MEMORY_IMAGE_COUNT)
    )
    results = aligner.detect_many(varied_images, workers=2)
    _print_resident_sizes("detect_many", results, _MEMORY_IMAGE_COUNT)
    frames = islice(cycle(images), _MEMORY_FRAME_COUNT)
    _print_resident_sizes("Tracker", map(Tracker(aligner).update, frames), _MEMORY_FRAME_COUNT)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.bulk", description=__doc__)
    parser.add_argument("run", choices=("scaling", "track", "memory"))
    parser.add_argument("--video", type=Path, metavar="FILE", help="the clip for `track`")
    options = parser.parse_args()
    if options.run == "scaling":
        report_scaling()
    elif options.run == "memory":
        report_memory()
    elif options.video is None:
        parser.error("`track` needs --video")
    else:
        report_tracking(options.video)


if __name__ == "__main__":
    main()
