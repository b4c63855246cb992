"""A job that scores samples from any source, with no model."""

import time
from collections.abc import Iterator

import numpy as np
import torch

from driftlab.data.given import read_samples
from driftlab.inference.model import Model
from driftlab.jobs import building
from driftlab.jobs.instantiation import build, choice
from driftlab.jobs.job import Job
from driftlab.jobs.starting import directory_for
from driftlab.jobs.summary import is_finished, write_summary
from driftlab.metrics import NLL, Score
from driftlab.metrics.tallies import MAX_WASSERSTEIN_SAMPLES
from driftlab.process import Linear, Method
from driftlab.reports import pictures
from driftlab.runtime import hardware, ranks, signals
from driftlab.runtime.console import console, progress_bar
from driftlab.runtime.errors import require
from driftlab.runtime.files import read_json
from driftlab.samplers import Euler
from driftlab.spaces import Exhibit
from driftlab.storage.config_file import write_config


def score_samples(job: Job) -> None:
    started, config, run = time.perf_counter(), job.config, directory_for(job, "scores")
    device = hardware.choose_device(config["trainer"]["accelerator"])
    ranks.join(device)
    config["metrics"] = config["metrics"] or choice("metrics", "pixel")
    metric, real = build(config["metrics"], "metrics"), building.build_dataset(config["data"])
    require(not isinstance(metric, NLL), "metrics=nll needs a model, and samples= gives none.")
    space = real.space(real.split[0])
    samples = read_samples(config["samples"], space, config["data"].get("skip_unreadable", False))
    rows = np.arange(len(samples.items))
    count = config["num_samples"] or (
        metric.num_samples if job.sets("metrics.num_samples") else len(rows)
    )
    require(count <= len(rows), f"num_samples={count}, but there are {len(rows):,} samples.")
    if len(rows) > min(count, MAX_WASSERSTEIN_SAMPLES):  # some are left out, and they may be sorted
        rows = np.random.RandomState(0).permutation(rows)[:count]
    if is_finished(job, run, real):
        is_same = read_json(run.summary).get("samples_fingerprint") == samples.fingerprint
        require(is_same, f"{run.path} holds the score of samples that have since changed.")
        return

    stand_in = Model(torch.nn.Identity(), Method(Linear()), space, Euler(), device=device)
    stand_in.max_batch_size = config["batch_size"]
    ranks.gather(lambda: metric.prepare(stand_in, real))
    ranks.on_first(run.lock)
    if not job.sweep:
        ranks.on_first(run.require_unused)
    signals.listen()

    def batches() -> Iterator[torch.Tensor]:
        with progress_bar("Scoring", len(mine := ranks.share(count))) as advance:
            for piece in ranks.pieces(mine, stand_in.batch_size):
                yield samples.take(rows[piece.start : piece.stop])
                advance(len(piece))

    def conclude(score: Score) -> None:
        write_config(run, config)
        shown = samples.take(rows[: space.pictured]).numpy()
        pictures.save(space.picture(Exhibit(shown)), run.picture)
        console.print(f"{score}\nMeasured: {metric.describe(count)}.\nSummary: {run.summary}")
        facts = {"num_samples": count, "samples_fingerprint": samples.fingerprint}
        write_summary(run, score, device, seconds=time.perf_counter() - started, **facts)

    score = metric.score(stand_in, batches(), count)
    ranks.on_first(lambda: conclude(score))
