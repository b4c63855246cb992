"""Lightning loggers. Lightning numbers updates from 0, and these show the count of updates made."""

from driftlab.loggers.csv import Csv
from driftlab.loggers.shield import shielded
from driftlab.loggers.tensorboard import TensorBoard
from driftlab.loggers.wandb import Wandb
