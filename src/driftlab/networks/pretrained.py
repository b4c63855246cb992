"""A diffusers UNet2DModel behind our network interface."""

from typing import Any

import torch
from torch import Tensor, nn

from driftlab.errors import DriftlabError, require
from driftlab.networks.winograd import Conv3x3


class DiffusersUNet(nn.Module):
    def __init__(
        self, shape: tuple[int, ...], num_classes: int, config: dict[str, Any], timesteps: int
    ) -> None:
        super().__init__()
        try:
            from diffusers import UNet2DModel
        except ImportError as error:
            raise DriftlabError("This model needs diffusers: pip install diffusers") from error
        require(not num_classes, "A diffusers model cannot be given classes here.")
        self.unet = UNet2DModel.from_config(config)
        for name, layer in list(self.unet.named_modules()):
            if isinstance(layer, nn.Conv2d) and (layer.stride, layer.padding) == ((1, 1), (1, 1)):
                self.unet.set_submodule(name, Conv3x3(layer.in_channels, layer.out_channels))
        self.timesteps = timesteps
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, x: Tensor, time: Tensor, label: Tensor | None = None) -> Tensor:
        index = time * self.timesteps - 1  # entry i of the table lies at t = (i + 1) / timesteps
        x = x.contiguous(memory_format=torch.channels_last)
        return self.unet(x, index).sample.contiguous()
