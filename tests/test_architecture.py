import subprocess
import sys


def test_the_mathematics_is_plain_pytorch():
    code = "import sys, driftlab.process, driftlab.samplers, driftlab.networks; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "torch" in loaded and not {"lightning", "hydra", "scipy", "wandb"} & set(loaded)
