"""placeholder"""
from dataclasses import dataclass
from driftlab.samplers.multistep import UniPC
@dataclass(kw_only=True)
class Fitted(UniPC):
    weights: None = None
