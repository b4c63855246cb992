"""A training job, from its config to its summary."""

import time
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from driftlab import hardware, ranks
from driftlab.callbacks.checkpoints import Checkpoints
from driftlab.callbacks.ema import EMA
from driftlab.callbacks.evaluation import Evaluation, HeldOutLoss, Preview, Scoring
from driftlab.callbacks.progress import Progress, ResumeClock
from driftlab.console import console
from driftlab.data.module import DataModule
from driftlab.drawing import Drawing
from driftlab.errors import require
from driftlab.files import copy_file
from driftlab.objectives import Optimization
from driftlab.process import Reflow
from driftlab.runs import building, formats, records, reflow_pairs, resuming, starting
from driftlab.runs.components import build
from driftlab.runs.config_file import write_config
from driftlab.runs.job import Job
from driftlab.runs.journal import Journal
from driftlab.runs.stored import Stored
from driftlab.runs.tracking import Tracker
from driftlab.runs.trainer import make_trainer, should_compile


class Training:
    """Building it checks everything that can be checked, before any file is written."""

    def __init__(self, job: Job) -> None:
        self.started = time.perf_counter()
        self.job = job
        ranks.join(hardware.choose_device(job.config["trainer"]["accelerator"]))
        self.start = resuming.resume(job) if resuming.is_resume(job) else starting.begin(job)
        self.config = config = self.start.config
        settings, resumed = config["trainer"], self.start.resumed
        self.device = hardware.choose_device(settings["accelerator"])
        require(
            "init" not in config["method"].values(),
            f"method={config['method']['name']} tunes a trained model: pass init=RUN_DIR.",
        )
        require(
            config["data"]["batch_size"] >= ranks.count(),
            f"data.batch_size is the global batch, and too small for {ranks.count()} devices.",
        )

        dataset = building.build_dataset(config["data"])
        self.header = building.describe(config, dataset)
        if resumed:
            require(
                self.header.data_fingerprint == resumed.header.data_fingerprint,
                "The data has changed since this run was saved. To train on the new data from "
                "these weights, use init=.",
            )
            self.header.space, self.base_points = resumed.header.space, resumed.base_points
        else:
            self.base_points = building.load_base_points(config, building.build_space(self.header))

        # Automatic choices are stored, so that a resume makes the same ones.
        is_images = dataset.items.ndim == 4
        settings["precision"] = hardware.choose_precision(
            settings["precision"], self.device, is_images
        )
        settings["compile"] = should_compile(
            settings["compile"], self.device, is_images, config["optim"]["horizon"]
        )
        self.model = building.build_model(
            self.header, self.base_points, self.device, settings["precision"]
        )
        self.teacher = None
        if self.start.init:
            building.load_initial_weights(self.model, self.start.init)
        if isinstance(self.model.method.coupling, Reflow) and not resumed:
            self.teacher = reflow_pairs.teacher_for(
                self.model, self.start.init, settings["precision"]
            )
        Drawing(self.model, 1).times()
        self.model.method.base.sample((1, *self.model.space.shape), torch.Generator())

        batching = {key: config["data"][key] for key in building.BATCHING_KEYS}
        self.data = DataModule(dataset, self.model, config["seed"], **batching)
        self.ema = EMA(self.model.network, **config["ema"])
        self.averaged = replace(
            self.model, network=self.ema.network, batch_size=settings["micro_batch_size"]
        )
        self.module = build(
            config["method"]["objective"],
            model=self.model,
            optimization=Optimization(**config["optim"]),
            seed=config["seed"],
            micro_batch_size=settings["micro_batch_size"],
        )
        self.metric = build(config["metrics"]) if config["metrics"] else None
        if self.metric:
            self.metric.prepare(self.averaged, dataset)
        self.tracker = build(config["logger"]) if ranks.is_first() else Tracker()

    def execute(self) -> None:
        config, start = self.config, self.start
        self.run = start.run or starting.claim(
            self.job, f"{config['method']['name']}-{config['data']['name']}"
        )
        first_step = start.resumed.header.step if start.resumed else 0
        if start.is_done:
            console.print(f"{self.run.path} is finished. To extend it, raise trainer.max_steps.")
            return
        ranks.on_first(lambda: self._open(first_step))
        failed = True
        try:
            self._announce(first_step)
            if isinstance(coupling := self.model.method.coupling, Reflow):
                reflow_pairs.fill(coupling, self.run, self.teacher, config["seed"])
            self._fit(Journal(self.run.metrics, self.tracker, first_step))
            failed = False
        finally:
            self.tracker.close(failed)

    def _open(self, first_step: int) -> None:
        if self.start.checkpoint:
            resuming.set_aside_later_work(self.run, self.start.checkpoint, first_step)
        identity = {key: self.config["run"][key] for key in ("id", "name", "group")}
        self.tracker.open(self.run.path, identity, building.without(self.config, "run"))
        self.run.summary.unlink(missing_ok=True)
        write_config(self.run, self.config)

    def _announce(self, first_step: int) -> None:
        config, settings = self.config, self.config["trainer"]
        parameters = sum(parameter.numel() for parameter in self.model.network.parameters())
        console.print(
            f"Training {config['method']['name']} on {config['data']['name']} "
            f"({len(self.data.train_rows):,} items) in {self.run.path}\n"
            f"{settings['max_steps']:,} steps of batch {self.data.batch_size}"
            f"{f', from step {first_step:,}' if first_step else ''}; {parameters / 1e6:.3g}M "
            f"parameters; {ranks.count()} x {hardware.describe(self.device)}; "
            f"precision {settings['precision']}{'; compiled' if settings['compile'] else ''}"
        )
        if self.metric:
            console.print(f"It ends with {self.metric.describe(self.metric.num_samples)}.")

    def _evaluations(self, journal: Journal) -> list[Evaluation]:
        config = self.config
        shared: dict[str, Any] = {"model": self.averaged, "journal": journal}
        evaluations: list[Evaluation] = []
        if (
            config["held_out"]["num_items"]
            and len(self.data.held_out_rows)
            and self.model.method.coupling.uses_data
        ):
            evaluations.append(HeldOutLoss(self.data, **config["held_out"], **shared))
        if config["preview"]["num_samples"] != 0:
            evaluations.append(Preview(self.run.path / "previews", **config["preview"], **shared))
        if self.metric:
            evaluations.append(Scoring(self.metric, every=config["score_every"], **shared))
        for evaluation in evaluations:
            evaluation.plan(
                self.data.batch_size, config["optim"]["horizon"], config["trainer"]["log_every"]
            )
        return evaluations

    def _fit(self, journal: Journal) -> None:
        config, settings = self.config, self.config["trainer"]
        step, evaluations = settings["max_steps"], self._evaluations(journal)
        scoring = next((e for e in evaluations if isinstance(e, Scoring)), None)
        progress = Progress(journal, settings["log_every"], self.data.batch_size)
        extras = partial(formats.checkpoint_extras, self.header, self.base_points)
        checkpoints = Checkpoints(self.run, extras, scoring, **config["checkpoint"])
        callbacks = [self.ema, progress, *evaluations, checkpoints, ResumeClock(progress)]
        if settings["compile"]:
            self.model.network.compile()  # in place, so the names of the weights do not change
        checkpoint = self.run.last_checkpoint if self.start.checkpoint else None
        trainer = make_trainer(self.device, step, callbacks)
        trainer.fit(self.module, datamodule=self.data, ckpt_path=checkpoint, weights_only=True)

        final = Stored(
            replace(self.header, step=step), self.ema.network.state_dict(), self.base_points
        )
        ranks.on_first(lambda: formats.write_export(self.run.export, final))
        self.tracker.log_export(self.run.export)
        for evaluation in evaluations:
            evaluation.finish(step, self.module)
        if ranks.is_first():
            checkpoints.keep_if_best(step)
            self._conclude(journal.rows.get(step, {}), progress.seconds, scoring, evaluations)

    def _conclude(
        self,
        last_row: dict[str, float],
        seconds: float,
        scoring: Scoring | None,
        evaluations: list[Evaluation],
    ) -> None:
        steps = self.config["trainer"]["max_steps"]
        for preview in (e for e in evaluations if isinstance(e, Preview)):
            copy_file(preview.latest, self.run.picture)
            console.print(f"Picture: {self.run.picture}")
        records.write_summary(
            self.run,
            scoring.final if scoring else None,
            self.device,
            nfe=scoring.nfe if scoring else None,
            sampler=scoring.sampler_name if scoring else None,
            step=steps,
            loss=last_row.get("train/loss"),
            held_out_loss=last_row.get("eval/held_out_loss"),
            train_seconds=seconds,
            seconds=time.perf_counter() - self.started,
            images_per_second=steps * self.data.batch_size / seconds,
            seed=self.config["seed"],
            global_batch_size=self.data.batch_size,
            precision=self.config["trainer"]["precision"],
            data_fingerprint=self.header.data_fingerprint,
        )
        console.print(f"Model: {self.run.export}\nSample from it with ckpt={self.run.quoted}")
