"""Starts a job's ranks as fresh processes, and ends them together."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

from driftlab.jobs.job import Job
from driftlab.runtime import signals
from driftlab.runtime.cores import usable_cores
from driftlab.storage.config_file import read_training_config
from driftlab.storage.directory import RunDirectory

GRACE_SECONDS = 10  # for the other ranks to end by themselves once one has failed
SAVE_SECONDS = 120  # for a last save when the launcher itself has to go


def adopt_stored_devices(job: Job) -> None:
    """A resumed run keeps its devices, unless the command names others."""
    if not job.config.get("resume") or "trainer" in job.overrides:
        return
    run = RunDirectory.holding(Path(job.config["resume"]))
    settings = read_training_config(run)["trainer"] if run and run.config.exists() else {}
    for key in settings.keys() & {"accelerator", "devices"}:
        if f"trainer.{key}" not in job.overrides:
            job.config["trainer"][key] = settings[key]


def device_count(job: Job) -> int:
    settings = job.config["trainer"]
    if settings["devices"] != "auto":
        return settings["devices"]
    from driftlab.runtime.hardware import gpu_count  # slow to import

    return gpu_count(settings["accelerator"]) or 2


def _environments(count: int) -> list[dict[str, str]]:
    """The variables that torchrun would set."""
    shared = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    if count == 1:
        return [shared]
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    shared.setdefault("OMP_NUM_THREADS", str(max(usable_cores() // count, 1)))
    shared.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")
    shared |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port)}
    shared |= {"WORLD_SIZE": str(count), "LOCAL_WORLD_SIZE": str(count)}
    return [shared | {"RANK": str(rank), "LOCAL_RANK": str(rank)} for rank in range(count)]


def _supervise(workers: list[subprocess.Popen[bytes]]) -> subprocess.Popen[bytes]:
    """Wait for the job to end. Returns the first rank that failed, or else rank 0."""
    failed, deadline, forwarded = None, float("inf"), False
    while True:
        running = [worker for worker in workers if worker.poll() is None]
        if failed is None and (failed := next((w for w in workers if w.returncode), None)):
            deadline = time.monotonic() + GRACE_SECONDS
        if not running:
            return failed or workers[0]
        stopping = signals.stop_requested()
        for worker in running:
            if time.monotonic() > deadline:
                worker.kill()
            elif stopping and not forwarded:
                worker.terminate()
        forwarded = stopping
        time.sleep(0.02)


def launch(job: Job, count: int) -> tuple[int, str]:
    """Returns the exit code, and the reason if it is not zero."""
    signals.listen()
    with tempfile.TemporaryDirectory() as folder:
        job_file = Path(folder, "job.json")
        job_file.write_text(json.dumps(asdict(job)))
        command = [sys.executable, "-P", "-m", "driftlab.cli.worker", str(job_file)]
        workers = [
            subprocess.Popen(command, env=env, stdin=subprocess.PIPE)
            for env in _environments(count)
        ]
        try:
            decisive = _supervise(workers)
        finally:  # submitit's requeue leaves through here
            for worker in workers:
                worker.terminate()
            for worker in workers:
                worker.wait(SAVE_SECONDS)
        if decisive.returncode and signals.stop_requested():
            return signals.exit_code(), "Stopped by a signal."
        reason_file = Path(folder, f"reason-{decisive.pid}.txt")
        if reason_file.exists():
            return decisive.returncode, reason_file.read_text()
        return 1, f"Rank {workers.index(decisive)} died with exit code {decisive.returncode}."
