import re
import subprocess
import sys

from jobs import ROOT

LAYERS = [
    ["cli"],
    ["runs", "callbacks", "reports"],
    ["objectives", "metrics", "data"],
    ["model", "drawing", "fitting"],
    ["networks", "samplers"],
    ["process"],
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}


def test_imports_point_down():
    package = ROOT / "src/driftlab"
    for file in package.rglob("*.py"):
        own = DEPTH.get(file.relative_to(package).parts[0].removesuffix(".py"), len(LAYERS))
        imported = re.findall(r"^from driftlab\.(\w+)", file.read_text(), re.M)
        assert all(DEPTH.get(name, own) >= own for name in imported), file


def test_the_mathematics_is_plain_pytorch():
    code = "import sys, driftlab.process, driftlab.samplers, driftlab.networks; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "torch" in loaded and not {"lightning", "hydra", "scipy", "wandb"} & set(loaded)
