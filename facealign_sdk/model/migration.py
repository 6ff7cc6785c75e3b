"""Upgrades the score table of a format 1 manifest to the bundled networks of this release.

Such a table weights the logits of the networks that were bundled when it was exported. Each pair
below gives `old_logit = scale * logit + offset`. The detector's offset matches the logits that 2%
of face-free images exceed. The other values take that release's default table, `judged_score`,
to the present one. `detector_gate` is kept: it only saves time, and is now the more lenient.
"""

from dataclasses import replace

from facealign_sdk.model.manifest import ScoreConfig

_DETECTOR_SCALE_AND_OFFSET = 0.91, -0.37
_FNM_SCALE_AND_OFFSET = 0.79, 0.04


def migrate_score(
    score: ScoreConfig, *, uses_bundled_detector: bool, uses_bundled_fnm: bool
) -> ScoreConfig:
    if uses_bundled_detector:
        scale, offset = _DETECTOR_SCALE_AND_OFFSET
        score = replace(
            score,
            bias=score.bias + score.detector * offset,
            detector=score.detector * scale,
            assumed=(score.assumed - offset) / scale,
        )
    if uses_bundled_fnm:
        scale, offset = _FNM_SCALE_AND_OFFSET
        score = replace(score, bias=score.bias + score.fnm * offset, fnm=score.fnm * scale)
    return score
