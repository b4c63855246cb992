"""One rank of one job. The launcher starts it as `python -m driftlab.cli.worker JOB.json`."""

import json
import os
import sys
import threading
from pathlib import Path

from driftlab.jobs.job import Job
from driftlab.runtime import signals
from driftlab.runtime.errors import DriftlabError, Stopped
from driftlab.storage.directory import HELD_LOCKS

EXIT_INVALID = 1


def execute(job: Job) -> None:
    # Imported here, so that a sweep's parent never waits for torch, nor sampling for Lightning.
    import torch

    from driftlab.runtime import ranks

    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())  # where a user's own components are found
    try:
        if job.kind == "train":
            from driftlab.jobs.training import train

            train(job)
        elif job.config["samples"]:
            from driftlab.jobs.scoring import score_samples

            score_samples(job)
        else:
            from driftlab.jobs.sampling import sample

            sample(job)
    except torch.OutOfMemoryError as error:
        option = "trainer.micro_batch_size" if job.kind == "train" else "batch_size"
        raise DriftlabError(f"The GPU is out of memory: set a low {option}.") from error
    finally:
        HELD_LOCKS.close()
    ranks.leave()


def work(job: Job) -> tuple[int, str]:
    """Run the job in this process. Returns the exit code, and the reason if it is not zero."""
    from driftlab.runtime import hardware  # slow to import

    try:
        if hardware.choose_device(job.config["trainer"]["accelerator"]).type == "cpu":
            hardware.keep_freed_memory()
        execute(job)
    except (DriftlabError, OSError) as error:
        if os.environ.get("HYDRA_FULL_ERROR"):
            raise
        return EXIT_INVALID, str(error)
    except Stopped:
        return signals.exit_code(), "Stopped by a signal."
    except KeyboardInterrupt:
        return 130, "Interrupted."
    return 0, ""


def _end_with_launcher() -> None:
    """Our standard input closes only when the launcher dies. No rank is to outlive it."""
    os.read(0, 1)
    os._exit(EXIT_INVALID)


def main(job_file: Path) -> int:
    threading.Thread(target=_end_with_launcher, daemon=True).start()
    reason_file = job_file.with_name(f"reason-{os.getpid()}.txt")
    try:
        code, reason = work(Job(**json.loads(job_file.read_text())))
    except Exception as error:
        reason_file.write_text(f"{type(error).__name__}: {error}")
        raise
    reason_file.write_text(reason)
    return code


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
