"""A training job, from its config to its summary."""

import tempfile
import time
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from lightning import Callback, Trainer

from driftlab.callbacks import Scoring
from driftlab.callbacks.curves import Curves
from driftlab.callbacks.evaluation import affordable_interval
from driftlab.callbacks.export import Export
from driftlab.callbacks.time_budget import TimeBudget
from driftlab.data.module import DataModule
from driftlab.inference.series import SampleSeries
from driftlab.jobs import announcing, automatic, building, memory, rehearsal, resuming, starting
from driftlab.jobs.instantiation import build, construct
from driftlab.jobs.job import Job
from driftlab.jobs.length import settle_length
from driftlab.jobs.loggers import loggers_of
from driftlab.jobs.reflow_pairs import teacher_pairs
from driftlab.jobs.summary import write_summary
from driftlab.jobs.trainer import make_trainer
from driftlab.objectives import Objective, Optimization
from driftlab.runtime import hardware, ranks
from driftlab.runtime.console import console
from driftlab.runtime.errors import require
from driftlab.storage.config_file import write_config
from driftlab.storage.config_tree import without
from driftlab.storage.directory import RunDirectory


def train(job: Job) -> Path | None:
    """Returns the run directory, if the run leaves one."""
    ranks.join(hardware.choose_device(job.config["trainer"]["accelerator"]))
    start = resuming.resume(job) if resuming.is_resume(job) else starting.begin(job)
    with ExitStack() as scratch:
        is_trial = start.config["trainer"].get("fast_dev_run")
        if is_trial:
            require(start.is_new and not start.resumed, "trainer.fast_dev_run is for a new run.")
            folder = ranks.on_first(lambda: scratch.enter_context(tempfile.TemporaryDirectory()))
            start.run = RunDirectory(folder)
        training = Training(job, start)
        if training.is_finished():
            console.print(f"{start.run.path} is finished. To extend it, raise trainer.max_steps.")
        else:
            training.rehearse()
            training.fit()
    return None if is_trial else start.run.path


class Training:
    """All that can be checked is checked before `fit` writes the first file."""

    def __init__(self, job: Job, start: starting.Start) -> None:
        self.started, self.start = time.perf_counter(), start
        self.config = config = start.config
        self.settings = settings = config["trainer"]
        device = hardware.choose_device(settings["accelerator"])
        needs_init = "init" in config["method"].values()
        require(not needs_init, f"method={config['method']['name']} needs init=RUN_DIR to tune.")

        dataset = building.build_dataset(config["data"])
        if start.resumed:
            require(
                dataset.fingerprint == start.resumed.header.data_fingerprint,
                f"The data has changed since {start.run.path} was saved. To train on the new data "
                "from these weights, use init=.",
            )
            header, points = replace(start.resumed.header, config=config), start.resumed.base_points
        else:
            header = building.describe(config, dataset, start.init)
            automatic.choose_model(job, config, header.space)
            points = building.load_base_points(config, build(header.space, "space"))
        self.export = Export(header, points)
        self.model = model = building.build_model(header, points, device, settings["precision"])
        if not start.resumed:
            automatic.adapt_method(job, config, model)
        # Automatic choices are stored, so that a resume makes the same ones.
        settings["precision"] = "bf16" if model.dtype == torch.bfloat16 else "32"
        if start.init:
            building.load_initial_weights(model, start.init)
        SampleSeries(model, model.sampler).times()

        self.data = construct(
            DataModule,
            {key: config["data"][key] for key in building.BATCHING},
            "data",
            dataset=dataset,
            model=model,
            seed=config["seed"],
            held_out_items=config["held_out"]["num_items"],
        )
        if not start.resumed and not settings["micro_batch_size"]:
            rows = -(-self.data.batch_size // ranks.count())
            settings["micro_batch_size"] = memory.fitting_micro_batch(model, rows)
        if settings["micro_batch_size"]:
            model.max_batch_size = min(settings["micro_batch_size"], model.batch_size)
        settle_length(job, start, self.data.steps_per_epoch)
        with building.seeded(config["seed"], "objective"):
            self.module = build(
                config["method"]["objective"],
                "method.objective",
                model=model,
                optimization=construct(Optimization, config["optim"], "optim"),
                seed=config["seed"],
                micro_batch_size=settings["micro_batch_size"],
            )
        _require_objective(self.module)
        require(
            model.method.coupling.uses_data or start.init or start.resumed,
            "This coupling trains on the pairs of a trained model: pass init=RUN_DIR.",
        )
        self.metric = build(config["metrics"], "metrics") if config["metrics"] else None
        self.callbacks = self._callbacks()
        self.loggers = loggers_of(start)
        self._trainer()  # refuses a bad flag

    def is_finished(self) -> bool:
        start, run = self.start, self.start.run
        is_last = start.checkpoint and start.checkpoint.resolve() == run.last_checkpoint.resolve()
        return bool(is_last and not start.changes_results and ranks.on_first(run.summary.exists))

    def rehearse(self) -> None:
        model, module, settings, data = self.model, self.module, self.settings, self.data
        announcing.announce_data(self.start, data)
        asked, steps = settings["compile"], settings["max_steps"] - self.start.step
        items = 3 * data.batch_size * module.optimization.horizon
        pace, settings["compile"] = rehearsal.tried(
            partial(rehearsal.seconds_per_step, model, module.optimization, len(data.my_rows)),
            rehearsal.compiling_pays(asked, model, items),
            insist=asked is True and not self.start.resumed,
        )
        if settings["compile"]:
            module.denoiser = model.method.denoiser(model.compiled_network, model.dtype)
        for budget in (callback for callback in self.callbacks if isinstance(callback, TimeBudget)):
            steps = min(steps, int((budget.time_remaining() or 0) / pace) + 1)
            module.optimization.horizon = self.start.step + max(steps, 2)
        announcing.announce_training(self.start, data, steps * pace)

        if metric := self.metric:
            ranks.gather(lambda: metric.prepare(model, data.dataset))
            series = SampleSeries(model, model.sampler)
            calls = metric.num_samples * series.expected_calls()
            pace, model.compiles = rehearsal.tried(
                partial(rehearsal.seconds_per_call, model, metric.num_samples),
                settings["compile"] and rehearsal.compiling_pays("auto", model, calls),
                insist=False,
            )
            announcing.announce_scoring(metric, series, pace)

    def fit(self) -> None:
        start, run, trainer = self.start, self.start.run, self._trainer()
        ranks.on_first(self._open_directory)
        self.model.method.coupling.prepare(
            partial(teacher_pairs, self.model, self.data.dataset, start)
        )
        for logger in trainer.loggers:
            logger.log_hyperparams(without(self.config, "run"))
        checkpoint = run.last_checkpoint if start.checkpoint else None
        trainer.fit(self.module, datamodule=self.data, ckpt_path=checkpoint, weights_only=True)
        if trainer.fast_dev_run:  # type: ignore[attr-defined]
            console.print("The trial passed. With trainer.fast_dev_run, nothing is kept.")
        elif ranks.is_first():
            self._conclude(trainer.global_step)

    def _callbacks(self) -> list[Callback]:
        """A member of the group may ask for the `metric` in its signature."""
        chosen = {name: node for name, node in self.config["callbacks"].items() if node}
        require(
            "checkpoint" in chosen,
            "callbacks.checkpoint cannot be removed: stopping and resuming rest on it.",
        )
        require(
            "scoring" in chosen or not self.metric,
            "Without callbacks.scoring nothing is scored: pass metrics=none too.",
        )
        built = [
            build(node, f"callbacks.{name}", {"metric": self.metric})
            for name, node in chosen.items()
        ]
        for name, callback in zip(chosen, built, strict=True):
            require(
                isinstance(callback, Callback), f"callbacks.{name} is not a Lightning Callback."
            )
        budget = self.settings.get("max_time")
        timer = [construct(TimeBudget, {"duration": budget}, "trainer.max_time")] if budget else []
        return [*timer, Curves(), self.export, *built]

    def _trainer(self) -> Trainer:
        data, settings, start = self.data, dict(self.settings), self.start
        if start.resumed and start.resumed.has_ended:  # only its closing evaluation is left
            settings["max_steps"] = start.step
        every, horizon = self.config["held_out"]["every"], self.module.optimization.horizon
        if every is None:
            calls = data.held_out_batches * data.batch_size
            every = affordable_interval(calls, data.batch_size, horizon, settings["log_every"])
        by_step = {
            "val_check_interval": every or settings["max_steps"],
            "check_val_every_n_epoch": None,
        }
        return make_trainer(
            settings,
            self.model.device,
            data.steps_per_epoch,
            list(self.callbacks),
            self.loggers,
            default_root_dir=start.run.path,
            limit_val_batches=data.held_out_batches,
            **by_step if data.held_out_batches else {},
        )

    def _open_directory(self) -> None:
        run = self.start.run
        if self.start.is_new:
            run.lock()
            run.require_unused()
        resuming.keep_what_is_replaced(self.start)
        write_config(run, self.config)
        run.checkpoints.mkdir(exist_ok=True)

    def _conclude(self, step: int) -> None:
        run, seconds = self.start.run, self.module.stopwatch.seconds
        last_row = self.loggers[-1].rows.get(step, {})
        console.print(f"Model: {run.export}\nSample from it with ckpt={run.quoted}")
        write_summary(
            run,
            next((each.closing for each in self.callbacks if isinstance(each, Scoring)), None),
            self.model.device,
            step=step,
            loss=last_row.get("train/loss"),
            held_out_loss=last_row.get("eval/held_out_loss"),
            train_seconds=seconds,
            seconds=time.perf_counter() - self.started,
            images_per_second=step * self.data.batch_size / seconds,
            seed=self.config["seed"],
            global_batch_size=self.data.batch_size,
            precision=self.settings["precision"],
            data_fingerprint=self.data.dataset.fingerprint,
        )


def _require_objective(module: object) -> None:
    require(isinstance(module, Objective), "method.objective must be a driftlab Objective.")
    require(
        getattr(module, "automatic_optimization", True),
        "Manual optimisation is refused: the average, the schedule and resuming count on one "
        "update for each batch. One optimiser with several parameter groups can serve instead.",
    )
