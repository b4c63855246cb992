"""One job as the command line describes it. It can be written to JSON for another process."""

from dataclasses import dataclass, field

from driftlab.storage.config_tree import Config, leaves


@dataclass
class Job:
    kind: str  # "train" or "sample"
    config: Config  # resolved
    overrides: dict[str, str] = field(default_factory=dict)  # as typed, by the key that each sets
    sweep: str | None = None  # the name of its sweep
    name: str | None = None  # within the sweep: what sets it apart

    def sets(self, *keys: str) -> bool:
        """Whether the command itself gives any of these."""
        return not self.overrides.keys().isdisjoint(keys)

    def trusted(self) -> list[str]:
        """Components that this very command names are the user's own."""
        named = (value for key, value in leaves(self.config) if key == "_target_")
        return [*self.config["trust"], *named]
