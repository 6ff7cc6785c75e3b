"""Fast, offline face landmarks: `Aligner().detect(image)`."""

from facealign_sdk.aligner import Aligner, Result
from facealign_sdk.errors import FaceAlignError
from facealign_sdk.face import Face
from facealign_sdk.gaze import Gaze
from facealign_sdk.imaging.anonymization import anonymize
from facealign_sdk.imaging.cropping import align_crop
from facealign_sdk.imaging.drawing import draw
from facealign_sdk.imaging.masks import create_mask
from facealign_sdk.imaging.pasting import paste_crop
from facealign_sdk.imaging.quality import Quality, measure_quality
from facealign_sdk.io.images import read_image
from facealign_sdk.pose import Pose
from facealign_sdk.tracking.events import Event, EventDetector
from facealign_sdk.tracking.tracker import Tracker

__all__ = [
    "Aligner",
    "Event",
    "EventDetector",
    "Face",
    "FaceAlignError",
    "Gaze",
    "Pose",
    "Quality",
    "Result",
    "Tracker",
    "align_crop",
    "anonymize",
    "create_mask",
    "draw",
    "measure_quality",
    "paste_crop",
    "read_image",
]
