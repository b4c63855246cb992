"""From the sections of a config to the dataset and the model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from driftlab.data import Dataset
from driftlab.data.resizing import resized
from driftlab.inference.model import Model
from driftlab.jobs.instantiation import build, choice, construct, parameters_of, target_of
from driftlab.networks import winograd
from driftlab.process import Method, Points
from driftlab.runtime.errors import DriftlabError, require
from driftlab.runtime.hardware import DTYPES, choose_device, choose_precision
from driftlab.runtime.randomness import keyed_seed
from driftlab.spaces import ConditionSpace, Space
from driftlab.storage.config_tree import Config, without
from driftlab.storage.formats import read_model
from driftlab.storage.saved_model import Header, SavedModel

BATCHING = ("batch_size", "flip", "label_dropout")  # of `data`, for the DataModule
CLASS_WEIGHTS = ("conditioning.classes.",)
CONDITION_WEIGHTS = ("conditioning.vector.", "condition_stem.")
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


def _node(space: Any) -> Config:
    return {"_target_": f"driftlab.spaces.{type(space).__name__}", **asdict(space)}


def describe(config: Config, dataset: Dataset, init: SavedModel | None = None) -> Header:
    """The header of a new model for this data."""
    rows, class_counts = dataset.split[0], {}
    if config["data"]["conditional"] and dataset.labels is not None:
        require(
            not dataset.has_continuous_labels,
            f"The labels have {len(dataset.class_names):,} different values, so they are hardly "
            "classes. To condition on a continuous value, name that array condition, and not y.",
        )
        counts = np.bincount(dataset.labels[rows], minlength=len(dataset.class_names))
        class_counts = dict(zip(dataset.class_names, counts.tolist(), strict=True))
    require(
        class_counts or dataset.conditions or not config["data"]["conditional"],
        "data.conditional=true needs labels: one folder for each class, or y in a .npz.",
    )
    is_same_space = init and init.header.config.get("space", {}) == config.get("space", {})
    if init and is_same_space and init.header.data_fingerprint == dataset.fingerprint:
        return replace(init.header, config=config, class_counts=class_counts, step=0)
    space = dataset.space(rows)
    if config.get("space"):
        items = dataset.take(rows[np.linspace(0, len(rows) - 1, 16).astype(int)])
        latents = build(init.header.space, "space") if init and is_same_space else None
        space = (
            latents
            if latents and latents.plain == space
            else build(config["space"], "space", space=space, items=items)
        )
    conditions = {name: _node(each.space(rows)) for name, each in dataset.conditions.items()}
    return Header(config, _node(space), class_counts, dataset.fingerprint, 0, conditions)


def load_base_points(config: Config, space: Space) -> Tensor | None:
    """The second dataset of a data-to-data method, standardised by its own statistics."""
    source = config["method"].get("base", {}).get("source")
    if source is None:
        return None
    require(space.plain is space, "A second dataset as the base does not work with space=latent.")
    dataset = build_dataset({"size": list(space.sides) or None, **source})
    rows = dataset.split[0][: MAX_BASE_BYTES // (4 * dataset.items[0].size)]
    return dataset.space(rows).encode(dataset.take(rows))


def build_model(
    header: Header, base_points: Tensor | None, device: torch.device, precision: str
) -> Model:
    """With newly initialised weights."""
    config, space = header.config, build(header.space, "space")
    pieces = without(config["method"], "name", "objective")
    if base_points is not None:
        pieces["base"] = Points(base_points)
    conditions = ConditionSpace({n: build(node, n) for n, node in header.conditions.items()})
    options: Config = conditions.network_options(space.shape)
    if pieces.get("span_every"):
        options["spans"] = True
    require(
        options.keys() <= parameters_of(target_of(config["model"], "model")).keys(),
        f"For this method and data the network must take {' and '.join(options)}, and "
        f"{config['model']['_target_']} does not.",
    )
    with seeded(config.get("seed", 0), "weights"):
        classes = len(header.class_counts)
        network = build(config["model"], "model", shape=space.shape, num_classes=classes, **options)
    return Model(
        winograd.swap_in(network) if device.type == "cpu" else network.to(device),
        construct(Method, pieces, "method"),
        space,
        build(config["sampler"], "sampler"),
        header.class_counts,
        device,
        DTYPES[choose_precision(precision, device, space.is_spatial)],
        conditions=conditions,
        sampler_named=_sampler_named,
    )


def _sampler_named(name: str) -> Any:
    return build(choice("sampler", name), "sampler")


def load_weights(model: Model, weights: dict[str, Tensor]) -> None:
    try:
        model.network.load_state_dict(weights)
    except RuntimeError as error:
        first = str(error).splitlines()[1].strip()[:300]
        raise DriftlabError(
            f"The stored weights do not fit this model and data: {first}"
        ) from error


def load_initial_weights(model: Model, init: SavedModel) -> None:
    own = model.network.state_dict()
    has_new_classes = list(init.header.class_counts) != model.class_names
    has_new_conditions = list(map(_node, model.conditions.spaces.values())) != [
        _node(build(node, name)) for name, node in init.header.conditions.items()
    ]
    afresh = CLASS_WEIGHTS * has_new_classes + CONDITION_WEIGHTS * has_new_conditions
    if bool(model.method.span_every) != bool(init.header.config["method"].get("span_every")):
        afresh += ("conditioning.span.",)
    weights = {name: value for name, value in init.weights.items() if not name.startswith(afresh)}
    weights |= {name: value for name, value in own.items() if name.startswith(afresh)}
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
