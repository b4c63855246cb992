"""A diffusers UNet2DModel behind our network interface."""

from typing import Any

import torch
from torch import Tensor, nn

from driftlab.runtime.errors import DriftlabError, require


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
        self.timesteps = timesteps
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, x: Tensor, time: Tensor, condition: None = None) -> Tensor:
        index = time * self.timesteps - 1  # entry i of the table lies at t = (i + 1) / timesteps
        x = x.contiguous(memory_format=torch.channels_last)
        return self.unet(x, index).sample.contiguous()
