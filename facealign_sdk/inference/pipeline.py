"""One face: box, FNM, Procrustes, LAM, and back to the image."""

from facealign_sdk.face import Face
from facealign_sdk.geometry import (
    Box,
    FloatArray,
    ImageArray,
    Similarity,
    compute_bounding_box,
    compute_box_size,
)
from facealign_sdk.inference import config
from facealign_sdk.inference.detector import Candidate
from facealign_sdk.inference.predictor import IDENTITY, LandmarkPrediction, LandmarkPredictor
from facealign_sdk.inference.remap import Remap, ShapeFeatures
from facealign_sdk.inference.scoring import compute_prior_logit, compute_sigmoid
from facealign_sdk.model.loader import Model
from facealign_sdk.pose import Pose, estimate_pose


class Pipeline:
    """Aligns one face at a time. Images are (H, W, 3) uint8, and coordinates are image pixels.

    A `rotation` is the face's approximate roll, as a complex number of modulus 1.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self.lam = LandmarkPredictor(model.lam)
        self.fnm = self.verifier = LandmarkPredictor(model.fnm)
        if model.verifier is not model.fnm:
            self.verifier = LandmarkPredictor(model.verifier)
        self._remap = None
        if model.remap is not None:
            self._remap = Remap(model.remap, ShapeFeatures(self.lam.template, model.markup))

    def align_box(self, image: ImageArray, box: Box, rotation: complex = 1) -> Face:
        """Return the face in a given box, however low its score."""
        coarse = self.fnm.predict(image, self.fnm.template.fit_to_box(box, rotation), prefetch=True)
        coarse = self.refine_coarse(image, coarse, allow_extra_pass=True)
        fine = self.run_fine_stage(image, coarse.compute_crop_transform(self.lam.template))
        score = None
        if self.lam.is_scored:
            weights = self.model.score
            prior = compute_prior_logit(weights, weights.assumed, compute_box_size(box))
            score = self.compute_score(prior, coarse.logit, fine.logit)
        return self.build_face(image, fine, score)

    def align_candidate(
        self,
        image: ImageArray,
        candidate: Candidate,
        threshold_offset: float,
        rotation: complex = 1,
    ) -> Face | None:
        """Return a candidate's face, or None if it fails a gate, lowered by `threshold_offset`."""
        weights = self.model.score
        prior = compute_prior_logit(weights, candidate.logit, compute_box_size(candidate.box))
        first = self.score_candidate(image, candidate.box, rotation)
        if prior + weights.fnm * first.logit < weights.fnm_gate - threshold_offset:
            return None
        coarse = self.refine_candidate(image, first, candidate.box, rotation)
        if prior + weights.fnm * coarse.logit < weights.refined_gate - threshold_offset:
            return None
        fine = self.run_fine_stage(image, coarse.compute_crop_transform(self.lam.template))
        score = self.compute_score(prior, coarse.logit, fine.logit)
        return self.build_face(image, fine, score)

    def find_rotation(self, image: ImageArray, box: Box) -> complex:
        """Return the multiple of 90 degrees at which the verifier scores `box` highest."""

        def score_rotation(rotation: complex) -> float:
            first = self.score_candidate(image, box, rotation)
            aligned = first.compute_crop_transform(self.verifier.template)
            return first.logit + self.verifier.predict(image, aligned).logit

        return max((1, 1j, -1, -1j), key=score_rotation)

    def score_candidate(
        self, image: ImageArray, box: Box, rotation: complex = 1
    ) -> LandmarkPrediction:
        """Run the verifier's pass on a candidate's box."""
        image_from_crop = self.verifier.template.fit_to_box(box, rotation)
        return self.verifier.predict(image, image_from_crop)

    def refine_candidate(
        self, image: ImageArray, first: LandmarkPrediction, box: Box, rotation: complex = 1
    ) -> LandmarkPrediction:
        """Run FNM's remaining passes. A separate verifier's logit is kept."""
        if self.verifier is self.fnm:
            return self.refine_coarse(image, first)
        coarse = self.fnm.predict(image, self.fnm.template.fit_to_box(box, rotation))
        return self.refine_coarse(image, coarse)._replace(logit=first.logit)

    def refine_coarse(
        self, image: ImageArray, coarse: LandmarkPrediction, *, allow_extra_pass: bool = False
    ) -> LandmarkPrediction:
        """Repeat FNM on the crop that it aligned, which removes the influence of the box.

        The manifest's `passes`, `converged` and `settled` set how often.
        """
        template, schedule = self.fnm.template, self.fnm.config
        for pass_count in range(1, schedule.passes + allow_extra_pass):
            aligned = coarse.compute_crop_transform(template)
            displacement = template.compute_rms_displacement(coarse.image_from_crop, aligned)
            if pass_count < schedule.passes:
                if displacement < schedule.converged:
                    break
                coarse = self.fnm.predict(image, aligned)
            elif schedule.settled < displacement < config.DIVERGENCE_THRESHOLD:
                last, weight = self.fnm.predict(image, aligned), config.FINAL_PASS_WEIGHT
                points = weight * last.image_points + (1 - weight) * coarse.image_points
                coarse = last._replace(image_from_crop=IDENTITY, crop_points=points)
        return coarse

    def run_fine_stage(
        self, image: ImageArray, image_from_crop: Similarity, *, prefetch: bool = False
    ) -> LandmarkPrediction:
        fine = self.lam.predict(image, image_from_crop, prefetch=prefetch)
        if self.model.use_flip_averaging:
            return self.lam.average_with_flip(image, fine, self.model.markup)
        return fine

    def compute_score(self, prior: float, fnm_logit: float, lam_logit: float) -> float:
        """Return a face's score, from `compute_prior_logit`'s result and the networks' logits."""
        weights = self.model.score
        return compute_sigmoid(prior + weights.fnm * fnm_logit + weights.lam * lam_logit)

    def build_face(
        self,
        image: ImageArray,
        fine: LandmarkPrediction,
        score: float | None,
        *,
        with_pose: bool = True,
    ) -> Face:
        """Map LAM's prediction back to the image."""
        markup, points = self.model.markup, fine.image_points
        confidence, visible = fine.confidence, fine.visible
        irises = None
        depth = None if fine.depth is None else fine.depth * abs(fine.image_from_crop.factor)
        if self.lam.config.has_irises:
            points, irises = points[:-2], points[-2:]
        if self._remap:
            points, depth = self._remap.convert_landmarks(points)
            confidence = None
        box = compute_bounding_box(points)
        x1, y1, x2, y2 = box.tolist()
        right, bottom = image.shape[1] - 0.5, image.shape[0] - 0.5
        if visible is not None and (x1 < -0.5 or y1 < -0.5 or x2 > right or y2 > bottom):
            visible = visible & ((points >= -0.5) & (points <= (right, bottom))).all(1)
        pose = self.estimate_pose(points) if with_pose else None
        return Face(points, box, score, confidence, visible, pose, None, markup, depth, irises)

    def estimate_pose(self, image_points: FloatArray) -> Pose | None:
        pose = self.model.pose
        return None if pose is None else estimate_pose(image_points, pose.weights)
