"""Time grids and solvers, in plain PyTorch. A sampler sees a denoiser, never a method."""

from driftlab.samplers.ancestral import DDIM, DDPM, SDE, RePaint
from driftlab.samplers.automatic import Automatic, Converged
from driftlab.samplers.consistency import Consistency
from driftlab.samplers.fitted import Fitted
from driftlab.samplers.grids import time_grid
from driftlab.samplers.likelihood import invert, log_likelihood
from driftlab.samplers.mean_flow import MeanFlow
from driftlab.samplers.multistep import DPMPlusPlus, UniPC
from driftlab.samplers.ode import Dopri5, Euler, Heun, Midpoint
from driftlab.samplers.sampler import Sampler
