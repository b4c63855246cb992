"""How long a run is: its last step, and the horizon at which its learning rate has decayed."""

from driftlab.jobs.job import Job
from driftlab.jobs.starting import Start
from driftlab.runtime.console import console
from driftlab.runtime.errors import require


def settle_length(job: Job, start: Start, steps_per_epoch: int) -> None:
    settings, optim = start.config["trainer"], start.config["optim"]
    if epochs := settings.pop("max_epochs", None):
        limit = settings["max_steps"] if job.sets("trainer.max_steps") else float("inf")
        settings["max_steps"] = min(epochs * steps_per_epoch, limit)
    if trial := settings.get("fast_dev_run"):
        settings["max_steps"] = int(trial)
    steps = settings["max_steps"]
    require(steps >= start.step, f"trainer.max_steps={steps}, but the run is at step {start.step}.")
    if optim["horizon"] and steps > optim["horizon"]:
        require(
            start.resumed or not start.is_new,
            "trainer.max_steps lies past optim.horizon, where the learning rate is zero.",
        )
        console.print(
            f"Extending the run: the learning rate now decays to step {steps}, "
            f"not {optim['horizon']}."
        )
    optim["horizon"] = max(optim["horizon"] or 0, steps)
