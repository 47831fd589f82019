"""When the agents' processes are looked at again. A look reads every pid file, so most wake-ups do without one."""

import os
import time
from contextlib import suppress

from agentbar.daemon.runtime import Runtime

LIVE_SECONDS = 0.45  # A little under the monitor's tick.
RESTING_SECONDS = 4.9  # All that can happen unannounced is that a session dies between turns.
AFTERMATH_SECONDS = 1.5  # A status file and its log may take this long to agree.


class Pace:
    def __init__(self, runtime: Runtime) -> None:
        roots = runtime.catalog.roots if runtime.config.state.check_processes else ()
        self._folders = [os.path.join(root.path, name) for root in roots for name in root.provider.presence_folders]
        self._stamps: list[tuple[str, int, int]] = []
        self._looked_at = self._glanced_at = self._stirred_at = -RESTING_SECONDS

    @property
    def is_stirred(self) -> bool:
        return time.monotonic() - self._stirred_at < AFTERMATH_SECONDS

    def take_look(self, wanted: bool) -> bool:
        """Whether to look at all of them now: if it is `wanted` anyway, if a pid file has changed, or if it is time."""
        now, stamps = time.monotonic(), self._read_stamps()
        if stamps != self._stamps:
            self._stamps, self._stirred_at = stamps, now
        elif not wanted and now - self._looked_at < (LIVE_SECONDS if self.is_stirred else RESTING_SECONDS):
            return False
        self._looked_at = self._glanced_at = now
        return True

    def take_glance(self) -> bool:
        """Whether to look now at those with live work."""
        if time.monotonic() - self._glanced_at < LIVE_SECONDS:
            return False
        self._glanced_at = time.monotonic()
        return True

    def _read_stamps(self) -> list[tuple[str, int, int]]:
        stamps = []
        for folder in self._folders:
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in entries:
                    status = entry.stat(follow_symlinks=False)
                    stamps.append((entry.name, status.st_size, status.st_mtime_ns))
        return stamps
