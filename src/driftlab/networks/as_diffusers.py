"""Our UNet as diffusers' UNet2DModel, weight for weight."""

import copy
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from driftlab.networks.layers import SelfAttention
from driftlab.networks.pretrained import DiffusersUNet
from driftlab.networks.unet import Stage, UNet
from driftlab.runtime.errors import require

BLOCK_NAMES = {"shift": "time_emb_proj", "skip": "conv_shortcut"}
TIME_TOLERANCE = 1e-3


def as_unet_2d(network: nn.Module, shape: tuple[int, ...], timesteps: Tensor, times: Tensor) -> Any:
    """At each of diffusers' `timesteps`, it does what the network does at the matching time."""
    if isinstance(network, DiffusersUNet):
        unet = copy.deepcopy(network.unet)
        kind = unet.config.time_embedding_type
        require(kind == "positional", f"its time embedding is {kind}")
        wanted = unet.time_proj(times * network.timesteps - 1)
    else:
        require(
            isinstance(network, UNet),
            f"it is a {type(network).__name__}. Train a UNet, such as model=small",
        )
        assert isinstance(network, UNet)
        unet, wanted = _converted(network, shape), network.conditioning.sinusoids(times.float())

    # Our sinusoids differ from diffusers' in scale and phase, but are linear in them.
    given = unet.time_proj(timesteps).double()
    mixing = torch.linalg.pinv(given, rtol=1e-5) @ wanted.double()
    require(
        (given @ mixing - wanted).abs().max() < TIME_TOLERANCE,
        "its sinusoids of time lie between diffusers'. Train with model.channels a multiple of 8, "
        "and model.time_scale a power of 10",
    )
    first = unet.time_embedding.linear_1
    first.weight.data = (first.weight.double() @ mixing.T).float()
    return unet.to(memory_format=torch.contiguous_format)


def _converted(network: UNet, shape: tuple[int, ...]) -> Any:
    from diffusers import UNet2DModel

    down, up = _levels(network)
    widths = [level[0].block.norm2.num_channels for level in down]
    layers = list(network.modules())
    groups = {layer.num_groups for layer in layers if isinstance(layer, nn.GroupNorm)}
    heads = {a.qkv.in_features // a.heads for a in layers if isinstance(a, SelfAttention)}
    for holds, reason in (
        (network.spectral is None, "it has model.spectral_skip"),
        (len(groups) == 1, "its norms differ in their groups. Train with model.equal_groups=true"),
        (len(heads) == 1, "its attention heads differ in width"),
        (widths[0] == network.stem.out_channels, "model.multipliers does not begin with 1"),
        (
            all(side % network.coarsest == 0 for side in shape[1:]),
            f"its size is not a multiple of {network.coarsest}",
        ),
    ):
        require(holds, reason)
    kinds = ["Attn" * len(level[0].after) for level in down]
    unet: Any = UNet2DModel(
        sample_size=shape[1] if shape[1] == shape[2] else (shape[1], shape[2]),
        in_channels=shape[0],
        out_channels=shape[0],
        block_out_channels=tuple(widths),
        down_block_types=tuple(f"{kind}DownBlock2D" for kind in kinds),
        up_block_types=tuple(f"{kind}UpBlock2D" for kind in reversed(kinds)),
        layers_per_block=len(down[0]),
        attention_head_dim=heads.pop(),
        norm_num_groups=groups.pop(),
    )
    unet.load_state_dict(dict(_weights(network, down, up)))
    return unet


def _levels(network: UNet) -> tuple[list[list[Any]], list[list[Any]]]:
    """The stages of each level, on the way down and on the way up."""
    stages, count = [s for s in network.down if isinstance(s, Stage)], network.coarsest.bit_length()

    def split(layers: list[Any]) -> list[list[Any]]:
        size = len(layers) // count
        return [layers[level * size : (level + 1) * size] for level in range(count)]

    return split(stages), split(list(network.up))


def _weights(
    network: UNet, down: list[list[Any]], up: list[list[Any]]
) -> Iterator[tuple[str, Tensor]]:
    layers: dict[str, nn.Module] = {
        "conv_in": network.stem,
        "time_embedding.linear_1": network.conditioning.time[0],
        "time_embedding.linear_2": network.conditioning.time[2],
        "conv_norm_out": network.head[0],
        "conv_out": network.head[2],
    }
    for index, layer in enumerate(each for each in network.down if not isinstance(each, Stage)):
        layers[f"down_blocks.{index}.downsamplers.0.conv"] = layer
    levels = {"mid_block": list(network.middle)}
    for side, its_levels in {"down": down, "up": up}.items():
        levels |= {f"{side}_blocks.{index}": level for index, level in enumerate(its_levels)}
    for level, stages in levels.items():
        for index, stage in enumerate(stages):
            for name, layer in stage.block.named_children():  # type: ignore[union-attr]
                layers[f"{level}.resnets.{index}.{BLOCK_NAMES.get(name, name)}"] = layer
            for layer in stage.after:  # type: ignore[union-attr]
                if not isinstance(layer, SelfAttention):
                    layers[f"{level}.upsamplers.0.conv"] = layer
                    continue
                place = f"{level}.attentions.{index}"
                layers |= {f"{place}.group_norm": layer.norm, f"{place}.to_out.0": layer.out}
                for name, value in layer.qkv.state_dict().items():
                    for letter, part in zip("qkv", value.chunk(3), strict=True):
                        yield f"{place}.to_{letter}.{name}", part
    for place, layer in layers.items():
        yield from layer.state_dict(prefix=f"{place}.").items()
