"""The plain --help. Hydra's own takes over a second, as it copies its store for every group."""

from string import Template

import hydra
from omegaconf import OmegaConf

from driftlab.storage.names import CONFIGS


def help_text(name: str) -> str:
    with hydra.initialize_config_dir(str(CONFIGS), version_base="1.3"):
        config = hydra.compose(name, return_hydra_config=True)
    groups = "".join(
        f"{folder.relative_to(CONFIGS).as_posix()}: "
        f"{', '.join(sorted(file.stem for file in folder.glob('*.yaml')))}\n"
        for folder in sorted({file.parent for file in CONFIGS.glob("*/**/*.yaml")})
    )
    values = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    return Template(config.hydra.help.template).substitute(
        APP_CONFIG_GROUPS=groups, CONFIG=OmegaConf.to_yaml(values)
    )
