"""The axes of measurements: n counts items, c is channels, and l, d, h and w are space or time."""

from typing import Any

LAYOUTS = ("nl", "ncl", "nlc", "nhw", "nchw", "nhwc", "ndhw", "ncdhw", "ndhwc")


def channels_first(items: Any, layout: str) -> Any:
    """A view of an array or a tensor."""
    if "c" not in layout:
        return items[:, None]
    for axis in range(layout.index("c"), 1, -1):
        items = items.swapaxes(axis, axis - 1)
    return items


def in_layout(items: Any, layout: str) -> Any:
    """The inverse of `channels_first`."""
    if "c" not in layout:
        return items[:, 0]
    for axis in range(1, layout.index("c")):
        items = items.swapaxes(axis, axis + 1)
    return items


def sides_of(shape: tuple[int, ...], layout: str) -> tuple[int, ...]:
    return tuple(size for size, axis in zip(shape, layout, strict=True) if axis not in "nc")
