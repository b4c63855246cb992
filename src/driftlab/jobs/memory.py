"""The largest micro-batch that fits the memory at hand."""

import copy
from dataclasses import replace

import psutil
import torch
from torch import Tensor

from driftlab.inference.model import Model
from driftlab.jobs.rehearsal import network_call
from driftlab.runtime import ranks
from driftlab.samplers import Automatic

MAX_CPU_BYTES = 2**30  # of activations. A CPU gains nothing from a larger batch.
HEADROOM = 1.6  # for the gradients of the activations, and the allocator's waste
COPIES_OF_WEIGHTS = 7  # gradients, the optimiser's state, the average, and the rehearsal's


def _activation_bytes(model: Model, rows: int) -> int:
    """What autograd keeps for the backward pass."""
    sizes = {}

    def note(tensor: Tensor) -> Tensor:
        sizes[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        network_call(model, rows)()
    return sum(sizes.values())


def fitting_micro_batch(model: Model, rows: int) -> int | None:
    """None if all of a rank's rows fit at once."""
    stand_in = replace(model, network=copy.deepcopy(model.network), sampler=Automatic())
    per_item = max(_activation_bytes(stand_in, 3) - _activation_bytes(stand_in, 2), 1)
    weights = COPIES_OF_WEIGHTS * sum(parameter.nbytes for parameter in model.network.parameters())
    if model.device.type == "cuda":
        room = (torch.cuda.mem_get_info(model.device)[0] - weights) / HEADROOM
    else:
        free = psutil.virtual_memory().available / ranks.count()
        room = min((free - weights) / HEADROOM, MAX_CPU_BYTES)
    most = max(min(ranks.gather(lambda: int(room / per_item))), 1)
    return None if most >= rows else -(-rows // -(-rows // most))  # in pieces of equal size
