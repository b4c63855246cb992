"""How long the commands take to answer, and train.py to begin. Arguments go to train.py."""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import ROOT, median_and_range, print_table

from driftlab.loggers.csv import read_rows

ROUNDS = 5


def answer(script: str, argument: str) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, ROOT / script, argument], capture_output=True)
    return time.perf_counter() - started


def first_step() -> tuple[float, float]:
    """The seconds spent on imports before the first step begins, and on everything else."""
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        metrics, started = Path(folder, "metrics.csv"), time.perf_counter()
        command = [sys.executable, "-X", "importtime", ROOT / "train.py", *sys.argv[1:]]
        command += ["trainer.log_every=1", f"run_dir={folder}"]
        with subprocess.Popen(command, stdout=log, stderr=log) as job:
            while not (metrics.exists() and 1 in read_rows(metrics)):
                if job.poll() is not None:
                    sys.exit(Path(log.name).read_text()[-2000:])
                time.sleep(0.02)
            seconds = time.perf_counter() - started - read_rows(metrics)[1]["speed/train_seconds"]
            microseconds = re.findall(r"import time: +(\d+)", Path(log.name).read_text())
            job.terminate()
    imports = sum(map(int, microseconds)) / 1e6
    return imports, seconds - imports


if __name__ == "__main__":
    times = {
        f"{script} {argument}": [answer(script, argument) for _ in range(ROUNDS)]
        for script, argument in [
            ("train.py", "--help"),
            ("sample.py", "--help"),
            ("train.py", "data.batch_size=0"),
        ]
    }
    imports, rest = zip(*(first_step() for _ in range(3)), strict=True)
    times |= {"Imports before the first step": imports, "All else before it": rest}
    print_table(["Start-up", "Seconds"], ([k, median_and_range(v)] for k, v in times.items()))
