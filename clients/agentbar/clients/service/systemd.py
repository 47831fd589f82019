"""The daemon and the notifications as systemd user units, and the menu bar as a desktop autostart entry."""

import re
import shlex
from pathlib import Path
from string import Template

import platformdirs

from agentbar.clients.service.base import PRIVATE, Manager, attempt, run, template, write
from agentbar.clients.service.job import Job, daemon_job, menubar_job, notify_job

UNIT = "agentbar.service"
NOTIFY_UNIT = "agentbar-notify.service"
AUTOSTART_ENTRY = "agentbar-menubar.desktop"
SYSTEMCTL = ("systemctl", "--user")


class Systemd(Manager):
    name = "systemd"
    unreachable_remedy = (
        "Run this in a login session of your own, not under su or sudo. Where there is no systemd, as in most "
        "containers, `agentbarctl service start` runs the daemon until logout, and your own supervisor can run "
        "`agentbard`."
    )

    def __init__(self) -> None:
        config = platformdirs.user_config_path()
        self.path = config / "systemd" / "user" / UNIT
        self.notify_path = self.path.with_name(NOTIFY_UNIT)
        self.menubar_path = config / "autostart" / AUTOSTART_ENTRY

    def reachable(self) -> bool:
        return attempt(*SYSTEMCTL, "show", "--property=Version") is not None

    def running(self) -> bool:
        return attempt(*SYSTEMCTL, "is-active", UNIT) is not None

    def unit(self) -> str:
        return self._unit(UNIT, daemon_job())

    def notify_unit(self, command: str) -> str:
        return self._unit(NOTIFY_UNIT, notify_job(command))

    def _unit(self, name: str, job: Job) -> str:
        return Template(template(self.name, name)).substitute(
            command=" ".join(_unit_word(word).replace("$", "$$") for word in job.command),
            environment=" ".join(_unit_word(f"{name}={value}") for name, value in job.environment.items()),
        )

    def menubar_unit(self) -> str:
        job = menubar_job()
        assignments = [f"{name}={shlex.quote(value)}" for name, value in job.environment.items()]
        script = " ".join([*assignments, "exec", shlex.join(job.command)])
        return Template(template(self.name, AUTOSTART_ENTRY)).substitute(script=_desktop_word(script))

    def install(self) -> None:
        write(self.path, self.unit())
        # By path, so that systemd links the unit in if this shell's XDG_CONFIG_HOME is not its own.
        run(*SYSTEMCTL, "enable", "--force", str(self.path))

    def uninstall(self) -> None:
        _remove(self.path)

    def install_notify(self, command: str) -> None:
        write(self.notify_path, self.notify_unit(command), PRIVATE)
        run(*SYSTEMCTL, "enable", "--force", str(self.notify_path))
        run(*SYSTEMCTL, "restart", NOTIFY_UNIT)

    def uninstall_notify(self) -> None:
        attempt(*SYSTEMCTL, "stop", NOTIFY_UNIT)
        _remove(self.notify_path)

    def start(self) -> None:
        attempt(*SYSTEMCTL, "reset-failed", UNIT)  # Lifts the limit on starts.
        run(*SYSTEMCTL, "start", UNIT)

    def stop(self) -> None:
        attempt(*SYSTEMCTL, "stop", UNIT)  # Fails for a unit that systemd has not loaded.


def _remove(unit: Path) -> None:
    attempt(*SYSTEMCTL, "disable", unit.name)
    unit.unlink(missing_ok=True)
    attempt(*SYSTEMCTL, "reset-failed", unit.name)
    attempt(*SYSTEMCTL, "daemon-reload")


def _unit_word(text: str) -> str:
    """Quoted by the rules of systemd.syntax(7), with no specifier left."""
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("%", "%%") + '"'


def _desktop_word(text: str) -> str:
    """Quoted for a desktop entry's Exec key, whose value is unescaped once before it is split into words."""
    return '"' + re.sub(r'["`$\\]', r"\\\g<0>", text).replace("\\", "\\\\").replace("%", "%%") + '"'
