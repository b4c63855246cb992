"""A Lightning user's habits."""

import signal
from pathlib import Path

import ideas
import numpy as np
import pytest
import torch
from running import QUIET, SPIRAL, assert_identical, refusal, rows, state, summary, train

import driftlab
from driftlab import process
from driftlab.objectives import FlowMatching

LEARNED = (*SPIRAL, "method.objective._target_=ideas.Learned", "held_out.num_items=50")
LEARNED += ("optim.lr=0.05", "trainer.log_every=4", "held_out.every=4", "optim.horizon=20")


def column(run, name):
    return {int(row["step"]): float(row[name]) for row in rows(run) if row[name]}


def test_the_plain_loops_loss_is_the_objectives():
    denoiser = process.Method(process.Trigonometric()).denoiser(lambda x, time, label: x.sin())
    batch = process.Batch(torch.randn(5, 2), torch.randn(5, 2), torch.rand(5).double())
    assert FlowMatching.loss(None, denoiser, batch).equal(
        process.flow_matching_loss(denoiser, batch)
    )


def test_its_parameters_train_and_log_and_resume(trained):
    run = trained(*LEARNED)
    offsets = column(run, "offset")
    assert list(offsets) == [4, 8, 12, 16, 20] and offsets[20] > offsets[4] + 0.3
    assert column(run, "eval/offset")[20] == pytest.approx(state(run)["weights"]["offset"].item())
    assert (
        len(set(column(run, "eval/time").values()))
        == 1
        < len(set(column(run, "train/time").values()))
    )

    train(*LEARNED, "trainer.max_steps=8", "run_dir=run")
    early = state("run")["weights"]
    train("resume=run", "trust=ideas", "trainer.max_steps=20")
    assert_identical("run", run)
    assert column("run", "eval/held_out_loss") == column(run, "eval/held_out_loss")
    assert early["frozen.weight"].equal(state(run)["weights"]["frozen.weight"])
    assert driftlab.load(run, weights="raw").sample(2, "euler").shape == (2, 2)


def test_its_gradient_is_zeroed_and_counted_once_under_accumulation():
    options = ["trainer.log_every=1", "+method.objective.pull=1000", "optim.lr=1e-9"]
    train(*LEARNED, *options, "trainer.max_steps=3", "trainer.micro_batch_size=100", "run_dir=run")
    expected = 2000 * abs(column("run", "offset")[1] - 5)
    assert list(column("run", "train/gradient_norm").values()) == pytest.approx(
        [expected] * 3, 1e-3
    )


def test_its_own_optimizer_keeps_its_own_schedule_across_a_resume():
    options = [*SPIRAL, "method.objective._target_=ideas.OwnOptimizer", "trainer.log_every=4"]
    options += ["+callbacks.epochs._target_=ideas.Epochs", "callbacks=learning_rate"]
    train(*options, "+trainer.max_epochs=3", "run_dir=unbroken")  # of 8 steps each
    rates = {4: 0.08, 8: 0.08, 12: 0.04, 16: 0.04, 20: 0.02, 24: 0.02}
    assert column("unbroken", "train/lr") == rates
    assert column("unbroken", "lr-SGD") == {1: 0.08, 9: 0.04, 17: 0.02}
    assert ideas.Epochs.ended == [(0, 8), (1, 16), (2, 24)]
    train(*options, "trainer.max_steps=8", "run_dir=run")
    for steps in (13, 24):  # from the end of an epoch, and from its middle
        train("resume=run", "trust=ideas", f"trainer.max_steps={steps}")
    assert_identical("run", "unbroken")
    assert ideas.Epochs.ended[3:] == [(0, 8), (1, 13), (1, 16), (2, 24)]
    assert driftlab.load("run", weights="raw").sample(1).shape == (1, 2)


def test_early_stopping_ends_in_a_whole_run_even_if_its_closing_score_is_interrupted(monkeypatch):
    options = ["callbacks=early_stopping", "callbacks.early_stopping.min_delta=9", "metrics=pixel"]
    options += ["held_out.num_items=50", "held_out.every=3", "metrics.num_samples=9"]
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="143"):
        patch.setattr(
            "driftlab.storage.formats.write_export", lambda *_: signal.raise_signal(signal.SIGTERM)
        )
        train(*SPIRAL, *options, "run_dir=run")
    train("resume=run")
    assert summary("run")["step"] == state("run")["step"] == 12
    assert summary("run")["loss"] and summary("run")["held_out_loss"] and summary("run")["w1_9"]
    assert driftlab.load("run/model.safetensors").sample(1).shape == (1, 2)


def test_max_time_ends_with_the_rate_decayed(capsys):
    train(*SPIRAL, "+trainer.max_time={seconds:2}", "trainer.max_steps=1000000", "run_dir=run")
    assert 20 < summary("run")["step"] < 1_000_000 and 1 < summary("run")["train_seconds"] < 4
    assert float(rows("run")[-1]["train/lr"]) < 0.1 * 4e-3
    train("resume=run")
    assert "is finished" in capsys.readouterr().out


def test_other_trainer_flags_and_stock_callbacks():
    train(*SPIRAL, "metrics=pixel", "held_out.num_items=9", "+trainer.fast_dev_run=true")
    assert not Path("outputs").exists()
    stock = (
        "+callbacks.theirs={_target_:lightning.pytorch.callbacks.ModelCheckpoint,dirpath:theirs}"
    )
    flags = ["+trainer.profiler=simple", "+trainer.detect_anomaly=true", "+trainer.strategy=ddp"]
    train(*SPIRAL, *flags, stock, "~callbacks.ema", "trainer.max_steps=8", "run_dir=run")
    (theirs,) = Path("theirs").iterdir()
    raw = driftlab.load("run", weights="raw").sample(3)
    for file in (theirs, "run/model.safetensors"):
        assert np.array_equal(driftlab.load(file).sample(3), raw)


def test_what_cannot_work_is_refused_by_name(capsys):
    for option, cause in {
        "method.objective._target_=ideas.Manual": "Manual optimisation",
        "+callbacks.x._target_=ideas.Unloadable": "numpy",
        "+callbacks.x._target_=ideas.Absent": "cannot be imported",
        "+trainer.accumulate_grad_batches=2": "micro_batch_size",
        "+trainer.max_time=soon": "DD:HH:MM:SS",
    }.items():
        assert cause in refusal(train, *SPIRAL, "trainer.max_steps=1", option, capsys=capsys)


def test_training_from_python_is_the_command(trained):
    handler, random = signal.getsignal(signal.SIGINT), torch.get_rng_state()
    model = driftlab.train(*SPIRAL, "trainer.max_steps=20")
    assert signal.getsignal(signal.SIGINT) is handler and torch.get_rng_state().equal(random)
    assert np.array_equal(model.sample(5), driftlab.load(trained(*SPIRAL)).sample(5))
    with pytest.raises(driftlab.DriftlabError, match="euler, fitted"):
        model.sample(2, "eular")
    with pytest.raises(driftlab.DriftlabError, match="max_step"):
        driftlab.train("trainer.max_step=3")


def test_an_array_a_dict_and_a_torch_dataset_train_alike():
    x, y = torch.randn(30, 3), torch.arange(30) % 2
    options = [*QUIET, "trainer.max_steps=2", "data.conditional=true"]
    first, second = (
        driftlab.train(*options, data=data).sample(2, label=1)
        for data in ({"x": x.numpy(), "y": y}, torch.utils.data.TensorDataset(x, y))
    )
    assert np.array_equal(first, second)
    assert driftlab.train(*options[:-1], data=x).sample(2).shape == (2, 3)
