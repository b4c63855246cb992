"""A digest that changes whenever a model, a sampler or an option does."""

import hashlib

import numpy as np
from torch import Tensor, nn

from driftlab.runtime.files import digest_of


def _plain(value: object) -> object:
    if isinstance(value, nn.Module):
        value = [*value.parameters(), *value.buffers()]
    if isinstance(value, Tensor):
        value = value.detach().cpu().numpy()
    if isinstance(value, np.ndarray):
        return hashlib.sha256(np.ascontiguousarray(value).data).hexdigest()
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, dict):
        return {str(name): _plain(item) for name, item in value.items()}
    if hasattr(value, "__dict__"):
        public = {name: _plain(item) for name, item in vars(value).items() if name[0] != "_"}
        return [type(value).__qualname__, public]
    return repr(value)


def identity_of(*values: object) -> str:
    return digest_of(_plain(values))
