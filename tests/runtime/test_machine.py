import os
import socket
from unittest import mock

import pytest
import torch
from running import DIGITS, SPIRAL, refusal, summary, train

import driftlab
from driftlab.runtime import ranks
from driftlab.runtime.cores import usable_cores


@pytest.mark.parametrize("option", ["trainer=ddp", "trainer=default"])
def test_gpus_that_torch_cannot_use_are_not_passed_over(option, monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 8)  # NVML sees them, and CUDA does not
    monkeypatch.setattr(torch.cuda, "init", mock.Mock(side_effect=RuntimeError("driver too old")))
    assert "wheel" in refusal(train, option, capsys=capsys)


def test_a_node_that_others_cannot_reach_says_so(monkeypatch):
    addresses = {"first-node": "192.0.2.1", socket.gethostname(): "127.0.1.1"}
    monkeypatch.setattr(socket, "gethostbyname", addresses.get)
    monkeypatch.delenv("GLOO_SOCKET_IFNAME", raising=False)
    monkeypatch.setattr(ranks.dist, "init_process_group", pytest.fail)
    for name, value in {
        "WORLD_SIZE": "2",
        "LOCAL_WORLD_SIZE": "1",
        "MASTER_ADDR": "first-node",
    }.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(driftlab.DriftlabError, match="GLOO_SOCKET_IFNAME"):
        ranks.join(torch.device("cpu"))


def test_cores_follow_the_allocation(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {4, 5, 6}, raising=False)
    assert usable_cores() == 3


def test_ranks_meet_by_the_clock_and_not_at_each_step(monkeypatch):
    monkeypatch.setattr(ranks.dist, "is_initialized", lambda: True)
    monkeypatch.setattr(ranks.dist, "all_reduce", lambda *_: None)
    meetings, met = ranks.Meetings(), []
    for step in range(1000):
        monkeypatch.setattr(ranks.time, "monotonic", lambda step=step: step / 64)
        met += [step] * bool(meetings.largest(step, 0))
    assert met[-1] - met[-2] == 32 and len(met) < 40


def test_sampling_and_likelihood_turn_tf32_off_and_put_it_back(trained):
    model, allowed = driftlab.load(trained(*SPIRAL)), set()
    model.network.register_forward_hook(lambda *_: allowed.add(torch.backends.cudnn.allow_tf32))
    points = model.sample(2, "dopri5")
    model.invert(points), model.log_likelihood(points)
    assert allowed == {False} and torch.backends.cudnn.allow_tf32


def test_a_network_that_does_not_compile_trains_without(monkeypatch, capsys):
    def broken(network, **_):
        def call(*arguments):
            output = network(*arguments)
            output.register_hook(lambda _: 1 / 0)  # the backward pass is compiled later
            return output

        return call

    monkeypatch.setattr(torch, "compile", broken)
    assert "trainer.compile=false" in refusal(train, *DIGITS, "trainer.compile=true", capsys=capsys)
    monkeypatch.setattr("driftlab.jobs.rehearsal.compiling_pays", lambda *_: True)
    train(*DIGITS, "trainer.max_steps=2", "run_dir=run")
    assert "goes on without it" in capsys.readouterr().out and summary("run")["step"] == 2


def test_a_job_of_months_says_so_before_step_one_and_its_advice_works(monkeypatch, capsys):
    monkeypatch.setattr("driftlab.jobs.training.Training.fit", lambda self: None)
    train("method=ddpm", "trainer.max_steps=9000000000", "logger=csv")
    printed = capsys.readouterr().out
    assert "months: it needs a GPU" in printed and "Expected time of that score" in printed
    advice = printed.split("python train.py ")[1].splitlines()[0].split()
    train(*advice, "logger=csv")
    assert advice[0] == "method=ddpm" and "600 steps" in capsys.readouterr().out
