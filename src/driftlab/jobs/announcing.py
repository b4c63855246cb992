"""What a training job says before step 1."""

import shlex

import numpy as np

from driftlab.data.module import DataModule
from driftlab.inference.series import SampleSeries
from driftlab.jobs.starting import Start
from driftlab.metrics import Metric
from driftlab.runtime import hardware, ranks
from driftlab.runtime.console import console, duration
from driftlab.storage.config_tree import is_within

TOO_LONG_FOR_A_CPU = 86_400  # seconds
CLASSES_LISTED = 12


def announce_data(start: Start, data: DataModule) -> None:
    config, dataset = start.config, data.dataset
    console.print(
        f"Training {config['method']['name']} on {config['data']['name']} in {start.run.path}\n"
        f"{len(data.train_rows):,} items to train on, and {len(data.held_out_rows):,} held out.\n"
        f"They are read as {data.model.space.describe()}."
    )
    for name, space in data.model.conditions.spaces.items():
        console.print(f"Each is given its {name}, read as {space.describe()}.")
    if data.model.conditions.spaces and not data.model.method.coupling.independent:
        console.print("Items are matched only where their conditions are equal, which avoids bias.")
    if dataset.has_continuous_labels:
        console.print("The labels are not used. To condition on them, name them condition.")
    elif dataset.labels is not None:
        counts = np.bincount(dataset.labels[dataset.split[0]], minlength=len(dataset.class_names))
        found = [
            f"{name} ({count:,})" for name, count in zip(dataset.class_names, counts, strict=True)
        ]
        use = "" if data.model.class_names else ", unused without data.conditional=true"
        more = ", ..." * (len(found) > CLASSES_LISTED)
        console.print(f"{len(found):,} classes{use}: {', '.join(found[:CLASSES_LISTED])}{more}")


def announce_training(start: Start, data: DataModule, seconds: float) -> None:
    settings, model = start.config["trainer"], data.model
    choices = getattr(model.network, "choices", {})
    network = " ".join([type(model.network).__name__, *(f"{k}={v}" for k, v in choices.items())])
    micro = settings["micro_batch_size"]
    parameters = sum(parameter.numel() for parameter in model.network.parameters())
    console.print(
        f"{settings['max_steps']:,} steps of batch {data.batch_size}"
        f"{f', in micro-batches of {micro}' if micro else ''}"
        f"{f', from step {start.step:,}' if start.step else ''}; {network} of "
        f"{parameters / 1e6:.3g}M parameters; {ranks.count()} x {hardware.describe(model.device)}; "
        f"precision {settings['precision']}{'; compiled' if settings['compile'] else ''}\n"
        f"Expected training time: about {duration(seconds)}."
    )
    if model.device.type == "cpu" and seconds > TOO_LONG_FOR_A_CPU and model.space.is_spatial:
        typed = start.config["run"]["overrides"]
        kept = [text for key, text in typed.items() if is_within(key, "method", "data")]
        console.print(
            f"On this CPU the full job takes {duration(seconds)}: it needs a GPU. This one ends in "
            f"minutes:\n  python train.py {shlex.join([*kept, 'experiment=quick'])}"
        )


def announce_scoring(metric: Metric, series: SampleSeries, seconds_per_call: float) -> None:
    calls = metric.calls_per_sample(series.expected_calls())
    seconds = metric.num_samples * (calls * seconds_per_call + metric.seconds_per_item())
    console.print(
        f"It ends with {metric.describe(metric.num_samples)}, by {type(series.sampler).__name__} "
        f"at {calls} network calls each.\n"
        f"Expected time of that score: about {duration(seconds / ranks.count())}."
    )
