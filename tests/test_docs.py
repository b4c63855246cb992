"""Runs the manual's commands and snippets, page by page, in order and at a tiny size."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image
from running import ROOT, export, report, sample, train

import driftlab
from driftlab.cli import commands

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS = {
    "python train.py": train,
    "driftlab-train": train,
    "python sample.py": sample,
    "driftlab-sample": sample,
}
TOOLS = {"report": report, "export": export}
# What would need a download is replaced, once the command as written is known to compose.
STAND_INS = {
    "data=(cifar10|mnist)": "data=digits",
    "metrics=(fid|dinov2)": "metrics=pixel",
    r"(max_steps=\d)000": r"\1",
    r"(count|num_samples|sampler.steps)=\d{3,}": r"\1=8",
}
NEEDS_THE_WORLD = ("google/", "submitit_slurm", "space=latent", "data=hub")


def shrunk(command, arguments):
    line = shlex.join(arguments)
    for pattern, stand_in in STAND_INS.items():
        line = re.sub(pattern, stand_in, line)
    if command is sample:
        tiny = [] if re.search(r"\b(image|samples)=", line) else ["num_samples=4"]
        tiny += ["sampler.steps=1"] * ("image=" in line)
    elif "resume=" in line:
        tiny = []
    else:
        tiny = [
            "trainer.max_steps=2",
            "metrics.num_samples=4",
            "preview.num_samples=2",
            "held_out.num_items=0",
            "data.batch_size=4",
            "sampler.steps=2",
        ]
        tiny += [] if "logger" in line else ["logger=csv"]
    return shlex.split(line) + [option for option in tiny if option.split("=")[0] + "=" not in line]


def train_briefly(*overrides, data=None, train=driftlab.train):
    return train(*shrunk(None, overrides), data=data)


def run_command(line):
    if tool := re.match(r"(?:python |driftlab-)(report|export)(?:\.py)? (.*)", line):
        return TOOLS[tool[1]](*shlex.split(tool[2], comments=True))
    for prefix, command in COMMANDS.items():
        if line.startswith(prefix):
            arguments = shlex.split(line.removeprefix(prefix), comments=True)
            if "-m" not in arguments or "submitit" in line:
                command(
                    *(
                        a.split(",")[0] if a.startswith("seed=") else a
                        for a in arguments
                        if a != "-m"
                    ),
                    "--cfg=job",
                )
            if not any(word in line for word in NEEDS_THE_WORLD):
                command(*shrunk(command, arguments))
            return
    assert line.startswith(("make ", "python benchmarks/")), f"No test runs: {line}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, monkeypatch):
    monkeypatch.setattr(commands, "launch", lambda job, count: commands.work(job))  # no processes
    monkeypatch.setattr(driftlab, "train", train_briefly)
    random = np.random.default_rng(0)
    np.save("points.npy", random.normal(size=(50, 2)))
    for name in (
        "photos/a.png",
        "photos/b.png",
        "grey/a.png",
        "grey/b.png",
        "mask.png",
        "photos d été/cat/a.png",
        "photos d été/dog/a.png",
    ):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.integers(0, 256, (9, 9, 3), dtype=np.uint8)).save(name)

    text, namespace = page.read_text(), {}
    for language, block in re.findall(r"```(\w+)\n(.*?)```", text, re.S):
        if file := re.match(r"# (\S+\.(py|yaml))\n", block):
            Path(file[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(file[1]).write_text(block)
        elif language == "python":
            exec(block, namespace)
        elif language == "bash":
            for line in block.splitlines():
                run_command(line)
    for link, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / link if link else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
def test_the_notebook(monkeypatch):
    monkeypatch.setattr(driftlab, "train", train_briefly)
    monkeypatch.setenv("MPLBACKEND", "agg")
    namespace = {}
    for cell in json.loads((ROOT / "docs/tour.ipynb").read_text())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), namespace)
    assert namespace["direct"].sample(3).shape == (3, 2)


def keys_in(node, prefix):
    for name, value in node.items():
        if isinstance(value, dict):
            yield from keys_in(value, f"{prefix}{name}.")
        elif name != "_target_" and value != "init":
            yield prefix + name


def test_the_list_of_options_is_that_of_the_configs():
    keys = set()
    for file in (ROOT / "configs").rglob("*.yaml"):
        text, group = file.read_text(), ".".join(file.parent.relative_to(ROOT / "configs").parts)
        package = re.match(r"# @package (\w+)", text)
        prefix = package[1].replace("_global_", "") if package else group
        keys |= set(keys_in(yaml.safe_load(text), f"{prefix}.".lstrip(".")))
    keys = {key for key in keys if not re.search(r"^hydra|defaults$|weighting$", key)}
    rows = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/options.md").read_text(), re.M)
    assert set(re.findall(r"`(.*?)`", " ".join(rows))) == keys
