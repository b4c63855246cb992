"""3 x 3 convolutions in a quarter of the multiplications, for a CPU in float32.

This is Winograd's F(4 x 4, 3 x 3) (Lavin and Gray): a 6 x 6 tile and the kernel are evaluated as
polynomials at 6 x 6 points, multiplied there, and interpolated back to 4 x 4 outputs. Each
transform is one sparse matrix, which pads, cuts tiles and mixes them in a single pass.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.grad import conv2d_input, conv2d_weight

from driftlab.networks.attention import is_transformed
from driftlab.networks.layers import Upsample

MIN_CHANNELS = 40  # a harmonic mean; narrower layers spend more on the transforms than they save
MIN_PIXELS = 512  # of the batch, to repay transforming the kernel
MIN_FILL = 0.75  # the share of the tiles that the image must cover
PIXELS_AT_ONCE = 4096  # enough for a fast matrix product, and few enough to stay in cache


def _evaluation(terms: int) -> Tensor:
    """Of a polynomial's coefficients, at five points that keep rounding small, and at infinity."""
    points = torch.tensor([0, 2 / 3, -2 / 3, 3 / 2, -3 / 2], dtype=torch.float64)
    return torch.cat([torch.vander(points, terms, increasing=True), torch.eye(terms)[-1:]])


def _in_two_dimensions(matrix: Tensor) -> Tensor:
    return torch.kron(matrix.contiguous(), matrix.contiguous()).round(decimals=12).float()


TILE = _in_two_dimensions(torch.linalg.inv(_evaluation(6)).T)
KERNEL = _in_two_dimensions(_evaluation(3))
OUTPUT = _in_two_dimensions(_evaluation(4))


class _Sparse:
    """A sparse matrix, to be applied to the rows of a dense one."""

    def __init__(
        self, rows: Tensor, columns: Tensor, values: Tensor, shape: tuple[int, int]
    ) -> None:
        order, (height, self.width) = rows.argsort(stable=True), shape
        self.columns, self.values = columns[order].int(), values[order]
        self.offsets = nn.functional.pad(rows.bincount(minlength=height).cumsum(0), (1, 0)).int()

    def __call__(self, x: Tensor) -> Tensor:
        # This is twice as fast as the product of torch.sparse.
        return nn.functional.embedding_bag(
            self.columns,
            x.detach().reshape(self.width, -1),
            self.offsets,
            mode="sum",
            per_sample_weights=self.values,
            include_last_offset=True,
        )


class _Transform:
    """Takes each block of rows to 36 points. In `blocks`, -1 stands for a row of zeros."""

    def __init__(self, matrix: Tensor, blocks: Tensor) -> None:
        block, point, place = ((blocks[:, None] >= 0) & (matrix != 0)).nonzero().T
        rows, values = blocks[block, place], matrix[point, place]
        shape = (36 * len(blocks), int(blocks.max()) + 1)
        self._there = _Sparse(block * 36 + point, rows, values, shape)  # a block stays in cache
        self.transposed = _Sparse(rows, point * len(blocks) + block, values, shape[::-1])

    def __call__(self, x: Tensor) -> Tensor:
        """As (36, blocks, channels), which is also what `transposed` takes."""
        return self._there(x).unflatten(0, (-1, 36)).transpose(0, 1)


@lru_cache(maxsize=64)
def _image_transforms(images: int, height: int, width: int) -> tuple[_Transform, _Transform]:
    """From the input's pixels to the tiles' points, and from the output's pixels to the same."""
    pixels = torch.arange(images * height * width).view(images, height, width)
    padded = nn.functional.pad(pixels, (1, 1 + -width % 4, 1, 1 + -height % 4), value=-1)
    tiles = padded.unfold(1, 6, 4).unfold(2, 6, 4).flatten(0, 2)
    return _Transform(TILE, tiles.flatten(1)), _Transform(OUTPUT, tiles[:, 1:5, 1:5].flatten(1))


@lru_cache
def _kernel_transform(outputs: int) -> _Transform:
    return _Transform(KERNEL, torch.arange(9 * outputs).view(outputs, 9))


def _kernels(weight: Tensor) -> Tensor:
    return _kernel_transform(len(weight))(weight.permute(0, 2, 3, 1))


def _pieces(*batches: Tensor) -> Iterator[tuple[Tensor, ...]]:
    """The batches side by side in NHWC order, a few images at a time."""
    images = max(PIXELS_AT_ONCE // batches[0][0, 0].numel(), 1)
    return zip(*(x.permute(0, 2, 3, 1).split(images) for x in batches), strict=True)


def _empty(like: Tensor, channels: int) -> Tensor:
    shape = (len(like), channels, *like.shape[2:])
    return torch.empty(shape, dtype=like.dtype, memory_format=torch.channels_last)


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        context.save_for_backward(x, weight)
        y, kernels = _empty(x, len(weight)), _kernels(weight).mT
        for source, target in _pieces(x, y):
            tile, output = _image_transforms(*source.shape[:3])
            result = output.transposed(torch.bmm(tile(source), kernels))
            torch.add(result.view(target.shape), bias, out=target)
        return y

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = context.saved_tensors
        if torch.is_grad_enabled() or is_transformed(gradient):  # to be differentiated in turn
            return (
                conv2d_input(x.shape, weight, gradient, padding=1),
                conv2d_weight(x, weight.shape, gradient, padding=1),
                gradient.sum((0, 2, 3)),
            )
        trains, kernels = any(context.needs_input_grad[1:]), _kernels(weight)
        for_x, for_kernels = _empty(x, x.shape[1]), kernels.new_zeros(kernels.shape)
        for source, piece, target in _pieces(x, gradient, for_x):
            tile, output = _image_transforms(*source.shape[:3])
            points = output(piece)
            target.copy_(tile.transposed(torch.bmm(points, kernels)).view(target.shape))
            if trains:
                for_kernels.baddbmm_(points.mT, tile(source))
        if not trains:
            return for_x, None, None
        for_weight = _kernel_transform(len(weight)).transposed(for_kernels)
        for_weight = for_weight.view(len(weight), 3, 3, -1).permute(0, 3, 1, 2)
        return for_x, for_weight, gradient.sum((0, 2, 3))


def _pays(layer: nn.Module, x: Tensor, magnification: int = 1) -> bool:
    height, width = (magnification * side for side in x.shape[2:])
    return (
        x.is_cpu
        and x.dtype == torch.float32
        and not (torch.is_autocast_enabled("cpu") or torch.compiler.is_compiling())
        and height * width >= MIN_FILL * (height + -height % 4) * (width + -width % 4)
        and len(x) * height * width >= MIN_PIXELS
        and not is_transformed(x, *layer.parameters())
    )


class _Conv2d(nn.Conv2d):
    def forward(self, x: Tensor) -> Tensor:
        if x.ndim == 4 and _pays(self, x):
            return _Convolution.apply(x, self.weight, self.bias)
        return super().forward(x)


class _Upsample(Upsample):
    def forward(self, x: Tensor) -> Tensor:
        if _pays(self, x, magnification=2):
            doubled = nn.functional.interpolate(x, scale_factor=2)
            return _Convolution.apply(doubled, self.weight, self.bias)
        return super().forward(x)


def swap_in(network: nn.Module) -> nn.Module:
    """Let the wide 3 x 3 convolutions of any network take the fast way, whenever that pays."""
    layer: Any
    for layer in network.modules():
        is_plain = type(layer) is nn.Conv2d and (
            layer.stride == layer.padding == layer.dilation == (1, 1)
            and (layer.groups, layer.padding_mode) == (1, "zeros")
            and layer.bias is not None
        )
        if is_plain or type(layer) is Upsample:
            outputs, inputs, *kernel = layer.weight.shape
            if kernel == [3, 3] and 2 / (1 / inputs + 1 / outputs) >= MIN_CHANNELS:
                layer.__class__ = _Conv2d if is_plain else _Upsample
    return network
