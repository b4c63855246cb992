"""From signals, images or volumes to tokens and back, and where each token lies."""

import math

import torch
from torch import Tensor, nn


def patch_size(sides: tuple[int, ...], max_tokens: int) -> int:
    """The smallest power of 2 that gives no more tokens."""
    patch = 1
    while math.prod(-(-side // patch) for side in sides) > max_tokens:
        patch *= 2
    return patch


def to_tokens(x: Tensor, patch: int) -> Tensor:
    """(batch, channels, ...) becomes (batch, tokens, values). The far edges are padded."""
    dimensions = x.ndim - 2
    padding = [amount for side in x.shape[:1:-1] for amount in (0, -side % patch)]
    x = nn.functional.pad(x, padding) if any(padding) else x
    for axis in range(2, 2 + dimensions):
        x = x.unfold(axis, patch, patch)
    return x.movedim(1, dimensions + 1).flatten(1, dimensions).flatten(2)


def from_tokens(tokens: Tensor, shape: tuple[int, ...], patch: int) -> Tensor:
    """Each token paints twice its patch along every axis, so that neighbours blend with no seam."""
    channels, *sides = shape
    windows = [size for _ in sides for size in (2, patch)]
    x = tokens.view(len(tokens), *(-(-side // patch) for side in sides), *windows, channels)
    for axis, side in enumerate(sides, 1):
        # The next axis of the window always follows the axes of the grid.
        halves = x.movedim(len(sides) + 2, axis + 1).unbind(len(sides) + 2)
        after = [0, 0] * (halves[0].ndim - axis - 1)
        x = nn.functional.pad(halves[0], [*after, 0, 1]) + nn.functional.pad(
            halves[1], [*after, 1, 0]
        )
        x = x.flatten(axis, axis + 1).narrow(axis, patch // 2, side)
    return x.movedim(-1, 1).contiguous()


def rotary_angles(grid: list[int], head_channels: int) -> Tensor:
    """(tokens, head_channels / 2). Each axis turns its own share of the pairs (Su et al.)."""
    pairs = head_channels // 2 // len(grid)
    places = torch.cartesian_prod(*(torch.arange(float(size)) for size in grid)).view(-1, len(grid))
    angles = (places[..., None] * 100 ** -(torch.arange(pairs) / pairs)).flatten(1)
    return nn.functional.pad(angles, (0, head_channels // 2 - angles.shape[1]))
