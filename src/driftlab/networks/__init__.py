"""A network is built from (shape, num_classes), and maps (x, time, label) to a tensor like x."""

from driftlab.networks.choice import by_shape
from driftlab.networks.mlp import MLP
from driftlab.networks.unet import UNet
