"""What the daemon's parts share, fixed at start."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from agentbar.daemon.agents import registry
from agentbar.daemon.agents.catalog import Catalog
from agentbar.daemon.agents.descriptor import Agent
from agentbar.daemon.clock import Clock
from agentbar.daemon.config import Config
from agentbar.daemon.launches.detect import Detector
from agentbar.daemon.model import stable_id


@dataclass(frozen=True)
class Runtime:
    config: Config
    clock: Clock
    index_path: Path
    providers: Mapping[str, Agent]  # All of them: the index may hold runs of one that is now switched off.
    catalog: Catalog
    detector: Detector

    @classmethod
    def of(cls, config: Config, clock: Clock, state_dir: Path, home: Path, environment: Mapping[str, str]) -> Self:
        providers = registry.AGENTS
        enabled = {
            provider: config.provider(name).extra_roots
            for name, provider in providers.items()
            if config.provider(name).enabled
        }
        catalog = Catalog(enabled, home, environment)
        detector = Detector(registry.LAUNCHERS, config.wrappers, config.commands)
        return cls(config, clock, state_dir / "index.sqlite", providers, catalog, detector)

    @property
    def launchers_id(self) -> str:
        """Changes with the user's own launchers, which change what the same logs say."""
        config = self.config
        return stable_id(sorted(config.wrappers), sorted(config.commands.items()))[:8]
