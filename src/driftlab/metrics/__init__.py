"""Scores, each with the protocol under which it was measured."""

from driftlab.metrics.metric import Metric, Score, score_series
from driftlab.metrics.nll import NLL
from driftlab.metrics.sample_quality import Dinov2Quality, FidQuality, PixelQuality
