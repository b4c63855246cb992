"""Scores, each with the protocol under which it was measured."""

from driftlab.metrics.metric import Metric, Score
from driftlab.metrics.nll import NLL
from driftlab.metrics.sample_quality import SampleQuality, dinov2, fid, pixel
