import pytest
import torch

from training.config import AugmentationConfig
from training.transforms.photometry import NOISE_FIELD_STD, make_noise_field, sample_photometry
from training.transforms.rng import Rng


@pytest.mark.parametrize("coarse_noise", [0, 1])
def test_coarse_noise_correlates_neighbors_at_same_deviation(coarse_noise):
    config = AugmentationConfig(coarse_noise=coarse_noise)
    offsets = sample_photometry(Rng(torch.device("cpu")), config, torch.zeros(16)).noise_offsets
    field = make_noise_field(128).float()
    for column, row in offsets.tolist():
        noise = field[row : row + 128, column : column + 128, 0]
        assert noise.shape == (128, 128)
        assert noise.std() == pytest.approx(NOISE_FIELD_STD, rel=0.1)
        assert ((noise[1:] * noise[:-1]).mean() / noise.var() > 0.2) == bool(coarse_noise)
