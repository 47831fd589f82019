"""The daemon, the notifications and the menu bar as launchd agents."""

import os
import plistlib
import re
import sys
import time
from pathlib import Path

from agentbar.clients.client import AgentBarError
from agentbar.clients.service.base import PRIVATE, Manager, attempt, run, template, write
from agentbar.clients.service.job import Job, daemon_job, menubar_job, notify_job

DAEMON = "agentbar.daemon"
MENUBAR = "agentbar.menubar"
NOTIFY = "agentbar.notify"
UNLOAD_SECONDS = 30
GUARDED_FOLDERS = ("Documents", "Desktop", "Downloads", "Library/Mobile Documents")


class Launchd(Manager):
    name = "launchd"
    unreachable_remedy = (
        "Log in on this Mac's screen and run this there, without sudo. Until then, "
        "`agentbarctl service start` runs the daemon without launchd."
    )

    def __init__(self) -> None:
        agents = Path.home() / "Library" / "LaunchAgents"
        self.path = agents / f"{DAEMON}.plist"
        self.menubar_path = agents / f"{MENUBAR}.plist"
        self.notify_path = agents / f"{NOTIFY}.plist"
        self.errors_path: Path = Path.home() / "Library" / "Logs" / "agentbar.log"
        self._domain = f"gui/{os.getuid()}"

    def caution(self) -> str:
        """A terminal has been allowed into these folders, but that does not pass to a launchd job."""
        places = [place for path in (Path(sys.executable), Path(__file__)) for place in (path, path.resolve())]
        for folder in GUARDED_FOLDERS:
            if any(place.is_relative_to(Path.home() / folder) for place in places):
                return (
                    f"This installation is under ~/{folder}, which macOS keeps from launchd jobs, so the service may "
                    "fail to start. Install AgentBar elsewhere, as `pipx install` does, and install the service again."
                )
        return ""

    def reachable(self) -> bool:
        return attempt("launchctl", "print", self._domain) is not None

    def running(self) -> bool:
        # The columns of `list` are documented (pid, status, label); the output of `print` is not.
        jobs = attempt("launchctl", "list") or ""
        return re.search(rf"^\d+\s+\S+\s+{re.escape(DAEMON)}$", jobs, re.MULTILINE) is not None

    def unit(self) -> str:
        return self._plist(DAEMON, daemon_job())

    def menubar_unit(self) -> str:
        return self._plist(MENUBAR, menubar_job())

    def notify_unit(self, command: str) -> str:
        return self._plist(NOTIFY, notify_job(command))

    def install_notify(self, command: str) -> None:
        write(self.notify_path, self.notify_unit(command), PRIVATE)
        self._load(NOTIFY, self.notify_path)

    def uninstall_notify(self) -> None:
        self._unload(NOTIFY)
        self.notify_path.unlink(missing_ok=True)

    def install(self) -> None:
        write(self.path, self.unit())

    def uninstall(self) -> None:
        self.path.unlink(missing_ok=True)

    def start(self) -> None:
        self._load(DAEMON, self.path)

    def stop(self) -> None:
        self._unload(DAEMON)

    def install_menubar(self) -> None:
        super().install_menubar()
        self._load(MENUBAR, self.menubar_path)

    def uninstall_menubar(self) -> None:
        self._unload(MENUBAR)
        super().uninstall_menubar()

    def _plist(self, label: str, job: Job) -> str:
        fixed = plistlib.loads(template(self.name, f"{label}.plist").encode())
        whole = fixed | {"ProgramArguments": job.command, "EnvironmentVariables": job.environment}
        whole["StandardErrorPath"] = str(self.errors_path)
        return plistlib.dumps(whole).decode()

    def _load(self, label: str, path: Path) -> None:
        """Loading starts the job, and is the only time that launchd reads the file."""
        self._unload(label)
        self.errors_path.parent.mkdir(parents=True, exist_ok=True)
        run("launchctl", "enable", f"{self._domain}/{label}")
        run("launchctl", "bootstrap", self._domain, str(path))

    def _unload(self, label: str) -> None:
        target = f"{self._domain}/{label}"
        attempt("launchctl", "bootout", target)  # Fails if it is not loaded.
        # bootout can return while the job is still there, and until it is gone bootstrap fails.
        deadline = time.monotonic() + UNLOAD_SECONDS
        while attempt("launchctl", "print", target) is not None:
            if time.monotonic() > deadline:
                raise AgentBarError(f"launchd did not unload {label}. See `launchctl print {target}`.")
            time.sleep(0.1)
