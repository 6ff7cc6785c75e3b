"""The Swift package, without its Apple adapter, on a test double of the Objective-C binding."""

import base64
import json
import math
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from export.mobile.packages import PACKAGES_DIRECTORY
from tests.parity.cases import PORT_CASES
from tests.parity.comparison import (
    assert_invalid_arguments_rejected,
    assert_same_results,
    assert_triangles_listed,
    run_cases,
)
from tests.parity.drivers.graph import load_session

DRIVERS = Path(__file__).parent / "drivers"
MANIFEST = """// swift-tools-version: 6.0
import PackageDescription
let package = Package(name: "Parity", platforms: [.macOS(.v14)], targets: [
    .target(name: "OnnxRuntimeBindings"),
    .target(name: "FaceAlign", dependencies: ["OnnxRuntimeBindings"], resources: [.copy("Models")]),
    .executableTarget(name: "driver", dependencies: ["FaceAlign"]),
])
"""

pytestmark = pytest.mark.skipif(not shutil.which("swift"), reason="needs swift")


def decode_tensor(data, dtype, shape):
    return np.frombuffer(base64.b64decode(data), dtype, math.prod(shape)).reshape(shape)


def encode_tensor(array):
    data = base64.b64encode(array.tobytes()).decode()
    return {"data": data, "dtype": array.dtype.name, "shape": array.shape}


def answer_request(request):
    session = load_session(request["model"])
    if "inputs" not in request:
        return [output.name for output in session.get_outputs()]
    inputs = {name: decode_tensor(**tensor) for name, tensor in request["inputs"].items()}
    names = request["outputNames"]
    return dict(zip(names, map(encode_tensor, session.run(names, inputs)), strict=True))


@pytest.fixture(scope="module")
def run_script(case_directory, tmp_path_factory):
    package = tmp_path_factory.mktemp("swift")
    shutil.copytree(PACKAGES_DIRECTORY / "ios/Sources", package / "Sources")
    for target, name in (("driver", "main"), ("OnnxRuntimeBindings",) * 2):
        (package / "Sources" / target).mkdir()
        shutil.copy(DRIVERS / f"{name}.swift", package / "Sources" / target)
    (package / "Package.swift").write_text(MANIFEST)
    subprocess.run(["swift", "build", "--package-path", package], check=True)

    def run_driver(script):
        (case_directory / "script.txt").write_text(script)
        command = ["swift", "run", "--skip-build", "--package-path", package]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        output = ""
        with subprocess.Popen(command, cwd=case_directory, text=True, **pipes) as process:
            for line in process.stdout:
                if line.startswith("{"):
                    response = json.dumps(answer_request(json.loads(line)))
                    print(response, file=process.stdin, flush=True)
                else:
                    output += line
        assert process.returncode == 0
        return output

    return run_driver


@pytest.fixture(scope="module")
def results(run_script, get_script):
    return run_cases(run_script, get_script, PORT_CASES)


@pytest.mark.parametrize("name", PORT_CASES)
def test_swift_package_matches_sdk(results, get_script, name):
    assert_same_results(results[name], get_script(name))


def test_swift_package_rejects_invalid_arguments(run_script, case_directory):
    assert_invalid_arguments_rejected(run_script, case_directory)


def test_swift_package_lists_mesh_triangles(run_script):
    assert_triangles_listed(run_script)
