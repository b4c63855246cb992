"""From the sections of a config to the dataset and the model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial

import numpy as np
import torch
from torch import Tensor

from driftlab.data import Dataset
from driftlab.data.resizing import resized
from driftlab.inference.model import Model
from driftlab.jobs.instantiation import build, build_choice, construct, parameters_of, target_of
from driftlab.networks import winograd
from driftlab.process import Method, Points
from driftlab.runtime.errors import DriftlabError, require
from driftlab.runtime.hardware import DTYPES, choose_device, choose_precision
from driftlab.runtime.randomness import keyed_seed
from driftlab.spaces import Space, space_of
from driftlab.storage.config_tree import Config, without
from driftlab.storage.formats import read_model
from driftlab.storage.saved_model import Header, SavedModel

BATCHING = ("batch_size", "flip", "label_dropout")  # of `data`, for the DataModule
LABEL_WEIGHTS = "conditioning.classes.weight"
MAX_BASE_BYTES = 2**28


@contextmanager
def seeded(seed: int, stream: str) -> Iterator[None]:
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(keyed_seed(seed, stream))
        yield


def build_dataset(data: Config) -> Dataset:
    size = data.get("size")
    size = None if size is None else (size, size) if isinstance(size, int) else tuple(size)
    require(
        data.get("path") is None or "path" in parameters_of(target_of(data, "data")),
        "data.path needs data=folder or data=array.",
    )
    offered = {"root": data.get("root"), "path": data.get("path"), "size": size}
    source = without(data, *offered, *BATCHING, "name", "conditional")
    return resized(build(source, "data", offered), size)


def describe(config: Config, dataset: Dataset, init: SavedModel | None = None) -> Header:
    """The header of a new model for this data."""
    rows, class_counts = dataset.split[0], {}
    if config["data"]["conditional"]:
        if dataset.labels is None:
            raise DriftlabError(
                "data.conditional=true needs labels: one folder for each class, or y in a .npz."
            )
        counts = np.bincount(dataset.labels[rows], minlength=len(dataset.class_names))
        class_counts = dict(zip(dataset.class_names, counts.tolist(), strict=True))
    space = space_of(dataset.items, rows)
    node = {"_target_": f"driftlab.spaces.{type(space).__name__}", **asdict(space)}  # type: ignore[call-overload]
    if init and init.header.data_fingerprint == dataset.fingerprint:
        node = init.header.space  # as it was measured then
    return Header(config, node, class_counts, dataset.fingerprint)


def load_base_points(config: Config, space: Space) -> Tensor | None:
    """The second dataset of a data-to-data method, standardised by its own statistics."""
    source = config["method"].get("base", {}).get("source")
    if source is None:
        return None
    dataset = build_dataset({"size": list(space.shape[1:]) or None, **source})
    rows = dataset.split[0][: MAX_BASE_BYTES // (4 * dataset.items[0].size)]
    return space_of(dataset.items, rows).encode(dataset.take(rows))


def build_model(
    header: Header, base_points: Tensor | None, device: torch.device, precision: str
) -> Model:
    """With newly initialised weights."""
    config, space = header.config, build(header.space, "space")
    pieces = without(config["method"], "name", "objective")
    if base_points is not None:
        pieces["base"] = Points(base_points)
    with seeded(config.get("seed", 0), "weights"):
        network = build(
            config["model"], "model", shape=space.shape, num_classes=len(header.class_counts)
        )
    return Model(
        winograd.swap_in(network) if device.type == "cpu" else network.to(device),
        construct(Method, pieces, "method"),
        space,
        build(config["sampler"], "sampler"),
        header.class_counts,
        device,
        DTYPES[choose_precision(precision, device, space.is_spatial)],
        sampler_named=partial(build_choice, "sampler"),
    )


def load_weights(model: Model, weights: dict[str, Tensor]) -> None:
    try:
        model.network.load_state_dict(weights)
    except RuntimeError as error:
        first = str(error).splitlines()[1].strip()[:300]
        raise DriftlabError(
            f"The stored weights do not fit this model and data: {first}"
        ) from error


def load_initial_weights(model: Model, init: SavedModel) -> None:
    weights, own = dict(init.weights), model.network.state_dict()
    if list(init.header.class_counts) != model.class_names:  # new classes start afresh
        weights.pop(LABEL_WEIGHTS, None)
        weights |= {key: own[key] for key in own.keys() & {LABEL_WEIGHTS}}
    load_weights(model, weights)


def restore_model(saved: SavedModel, device: torch.device, precision: str) -> Model:
    if precision == "auto" and saved.header.config.get("trainer", {}).get("precision") == "32":
        precision = "32"  # so that it scores as it did in training
    model = build_model(saved.header, saved.base_points, device, precision)
    load_weights(model, saved.weights)
    model.network.eval().requires_grad_(False)
    return model


def load_model(ckpt: str, weights: str, device: str, precision: str, trust: Sequence[str]) -> Model:
    return restore_model(read_model(ckpt, trust, weights), choose_device(device), precision)
