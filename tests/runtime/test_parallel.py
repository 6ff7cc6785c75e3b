import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice

import pytest
import torch

from facealign_sdk import Aligner, FaceAlignError


@pytest.mark.parametrize("workers", [1, 3])
def test_detect_many_keeps_order_and_continues_after_error(
    aligner, sample_image, sample_image_path, face, workers
):
    sources = [sample_image, "missing.jpg", sample_image_path, None, sample_image[200:]]
    results = list(aligner.detect_many(sources, workers))
    assert all(result.source is source for result, source in zip(results, sources, strict=True))
    assert [result.faces for result in results] == [[face], [], [face], [], []]
    assert [bool(result.error) for result in results] == [False, True, False, True, False]


@pytest.mark.parametrize("workers", [1, 3])
def test_detect_many_bounds_read_ahead(aligner, sample_image, workers):
    drawn = count()
    assert len(list(islice(aligner.detect_many((sample_image for _ in drawn), workers), 5))) == 5
    assert next(drawn) <= 5 + 2 * workers


def test_detect_many_rejects_single_image(aligner, sample_image, sample_image_path):
    for image in (
        sample_image,
        torch.tensor(sample_image),
        sample_image_path,
        str(sample_image_path),
    ):
        with pytest.raises(FaceAlignError, match="several"):
            aligner.detect_many(image)


def test_threads_share_an_aligner(aligner, sample_image):
    images = [sample_image[shift:] for shift in range(40)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(aligner.detect, images)) == list(map(aligner.detect, images))


def test_pickle_keeps_options(sample_image):
    assert pickle.loads(pickle.dumps(Aligner(min_face_size=150))).detect(sample_image) == []


def test_spawned_pool_gives_same_faces(aligner, sample_image, face):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.map(aligner.detect, [sample_image]) == [[face]]


FORKED = """
import multiprocessing, os, sys, cv2, PIL.Image
from facealign_sdk import Aligner, read_image
before = cv2.getNumThreads(), PIL.Image.MAX_IMAGE_PIXELS
aligner, image = Aligner(threads=2), cv2.resize(read_image(sys.argv[1]), (2000, 1500))
def work(_):
    return aligner.detect(image)
expected = work(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert expected and pool.map(work, range(6)) == [expected] * 6
if not os.fork():
    del aligner
    sys.exit()
assert os.wait()[1] == 0
assert before == (cv2.getNumThreads(), PIL.Image.MAX_IMAGE_PIXELS)
assert not {"torch", "onnx"} & set(sys.modules)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_forked_pool_inherits_used_aligner(sample_image_path):
    assert (
        subprocess.run(
            [sys.executable, "-c", FORKED, sample_image_path], timeout=60, check=False
        ).returncode
        == 0
    )
