"""One LightningModule for each objective."""

from driftlab.objectives.base import Objective
from driftlab.objectives.consistency import ConsistencyTuning
from driftlab.objectives.diffusion import Diffusion
from driftlab.objectives.flow_matching import FlowMatching
from driftlab.objectives.mean_flow import MeanFlow
from driftlab.objectives.optimization import Optimization
