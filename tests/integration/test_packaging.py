import os
import re
import subprocess
import sys
import zipfile
from importlib.metadata import distributions, packages_distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
RUNTIME_MODULES = {"facealign_sdk", "cv2", "numpy", "onnxruntime", "PIL", "simplejpeg"}
APPLICATION = (
    "import facealign_sdk;"
    "print(facealign_sdk.__file__, len(facealign_sdk.Aligner().detect('photo.png')))"
)
COMMERCIAL_APPLICATION = """
from facealign_sdk import Aligner, FaceAlignError, anonymize

aligner = Aligner("mesh")
print(len(aligner.detect("photo.png")[0].landmarks), len(aligner.detect(anonymize("photo.png"))))
try:
    Aligner()
except FaceAlignError as error:
    print(error)
"""


def run_build(directory, target, commercial):
    command = [sys.executable, "-m", "build", target, "--no-isolation", "-o", directory, ROOT]
    environment = os.environ | {"FACEALIGN_COMMERCIAL": commercial}
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def build_wheel(directory, commercial):
    """Build a wheel, and unpack it with its entry points into `directory / "site"`."""
    result = run_build(directory, "--wheel", commercial)
    assert result.returncode == 0, result.stdout + result.stderr
    (path,) = directory.glob("*.whl")
    with zipfile.ZipFile(path) as archive:
        archive.extractall(directory / "site")
    return path


@pytest.fixture(scope="module")
def wheel_path(tmp_path_factory):
    return build_wheel(tmp_path_factory.mktemp("wheel"), "")


@pytest.fixture(scope="module")
def site_directory(wheel_path):
    return wheel_path.with_name("site")


@pytest.fixture(scope="module")
def commercial_site_directory(tmp_path_factory):
    return build_wheel(tmp_path_factory.mktemp("commercial"), "1").with_name("site")


def list_model_files(root):
    directory = root / "facealign_sdk/models"
    return {path.relative_to(directory) for path in directory.rglob("*") if path.is_file()}


def read_metadata(site_directory):
    (distribution,) = distributions(path=[str(site_directory)])
    return distribution.metadata


def run_python(arguments, site_directory, working_directory):
    environment = os.environ | {"PYTHONPATH": str(site_directory)}
    command = [sys.executable, *arguments]
    return subprocess.check_output(command, cwd=working_directory, env=environment, text=True)


def test_wheel_is_small_and_holds_only_runtime(wheel_path):
    assert wheel_path.stat().st_size < 20e6
    with zipfile.ZipFile(wheel_path) as archive:
        assert all(name.startswith("facealign_sdk") for name in archive.namelist())
        assert "facealign_sdk/py.typed" in archive.namelist()


def test_wheel_has_every_model_and_states_their_terms(site_directory):
    assert list_model_files(site_directory) == list_model_files(ROOT)
    assert "NonCommercial" in read_metadata(site_directory)["License-Expression"]


def test_commercial_wheel_has_only_mesh(commercial_site_directory):
    assert {path.parts[0] for path in list_model_files(commercial_site_directory)} == {"mesh"}
    metadata = read_metadata(commercial_site_directory)
    assert metadata["License-Expression"] == "Apache-2.0"
    assert metadata["Version"].endswith("+commercial")


def test_commercial_wheel_runs_mesh_and_explains_missing_default(
    commercial_site_directory, sample_image_path
):
    arguments = ["-c", COMMERCIAL_APPLICATION]
    output = run_python(arguments, commercial_site_directory, sample_image_path.parent)
    counts, message = output.splitlines()
    assert counts == "478 0"
    assert re.search(r"'default'.*non-commercial.*mesh", message)


@pytest.mark.parametrize(
    ("target", "commercial", "message"),
    [("--wheel", "yes", "must be 0 or 1, not 'yes'"), ("--sdist", "1", "applies only to a wheel")],
)
def test_build_rejects_invalid_commercial_option(tmp_path, target, commercial, message):
    result = run_build(tmp_path, target, commercial)
    assert message in result.stdout + result.stderr
    assert not list(tmp_path.iterdir())


def test_wheel_runs_outside_checkout(site_directory, sample_image_path):
    output = run_python(["-c", APPLICATION], site_directory, sample_image_path.parent)
    assert output == f"{site_directory / 'facealign_sdk/__init__.py'} 1\n"


def test_pyinstaller_build_runs_without_gpl_codecs(site_directory, sample_image_path):
    directory = sample_image_path.parent
    (directory / "app.py").write_text(APPLICATION)
    # As in a user's environment: analyzing the development packages would take minutes.
    excluded_modules = packages_distributions().keys() - RUNTIME_MODULES
    options = [f"--exclude-module={name}" for name in excluded_modules]
    run_python(["-m", "PyInstaller", "app.py", *options], site_directory, directory)
    output = subprocess.check_output([directory / "dist/app/app"], cwd=directory, env={}, text=True)
    assert output == f"{directory / 'dist/app/_internal/facealign_sdk/__init__.py'} 1\n"
    assert not list(directory.glob("dist/**/*x26[45]*"))


def test_command_writes_no_telemetry(tmp_path, sample_image_path):
    home_directory = tmp_path / "home"
    home_directory.mkdir()
    command = [sys.executable, "-m", "facealign_sdk", "detect", sample_image_path]
    subprocess.run(command, cwd=ROOT, env={"HOME": str(home_directory)}, check=True)
    assert not list(home_directory.iterdir())
