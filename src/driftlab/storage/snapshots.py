"""Snapshots of two averages of the weights, from which any other average is rebuilt."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from driftlab.process.averages import mixing_weights, power_of
from driftlab.runtime.errors import DriftlabError, require
from driftlab.runtime.files import atomic
from driftlab.storage.directory import RunDirectory, files_by_step
from driftlab.storage.migrations import FORMAT_VERSION

POWERS = (16.97, 6.94)  # of lengths 0.05 and 0.1


def snapshot_files(run: RunDirectory) -> dict[int, Path]:
    return files_by_step(run.snapshots, "safetensors")


def write_snapshot(
    run: RunDirectory, step: int, averages: list[dict[str, Tensor]], keep: int
) -> None:
    tensors = {
        f"{power}/{name}": value.cpu().contiguous()
        for power, average in zip(POWERS, averages, strict=True)
        for name, value in average.items()
    }
    with atomic(run.snapshots / f"step-{step:07d}.safetensors") as temporary:
        save_file(tensors, temporary, {"format_version": str(FORMAT_VERSION)})
    files = snapshot_files(run)
    while len(files) > keep:  # the one that leaves the smallest gap goes
        steps = [0, *files]
        index = min(range(1, len(steps) - 1), key=lambda i: steps[i + 1] - steps[i - 1])
        files.pop(steps[index]).unlink()


def rebuilt_average(run: RunDirectory, step: int, length: float) -> dict[str, Tensor]:
    files = {at: file for at, file in snapshot_files(run).items() if at <= step}
    require(
        step in files,
        f"ema_length needs a snapshot of step {step} in {run.snapshots}: train with "
        "callbacks=snapshots, to the end.",
    )
    profiles = [(at, power) for at in files for power in POWERS]
    shares = dict(zip(profiles, mixing_weights(profiles, step, power_of(length)), strict=True))
    total: dict[str, Tensor] = {}
    for at, file in files.items():
        try:
            tensors = load_file(file)
        except SafetensorError as error:
            raise DriftlabError(f"{file} is damaged. The rest can do without it.") from error
        for key, value in tensors.items():
            power, name = key.split("/", 1)
            total[name] = total.get(name, 0) + shares[at, float(power)] * value.double()
    return {name: value.float() for name, value in total.items()}
