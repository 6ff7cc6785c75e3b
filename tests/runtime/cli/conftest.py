import cv2
import pytest


@pytest.fixture(autouse=True)
def isolate_command(tmp_path, monkeypatch):
    """Run in `tmp_path`, and restore the thread count that `main` sets."""
    monkeypatch.chdir(tmp_path)
    thread_count = cv2.getNumThreads()
    yield
    cv2.setNumThreads(thread_count)
