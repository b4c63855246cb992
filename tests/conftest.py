import os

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
    import jobs

    runs = {}

    def run(*options):
        if options not in runs:
            runs[options] = tmp_path_factory.mktemp("trained")
            jobs.train("trainer.max_steps=20", *options, f"run_dir={runs[options]}")
        return runs[options]

    return run
