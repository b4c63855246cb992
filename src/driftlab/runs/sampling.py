"""A sampling job: draw, save, and score what was saved."""

import shutil
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from driftlab import hardware, ranks, signals
from driftlab.console import console, progress_bar
from driftlab.data import Dataset
from driftlab.drawing import Drawing
from driftlab.errors import DriftlabError, require
from driftlab.metrics.metric import Score
from driftlab.reports import pictures, views
from driftlab.runs import building, records, starting
from driftlab.runs.components import Config, build
from driftlab.runs.config_file import write_config
from driftlab.runs.formats import read_stored
from driftlab.runs.job import Job
from driftlab.runs.sample_files import Part, first_rows, write_npz
from driftlab.runs.stored import Header

VIEWS = (views.classes, views.interpolation, views.animation)


def _sampler_config(asked: Config, stored: Config) -> Config:
    """Without a sampler of its own, the job adjusts the one that the model was trained with."""
    if "_target_" in asked:
        return asked
    changes = {key: value for key, value in asked.items() if value is not None}
    if changes.keys() & {"steps", "nfe"} or isinstance(changes.get("grid"), list):
        stored = building.without(stored, "steps", "nfe")
    return stored | changes


def _read_noise(path: str) -> np.ndarray:
    try:
        noise = np.load(path, mmap_mode="r", allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise DriftlabError(f"noise: {path} is not a .npy file of numbers.") from error
    require(
        isinstance(noise, np.ndarray) and noise.dtype.kind == "f" and noise.ndim,
        f"noise: {path} is not a .npy file of floats.",
    )
    return noise


class Sampling:
    """Building it checks everything that can be checked, before any file is written."""

    def __init__(self, job: Job) -> None:
        self.started = time.perf_counter()
        self.job, self.config = job, job.config
        config, settings = job.config, job.config["trainer"]
        device = hardware.choose_device(settings["accelerator"])
        ranks.join(device)
        stored = read_stored(config["ckpt"], config["trust"], config["weights"])
        self.header = stored.header
        config["sampler"] = _sampler_config(config["sampler"], stored.header.config["sampler"])
        model = building.restore_model(stored, device, settings["precision"])
        self.model = replace(
            model, sampler=build(config["sampler"]), batch_size=config["batch_size"]
        )
        if settings["compile"] is True:
            model.network.compile()

        self.metric = build(config["metrics"]) if config["metrics"] else None
        if self.metric:
            self.metric.prepare(self.model, self._reference_data(stored.header))
        noise = _read_noise(config["noise"]) if config["noise"] else None
        default = self.metric.num_samples if self.metric else pictures.default_count(model)
        self.count = config["num_samples"] or (default if noise is None else len(noise))
        self.drawing = Drawing(
            self.model,
            self.count,
            None,
            config["seed"],
            config["label"],
            config["guidance"],
            noise,
        )
        self.drawing.times()
        shape = model.space.shape
        require(
            not config["save"]["images"] or (len(shape) == 3 and shape[0] <= 4),
            "save.images needs images of four channels at most.",
        )
        require(
            not config["save"]["classes"] or model.class_names,
            "save.classes needs a model that was trained with data.conditional=true.",
        )
        require(
            not config["save"]["interpolation"] or self.count > 1,
            "save.interpolation needs 2 samples.",
        )

    def _reference_data(self, header: Header) -> Dataset:
        asked, data = self.config["data"], dict(header.config.get("data", {}))
        if "_target_" in asked:
            data = asked | {"size": list(self.model.space.shape[1:]) or None}
        require(data, "This model does not say what it was trained on. Pass data=, to score it.")
        if "data.root" in self.job.overrides or not Path(data["root"]).exists():
            data["root"] = asked["root"]
        data |= {key: asked[key] for key in ("path", "size") if f"data.{key}" in self.job.overrides}
        dataset = building.build_dataset(data)
        self.model.space.encode(torch.tensor(dataset.items[:1]))  # refuses another shape
        if header.data_fingerprint not in (None, dataset.fingerprint):
            console.print("This is not the data that the model was trained on.")
        return dataset

    def execute(self) -> None:
        self.run = starting.claim(self.job, "samples")
        states = len(self.drawing.times()) if self.config["save"]["trajectories"] else 1
        item = self.model.space.decode(torch.zeros(1, *self.model.space.shape))
        needed = 2 * self.count * states * item.nbytes  # the parts, and the archive of them
        require(
            needed < shutil.disk_usage(self.run.path).free,
            f"The samples need {needed / 1e9:.1f} GB of free disk.",
        )
        scratch = self.run.path / ".parts"
        ranks.on_first(lambda: shutil.rmtree(scratch, ignore_errors=True))
        scratch.mkdir(exist_ok=True)
        signals.listen()
        try:
            self._draw_save_and_score(scratch)
        finally:
            if ranks.is_first():
                shutil.rmtree(scratch, ignore_errors=True)

    def _draw_save_and_score(self, scratch: Path) -> None:
        drawing, rows = self.drawing, ranks.share(self.count)
        mine = {
            name: Part(scratch / f"{name}-{rows.start}-{rows.stop}")
            for name in ("samples", "labels", "trajectories")
        }
        fit_cost = ranks.gather(drawing.prepare)[0]
        started = time.perf_counter()
        shares = ranks.gather(lambda: self._draw(rows, mine))
        seconds = time.perf_counter() - started
        tallies = ranks.gather(lambda: drawing.tally)
        facts = {
            "nfe": sum(tally.network_calls for tally in tallies) / self.count,
            "arc_over_chord": sum(t.arc for t in tallies)
            / max(sum(t.chord for t in tallies), 1e-30),
            "sample_seconds": seconds,
            "images_per_second": self.count / seconds,
            **fit_cost,
        }
        ranks.on_first(
            lambda: self._save({name: [share[name] for share in shares] for name in mine})
        )
        score = None
        if self.metric:
            score = self.metric.score(self.model, self._read_back(mine["samples"]), self.count)
        if ranks.is_first():
            self._conclude(score, facts)

    def _draw(self, rows: range, parts: dict[str, Part]) -> dict[str, Part]:
        save, first = self.config["save"], rows.start
        with progress_bar("Sampling", len(rows)) as advance:
            for drawn in self.drawing.batches(rows, save["trajectories"]):
                batch = drawn.cpu().numpy()
                if save["trajectories"]:
                    parts["trajectories"].append(batch)
                    batch = batch[:, -1]
                parts["samples"].append(batch)
                if (labels := self.drawing.labels(range(first, first + len(batch)))) is not None:
                    parts["labels"].append(labels.numpy())
                if save["images"]:
                    (self.run.path / "images").mkdir(exist_ok=True)
                    for number, image in enumerate(batch, first):
                        pixels = image[..., 0] if image.shape[2] == 1 else image
                        Image.fromarray(pixels).save(self.run.path / "images" / f"{number:06d}.png")
                first += len(batch)
                advance(len(batch))
        return parts

    def _read_back(self, part: Part) -> Iterator[torch.Tensor]:
        with progress_bar("Scoring", part.rows) as advance:
            for batch in part.batches(256):
                yield torch.from_numpy(batch)
                advance(len(batch))

    def _save(self, parts: dict[str, list[Part]]) -> None:
        run, drawing = self.run, self.drawing
        write_config(run, self.config)
        write_npz(run.path / "samples.npz", {"arr_0": parts["samples"], "labels": parts["labels"]})
        if self.config["save"]["trajectories"]:
            write_npz(run.path / "trajectories.npz", {"arr_0": parts["trajectories"]})
        shown = first_rows(parts["samples"], pictures.shown_count(drawing))
        pictures.save(pictures.picture(drawing, shown), run.picture)
        for view in VIEWS:
            if self.config["save"][view.__name__]:
                view(drawing, run.path)

    def _conclude(self, score: Score | None, facts: dict[str, float]) -> None:
        records.write_summary(
            self.run,
            score,
            self.model.device,
            **facts,
            seconds=time.perf_counter() - self.started,
            num_samples=self.count,
            sampler=type(self.drawing.sampler).__name__,
            times=self.drawing.times(),
            seed=self.config["seed"],
            model=self.header.config.get("run", {}).get("name"),
            step=self.header.step,
            precision="bf16" if self.model.dtype == torch.bfloat16 else "32",
            data_fingerprint=self.header.data_fingerprint,
        )
        if score and self.metric:
            console.print(f"{score}\nMeasured: {self.metric.describe(self.count)}.")
        console.print(
            f"{self.count:,} samples at {facts['nfe']:g} network calls each: "
            f"{self.run.path / 'samples.npz'}\nPicture: {self.run.picture}"
        )
