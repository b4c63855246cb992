"""The latents of a pretrained autoencoder. Outside, the items are 8-bit pictures."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from driftlab.runtime.errors import DriftlabError, require
from driftlab.runtime.hardware import has_native_bf16
from driftlab.spaces.pixels import ImageSpace
from driftlab.spaces.space import Exhibit, Space

ITEMS_MEASURED = 16


@cache
def _load(name: str) -> tuple[Any, str]:
    """The autoencoder, and a digest of its weights."""
    try:
        from diffusers import AutoencoderKL

        network: Any = AutoencoderKL.from_pretrained(
            name, use_safetensors=True, low_cpu_mem_usage=False
        )
    except ImportError as error:
        raise DriftlabError("space=latent needs diffusers: pip install diffusers") from error
    except Exception as error:  # the Hub's client raises many kinds
        raise DriftlabError(
            f"The autoencoder {name} could not be loaded ({str(error).splitlines()[0][:200]}). "
            "space.autoencoder takes the Hugging Face id or the folder of an AutoencoderKL."
        ) from error
    digest = hashlib.sha256()
    for _, weights in sorted(network.state_dict().items()):
        digest.update(weights.contiguous().numpy().data)
    network.eval().requires_grad_(False).to(memory_format=torch.channels_last)
    return network, digest.hexdigest()[:16]


@dataclass
class LatentSpace(Space):
    autoencoder: str
    digest: str
    pixel_shape: tuple[int, ...]
    shape: tuple[int, ...]
    mean: list[float]  # of each latent channel
    std: list[float]

    layout = "nhwc"
    pictured = 16
    decoding_cost = 200

    def __post_init__(self) -> None:
        self.pixel_shape, self.shape = tuple(self.pixel_shape), tuple(self.shape)
        self._network, digest = _load(self.autoencoder)
        require(
            digest == self.digest,
            f"The weights of {self.autoencoder} are not those that this model was trained with.",
        )

    @property
    def plain(self) -> ImageSpace:
        return ImageSpace(self.pixel_shape)

    def encode(self, items: Tensor) -> Tensor:
        pixels = self.plain.encode(items).expand(-1, self._network.config.in_channels, -1, -1)
        latents = self._in_batches(lambda x: self._network.encode(x).latent_dist.mode(), pixels)
        mean, std = self._moments(latents)
        return ((latents - mean) / std).contiguous()

    def decode(self, x: Tensor) -> Tensor:
        mean, std = self._moments(x)
        pixels = self._in_batches(lambda z: self._network.decode(z).sample, x * std + mean)
        require(pixels.isfinite().all(), "The autoencoder's pictures are not finite.")
        return self.plain.decode(pixels.mean(1, True) if self.pixel_shape[0] == 1 else pixels)

    def region(self, mask: Tensor) -> Tensor:
        touched = mask.any(3)[:, None].float()
        return torch.nn.functional.adaptive_max_pool2d(touched, self.shape[1:]) > 0

    def log_volume(self, items: Tensor) -> Tensor:
        raise DriftlabError("A latent model gives no likelihood: its decoder has no inverse.")

    def picture(self, exhibit: Exhibit) -> Image.Image:
        return self.plain.picture(exhibit)

    def draw(self, axes: Any, item: np.ndarray, like: np.ndarray) -> None:
        self.plain.draw(axes, item, like)

    def describe(self) -> str:
        return f"{self.plain.describe()}, in the latents {self.shape} of {self.autoencoder}"

    def _moments(self, like: Tensor) -> Tensor:
        return torch.tensor([self.mean, self.std], device=like.device)[..., None, None]

    @torch.no_grad()
    def _in_batches(self, function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
        """An autoencoder takes thousands of bytes for each pixel."""
        self._network.to(x.device)
        size = max(
            (2**21 if x.is_cuda else 2**15) // (self.pixel_shape[1] * self.pixel_shape[2]), 1
        )
        with torch.autocast(x.device.type, torch.bfloat16, enabled=has_native_bf16(x.device)):
            batches = x.contiguous(memory_format=torch.channels_last).split(size)
            return torch.cat([function(batch).float() for batch in batches])


def latents_of(space: Space, items: Tensor, autoencoder: str) -> LatentSpace:
    """Standardised by the first few items."""
    network, digest = _load(autoencoder)
    factor = 2 ** (len(network.config.block_out_channels) - 1)
    require(
        space.is_bounded and space.shape[0] in (1, network.config.in_channels),
        f"space=latent takes grey or RGB pictures, and the data are {space.describe()}.",
    )
    require(
        all(side % factor == 0 for side in space.sides),
        f"{autoencoder} needs a data.size that is a multiple of {factor}, not {space.sides}.",
    )
    shape = (network.config.latent_channels, *(side // factor for side in space.sides))
    raw = LatentSpace(autoencoder, digest, space.shape, shape, [0.0], [1.0])
    std, mean = torch.std_mean(raw.encode(items[:ITEMS_MEASURED]), (0, 2, 3), correction=0)
    return LatentSpace(
        autoencoder, digest, space.shape, shape, mean.tolist(), std.clamp(1e-6).tolist()
    )
