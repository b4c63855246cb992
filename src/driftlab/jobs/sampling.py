"""A sampling job: draw, save, and score what was saved."""

import math
import shutil
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from driftlab.data import Dataset, given
from driftlab.data.held_out import given_at, unseen_rows
from driftlab.inference.inputs import Edit, named_conditions
from driftlab.inference.model import Model
from driftlab.inference.series import SampleSeries
from driftlab.jobs import building, rehearsal
from driftlab.jobs.instantiation import build
from driftlab.jobs.job import Job
from driftlab.jobs.starting import directory_for
from driftlab.jobs.summary import is_finished, write_summary
from driftlab.metrics import Score, score_series
from driftlab.reports import pictures, views
from driftlab.runtime import hardware, ranks, signals
from driftlab.runtime.console import console, progress_bar
from driftlab.runtime.errors import Stopped, require
from driftlab.runtime.files import digest_of
from driftlab.storage.cache import Spool
from driftlab.storage.config_file import write_config
from driftlab.storage.config_tree import Config, without
from driftlab.storage.directory import RunDirectory
from driftlab.storage.formats import read_model
from driftlab.storage.sample_files import write_npz
from driftlab.storage.snapshots import rebuilt_average

VIEWS = (views.classes, views.interpolation, views.animation)


def sample(job: Job) -> Path:
    sampling = Sampling(job)
    if not is_finished(job, sampling.run, sampling.reference if sampling.metric else None):
        try:
            sampling.execute()
        except Stopped:
            console.print(f"To go on, repeat the command with run_dir={sampling.run.quoted}")
            raise
    return sampling.run.path


def _sampler_config(asked: Config, saved: Config) -> Config:
    """Without a sampler of its own, the job adjusts the one that the model was trained with."""
    if "_target_" in asked:
        return asked
    changes = {key: value for key, value in asked.items() if value is not None}
    if changes.keys() & {"steps", "nfe"} or isinstance(changes.get("grid"), list):
        saved = without(saved, "steps", "nfe")
    return saved | changes


class Sampling:
    """Building it checks everything that can be checked, before any file is written."""

    def __init__(self, job: Job) -> None:
        self.started = time.perf_counter()
        self.job, self.config = job, job.config
        config, settings = job.config, job.config["trainer"]
        device = hardware.choose_device(settings["accelerator"])
        ranks.join(device)
        saved = read_model(config["ckpt"], config["trust"], config["weights"])
        self.header, self.run = saved.header, directory_for(job, "samples")
        config["sampler"] = _sampler_config(config["sampler"], saved.header.config["sampler"])
        self.home = RunDirectory.holding(Path(config["ckpt"]))
        if length := config["ema_length"]:
            require(self.home and config["weights"] == "ema", "ema_length needs a run directory.")
            assert self.home
            saved.weights |= rebuilt_average(self.home, saved.header.step, length)
        self.model = model = building.restore_model(saved, device, settings["precision"])
        model.sampler = build(config["sampler"], "sampler")
        model.max_batch_size = config["batch_size"]

        self.metric = metric = build(config["metrics"], "metrics") if config["metrics"] else None
        if metric:
            self.reference = self._reference_data()
            ranks.gather(lambda: metric.prepare(model, self.reference))
        self.series, self.count = self._series()
        save = config["save"]
        require(
            not save["images"] or (model.space.holds_pictures and model.space.outer_shape[-1] <= 4),
            "save.images needs 8-bit images of four channels at most.",
        )
        require(
            not save["classes"] or model.class_names,
            "save.classes needs a model that was trained with data.conditional=true.",
        )
        require(not save["interpolation"] or self.count > 1, "save.interpolation needs 2 samples.")

    def _series(self) -> tuple[SampleSeries, int]:
        config, model, space = self.config, self.model, self.model.space
        noise = given.read_array(config["noise"], "noise") if config["noise"] else None
        condition = {}
        if config["condition"]:
            require(
                not self.metric, "A score takes each held-out item's own condition: leave it out."
            )
            arrays = given.read_conditions(config["condition"], model.conditions)
            condition = named_conditions(arrays, model.conditions)
        edit = Edit.checked(
            space,
            given.read_items(config["image"], space, "image") if config["image"] else None,
            given.read_mask(config["mask"], space) if config["mask"] else None,
            config["strength"],
            config["inpainting"],
        )
        options = {key: config[key] for key in ("seed", "label", "guidance")}
        options |= {"guide": self._guide(), "guidance_interval": tuple(config["guidance_interval"])}
        series = SampleSeries(
            model, model.sampler, noise=noise, condition=condition, edit=edit, **options
        )
        rows = [len(values) for values in series.given().values() if len(values) > 1]
        rows += [] if noise is None else [len(noise)]
        usual = self.metric.num_samples if self.metric else pictures.default_count(model)
        count = config["num_samples"] or next(iter(rows), usual)
        if self.metric and model.conditions.spaces:
            require(
                self.reference.conditions.keys() >= model.conditions.spaces.keys(),
                "The data to score against lacks the model's conditions.",
            )
            return replace(
                series, **given_at(self.reference, model, unseen_rows(self.reference)[:count])
            ), count
        series.check(count)
        return series, count

    def _guide(self) -> Model | None:
        """A model with nothing to drop is guided by its own early self."""
        config, model = self.config, self.model
        source, is_conditional = config["guide"], model.class_names or model.conditions.spaces
        require(not source or config["guidance"] != 1, "guide needs a guidance other than 1.")
        if not (source or is_conditional) and config["guidance"] != 1 and self.home:
            source = self.home.guide.exists() and str(self.home.guide)
        if not source:
            return None
        saved = read_model(source, config["trust"])
        return building.restore_model(saved, model.device, config["trainer"]["precision"])

    def _reference_data(self) -> Dataset:
        asked, data = self.config["data"], dict(self.header.config.get("data", {}))
        if "_target_" in asked:
            data = asked | {"size": list(self.model.space.sides) or None}
        require(data, "This model does not say what it was trained on. Pass data=, to score it.")
        if self.job.sets("data.root") or not Path(data["root"]).exists():
            data["root"] = asked["root"]
        data |= {key: asked[key] for key in ("path", "size") if self.job.sets(f"data.{key}")}
        dataset = building.build_dataset(data)
        self.model.space.plain.encode(dataset.take(np.arange(1)))  # refuses another shape
        if self.header.data_fingerprint not in (None, dataset.fingerprint):
            console.print("This is not the data that the model was trained on.")
        return dataset

    def execute(self) -> None:
        series, settings = self.series, self.config["trainer"]
        series.spool = Spool(self.run.unfinished / series.identity())
        ranks.on_first(self._open_directory)
        signals.listen()
        asked, calls = settings["compile"], self.count * series.expected_calls()
        if rehearsal.compiling_pays(asked, self.model, calls):
            trial = partial(rehearsal.seconds_per_call, self.model, self.count)
            _, self.model.compiles = rehearsal.tried(trial, compile=True, insist=asked is True)

        started = time.perf_counter()
        fit_calls = ranks.gather(series.prepare)[0]
        prepared = time.perf_counter()
        self.shares = ranks.gather(self._draw)
        seconds = time.perf_counter() - prepared
        calls, arc, chord = ranks.summed(series.totals.clone()).tolist()
        facts = {
            "nfe": calls / self.count,
            "arc_over_chord": arc / max(chord, 1e-30),
            "sample_seconds": seconds,
            "images_per_second": self.count / seconds,
            "fit_network_calls": fit_calls,
            "fit_seconds": prepared - started,
        }
        ranks.on_first(self._save)
        score = score_series(self.metric, series, self.count) if self.metric else None
        ranks.on_first(lambda: self._conclude(score, facts))

    def _open_directory(self) -> None:
        run, spool = self.run, self.series.spool.folder
        assert spool
        run.lock()
        if (
            run.summary.exists()
            or run.checkpoints.exists()
            or not (spool.exists() or self.job.sweep)
        ):
            run.require_unused()
        states = 1 + len(self.series.times()) * self.config["save"]["trajectories"]
        needed = (
            8 * self.count * states * math.prod(self.model.space.outer_shape)
        )  # spooled, and saved
        require(
            spool.exists() or needed < shutil.disk_usage(run.path).free,
            f"The samples need {needed / 1e9:.1f} GB of free disk.",
        )
        spool.mkdir(parents=True, exist_ok=True)

    def _draw(self) -> range:
        """Into the spool, from which the rest of the job reads."""
        mine = ranks.share(self.count)
        with progress_bar("Sampling", len(mine)) as advance:
            for batch in self.series.batches(mine):
                advance(len(batch))
        return mine

    def _batches(self, trajectory: bool = False) -> Iterator[np.ndarray]:
        for share in self.shares:
            yield from (batch.cpu().numpy() for batch in self.series.batches(share, trajectory))

    def _save(self) -> None:
        run, series, save, count = self.run, self.series, self.config["save"], self.count
        write_config(run, self.config)
        labels = series.labels(range(count))
        extras = {} if labels is None else {"labels": [labels.numpy()]}
        write_npz(run.path / "samples.npz", count, {"arr_0": self._batches(), **extras})
        if save["trajectories"]:
            write_npz(run.path / "trajectories.npz", count, {"arr_0": self._batches(True)})
        if save["images"]:
            (run.path / "images").mkdir(exist_ok=True)
            for number, image in enumerate(item for batch in self._batches() for item in batch):
                pixels = image[..., 0] if image.shape[2] == 1 else image
                Image.fromarray(pixels).save(run.path / "images" / f"{number:06d}.png")
        items = (item for batch in self._batches() for item in batch)
        shown = np.stack([next(items) for _ in range(pictures.shown_count(series, count))])
        afresh = replace(series, spool=Spool())
        pictures.save_for_run(pictures.exhibit_of(afresh, shown), series.model.space, run)
        for view in VIEWS:
            if save[view.__name__]:
                view(afresh, count, run.path)

    def _conclude(self, score: Score | None, facts: dict[str, float]) -> None:
        solver = type(self.series.sampler).__name__
        if score and self.metric:
            console.print(f"{score}\nMeasured: {self.metric.describe(self.count)}.")
        console.print(
            f"{self.count:,} samples by {solver}, at {facts['nfe']:g} network calls each: "
            f"{self.run.path / 'samples.npz'}\nPicture: {self.run.picture}"
        )
        write_summary(
            self.run,
            score,
            self.model.device,
            **facts,
            **self._facts_of_the_model(),
            seconds=time.perf_counter() - self.started,
            num_samples=self.count,
            sampler=solver,
            times=self.series.times(),
            seed=self.config["seed"],
            precision="bf16" if self.model.dtype == torch.bfloat16 else "32",
        )

    def _facts_of_the_model(self) -> Config:
        """A report pools the models of one recipe, which differ in their seed alone."""
        header, home = self.header, self.home
        trained = home.summary_at(header.step) if home else {}
        return {
            "model": header.config.get("run", {}).get("name"),
            "model_seed": header.config.get("seed"),
            "recipe": digest_of(without(header.config, "seed", "run"), header.step),
            "step": header.step,
            "train_seconds": trained.get("train_seconds"),
            "data_fingerprint": header.data_fingerprint,
        }
