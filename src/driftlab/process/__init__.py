"""The mathematics of training, in plain PyTorch. Time runs from data at 0 to the base at 1."""

from driftlab.process.bases import Annulus, Base, Gaussian, Points
from driftlab.process.batch import Batch
from driftlab.process.conditions import NO_LABEL, Condition, Conditions
from driftlab.process.couplings import Coupling, Entropic, Independent, OptimalTransport, Reflow
from driftlab.process.denoiser import Clipped, Denoiser, Offer
from driftlab.process.exact import ExactDenoiser, GaussianMixture
from driftlab.process.guidance import Guided
from driftlab.process.losses import (
    EdmWeighting,
    MinSnrWeighting,
    VelocityWeighting,
    Weighting,
    flow_matching_loss,
    squared_error,
)
from driftlab.process.method import Method
from driftlab.process.network_denoiser import NetworkDenoiser
from driftlab.process.paths import (
    AffinePath,
    Bridge,
    Linear,
    Path,
    Schedule,
    Trigonometric,
    VarianceExploding,
    VariancePreserving,
    cosine_betas,
    linear_betas,
    per_sample,
)
from driftlab.process.targets import Data, Noise, PreviousStep, Target, V, Velocity
from driftlab.process.times import LogitNormalTimes, LogNormalNoise, Times, UniformTimes
