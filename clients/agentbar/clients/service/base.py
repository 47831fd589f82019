"""What launchd and systemd have in common."""

import subprocess
from abc import ABC, abstractmethod
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from agentbar.clients.client import AgentBarError

PRIVATE = 0o600  # A command may hold a token.


@dataclass(frozen=True)
class ServiceStatus:
    manager: str
    installed: bool
    running: bool
    path: Path
    menubar: bool
    notify: bool


class Manager(ABC):
    """One user's service manager. Every action may be repeated."""

    name: str
    path: Path
    menubar_path: Path
    notify_path: Path
    unreachable_remedy: str
    errors_path: Path | None = None
    """Where the manager puts what the daemon says before its own log is open."""

    def caution(self) -> str:
        """Why the service may fail to start from this installation; empty if nothing suggests it."""
        return ""

    def status(self) -> ServiceStatus:
        """Also answers where there is no service manager."""
        installed = self.path.exists()
        running = installed and self.running()
        return ServiceStatus(
            self.name, installed, running, self.path, self.menubar_path.exists(), self.notify_path.exists()
        )

    @abstractmethod
    def reachable(self) -> bool: ...

    @abstractmethod
    def running(self) -> bool: ...

    @abstractmethod
    def unit(self) -> str:
        """The text for `path`."""

    @abstractmethod
    def menubar_unit(self) -> str:
        """The text for `menubar_path`."""

    @abstractmethod
    def notify_unit(self, command: str) -> str:
        """The text for `notify_path`. With no command for `--exec`, it shows desktop notifications."""

    @abstractmethod
    def install_notify(self, command: str) -> None:
        """Start it now, and at each login."""

    @abstractmethod
    def uninstall_notify(self) -> None: ...

    @abstractmethod
    def install(self) -> None:
        """Have the daemon start at each login."""

    @abstractmethod
    def uninstall(self) -> None: ...

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def stop(self) -> None: ...

    def install_menubar(self) -> None:
        write(self.menubar_path, self.menubar_unit())

    def uninstall_menubar(self) -> None:
        self.menubar_path.unlink(missing_ok=True)


def template(manager: str, name: str) -> str:
    return (resources.files("agentbar.units") / manager / name).read_text(encoding="utf-8")


def write(path: Path, text: str, mode: int = 0o644) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode)
        path.write_text(text, encoding="utf-8")
        path.chmod(mode)  # launchd refuses a file that others may write.
    except OSError as error:
        raise AgentBarError(f"Cannot write {path}: {error.strerror}.") from None


def run(*command: str) -> str:
    """The output of a command that must succeed."""
    shown = " ".join(command)
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", stdin=subprocess.DEVNULL)
    except OSError as error:
        raise AgentBarError(f"Cannot run `{shown}`: {error.strerror}.") from None
    if done.returncode:
        raise AgentBarError(f"`{shown}` failed: {done.stderr.strip() or f'exit status {done.returncode}'}")
    return done.stdout


def attempt(*command: str) -> str | None:
    """The output of a command, or None if it fails."""
    try:
        return run(*command)
    except AgentBarError:
        return None
