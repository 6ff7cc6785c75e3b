"""The app graph in ONNX Runtime's Python binding: on this processor, and on emulated ARM64."""

import os
import shlex
import sys
from functools import partial
from pathlib import Path

import pytest

from tests.parity.cases import MODEL_CASES, PORT_CASES
from tests.parity.comparison import assert_same_results, run_cases, run_process

DRIVER = Path(__file__).parent / "drivers/graph.py"
ARM64_PYTHON = shlex.split(os.environ.get("FACEALIGN_ARM64_PYTHON", ""))
ARM64_CASES = "camera_planes", "cuts", "int8"  # emulation is about 50 times slower


@pytest.fixture(scope="module")
def native_results(get_script, case_directory):
    run_script = partial(run_process, [sys.executable, DRIVER], directory=case_directory)
    return run_cases(run_script, get_script, PORT_CASES | MODEL_CASES)


@pytest.fixture(scope="module")
def arm64_results(get_script, case_directory):
    run_script = partial(run_process, [*ARM64_PYTHON, DRIVER], directory=case_directory)
    return run_cases(run_script, get_script, ARM64_CASES)


@pytest.mark.parametrize("name", PORT_CASES | MODEL_CASES)
def test_graph_matches_sdk(native_results, get_script, name):
    assert_same_results(native_results[name], get_script(name))


@pytest.mark.skipif(not ARM64_PYTHON, reason="needs FACEALIGN_ARM64_PYTHON")
@pytest.mark.parametrize("name", ARM64_CASES)
def test_graph_matches_sdk_on_arm64(arm64_results, get_script, name):
    assert_same_results(arm64_results[name], get_script(name))
