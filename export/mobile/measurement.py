"""Alignment of a tracked face at its predicted position, with no detector."""

import math

from export.mobile.cascade import Cascade
from export.mobile.pipeline import Prediction
from export.mobile.tracing import Tensor, branch, op, to_tensor
from facealign_sdk.tracking.config import MAX_SLOW_DISPLACEMENT


def measure_track(cascade: Cascade, landmarks: Tensor, fnm_logit: Tensor) -> tuple[Tensor, Tensor]:
    """Return the face near (N, 2) predicted landmarks or a row of zeros, and the next `fnm_logit`.

    `fnm_logit` is NaN unless the face is slow enough to go straight to LAM.
    """
    pipeline, frame = cascade.pipeline, cascade.frame
    weights, template = pipeline.model.score, pipeline.lam.template
    predicted = template.fit_to_landmarks(landmarks)
    prior = to_tensor(weights.bias + weights.detector * weights.assumed)

    def run_lam(
        image_from_crop: Tensor, logit: Tensor, max_displacement: float
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the face, its score, and whether it is a face near the predicted position."""
        fine = pipeline.run_fine_stage(frame, image_from_crop)
        score = pipeline.compute_score(prior, logit, fine.logit)
        displacement = template.compute_rms_displacement(predicted, pipeline.lam.fit_crop(fine))
        is_slow = (displacement < max_displacement) & (fine.logit > 0)
        return pipeline.build_face(frame, fine, score), score, is_slow

    def skip_fnm() -> tuple[Tensor, Tensor]:
        face, score, is_slow = run_lam(predicted, fnm_logit, MAX_SLOW_DISPLACEMENT)
        return face, is_slow & (score >= cascade.min_score)

    def refine_coarse(coarse: Prediction) -> tuple[Tensor, Tensor]:
        image_from_crop = pipeline.lam.fit_crop(coarse)
        face, _, is_slow = run_lam(image_from_crop, coarse.logit, MAX_SLOW_DISPLACEMENT / 2)
        return face, op("Where", is_slow, coarse.logit, math.nan)

    def run_fnm() -> tuple[Tensor, Tensor]:
        fnm = pipeline.fnm
        coarse = fnm.predict_coarse(frame, fnm.template.fit_to_landmarks(landmarks))
        return branch(
            prior + coarse.logit * weights.fnm >= weights.fnm_gate - cascade.threshold_offset,
            lambda: refine_coarse(coarse),
            lambda: (pipeline.layout.make_zeros(1), to_tensor(math.nan)),
        )

    slow_face, is_accepted = branch(
        op("IsNaN", fnm_logit), lambda: (pipeline.layout.make_zeros(1), False), skip_fnm
    )
    return branch(is_accepted, lambda: (slow_face, fnm_logit), run_fnm)
