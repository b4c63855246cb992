import os
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import settings

settings.register_profile("quick", max_examples=25, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

# The tests run side by side, a core each, and reach no network.
torch.set_num_threads(1)
os.environ |= {
    "OMP_NUM_THREADS": "1",
    "WANDB_MODE": "offline",
    "WANDB_ERROR_REPORTING": "false",
    "HF_HUB_OFFLINE": "1",
    "CUDA_VISIBLE_DEVICES": os.environ.get("DRIFTLAB_TEST_GPUS", ""),
}


@pytest.fixture(scope="session", autouse=True)
def private_caches(tmp_path_factory):
    os.environ["DRIFTLAB_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["TORCH_HOME"] = str(tmp_path_factory.mktemp("torch"))


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def trained(tmp_path_factory, private_caches):
    """A function from options to a finished run. Tests share the runs, so none may change one."""
    import running

    runs = {}

    def run(*options):
        if options not in runs:
            runs[options] = tmp_path_factory.mktemp("trained")
            running.train("trainer.max_steps=20", *options, f"run_dir={runs[options]}")
        return runs[options]

    return run


@pytest.fixture(scope="session")
def inception_weights(tmp_path_factory):
    from harness import random_inception_weights

    return random_inception_weights(tmp_path_factory.mktemp("weights") / "inception.pth")


@pytest.fixture
def small_cifar10(monkeypatch):
    """Six random images, in CIFAR-10's own files."""
    from torchvision import datasets

    random = np.random.default_rng(0)
    folder = Path("data/cifar-10-batches-py")
    folder.mkdir(parents=True)
    for name, _ in datasets.CIFAR10.train_list + datasets.CIFAR10.test_list:
        batch = {"data": random.integers(0, 256, (1, 3072), dtype=np.uint8), "labels": [3]}
        (folder / name).write_bytes(pickle.dumps(batch))
    (folder / "batches.meta").write_bytes(pickle.dumps({"label_names": list("abcdefghij")}))
    monkeypatch.setattr(datasets.cifar, "check_integrity", lambda path, md5: Path(path).exists())
