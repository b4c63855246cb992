"""8-bit pictures."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from driftlab.runtime.errors import require
from driftlab.spaces.space import Exhibit, Space

HALF_RANGE = 127.5
GRID_SIDE = 512  # small images are enlarged until the grid is about this wide


@dataclass
class ImageSpace(Space):
    """uint8 (count, height, width, channels) outside; [-1, 1] and channels first inside."""

    shape: tuple[int, ...]

    layout = "nhwc"
    is_bounded = True

    def __post_init__(self) -> None:
        self.shape = tuple(self.shape)

    def encode(self, items: Tensor) -> Tensor:
        outer = self.outer_shape
        require(
            items.dtype == torch.uint8 and items.shape[1:] == outer,
            f"Expected uint8 images of shape (count, {str(outer)[1:]}, "
            f"not {items.dtype} of shape {tuple(items.shape)}.",
        )
        return items.permute(0, 3, 1, 2).contiguous() / HALF_RANGE - 1

    def decode(self, x: Tensor) -> Tensor:
        return ((x + 1) * HALF_RANGE).round().clamp(0, 255).byte().permute(0, 2, 3, 1).contiguous()

    def log_volume(self, items: Tensor) -> Tensor:
        return torch.full((len(items),), math.prod(self.shape) * math.log(HALF_RANGE))

    def dequantized(self, x: Tensor, uniform: Tensor) -> Tensor:
        return x + (uniform - 0.5) / HALF_RANGE

    def likelihood_unit(self) -> tuple[str, float]:
        return "bits per dimension", math.prod(self.shape) * math.log(2)

    def picture(self, exhibit: Exhibit) -> Image.Image:
        if exhibit.conditions:
            return self.side_by_side(exhibit)
        return image_grid(exhibit.samples, exhibit.columns)

    def draw(self, axes: Any, item: np.ndarray, like: np.ndarray) -> None:
        axes.imshow(_as_rgb(item), interpolation="nearest")
        axes.axis("off")

    def describe(self) -> str:
        return f"8-bit pictures of shape {self.outer_shape}"


def _as_rgb(images: np.ndarray) -> np.ndarray:
    """Three channels or more show as colour, and fewer as grey."""
    return images[..., :3] if images.shape[-1] >= 3 else images[..., :1].repeat(3, axis=-1)


def image_grid(images: np.ndarray, columns: int | None = None) -> Image.Image:
    images = _as_rgb(images)
    count, height, width, _ = images.shape
    columns = columns or math.ceil(math.sqrt(count))
    zoom = max(round(GRID_SIDE / (columns * width)), 1)
    pitch_y, pitch_x = zoom * height + 2, zoom * width + 2
    grid = Image.new(
        "RGB", (columns * pitch_x + 2, math.ceil(count / columns) * pitch_y + 2), "white"
    )
    for index, image in enumerate(images):
        row, column = divmod(index, columns)
        enlarged = Image.fromarray(image.repeat(zoom, axis=0).repeat(zoom, axis=1))
        grid.paste(enlarged, (2 + column * pitch_x, 2 + row * pitch_y))
    return grid
