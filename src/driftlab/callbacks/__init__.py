"""What happens between training steps, as Lightning callbacks."""

from driftlab.callbacks.checkpoints import Checkpoints
from driftlab.callbacks.ema import EMA
from driftlab.callbacks.preview import Preview
from driftlab.callbacks.scoring import Scoring
from driftlab.callbacks.snapshots import Snapshots
