import torch

from training.engine.optimizer import orthogonalize


def test_orthogonalize_equalizes_singular_values_and_keeps_vectors():
    matrix = torch.randn(40, 8, generator=torch.Generator().manual_seed(0)) * torch.arange(1, 9)
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    singular_values = left.T @ orthogonalize(matrix) @ right.T
    torch.testing.assert_close(singular_values, singular_values.diag().diag(), atol=1e-3, rtol=0)
    assert ((singular_values.diag() - 1).abs() < 0.35).all()
