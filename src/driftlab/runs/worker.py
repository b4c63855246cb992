"""One rank of one job. The launcher starts it as `python -m driftlab.runs.worker JOB.json`."""

import json
import os
import sys
import threading
from pathlib import Path

from driftlab import signals
from driftlab.errors import DriftlabError, Stopped
from driftlab.runs.directory import HELD_LOCKS
from driftlab.runs.job import Job

EXIT_INVALID = 1


def _execute(job: Job) -> None:
    # Imported here, so that a sweep's parent never waits for torch, nor sampling for Lightning.
    import torch

    from driftlab import hardware, ranks

    hardware.keep_freed_memory()
    try:
        if job.kind == "train":
            from driftlab.runs.training import Training

            Training(job).execute()
        else:
            from driftlab.runs.sampling import Sampling

            Sampling(job).execute()
    except torch.OutOfMemoryError as error:
        remedy = (
            "resume with a low trainer.micro_batch_size"
            if job.kind == "train"
            else "lower batch_size"
        )
        raise DriftlabError(f"The GPU is out of memory: {remedy}.") from error
    ranks.leave()


def work(job: Job) -> tuple[int, str]:
    """Run the job in this process. Returns the exit code, and the reason if it is not zero."""
    sys.path.append(os.getcwd())  # where a user's own components are found
    try:
        _execute(job)
    except (DriftlabError, OSError) as error:
        if os.environ.get("HYDRA_FULL_ERROR"):
            raise
        return EXIT_INVALID, str(error)
    except Stopped:
        return signals.exit_code(), "Stopped by a signal."
    except KeyboardInterrupt:
        return 130, "Interrupted."
    finally:
        HELD_LOCKS.close()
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
