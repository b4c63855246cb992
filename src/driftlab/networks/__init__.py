"""A network is built from (shape, num_classes), and maps (x, time, condition) to one like x."""

from driftlab.networks.choice import by_shape
from driftlab.networks.mlp import MLP
from driftlab.networks.transformer import Transformer
from driftlab.networks.unet import UNet
