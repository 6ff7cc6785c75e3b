"""The Kotlin library, without its Android adapter, on ONNX Runtime's desktop Java binding."""

import os
import shutil
import subprocess
from functools import partial
from pathlib import Path

import pytest

from export.mobile.packages import PACKAGES_DIRECTORY
from tests.parity.cases import PORT_CASES
from tests.parity.comparison import (
    assert_invalid_arguments_rejected,
    assert_same_results,
    assert_triangles_listed,
    run_cases,
    run_process,
)

BINDING = os.environ.get("ONNXRUNTIME_JAR")
SOURCE_DIRECTORY = PACKAGES_DIRECTORY / "android/src/main"

pytestmark = pytest.mark.skipif(
    not (BINDING and shutil.which("kotlinc")), reason="needs kotlinc and ONNXRUNTIME_JAR"
)


@pytest.fixture(scope="module")
def run_script(case_directory):
    jar = case_directory / "driver.jar"
    driver = Path(__file__).parent / "drivers/Driver.kt"
    sources = driver, *SOURCE_DIRECTORY.glob("kotlin/facealign/*.kt")
    options = "-Werror", "-include-runtime", "-cp", BINDING, "-d", jar
    subprocess.run(["kotlinc", *options, *sources], check=True)
    class_path = os.pathsep.join(map(str, (jar, BINDING, SOURCE_DIRECTORY / "resources")))
    return partial(run_process, ["java", "-cp", class_path, "DriverKt"], directory=case_directory)


@pytest.fixture(scope="module")
def results(run_script, get_script):
    return run_cases(run_script, get_script, PORT_CASES)


@pytest.mark.parametrize("name", PORT_CASES)
def test_kotlin_library_matches_sdk(results, get_script, name):
    assert_same_results(results[name], get_script(name))


def test_kotlin_library_rejects_invalid_arguments(run_script, case_directory):
    assert_invalid_arguments_rejected(run_script, case_directory)


def test_kotlin_library_lists_mesh_triangles(run_script):
    assert_triangles_listed(run_script)
