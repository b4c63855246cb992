"""Feature extractors. Each takes items in the data's own units, and works in float32."""

import hashlib
import pickle
import socket
import tempfile
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from driftlab.runtime.errors import DriftlabError, require
from driftlab.spaces import Space

OFFICIAL_INCEPTION_DIGEST = "6726825d"  # the start of its SHA-256, as in the file's own name
WAYS_OUT = "Pass metrics.weights=FILE, or choose another metric: metrics={other}, pixel or none."
MAX_PIXEL_FEATURES = 4096


class Extractor(ABC):
    name: str  # goes into the names of the scores
    weights_digest: str | None = None

    @abstractmethod
    def load(self, space: Space, device: torch.device) -> None:
        """Get ready, or say why not."""

    @abstractmethod
    def __call__(self, items: Tensor) -> Tensor: ...

    def score_names(self) -> tuple[str, str]:
        """Of the Frechet and the kernel distance."""
        return f"fd_{self.name}", f"kd_{self.name}"

    def classifier(self) -> tuple[str, Tensor] | None:
        """For the Inception score: its name, and the weights that turn features into logits."""
        return None

    def _record_weights(self, path: Path) -> None:
        require(path.is_file(), f"metrics.weights: {path} is not a file.")
        with path.open("rb") as file:
            self.weights_digest = hashlib.file_digest(file, "sha256").hexdigest()[:16]

    def _require_pictures(self, space: Space) -> None:
        require(
            space.is_bounded and space.shape[0] in (1, 3),
            f"{type(self).__name__} scores grey or RGB images only. Use metrics=pixel.",
        )


class Pixel(Extractor):
    """Standardised values, with long sides averaged down: to 16 x 16 for a picture."""

    name = "pixel"

    def load(self, space: Space, device: torch.device) -> None:
        self.space = space
        longest = (
            16 if space.is_bounded else (1024 / space.shape[0]) ** (1 / max(len(space.sides), 1))
        )
        self.size: Any = tuple(min(side, max(int(longest), 1)) for side in space.sides)
        features = space.shape[0] * int(np.prod(self.size))
        require(
            features <= MAX_PIXEL_FEATURES,
            f"metrics=pixel takes {MAX_PIXEL_FEATURES} features at most, and this data has "
            f"{features}. Use metrics=none.",
        )

    def __call__(self, items: Tensor) -> Tensor:
        x = self.space.encode(items)
        return (
            torch.nn.functional.interpolate(x, self.size, mode="area").flatten(1)
            if self.size
            else x
        )


class Inception(Extractor):
    """The 2,048 pooled features of the standard FID network, with TensorFlow's resizing."""

    name = "inception"

    def __init__(self, weights: str | None = None) -> None:
        self.weights = weights

    def load(self, space: Space, device: torch.device) -> None:
        from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3

        self._require_pictures(space)
        path = Path(self.weights) if self.weights else self.download()
        self._record_weights(path)
        try:
            # torch-fidelity unpickles any file that it is given, so it gets a copy of the tensors.
            with tempfile.TemporaryFile() as copy:
                torch.save(torch.load(path, map_location="cpu", weights_only=True), copy)
                copy.seek(0)
                network = FeatureExtractorInceptionV3(self.name, ["2048"], copy)
        except (RuntimeError, TypeError, EOFError, pickle.UnpicklingError) as error:
            raise DriftlabError(
                f"{path} does not hold torch-fidelity's Inception weights."
            ) from error
        self.network = network.to(device, memory_format=torch.channels_last)

    def __call__(self, items: Tensor) -> Tensor:
        return self.network(items.permute(0, 3, 1, 2).expand(-1, 3, -1, -1))[0]

    def score_names(self) -> tuple[str, str]:
        if str(self.weights_digest).startswith(OFFICIAL_INCEPTION_DIGEST):
            return "fid", "kid"
        return "fid_unofficial", "kid_unofficial"

    def classifier(self) -> tuple[str, Tensor]:
        return self.score_names()[0].replace("fid", "inception_score"), self.network.fc.weight

    def download(self) -> Path:
        from torch_fidelity.feature_extractor_inceptionv3 import URL_INCEPTION_V3 as url

        path = Path(torch.hub.get_dir(), "checkpoints", Path(url).name)
        if not path.exists():
            socket.setdefaulttimeout(60)
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                torch.hub.download_url_to_file(url, str(path), OFFICIAL_INCEPTION_DIGEST)
            except (OSError, RuntimeError) as error:
                raise DriftlabError(
                    f"The Inception weights could not be downloaded from {url} ({error}).\n"
                    + WAYS_OUT.format(other="dinov2")
                ) from error
            finally:
                socket.setdefaulttimeout(None)
        return path


class Dinov2(Extractor):
    """The class token at 224 x 224, after Pillow's bicubic resize (Stein et al.)."""

    def __init__(self, size: str = "small", weights: str | None = None) -> None:
        self.name = f"dinov2{size[0]}"
        self.architecture = f"vit_{size}_patch14_dinov2.lvd142m"
        self.weights = weights

    def load(self, space: Space, device: torch.device) -> None:
        import timm  # slow to import
        from huggingface_hub import hf_hub_download

        self._require_pictures(space)
        try:
            path = self.weights or hf_hub_download(f"timm/{self.architecture}", "model.safetensors")
            self._record_weights(Path(path))
            overlay = {"file": path}
            network = timm.create_model(
                self.architecture, pretrained=True, pretrained_cfg_overlay=overlay, img_size=224
            )
        except Exception as error:  # the Hub's client and timm raise many kinds
            raise DriftlabError(
                f"The weights of timm/{self.architecture} could not be loaded "
                f"({str(error).splitlines()[0]}).\n" + WAYS_OUT.format(other="fid")
            ) from error
        self.network = network.to(device).eval()
        self.mean = torch.tensor(timm.data.IMAGENET_DEFAULT_MEAN, device=device)
        self.std = torch.tensor(timm.data.IMAGENET_DEFAULT_STD, device=device)

    def __call__(self, items: Tensor) -> Tensor:
        pictures = map(Image.fromarray, items.expand(-1, -1, -1, 3).cpu().numpy())
        resized = np.array([p.resize((224, 224), Image.Resampling.BICUBIC) for p in pictures])
        x = (torch.from_numpy(resized).to(items.device) / 255 - self.mean) / self.std
        return self.network(x.permute(0, 3, 1, 2))
