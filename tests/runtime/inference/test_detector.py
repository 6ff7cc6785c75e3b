import numpy as np
import pytest

from benchmarks.scenes import load_sample_scene, render_scene
from facealign_sdk.geometry import compute_box_size
from facealign_sdk.inference.detector import Detector
from facealign_sdk.model.loader import load_model
from facealign_sdk.model.session import SessionFactory


@pytest.mark.parametrize("model", ["default", "mesh"])
def test_int8_detector_sizes_faces_as_fp32_does(model):
    detectors = [
        Detector(load_model(model, SessionFactory(precision)).detector)
        for precision in ("int8", "fp32")
    ]
    ratios = []
    for face_size in range(120, 180, 10):  # the largest faces of the finest level
        image = render_scene(load_sample_scene(), face_size).image
        int8_size, fp32_size = (
            compute_box_size(detector.detect_candidates(image, 24, 0)[0].box)
            for detector in detectors
        )
        ratios.append(int8_size / fp32_size)
    assert np.median(ratios) == pytest.approx(1, abs=0.08)
