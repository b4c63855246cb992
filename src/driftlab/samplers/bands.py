"""Frequency bands of an image. A flow treats coarse and fine detail very differently."""

import math

import torch
from torch import Tensor

FIRST_EDGE = 2.5  # in half cycles across the image
EDGE_RATIO = 1.7


def _cosine_basis(size: int, device: torch.device) -> Tensor:
    k = torch.arange(size, dtype=torch.float64, device=device)
    return torch.nn.functional.normalize(torch.cos(math.pi / size * k[:, None] * (k + 0.5)))


class Bands:
    """An orthonormal cosine transform, with a band for each coefficient. Vectors have one band."""

    def __init__(self, like: Tensor) -> None:
        self.shape, self.dtype = like.shape[1:], like.dtype
        self.bases = []
        self.index = torch.zeros(self.shape, dtype=torch.long, device=like.device)
        if like.ndim == 4:
            self.bases = [_cosine_basis(size, like.device) for size in self.shape]
            _, height, width = self.shape
            radius = torch.arange(height)[:, None].float().hypot(torch.arange(width).float())
            edges = FIRST_EDGE * EDGE_RATIO ** torch.arange(12)
            ring = torch.bucketize(radius, edges[edges < 0.8 * max(height, width)])
            self.index[:] = ring.to(like.device)
            self.index[1:] += int(ring.max()) + 1  # channel 0 is now brightness, the rest colour
        self.index = self.index.flatten()
        self.count = int(self.index.max()) + 1

    def split(self, x: Tensor) -> Tensor:
        """The float64 coefficients of a batch, as (batch, coefficients)."""
        x = x.double()
        if self.bases:
            channels, rows, columns = self.bases
            x = torch.einsum("kc,bchw->bkhw", channels, rows @ x @ columns.T)
        return x.flatten(1)

    def merge(self, coefficients: Tensor) -> Tensor:
        x = coefficients.unflatten(1, self.shape)
        if self.bases:
            channels, rows, columns = self.bases
            x = rows.T @ torch.einsum("kc,bkhw->bchw", channels, x) @ columns
        return x.to(self.dtype)

    def gram(self, vectors: Tensor) -> Tensor:
        """The inner products of (vectors, batch, coefficients), as (bands, vectors, vectors)."""
        parts = (vectors[..., self.index == band].flatten(1) for band in range(self.count))
        return torch.stack([part @ part.T for part in parts])
