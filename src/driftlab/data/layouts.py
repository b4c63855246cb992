"""What an array's shape and values say about it. Where they do not tell, the user is asked."""

from collections.abc import Sequence

import numpy as np

from driftlab.data.dataset import chunks
from driftlab.runtime.errors import require
from driftlab.spaces.layouts import LAYOUTS, sides_of

USUAL_CHANNELS = (1, 3, 4)
PICTURE_LAYOUTS = ("nhw", "nchw", "nhwc")
PICTURE_RANGES = ((0, 1), (-1, 1), (0, 255))
ROUNDING = 1e-3  # how far floats may stray outside their range
LEVEL_ROUNDING = 0.07  # and from an 8-bit level, as float16 does


def choices_for(shape: tuple[int, ...]) -> list[str]:
    return [layout for layout in LAYOUTS if len(layout) == len(shape)]


def _is_plausible(shape: tuple[int, ...], layout: str) -> bool:
    sides = sides_of(shape, layout)
    if "c" not in layout:
        is_even = max(sides) <= 2 * min(sides)
        return layout == "nhw" and is_even and (min(sides) > 4 or max(sides) == min(sides))
    channels, side = shape[layout.index("c")], min(sides)
    if len(sides) == 1:
        return (channels <= 4 and side > 2 * channels) or (channels <= 16 and side >= 8 * channels)
    return channels <= min(8, side // 2) or (channels in USUAL_CHANNELS and side > channels)


def layout_of(shape: tuple[int, ...], stated: str | None, are_pictures: bool) -> str:
    choices = choices_for(shape)
    if stated:
        require(stated in choices, f"For shape {shape}, data.layout is {' or '.join(choices)}.")
        return stated
    plausible = [layout for layout in choices if _is_plausible(shape, layout)]
    if are_pictures:
        usual = (name for name in PICTURE_LAYOUTS if name in choices)
        plausible = [
            n for n in usual if "c" not in n or shape[n.index("c")] in USUAL_CHANNELS
        ] or plausible
    require(
        len(plausible) == 1,
        f"Shape {shape} does not tell what its axes are. Pass data.layout={' or '.join(choices)}, "
        "where c is the channels, l a signal's length, and d, h and w depth, height and width.",
    )
    return plausible[0]


def plain_picture_range(items: np.ndarray) -> Sequence[float] | None:
    """Black and white, if the values are 8-bit levels in one of the usual scalings."""
    low, high = float(items.min()), float(items.max())
    for black, white in PICTURE_RANGES:
        if (
            black - ROUNDING <= low
            and high <= white + ROUNDING
            and high - low > (white - black) / 8
        ):
            # Other whole numbers below 256 are as likely to be counts.
            is_colour = items.ndim == 4 and 3 in (items.shape[1], items.shape[3])
            if white == 255 and not (high == 255 or (is_colour and high > 127)):
                continue
            levels = (
                (items[rows].astype(float) - black) * 255 / (white - black)
                for rows in chunks(items)
            )
            if all(np.abs(level - level.round()).max() < LEVEL_ROUNDING for level in levels):
                return black, white
    return None


def picture_range(images: np.ndarray, stated: Sequence[float] | None) -> Sequence[float]:
    """Of an array that is known to hold pictures."""
    low, high = float(images.min()), float(images.max())
    found = f"The images' values run from {low:g} to {high:g}"
    if stated is not None:
        require(len(stated) == 2 and stated[0] < stated[1], "data.value_range is [black,white].")
        inside = stated[0] - ROUNDING <= low and high <= stated[1] + ROUNDING
        require(inside, f"{found}, outside data.value_range.")
        return stated
    if low >= -1 - ROUNDING and high <= 1 + ROUNDING:
        return (0, 1) if low >= -ROUNDING else (-1, 1)
    require(
        low >= 0 and 127 < high <= 255,
        f"{found}, which is not [0, 1], [-1, 1] or [0, 255]. "
        "Say what black and white are: data.value_range=[black,white].",
    )
    return 0, 255


def to_uint8(images: np.ndarray, black: float, white: float) -> np.ndarray:
    result = np.empty(images.shape, np.uint8)
    for rows in chunks(images):
        scaled = (images[rows].astype(np.float64) - black) * (255 / (white - black))
        result[rows] = np.rint(scaled).clip(0, 255)
    return result


def aligned_layout(name: str, shape: tuple[int, ...], sides: tuple[int, ...], like: str) -> str:
    """Of a condition on data with these sides: it has the same, or an equal fraction of each."""

    def fits(layout: str) -> bool:
        own = sides_of(shape, layout)
        return len(own) == len(sides) and tuple(sides[0] // own[0] * side for side in own) == sides

    fitting = sorted(filter(fits, choices_for(shape)), key=lambda layout: layout != like)
    require(
        fitting,
        f"{name} has shape {shape}. It must be one vector for each item, or be aligned with the "
        f"items, whose size is {sides}: the same size, or a whole number of times coarser.",
    )
    return min(fitting, key=lambda layout: shape[layout.index("c")] if "c" in layout else 1)
