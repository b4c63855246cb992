"""The LightningModules."""

from driftlab.objectives.base import Objective
from driftlab.objectives.modules import ConsistencyTuning, Diffusion, FlowMatching
from driftlab.objectives.optimizer import Optimization
