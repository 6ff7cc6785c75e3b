import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from training.transforms.placement import fit_affine


@given(st.integers(0, 2**32))
def test_fit_affine_equals_least_squares_and_inverts(seed):
    points, noise = np.random.default_rng(seed).normal(size=(2, 20, 2))
    targets = points @ ((2, 0.5), (-1, 1)) + 0.1 * noise + 3
    complex_points, complex_targets = (torch.tensor(p @ (1, 1j))[None] for p in (points, targets))
    placement = fit_affine(complex_points, complex_targets)
    expected = np.linalg.lstsq(np.c_[points, np.ones(20)], targets)[0].T
    np.testing.assert_allclose(placement.to_matrices()[0], expected, atol=1e-9)
    torch.testing.assert_close(
        placement.invert().apply(placement.apply(complex_points)), complex_points
    )
