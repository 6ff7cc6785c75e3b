"""`Tracker`: faces with stable ids across the frames of a video."""

import math
from collections.abc import Iterable
from copy import copy

import numpy as np

from facealign_sdk.aligner import Aligner, get_cascade
from facealign_sdk.errors import FaceAlignError
from facealign_sdk.face import Face
from facealign_sdk.geometry import ImageArray, compute_bounding_box
from facealign_sdk.inference.overlap import OverlapFilter
from facealign_sdk.inference.pipeline import Pipeline
from facealign_sdk.inference.scoring import remove_size_term
from facealign_sdk.io.images import ImageSource, prepare_input_image
from facealign_sdk.tracking import config
from facealign_sdk.tracking.measurement import measure_track
from facealign_sdk.tracking.scheduler import DetectionScheduler
from facealign_sdk.tracking.shots import ShotBoundaryDetector
from facealign_sdk.tracking.smoothing import Smoother
from facealign_sdk.tracking.track import Track
from facealign_sdk.validation import validate_number

type Measurements = dict[int, Face]  # by track id


class Tracker:
    """Tracks the faces of one stream, and gives each a `track_id`.

    Args:
        aligner: Its model and its limits on size, score and count apply. None is `Aligner()`.
        smooth: Smooth the points over time. False gives each frame's own measurement.
    """

    def __init__(self, aligner: Aligner | None = None, *, smooth: bool = True) -> None:
        aligner = Aligner() if aligner is None else aligner
        if not isinstance(aligner, Aligner):
            raise FaceAlignError(f"aligner must be an Aligner, not {type(aligner).__name__}")
        # Over many frames, the size term would admit small patches of background as tracks.
        self._cascade = copy(get_cascade(aligner))
        self._pipeline = Pipeline(remove_size_term(self._cascade.pipeline.model))
        self._cascade.pipeline = self._pipeline
        lam = self._pipeline.lam
        self._iris_count = 2 * lam.config.has_irises
        self._smoother = None
        if smooth:
            self._smoother = Smoother(aligner.markup, lam.template.crop_points, self._iris_count)
        self._last_id = -1
        self.reset()

    def reset(self) -> None:
        """Remove every track. Their ids are not reused."""
        self._tracks: list[Track] = []
        self._scheduler = DetectionScheduler(self._cascade)
        self._shot_detector = ShotBoundaryDetector()
        self._timestamp: float | None = None
        self._frame_size = 0, 0

    def update(self, frame: ImageSource, timestamp: float | None = None) -> list[Face]:
        """Return the faces of this frame, the oldest track first. `timestamp` is in seconds."""
        image = prepare_input_image(frame)
        elapsed_seconds = self._advance_clock(timestamp)
        shot_index = self._shot_detector.update_shot_index(image)
        self._predict_tracks(image, elapsed_seconds)
        tracks = [track for track in self._tracks if track.shot_index == shot_index]
        measurements = self._measure_tracks(image, tracks)
        if len(measurements) != self._cascade.max_faces:
            detections = self._detect_new_faces(image, tracks, measurements, elapsed_seconds)
            self._associate_detections(detections, tracks, measurements, shot_index)
        faces = []
        for track in self._tracks:
            if face := measurements.get(track.id):
                faces.append(self._update_track(track, face))
            else:
                track.mark_lost()
        return faces

    def _advance_clock(self, timestamp: float | None) -> float:
        """Return the seconds since the previous frame."""
        previous, default = self._timestamp, config.DEFAULT_FRAME_INTERVAL_SECONDS
        if timestamp is None:
            self._timestamp = None if previous is None else previous + default
            return default
        validate_number("timestamp", timestamp, -math.inf)
        self._timestamp = now = float(timestamp)
        return now - previous if previous is not None and now > previous else default

    def _predict_tracks(self, image: ImageArray, elapsed_seconds: float) -> None:
        """Advance each track to this frame's time and size, and remove those that timed out."""
        frame_size = image.shape[1], image.shape[0]
        for track in self._tracks:
            track.seconds_since_update += elapsed_seconds
            if frame_size != self._frame_size:
                track.rescale(self._frame_size, frame_size)
        self._frame_size = frame_size
        self._tracks = [
            track
            for track in self._tracks
            if track.is_active or track.seconds_since_update <= config.LOST_TRACK_TIMEOUT_SECONDS
        ]

    def _measure_tracks(self, image: ImageArray, tracks: list[Track]) -> Measurements:
        """Measure each track at its predicted position. A face goes to at most one track."""
        if not self._pipeline.lam.is_scored:  # it could not tell that a face has left
            return {}
        cascade = self._cascade
        min_face_size = config.MIN_SIZE_HYSTERESIS * cascade.get_min_face_size(image)
        pairs = [
            (track, face)
            for track in tracks
            if (face := measure_track(cascade, image, track))
            and cascade.meets_thresholds(face, min_face_size)
        ]
        if len(pairs) > 1:
            # The score term keeps a doubtful patch from displacing the face that it overlaps.
            pairs.sort(key=lambda pair: pair[0].compute_match_cost(pair[1]) - (pair[1].score or 0))
            accepted = OverlapFilter()
            pairs = [(track, face) for track, face in pairs if accepted.try_add_face(face)]
            pairs.sort(key=lambda pair: not pair[0].is_active)  # `max_faces` keeps active tracks
        return {track.id: face for track, face in pairs[: cascade.max_faces]}

    def _detect_new_faces(
        self,
        image: ImageArray,
        tracks: list[Track],
        measurements: Measurements,
        elapsed_seconds: float,
    ) -> Iterable[Face]:
        """Search the whole frame if nothing is measured; else the scan's part and lost tracks."""
        cascade = self._cascade
        if not measurements:
            return cascade.detect_faces(image)
        candidates = self._scheduler.scan_frame(image, elapsed_seconds)
        for track in tracks:
            if track.is_active and track.id not in measurements:
                box = compute_bounding_box(track.predict_landmarks()).tolist()
                candidates += self._scheduler.search_near_box(image, box)
        if not candidates:
            return []
        candidates.sort(key=lambda candidate: -candidate.logit)
        min_face_size = cascade.get_min_face_size(image)
        return cascade.verify_candidates(image, candidates, min_face_size, measurements.values())

    def _associate_detections(
        self,
        detections: Iterable[Face],
        tracks: list[Track],
        measurements: Measurements,
        shot_index: int,
    ) -> None:
        """Add each detection to `measurements`, under the nearest lost track or a new one."""
        max_faces = self._cascade.max_faces
        faces = list(detections)[: max_faces and max_faces - len(measurements)]
        costs = sorted(
            (track.compute_match_cost(face), track.id, index)
            for index, face in enumerate(faces)
            for track in tracks
            if track.id not in measurements
        )
        unmatched = dict(enumerate(faces))
        for cost, track_id, index in costs:
            if (
                cost <= config.MAX_MATCH_COST
                and index in unmatched
                and track_id not in measurements
            ):
                measurements[track_id] = unmatched.pop(index)
        for face in unmatched.values():
            self._last_id += 1
            self._tracks.append(Track(self._last_id, shot_index, face))
            measurements[self._last_id] = face

    def _update_track(self, track: Track, face: Face) -> Face:
        """Give the track its measurement, and return the smoothed face."""
        points, box, depth = face.landmarks, face.box, face.depth
        landmark_count = len(points)
        if self._iris_count and face.irises is not None:
            points = np.concatenate((points, face.irises))
        if self._smoother and track.smoothed_points is not None:
            steps = points - track.smoothed_points
            lag = self._smoother.compute_lag(steps, face.size, track.seconds_since_update)
            points = points - steps * lag
            box = compute_bounding_box(points[:landmark_count])
            if depth is not None and track.smoothed_depth is not None:
                depth = depth - (depth - track.smoothed_depth) * lag[:landmark_count, 0]
        track.smoothed_points = points
        track.smoothed_depth = depth
        track.update(face)
        landmarks = points[:landmark_count]
        return Face(
            landmarks,
            box,
            face.score,
            face.confidence,
            face.visible,
            self._pipeline.estimate_pose(landmarks),
            track.id,
            face.markup,
            depth,
            points[landmark_count:] if self._iris_count else None,
        )
