import os
from pathlib import Path

import pytest
import torch
from running import SPIRAL, summary, train

from driftlab.runtime.files import read_json, write_json
from driftlab.storage import cache


@pytest.fixture(autouse=True)
def own_cache(monkeypatch):
    monkeypatch.setenv("DRIFTLAB_CACHE", "cache")


def entry(value):
    return lambda: {"x": torch.full((100,), value)}


def test_a_damaged_entry_is_made_again():
    cache.cached("kind", "key", entry(1))
    assert cache.cached("kind", "key", entry(2))["x"][0] == 1
    os.truncate("cache/kind/key.safetensors", 99)
    assert cache.cached("kind", "key", entry(3))["x"][0] == 3


def test_the_entries_used_last_stay_within_the_bound(monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES_OF_A_KIND", 1000)
    for time, key in enumerate("abac"):
        cache.cached("kind", key, entry(1))
        os.utime(f"cache/kind/{key}.safetensors", (time, time))
    assert sorted(file.stem for file in Path("cache/kind").glob("*.safetensors")) == ["a", "c"]


def test_a_cache_that_cannot_be_written_costs_no_job():
    Path("cache").touch()
    train(*SPIRAL, "metrics=pixel", "metrics.num_samples=9", "trainer.max_steps=2", "run_dir=run")
    assert summary("run")["w1_9"] > 0


def test_periodic_scores_leave_no_fits_behind():
    options = ["metrics=pixel", "sampler=fitted", "sampler.steps=2", "metrics.num_samples=9"]
    train(*SPIRAL, *options, "score_every=1", "trainer.max_steps=2")
    assert len(list(Path("cache/solvers").glob("*.safetensors"))) == 2  # the closing fit's


def test_json_never_holds_infinity():
    write_json(Path("a.json"), {"score": [float("inf"), float("nan"), 1.5]})
    assert read_json(Path("a.json")) == {"score": [None, None, 1.5]}
