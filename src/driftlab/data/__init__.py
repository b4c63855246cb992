"""A data source is a function that returns a Dataset."""

from driftlab.data.arrays import array
from driftlab.data.dataset import Dataset
from driftlab.data.folders import folder
from driftlab.data.hub import hub
from driftlab.data.named import cifar10, fashion_mnist, mnist
from driftlab.data.toy import digits, gaussians, moons, spiral
