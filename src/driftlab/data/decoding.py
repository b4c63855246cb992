"""One image file to pixels, as a viewer shows it."""

import io
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageOps

DEEP_GREY_MODES = ("I", "I;16", "I;16L", "I;16B", "F")


def fit(image: Image.Image, size: tuple[int, ...]) -> Image.Image:
    """Scale to cover (height, width), and crop the centre."""
    return ImageOps.fit(image, (size[1], size[0]), Image.Resampling.BICUBIC)


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips deep greys to white, where a viewer scales them."""
    values = np.asarray(image)
    white = 1.0 if image.mode == "F" else 65535.0
    if not 0 <= values.min() <= values.max() <= white:
        raise ValueError(f"its values fall outside 0 to {white:g}")
    grey = Image.fromarray(np.rint(values * (255 / white)).astype(np.uint8))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(values != image.info["transparency"]).convert("L"))
    return grey


def decode(path: Path | io.BytesIO, size: tuple[int, ...]) -> np.ndarray:
    """uint8 sRGB of shape (height, width, 3): upright, and with transparency over white."""
    with Image.open(path) as file:
        file.draft(None, (2 * max(size),) * 2)  # a JPEG decodes far faster at a reduced scale
        image = ImageOps.exif_transpose(file)
    profile = image.info.get("icc_profile")
    if image.mode in DEEP_GREY_MODES:
        image = _to_eight_bits(image)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = fit(image if image.mode in ("CMYK", "L") else image.convert("RGB"), size)
    if profile:
        with suppress(ImageCms.PyCMSError):  # viewers also pass over a broken profile
            srgb = ImageCms.createProfile("sRGB")
            image = (
                ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB")
                or image
            )
    return np.asarray(image.convert("RGB"))
