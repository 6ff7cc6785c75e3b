"""Alignment of a tracked face at its predicted position, with no detector."""

from facealign_sdk.face import Face
from facealign_sdk.geometry import ImageArray
from facealign_sdk.inference.cascade import Cascade
from facealign_sdk.tracking.config import MAX_SLOW_DISPLACEMENT
from facealign_sdk.tracking.track import Track


def measure_track(cascade: Cascade, image: ImageArray, track: Track) -> Face | None:
    """Return the face near the track's predicted landmarks, and update `track.fnm_logit`.

    A slow face goes straight to LAM. FNM runs if the face is fast or was mispredicted in the last
    frame, or if LAM finds that it has moved or doubts that it is a face. The result has no `pose`,
    which the tracker estimates after smoothing.
    """
    pipeline = cascade.pipeline
    weights, template = pipeline.model.score, pipeline.lam.template
    landmarks = track.predict_landmarks()
    predicted = template.fit_to_landmarks(landmarks)
    prior = weights.bias + weights.detector * weights.assumed
    step_length = abs(track.velocity) * track.seconds_since_update
    if track.fnm_logit is not None and step_length < MAX_SLOW_DISPLACEMENT * track.face.size:
        fine = pipeline.run_fine_stage(image, predicted, prefetch=True)
        score = pipeline.compute_score(prior, track.fnm_logit, fine.logit)
        aligned = fine.compute_crop_transform(template)
        is_slow = template.compute_rms_displacement(predicted, aligned) < MAX_SLOW_DISPLACEMENT
        if is_slow and fine.logit > 0 and score >= cascade.min_score:
            return pipeline.build_face(image, fine, score, with_pose=False)

    track.fnm_logit = None
    fnm = pipeline.fnm
    coarse = fnm.predict(image, fnm.template.fit_to_landmarks(landmarks), prefetch=True)
    if prior + weights.fnm * coarse.logit < weights.fnm_gate - cascade.threshold_offset:
        return None
    fine = pipeline.run_fine_stage(image, coarse.compute_crop_transform(template))
    displacement = template.compute_rms_displacement(
        predicted, fine.compute_crop_transform(template)
    )
    if displacement < MAX_SLOW_DISPLACEMENT / 2 and fine.logit > 0:
        track.fnm_logit = coarse.logit
    score = pipeline.compute_score(prior, coarse.logit, fine.logit)
    return pipeline.build_face(image, fine, score, with_pose=False)
