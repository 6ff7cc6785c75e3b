"""The tracker as a function from a state vector and a frame to faces and the next state.

The state starts with the next track id. Missing values are zeros, so `[0]` starts a stream, and
the first value of any state resets one without reusing its ids.
"""

import math
from copy import copy
from typing import NamedTuple

import numpy as np

from export.mobile.cascade import Cascade
from export.mobile.geometry import (
    compute_bounding_box,
    compute_box_center,
    compute_box_size,
    suppress_overlaps,
)
from export.mobile.measurement import measure_track
from export.mobile.records import RowLayout
from export.mobile.scheduler import advance_scan, detect_in_parts
from export.mobile.shots import SHOT_LAYOUT, update_shots
from export.mobile.tracing import (
    Tensor,
    branch,
    concatenate,
    for_loop,
    op,
    sort_descending,
    to_tensor,
    while_loop,
)
from facealign_sdk.inference.config import DUPLICATE_IOU_THRESHOLD
from facealign_sdk.inference.scoring import remove_size_term
from facealign_sdk.tracking import config
from facealign_sdk.tracking.smoothing import Smoother


class Header(NamedTuple):
    next_id: Tensor
    frame_size: Tensor
    scan_progress: Tensor
    shots: Tensor


class Tracks(NamedTuple):
    """The fields of the runtime's `Track`, each with a leading axis."""

    id: Tensor
    shot_index: Tensor
    is_active: Tensor
    fnm_logit: Tensor
    velocity: Tensor
    seconds_since_update: Tensor
    box: Tensor
    points: Tensor
    smoothed_points: Tensor
    smoothed_depth: Tensor | None
    """NaN after a change of the frame's size."""


class Measurements(NamedTuple):
    faces: Tensor
    track_indices: Tensor


_HEADER_LAYOUT = RowLayout(
    Header, next_id=(), frame_size=(2,), scan_progress=(), shots=(SHOT_LAYOUT.width,)
)


class Tracker:
    def __init__(self, cascade: Cascade) -> None:
        self._pipeline = copy(cascade.pipeline)
        self._pipeline.model = remove_size_term(cascade.pipeline.model)
        self._cascade = copy(cascade)
        self._cascade.pipeline = self._pipeline
        self._face_layout = cascade.pipeline.layout
        points_shape = cascade.pipeline.point_count, 2
        self._layout = RowLayout(
            Tracks,
            id=(),
            shot_index=(),
            is_active=(),
            fnm_logit=(),
            velocity=(2,),
            seconds_since_update=(1,),
            box=(2, 2),
            points=points_shape,
            smoothed_points=points_shape,
            smoothed_depth=(self._pipeline.landmark_count,) if self._pipeline.has_depth else None,
        )

    def update(
        self, state: Tensor, elapsed_seconds: Tensor, smooth: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the faces, the oldest track first; their track ids; and the next state."""
        cascade, header_width = self._cascade, _HEADER_LAYOUT.width
        padding = op("Max", header_width - op("Shape", state), 0)
        state = op("Pad", state, concatenate([0], padding))
        header = _HEADER_LAYOUT.unpack_row(state[:header_width])
        default_interval = config.DEFAULT_FRAME_INTERVAL_SECONDS
        elapsed_seconds = op("Where", elapsed_seconds > 0, elapsed_seconds, default_interval)
        shots = update_shots(cascade.frame, SHOT_LAYOUT.unpack_row(header.shots))
        shot_index = shots.shot_indices[0]
        rows = state[header_width:].reshape(-1, self._layout.width)
        rows = self._predict_tracks(rows, header.frame_size, elapsed_seconds)
        is_in_shot = self._layout.unpack(rows).shot_index.equals(shot_index)
        measurements, fnm_logits = self._measure_tracks(rows, is_in_shot)
        free_count = cascade.max_faces - measurements.faces.count_rows()

        def add_new_faces() -> tuple[tuple[Tensor, Measurements, Tensor], Tensor]:
            is_lost = is_in_shot & ~_mark_indices(is_in_shot, measurements.track_indices)
            detections, scan_progress = self._detect_new_faces(
                rows, is_lost, measurements.faces, header.scan_progress, elapsed_seconds
            )
            return branch(
                detections.has_rows(),
                lambda: self._associate_detections(
                    detections[:free_count], rows, is_lost, measurements, header.next_id, shot_index
                ),
                lambda: (rows, measurements, header.next_id),
            ), scan_progress

        (rows, measurements, next_id), scan_progress = branch(
            free_count > 0,
            add_new_faces,
            lambda: ((rows, measurements, header.next_id), header.scan_progress),
        )
        faces, track_ids, rows = branch(
            measurements.faces.has_rows(),
            lambda: self._update_tracks(rows, measurements, fnm_logits, smooth),
            lambda: (measurements.faces, np.zeros(0), self._mark_lost(rows)),
        )
        header = Header(next_id, cascade.frame.size, scan_progress, SHOT_LAYOUT.pack(shots))
        state = concatenate(_HEADER_LAYOUT.pack(header).reshape(-1), rows.reshape(-1))
        return faces, track_ids, state

    def _predict_tracks(self, rows: Tensor, old_size: Tensor, elapsed_seconds: Tensor) -> Tensor:
        """Advance each track to this frame's time and size, and remove those that timed out."""
        rows = rows + elapsed_seconds * self._layout.make_row(seconds_since_update=1)
        tracks = self._layout.unpack(rows)
        is_recent = tracks.seconds_since_update.reshape(-1) <= config.LOST_TRACK_TIMEOUT_SECONDS
        rows = rows.select_rows((tracks.is_active > 0) | is_recent)
        size = self._cascade.frame.size

        def rescale_tracks() -> Tensor:
            tracks = self._layout.unpack(rows)
            ratio = size / op("Max", old_size, 1.0)
            rescaled = {
                name: (getattr(tracks, name) + 0.5) * ratio - 0.5
                for name in ("box", "points", "smoothed_points")
            }
            tracks = tracks._replace(velocity=tracks.velocity * 0, **rescaled)
            return self._layout.pack(tracks) + self._layout.make_row(smoothed_depth=math.nan)

        return branch((size - old_size).reduce("L1") > 0, rescale_tracks, lambda: rows)

    def _measure_tracks(self, rows: Tensor, is_in_shot: Tensor) -> tuple[Measurements, Tensor]:
        """Measure each track at its predicted position. A face goes to at most one track.

        Also return each track's next `fnm_logit`.
        """
        cascade = self._cascade
        tracks = self._layout.unpack(rows)
        empty = Measurements(self._face_layout.make_zeros(0), to_tensor(np.zeros(0, np.int64)))
        if not self._pipeline.lam.is_scored:
            return empty, tracks.fnm_logit
        min_face_size = cascade.min_face_size * config.MIN_SIZE_HYSTERESIS
        shifts = _predict_shifts(tracks)
        predicted_points = tracks.points + shifts[:, None]
        max_steps = compute_box_size(tracks.box) * config.MAX_SLOW_DISPLACEMENT
        slow_logits = op("Where", shifts.reduce("L2", 1) < max_steps, tracks.fnm_logit, math.nan)
        indices = op("NonZero", is_in_shot).transpose()

        def measure_next(
            position: Tensor, state: tuple[Measurements, Tensor]
        ) -> tuple[Measurements, Tensor]:
            (faces, track_indices), fnm_logits = state
            index = indices[position].reshape()
            face, fnm_logit = measure_track(cascade, predicted_points[index], fnm_logits[index])
            is_face = cascade.meets_thresholds(face, min_face_size)[None]
            faces = concatenate(faces, face.select_rows(is_face))
            track_indices = concatenate(track_indices, index[None].select_rows(is_face))
            fnm_logits = op("ScatterElements", fnm_logits, index[None], fnm_logit[None])
            return Measurements(faces, track_indices), fnm_logits

        state = empty, slow_logits
        measurements, fnm_logits = for_loop(indices.count_rows(), measure_next, state)
        return branch(
            measurements.faces.count_rows() > 1,
            lambda: self._resolve_overlaps(rows, measurements),
            lambda: measurements,
        ), fnm_logits

    def _resolve_overlaps(self, rows: Tensor, measurements: Measurements) -> Measurements:
        """Keep the likelier of two tracks on one face; then, up to `max_faces`, active ones."""
        faces = self._face_layout.unpack(measurements.faces)
        tracks = self._layout.unpack(rows[measurements.track_indices])
        priorities = faces.score - _compute_match_costs(tracks, faces.box)
        order = suppress_overlaps(faces.box, priorities, DUPLICATE_IOU_THRESHOLD)
        order = order[sort_descending(tracks.is_active[order])][: self._cascade.max_faces]
        return Measurements._make(column[order] for column in measurements)

    def _detect_new_faces(
        self,
        rows: Tensor,
        is_lost: Tensor,
        known_faces: Tensor,
        scan_progress: Tensor,
        elapsed_seconds: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """Return the faces that no track has measured, and the scan's next progress."""
        cascade = self._cascade

        def search_parts() -> tuple[Tensor, Tensor]:
            steps, next_progress = advance_scan(scan_progress, elapsed_seconds)
            tracks = self._layout.unpack(rows)
            boxes = tracks.box + _predict_shifts(tracks)[:, None]
            boxes = boxes.select_rows(is_lost & (tracks.is_active > 0))
            return branch(
                steps.count_rows() + boxes.count_rows() > 0,
                lambda: cascade.verify_candidates(
                    detect_in_parts(cascade, steps, boxes),
                    cascade.min_face_size,
                    known_faces,
                    to_tensor(0),
                ),
                lambda: self._face_layout.make_zeros(0),
            ), next_progress

        is_tracking = known_faces.has_rows()
        return branch(is_tracking, search_parts, lambda: (cascade.detect_faces(), scan_progress))

    def _associate_detections(
        self,
        detections: Tensor,
        rows: Tensor,
        is_lost: Tensor,
        measurements: Measurements,
        next_id: Tensor,
        shot_index: Tensor,
    ) -> tuple[Tensor, Measurements, Tensor]:
        """Give each detection the nearest lost track or a new one. Also return the next id."""
        boxes = self._face_layout.unpack(detections).box

        def match_lost_tracks() -> Tensor:
            costs = _compute_match_costs(self._layout.unpack(rows), boxes[:, None]).transpose()
            return _match_greedily(op("Where", is_lost[:, None], costs, math.inf))

        no_matches = op("Expand", -1, op("Shape", detections, end=1))
        indices = branch(rows.count_rows() > 0, match_lost_tracks, lambda: no_matches)
        is_new = indices < 0
        new_faces = self._face_layout.unpack(detections.select_rows(is_new))
        zeros = new_faces.score * 0
        new_tracks = Tracks(
            id=next_id + op("CumSum", zeros + 1, 0, exclusive=True),
            shot_index=zeros + shot_index,
            is_active=zeros,
            fnm_logit=zeros + math.nan,
            velocity=concatenate(zeros, zeros),
            seconds_since_update=zeros,
            box=new_faces.box,
            points=new_faces.points,
            smoothed_points=new_faces.points,
            smoothed_depth=new_faces.depth,
        )
        ranks = op("CumSum", is_new.astype(np.int64), 0, exclusive=True)
        added = Measurements(detections, op("Where", is_new, ranks + rows.count_rows(), indices))
        return (
            concatenate(rows, self._layout.pack(new_tracks)),
            Measurements._make(map(concatenate, measurements, added)),
            next_id + zeros.count_rows().astype(np.float32),
        )

    def _update_tracks(
        self, rows: Tensor, measurements: Measurements, fnm_logits: Tensor, smooth: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the smoothed faces, their track ids, and the rows of all tracks."""
        order = sort_descending(-measurements.track_indices.astype(np.float32))
        indices = measurements.track_indices[order]
        faces = self._face_layout.unpack(measurements.faces[order])
        tracks = self._layout.unpack(rows[indices])
        strengths = tracks.is_active * (smooth > 0).astype(np.float32)
        steps = faces.points - tracks.smoothed_points
        lags = self._compute_lags(tracks, steps, compute_box_size(faces.box), strengths)
        points = faces.points - steps * lags[:, :, None]
        depth = faces.depth
        if depth is not None:
            depth_lags = (depth - tracks.smoothed_depth) * lags[:, : self._pipeline.landmark_count]
            depth = op("Where", op("IsNaN", depth_lags), depth, depth - depth_lags)
        intervals = tracks.seconds_since_update + config.VELOCITY_TIME_CONSTANT_SECONDS
        logit_indices = op("Min", indices, op("Size", fnm_logits))  # a new track has none
        updated = tracks._replace(
            is_active=tracks.is_active * 0 + 1,
            fnm_logit=concatenate(fnm_logits, [math.nan])[logit_indices],
            velocity=tracks.velocity + _compute_innovations(tracks, faces.box) / intervals,
            seconds_since_update=tracks.seconds_since_update * 0,
            box=faces.box,
            points=faces.points,
            smoothed_points=points,
            smoothed_depth=depth,
        )
        rows = op("ScatterND", self._mark_lost(rows), indices[:, None], self._layout.pack(updated))
        box = compute_bounding_box(points[:, : self._pipeline.landmark_count])
        faces = faces._replace(points=points, box=box, depth=depth)
        return self._face_layout.pack(faces), tracks.id, rows

    def _mark_lost(self, rows: Tensor) -> Tensor:
        return rows * (1 - self._layout.make_row(is_active=1, fnm_logit=math.nan))

    def _compute_lags(
        self, tracks: Tracks, steps: Tensor, face_sizes: Tensor, strengths: Tensor
    ) -> Tensor:
        """Return `Smoother.compute_lag` of (T, N, 2) steps, or 0 where (T,) `strengths` is 0."""
        pipeline = self._pipeline
        iris_count = pipeline.point_count - pipeline.landmark_count
        smoother = Smoother(pipeline.model.markup, pipeline.lam.template.crop_points, iris_count)
        weights = smoother.region_means.T / config.MOTION_THRESHOLD**2
        motion_ratios = steps.reduce("SumSquare", 2) @ weights / (face_sizes * face_sizes)[:, None]
        decays = op("Exp", tracks.seconds_since_update / -config.SMOOTHING_TIME_CONSTANT_SECONDS)
        lags = op("Relu", 1 - motion_ratios * motion_ratios) * (decays * strengths[:, None])
        return lags[:, smoother.region_indices.astype(np.int32)]


def _mark_indices(mask: Tensor, indices: Tensor) -> Tensor:
    """Return a mask of the shape of `mask` that is true at `indices` alone."""
    return op("ScatterElements", mask & False, indices, indices >= 0)


def _predict_shifts(tracks: Tracks) -> Tensor:
    return tracks.velocity * tracks.seconds_since_update


def _compute_innovations(tracks: Tracks, boxes: Tensor) -> Tensor:
    return compute_box_center(boxes) - (compute_box_center(tracks.box) + _predict_shifts(tracks))


def _compute_match_costs(tracks: Tracks, boxes: Tensor) -> Tensor:
    """Return (T,) costs of (T, 2, 2) boxes, or (D, T) costs of (D, 1, 2, 2) boxes."""
    sizes = compute_box_size(tracks.box)
    size_changes = op("Abs", op("Log", compute_box_size(boxes) / sizes))
    return _compute_innovations(tracks, boxes).reduce("L2", -1) / sizes + size_changes


def _match_greedily(costs: Tensor) -> Tensor:
    """Return the row that each column of (T, D) costs takes, cheapest first; -1 for none."""
    row_indices, column_indices = (op("Range", 0, op("Shape", costs)[axis], 1) for axis in (0, 1))

    def match_next(_: Tensor, state: tuple[Tensor, Tensor]) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        remaining, matches = state
        position = op("ArgMin", remaining.reshape(-1), keepdims=False)
        row = position / column_indices.count_rows()
        is_column = column_indices.equals(position % column_indices.count_rows())
        remaining = op("Where", row_indices.equals(row)[:, None] | is_column, math.inf, remaining)
        has_next = remaining.reduce("Min") <= config.MAX_MATCH_COST
        return has_next, (remaining, op("Where", is_column, row, matches))

    state = costs, column_indices * 0 - 1
    return while_loop(match_next, state, condition=costs.reduce("Min") <= config.MAX_MATCH_COST)[1]
