"""From the sections of a config to the dataset and the model."""

import inspect

import numpy as np
import torch
from hydra.utils import get_object
from torch import Tensor

from driftlab.data import Dataset
from driftlab.data.resizing import resized
from driftlab.errors import DriftlabError, require
from driftlab.hardware import DTYPES, choose_precision
from driftlab.model import Model
from driftlab.process import Method, Points
from driftlab.randomness import keyed_seed
from driftlab.runs.components import Config, build
from driftlab.runs.stored import Header, Stored
from driftlab.spaces import ImageSpace, Space, VectorSpace, space_of

BATCHING_KEYS = ("batch_size", "flip", "label_dropout")  # of `data`, for the DataModule
LABEL_WEIGHTS = "conditioning.classes.weight"
MAX_BASE_BYTES = 2**28


def without(node: Config, *keys: str) -> Config:
    return {key: value for key, value in node.items() if key not in keys}


def build_dataset(data: Config) -> Dataset:
    size = data.get("size")
    size = None if size is None else (size, size) if isinstance(size, int) else tuple(size)
    try:
        takes = inspect.signature(get_object(data["_target_"])).parameters
    except (ImportError, ValueError) as error:
        raise DriftlabError(f"The data source {data['_target_']} cannot be imported.") from error
    require(
        "path" in takes or data.get("path") is None, "data.path needs data=folder or data=array."
    )
    offered = {"root": data.get("root"), "path": data.get("path"), "size": size}
    source = without(data, *offered, *BATCHING_KEYS, "name", "conditional")
    return resized(build(source, **{key: offered[key] for key in offered if key in takes}), size)


def describe(config: Config, dataset: Dataset) -> Header:
    """The header of a new model for this data."""
    rows, class_counts = dataset.split[0], {}
    if config["data"]["conditional"]:
        if dataset.labels is None:
            raise DriftlabError(
                "data.conditional=true needs labels: a folder a class, or y in a .npz."
            )
        counts = np.bincount(dataset.labels[rows], minlength=len(dataset.class_names))
        class_counts = dict(zip(dataset.class_names, counts.tolist(), strict=True))
    return Header(config, vars(space_of(dataset.items, rows)), class_counts, dataset.fingerprint)


def build_space(header: Header) -> Space:
    return ImageSpace(**header.space) if "shape" in header.space else VectorSpace(**header.space)


def load_base_points(config: Config, space: Space) -> Tensor | None:
    """The second dataset of a data-to-data method, standardised by its own statistics."""
    source = config["method"].get("base", {}).get("source")
    if source is None:
        return None
    dataset = build_dataset({"size": list(space.shape[1:]) or None, **source})
    rows = dataset.split[0][: MAX_BASE_BYTES // (4 * dataset.items[0].size)]
    return space_of(dataset.items, rows).encode(torch.from_numpy(np.asarray(dataset.items[rows])))


def build_model(
    header: Header, base_points: Tensor | None, device: torch.device, precision: str
) -> Model:
    """With newly initialised weights."""
    config, space = header.config, build_space(header)
    pieces = without(config["method"], "name", "objective")
    if base_points is not None:
        del pieces["base"]
    built = {key: build(node) if isinstance(node, dict) else node for key, node in pieces.items()}
    if base_points is not None:
        built["base"] = Points(base_points)
    method = Method(**built)
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(keyed_seed(config.get("seed", 0), "weights"))
        network = build(config["model"], shape=space.shape, num_classes=len(header.class_counts))
    dtype = DTYPES[choose_precision(precision, device, isinstance(space, ImageSpace))]
    sampler = build(config["sampler"])
    return Model(network.to(device), method, space, sampler, header.class_counts, device, dtype)


def load_weights(model: Model, weights: dict[str, Tensor]) -> None:
    try:
        model.network.load_state_dict(weights)
    except RuntimeError as error:
        first = str(error).splitlines()[1].strip()[:300]
        raise DriftlabError(
            f"The stored weights do not fit this model and data: {first}"
        ) from error


def load_initial_weights(model: Model, init: Stored) -> None:
    weights, own = dict(init.weights), model.network.state_dict()
    if list(init.header.class_counts) != model.class_names:  # new classes start afresh
        weights.pop(LABEL_WEIGHTS, None)
        weights |= {key: own[key] for key in own.keys() & {LABEL_WEIGHTS}}
    load_weights(model, weights)


def restore_model(stored: Stored, device: torch.device, precision: str) -> Model:
    if precision == "auto" and stored.header.config.get("trainer", {}).get("precision") == "32":
        precision = "32"  # so that it scores as it did in training
    model = build_model(stored.header, stored.base_points, device, precision)
    load_weights(model, stored.weights)
    model.network.eval().requires_grad_(False)
    return model
