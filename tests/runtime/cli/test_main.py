import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.runtime.cli.commands import COMMAND, ENVIRONMENT, parse_records, save_image

# Generous, for a loaded machine. The commands stop in under two seconds.
EXIT_TIMEOUT_SECONDS = 20


@pytest.fixture(autouse=True)
def create_images(isolate_command, sample_image):
    path = save_image(sample_image, "in/x.jpg")
    for index in range(1000):
        Path(f"in/{index}.jpg").hardlink_to(path)


def start_command(*arguments):
    """Start the command in its own process group, and wait for its first line."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "bufsize": 0}
    process = subprocess.Popen([*COMMAND, *arguments], env=ENVIRONMENT, process_group=0, **pipes)
    assert "error" not in json.loads(process.stdout.readline())
    return process


def test_main_exits_quietly_when_pipe_closes():
    with start_command("detect", "in", "-j", "2") as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141


def test_main_prints_complete_lines_and_no_csv_when_interrupted():
    # A shell's background job ignores SIGINT, and the command would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with start_command("detect", "in", "--csv", "faces.csv") as process:
        os.killpg(process.pid, signal.SIGINT)
        stdout, stderr = process.communicate(timeout=EXIT_TIMEOUT_SECONDS)
    assert all(record["faces"] for record in parse_records(stdout))
    assert (process.returncode, stderr, os.listdir()) == (130, b"", ["in"])


@pytest.mark.parametrize(("signal_number", "status"), [(signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_main_leaves_no_worker_when_terminated(signal_number, status):
    with start_command("crop", "in", "-j", "2") as process:
        process.send_signal(signal_number)
        _, stderr = process.communicate(timeout=EXIT_TIMEOUT_SECONDS)  # workers hold the pipes too
    assert (process.returncode, stderr) == (status, b"")
    assert not list(Path().rglob("*.partial"))


def test_main_terminates_while_pipe_is_full():
    with start_command("crop", "in") as process:
        crop_count = -1
        while crop_count != (crop_count := len(os.listdir("crops"))):
            time.sleep(0.5)
        process.terminate()
        assert process.wait(EXIT_TIMEOUT_SECONDS) == 143


def test_main_runs_with_spawned_workers():
    """Windows and macOS start workers this way."""
    code = (
        "import sys; from facealign_sdk.cli import main, workers;"
        "workers._START_METHOD = 'spawn'; sys.exit(main(['crop', 'in/x.jpg']))"
    )
    output = subprocess.check_output([sys.executable, "-c", code], env=ENVIRONMENT)
    assert json.loads(output)["crop"] == "crops/x.jpg.0.png"
