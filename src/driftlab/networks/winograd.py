"""Wide 3 x 3 convolutions in a quarter of the multiplications, for a CPU in float32.

This is Winograd's F(4 x 4, 3 x 3) (Lavin and Gray): a 6 x 6 tile and the kernel are evaluated as
polynomials at 6 x 6 points, multiplied there, and interpolated back to 4 x 4 outputs.
"""

from typing import Any

import torch
from torch import Tensor, nn

MIN_CHANNELS = 128  # narrower layers spend more on the transforms than they save
MIN_PIXELS = 1024  # of the batch, to repay transforming the kernel
PIXELS_AT_ONCE = 2048  # so that the intermediates stay in cache


def _evaluation(terms: int) -> Tensor:
    """Of a polynomial's coefficients, at five points that keep rounding small, and at infinity."""
    points = torch.tensor([0, 2 / 3, -2 / 3, 3 / 2, -3 / 2], dtype=torch.float64)
    return torch.cat([torch.vander(points, terms, increasing=True), torch.eye(terms)[-1:]])


def _in_two_dimensions(matrix: Tensor) -> Tensor:
    return torch.kron(matrix.contiguous(), matrix.contiguous()).float()


TILE = _in_two_dimensions(torch.linalg.inv(_evaluation(6)).T)
KERNEL = _in_two_dimensions(_evaluation(3))
OUTPUT = _in_two_dimensions(_evaluation(4).T)


def _pieces(x: Tensor) -> tuple[Tensor, ...]:
    """A batch in NHWC order, a few images at a time."""
    return x.permute(0, 2, 3, 1).split(max(PIXELS_AT_ONCE // (x.shape[2] * x.shape[3]), 1))


def _tiles(x: Tensor) -> Tensor:
    """NHWC images as transformed, overlapping tiles: (36, tiles, channels)."""
    windows = nn.functional.pad(x, (0, 0, 1, 1, 1, 1)).unfold(1, 6, 4).unfold(2, 6, 4)
    return (TILE @ windows.permute(4, 5, 0, 1, 2, 3).reshape(36, -1)).view(36, -1, x.shape[3])


def _blocks(y: Tensor) -> Tensor:
    """A view of NHWC images as (4, 4, images, rows, columns, channels)."""
    return y.unflatten(2, (-1, 4)).unflatten(1, (-1, 4)).permute(2, 4, 0, 1, 3, 5)


def _kernels(weight: Tensor, transform: Tensor) -> Tensor:
    """As (36, outputs, inputs)."""
    return (transform @ weight.permute(2, 3, 0, 1).reshape(9, -1)).view(36, *weight.shape[:2])


def _convolve(x: Tensor, kernels: Tensor, bias: Tensor) -> Tensor:
    y = x.new_empty(len(x), *x.shape[2:], len(bias))
    for source, target in zip(
        _pieces(x), map(_blocks, _pieces(y.permute(0, 3, 1, 2))), strict=True
    ):
        result = OUTPUT @ torch.bmm(_tiles(source), kernels).view(36, -1)
        torch.add(result.view(target.shape), bias, out=target)
    return y.permute(0, 3, 1, 2).detach()  # not a view, so that callers may add to it in place


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        context.save_for_backward(x, weight)
        return _convolve(x, _kernels(weight, KERNEL).mT, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = context.saved_tensors
        outputs, inputs = weight.shape[:2]
        for_x = _convolve(gradient, _kernels(weight, KERNEL.flip(1)), x.new_zeros(inputs))
        if not any(context.needs_input_grad[1:]):
            return for_x, None, None
        for_kernels = x.new_zeros(36, outputs, inputs)
        for source, piece in zip(_pieces(x), _pieces(gradient), strict=True):
            spread = (OUTPUT.T @ _blocks(piece).reshape(16, -1)).view(36, -1, outputs)
            for_kernels.baddbmm_(spread.mT, _tiles(source))
        for_weight = (KERNEL.T @ for_kernels.view(36, -1)).view(3, 3, outputs, inputs)
        return for_x, for_weight.permute(2, 3, 0, 1), gradient.sum((0, 2, 3))


class Conv3x3(nn.Conv2d):
    """Takes the fast way where that pays, and is otherwise the plain convolution."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        batch, _, height, width = x.shape
        pays = (
            x.is_cpu
            and x.dtype == torch.float32
            and not (torch.is_autocast_enabled("cpu") or torch.compiler.is_compiling())
            and min(self.in_channels, self.out_channels) >= MIN_CHANNELS
            and height % 4 == width % 4 == 0
            and batch * height * width >= MIN_PIXELS
        )
        return _Convolution.apply(x, self.weight, self.bias) if pays else super().forward(x)
