"""From the data's own units to the unit-scale space in which a model works, and back."""

from driftlab.spaces.choice import space_of
from driftlab.spaces.conditions import ConditionSpace
from driftlab.spaces.fields import FieldSpace
from driftlab.spaces.latents import LatentSpace, latents_of
from driftlab.spaces.pixels import ImageSpace
from driftlab.spaces.space import Exhibit, Space
from driftlab.spaces.vectors import VectorSpace
