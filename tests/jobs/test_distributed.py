import os
import signal
import socket
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from running import (
    DIGITS,
    SPIRAL,
    assert_identical,
    finish,
    rows,
    sample,
    samples,
    start,
    state,
    summary,
    train,
    wait_for,
)

# 13 items do not divide by two ranks, and 101 samples do not either.
RECIPE = (
    *DIGITS,
    "method=otcfm",
    "data.batch_size=13",
    "data.conditional=true",
    "data.flip=true",
    "trainer.max_steps=6",
    "method.objective._target_=ideas.Learned",
    "optim=adam",
    "trainer.precision=32",
    "optim.lr=1e-3",
    "held_out.num_items=26",
    "metrics=pixel",
    "metrics.num_samples=101",
    "sampler.steps=2",
)


def assert_same_up_to_rounding(run, other):
    # Adam turns the rounding of a gradient that should be zero into a step, if a short one.
    for kind in ("weights", "ema"):
        mine, theirs = (
            torch.cat([v.flatten() for v in state(r)[kind].values()]) for r in (run, other)
        )
        assert (mine - theirs).abs().mean() < 1e-6 and (mine - theirs).abs().max() < 2e-4
    for key in ("loss", "held_out_loss", "fd_pixel_101", "kd_pixel_101"):
        assert summary(run)[key] == pytest.approx(summary(other)[key], rel=1e-3)


def test_accumulation_gives_the_same_run(trained):
    train(*RECIPE, "trainer.micro_batch_size=4", "trainer.log_every=2", "run_dir=run")
    assert [row["step"] for row in rows("run")] == ["2", "4", "6"]
    assert np.mean([float(row["train/loss"]) for row in rows("run")]) == pytest.approx(
        summary(trained(*RECIPE))["loss"]
    )
    train(*RECIPE, "trainer.micro_batch_size=4", "run_dir=logged_once")
    assert_same_up_to_rounding("logged_once", trained(*RECIPE))


def test_two_ranks_give_the_same_run_in_a_path_with_spaces_and_accents(trained):
    train(*RECIPE, "trainer=ddp", "trainer.micro_batch_size=4", "run_dir='mes essais/été 1'")
    assert summary("mes essais/été 1")["hardware"]["count"] == 2
    assert_same_up_to_rounding("mes essais/été 1", trained(*RECIPE))


def test_two_nodes_under_torchrun_continue_a_one_process_run(trained):
    train(*RECIPE, "optim.horizon=6", "trainer.max_steps=3", "run_dir=run")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        meeting = ["--master-addr=127.0.0.1", f"--master-port={probe.getsockname()[1]}"]
    torchrun = ["-m", "torch.distributed.run", "--nnodes=2", "--nproc-per-node=1", *meeting]
    nodes = [
        start(
            "train.py",
            "resume=run",
            "trust=ideas",
            "trainer.max_steps=6",
            launcher=[*torchrun, f"--node-rank={node}"],
        )
        for node in range(2)
    ]
    for node in nodes:
        finish(node)
    assert summary("run")["hardware"]["count"] == 2
    torch.testing.assert_close(
        state("run")["ema"], state(trained(*RECIPE))["ema"], atol=2e-4, rtol=0
    )


def test_two_ranks_draw_and_score_the_same_samples_as_one(trained):
    options = [
        f"ckpt={trained(*SPIRAL)}",
        "sampler=sde",
        "sampler.steps=5",
        "num_samples=101",
        "metrics=pixel",
    ]
    sample(*options, "run_dir=one")
    sample(*options, "trainer=ddp", "batch_size=7", "run_dir=two")
    np.testing.assert_allclose(samples("two"), samples("one"), atol=1e-5)
    assert len(np.unique(samples("two"), axis=0)) == 101
    for key in ("nfe", *summary("one")["scores"]):
        assert summary("two")[key] == pytest.approx(summary("one")[key], rel=1e-3)


def running(*options, **popen):
    process = start(
        "train.py", *options, "trainer=ddp", "trainer.log_every=1", "run_dir=run", **popen
    )
    wait_for(lambda: Path("run/metrics.csv").exists() and len(rows("run")) > 1, process)
    return process, psutil.Process(process.pid).children()


def test_ctrl_c_under_ddp_saves_and_the_resume_is_exact():
    options = [*DIGITS, "model.dropout=0.2", "trainer.max_steps=40", "trainer.precision=bf16"]
    options += ["method.objective._target_=ideas.Learned", "trust=ideas"]
    process, _ = running(*options, start_new_session=True)
    os.killpg(process.pid, signal.SIGINT)
    output = process.communicate(timeout=30)[0]
    assert process.returncode == 130 and "Traceback" not in output
    assert 1 < state("run")["step"] == int(rows("run")[-1]["step"]) < 40
    train("resume=run", "trust=ideas")
    train(*options, "trainer=ddp", "run_dir=unbroken")
    assert_identical("run", "unbroken")


@pytest.mark.parametrize("victim", ["rank", "launcher"])
def test_a_dead_process_ends_the_whole_job(victim):
    process, workers = running(*SPIRAL, "trainer.max_steps=1000000")
    (workers[1] if victim == "rank" else process).kill()
    process.communicate(timeout=30)  # returns once no process holds the pipe
    assert process.returncode != 0
