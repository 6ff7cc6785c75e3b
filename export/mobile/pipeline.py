"""One face: box, FNM, Procrustes, LAM, and back to the image."""

import math
from typing import Any, NamedTuple

import numpy as np

from export.mobile.frame import Frame, warp_crop
from export.mobile.geometry import (
    Template,
    apply_transform,
    compute_bounding_box,
    compute_box_center,
    compute_box_size,
)
from export.mobile.networks import NetworkFunction
from export.mobile.records import RowLayout
from export.mobile.tracing import Tensor, branch, concatenate, for_loop, op, to_tensor
from facealign_sdk.inference import config
from facealign_sdk.model.loader import Model, Network
from facealign_sdk.model.manifest import PredictorConfig

_TRANSFORM_STEPS = np.float32([[config.CROP_FACTOR_STEP]] * 2 + [[config.CROP_SHIFT_STEP]])


class Prediction(NamedTuple):
    image_from_crop: Tensor
    image_points: Tensor
    """The landmarks, then the irises if the network has them."""
    logit: Tensor
    confidence: Tensor | None = None
    visible: Tensor | None = None
    depth: Tensor | None = None
    """In image pixels."""


class Face(NamedTuple):
    box: Tensor
    score: Tensor
    """NaN for a given box if the model has no score."""
    points: Tensor
    """The landmarks, then the irises if the model has them."""
    confidence: Tensor | None
    visible: Tensor | None
    depth: Tensor | None


class Predictor:
    """One landmark network, with the crop that it reads."""

    def __init__(self, name: str, network: Network[PredictorConfig]) -> None:
        self.config = network.config
        self.template = Template(self.config.template)
        self.network = NetworkFunction(name, network)
        self.is_scored = "score" in self.network.output_names

    def predict(
        self, frame: Frame, image_from_crop: Tensor, *, is_flipped: bool = False
    ) -> Prediction:
        if self.config.round_transform:
            image_from_crop = op("Round", image_from_crop / _TRANSFORM_STEPS) * _TRANSFORM_STEPS
        if is_flipped:
            crop_from_flipped = np.float32([[-1, 0, 0], [0, 1, 0], [self.config.size - 1, 0, 1]])
            image_from_crop = crop_from_flipped @ image_from_crop
        outputs = self.network(warp_crop(frame, image_from_crop, self.config))
        points = apply_transform(image_from_crop, outputs["points"])
        logit = outputs["score"].reshape() if self.is_scored else to_tensor(0.0)
        heads = outputs.get("confidence"), outputs.get("visible")
        depth = outputs["depth"] * image_from_crop[0].reduce("L2") if "depth" in outputs else None
        return Prediction(image_from_crop, points, logit, *heads, depth)

    def predict_coarse(self, frame: Frame, image_from_crop: Tensor) -> Prediction:
        return Prediction(*self.predict(frame, image_from_crop)[:3])

    def fit_crop(self, prediction: Prediction) -> Tensor:
        """Return the `image_from_crop` that aligns a prediction with this network's template."""
        return self.template.fit_to_landmarks(prediction.image_points)


class Pipeline:
    """Aligns one face at a time. A face is returned as a (1, width) row of `layout`.

    `face_turns` is the face's approximate clockwise roll, in quarter turns.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self.lam = Predictor("lam", model.lam)
        self.fnm = self.verifier = Predictor("fnm", model.fnm)
        if model.verifier is not model.fnm:
            self.verifier = Predictor("verifier", model.verifier)
        self.landmark_count = count = len(model.markup)
        self.point_count = count + 2 * self.lam.config.has_irises
        heads, remap = self.lam.network.output_names, model.remap
        self.has_depth = "depth" in heads if remap is None else remap.shape[1] > 2 * count
        self.layout = RowLayout(
            Face,
            box=(2, 2),
            score=(),
            points=(self.point_count, 2),
            confidence=(count,) if "confidence" in heads and remap is None else None,
            visible=(count,) if "visible" in heads else None,
            depth=(count,) if self.has_depth else None,
        )

    def align_box(self, frame: Frame, box: Tensor, any_rotation: Tensor) -> Tensor:
        """Return the face in a given box, however low its score."""
        center, size = compute_box_center(box), compute_box_size(box)
        face_turns = branch(any_rotation, lambda: self._find_turns(frame, center, size), lambda: 0)
        image_from_crop = self.fnm.template.fit_to_square(center, size, face_turns)
        coarse = self.fnm.predict_coarse(frame, image_from_crop)
        coarse = self._refine_coarse(frame, coarse, allow_extra_pass=True)
        fine = self.run_fine_stage(frame, self.lam.fit_crop(coarse))
        prior = self.compute_prior_logit(self.model.score.assumed, size)
        score = self.compute_score(prior, coarse.logit, fine.logit)
        return self.build_face(frame, fine, score if self.lam.is_scored else to_tensor(math.nan))

    def align_candidate(
        self, frame: Frame, candidate: Tensor, threshold_offset: Tensor, face_turns: Tensor
    ) -> Tensor:
        """Return a candidate's face, or a row of zeros if it fails a gate."""
        weights = self.model.score
        center, size = candidate[:2], candidate[2]
        prior = self.compute_prior_logit(candidate[3], size)

        def run_first_pass(predictor: Predictor) -> Prediction:
            image_from_crop = predictor.template.fit_to_square(center, size, face_turns)
            return predictor.predict_coarse(frame, image_from_crop)

        def apply_gate(coarse: Prediction, gate: float, next_stage: Any) -> Tensor:
            return branch(
                prior + coarse.logit * weights.fnm >= gate - threshold_offset,
                lambda: next_stage(coarse),
                lambda: self.layout.make_zeros(1),
            )

        def refine_candidate(first: Prediction) -> Tensor:
            if self.verifier is self.fnm:
                coarse = self._refine_coarse(frame, first)
            else:
                coarse = self._refine_coarse(frame, run_first_pass(self.fnm))
                coarse = coarse._replace(logit=first.logit)
            return apply_gate(coarse, weights.refined_gate, finish_candidate)

        def finish_candidate(coarse: Prediction) -> Tensor:
            fine = self.run_fine_stage(frame, self.lam.fit_crop(coarse))
            score = self.compute_score(prior, coarse.logit, fine.logit)
            return self.build_face(frame, fine, score)

        return apply_gate(run_first_pass(self.verifier), weights.fnm_gate, refine_candidate)

    def align_landmarks(self, frame: Frame, landmarks: Tensor) -> Tensor:
        """Return the face near (N, 2) landmarks of an earlier frame, however low its score."""
        coarse = self.fnm.predict_coarse(frame, self.fnm.template.fit_to_landmarks(landmarks))
        fine = self.run_fine_stage(frame, self.lam.fit_crop(coarse))
        size = compute_box_size(compute_bounding_box(landmarks))
        prior = self.compute_prior_logit(self.model.score.assumed, size)
        score = self.compute_score(prior, coarse.logit, fine.logit)
        return self.build_face(frame, fine, score if self.lam.is_scored else to_tensor(math.nan))

    def _find_turns(self, frame: Frame, center: Tensor, size: Tensor) -> Tensor:
        """Return the roll at which two passes of the verifier score a box highest."""
        verifier = self.verifier

        def run_pass(_: Tensor, state: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
            prediction = verifier.predict(frame, state[0])
            return verifier.fit_crop(prediction), state[1] + prediction.logit

        def append_logit(face_turns: Tensor, logits: Tensor) -> Tensor:
            image_from_crop = verifier.template.fit_to_square(center, size, face_turns)
            return concatenate(logits, for_loop(2, run_pass, (image_from_crop, [0.0]))[1])

        return op("ArgMax", for_loop(4, append_logit, np.zeros(0)), keepdims=False)

    def _align_coarse(self, coarse: Prediction) -> tuple[Tensor, Tensor]:
        """Return FNM's next `image_from_crop`, and its displacement in face sizes."""
        aligned = self.fnm.fit_crop(coarse)
        return aligned, self.fnm.template.compute_rms_displacement(coarse.image_from_crop, aligned)

    def _refine_coarse(
        self,
        frame: Frame,
        coarse: Prediction,
        pass_count: int = 1,
        *,
        allow_extra_pass: bool = False,
    ) -> Prediction:
        """Repeat FNM until its crop converges, up to the manifest's `passes`."""
        if pass_count >= self.fnm.config.passes:
            return self._refine_if_unsettled(frame, coarse) if allow_extra_pass else coarse
        aligned, displacement = self._align_coarse(coarse)

        def run_next_pass() -> Prediction:
            last = self.fnm.predict_coarse(frame, aligned)
            return self._refine_coarse(
                frame, last, pass_count + 1, allow_extra_pass=allow_extra_pass
            )

        is_converged = displacement < float(self.fnm.config.converged)
        return branch(is_converged, lambda: coarse, run_next_pass)

    def _refine_if_unsettled(self, frame: Frame, coarse: Prediction) -> Prediction:
        """Average `coarse` with one more pass if its crop is still moving."""
        if math.isinf(self.fnm.config.settled):
            return coarse
        aligned, displacement = self._align_coarse(coarse)

        def average_with_next_pass() -> Prediction:
            last, weight = self.fnm.predict_coarse(frame, aligned), config.FINAL_PASS_WEIGHT
            points = last.image_points * weight + coarse.image_points * (1 - weight)
            return last._replace(image_points=points)

        lower_limit = float(self.fnm.config.settled)
        is_moving = (displacement > lower_limit) & (displacement < config.DIVERGENCE_THRESHOLD)
        return branch(is_moving, average_with_next_pass, lambda: coarse)

    def run_fine_stage(self, frame: Frame, image_from_crop: Tensor) -> Prediction:
        first = self.lam.predict(frame, image_from_crop)
        if not self.model.use_flip_averaging:
            return first
        second = self.lam.predict(frame, self.lam.fit_crop(first), is_flipped=True)
        mirror = list(self.model.markup.mirror)
        iris_mirror = reversed(range(self.landmark_count, self.point_count))
        points = (first.image_points + second.image_points[[*mirror, *iris_mirror]]) / 2

        def average_values(values: Tensor | None, flipped: Tensor | None) -> Tensor | None:
            return None if values is None or flipped is None else (values + flipped[mirror]) / 2

        return first._replace(
            image_points=points,
            confidence=average_values(first.confidence, second.confidence),
            depth=average_values(first.depth, second.depth),
        )

    def compute_prior_logit(self, detector_logit: Tensor | float, face_size: Tensor) -> Tensor:
        weights = self.model.score
        low, high = config.SMALL_FACE_SIZES
        smallness = op("HardSigmoid", face_size, alpha=1 / (low - high), beta=high / (high - low))
        return smallness * weights.small_face + (detector_logit * weights.detector + weights.bias)

    def compute_score(self, prior: Tensor, fnm_logit: Tensor, lam_logit: Tensor) -> Tensor:
        weights = self.model.score
        return op("Sigmoid", prior + fnm_logit * weights.fnm + lam_logit * weights.lam)

    def build_face(self, frame: Frame, fine: Prediction, score: Tensor) -> Tensor:
        points, visible, depth = fine.image_points, fine.visible, fine.depth
        landmarks = points[: self.landmark_count]
        if self.model.remap is not None:
            landmarks, depth = self._convert_landmarks(landmarks)
            points = concatenate(landmarks, points[self.landmark_count :])
        if visible is not None:
            is_inside = (landmarks >= -0.5) & (landmarks <= frame.size - 0.5)
            visible = visible & is_inside[:, 0] & is_inside[:, 1]
        box = compute_bounding_box(landmarks)
        return self.layout.pack(Face(box, score, points, fine.confidence, visible, depth))

    def _convert_landmarks(self, landmarks: Tensor) -> tuple[Tensor, Tensor]:
        """Apply the model's remap: return (N, 2) landmarks and (N,) depths, in pixels."""
        template = self.lam.template
        image_from_crop = template.fit_to_landmarks(landmarks)
        linear, scale = image_from_crop[:2], image_from_crop[0].reduce("L2")
        crop_points = (landmarks - image_from_crop[2]) @ linear.transpose() / (scale * scale)
        offsets = (crop_points - template.crop_points).reshape(-1)
        (nose_index,) = self.model.markup.five_points[2]
        yaw_ratio = offsets[2 * nose_index] / (template.box_size / 4)
        terms = offsets, offsets * yaw_ratio, offsets * (yaw_ratio * yaw_ratio), [1.0]
        values = concatenate(*terms) @ self.model.remap
        coordinate_count = 2 * self.landmark_count
        converted = apply_transform(image_from_crop, values[:coordinate_count].reshape(-1, 2))
        return converted, values[coordinate_count:] * scale
