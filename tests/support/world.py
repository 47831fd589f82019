"""A scratch home with a real daemon on it."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

from agentbar.clients.client import Client, DaemonUnavailableError
from agentbar.daemon.store import backups

BIN = Path(sys.executable).parent
PROJECT = Path(__file__).parents[2]
FIXTURES = PROJECT / "fixtures"


def wait_for(condition, what="the condition", timeout=30):
    """Poll until `condition` gives something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return value


def jsonl(*records):
    return "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records).encode()


class World:
    """Nothing of the caller's environment reaches the programs that it runs."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.home = self.folder / "home"
        self.state = self.folder / "state"
        self.config = self.folder / "config.toml"
        self.socket = self.state / "agentbar.sock"
        self.output = self.folder / "daemon.out"
        self.home.mkdir()
        self.env = {
            "HOME": str(self.home),
            "AGENTBAR_STATE_DIR": str(self.state),
            "AGENTBAR_CONFIG": str(self.config),
            "PATH": f"{BIN}:/usr/bin:/bin",
            "LANG": "C.UTF-8",
        }
        self.daemon = None
        self.client = Client(self.socket)

    def copy(self, fixture):
        """Lay a home from `fixtures/` over this one."""
        shutil.copytree(FIXTURES / fixture, self.home, dirs_exist_ok=True)

    def write(self, path, *records, mode="wb"):
        """Write records, or one bytes value, to a path under the home."""
        file = self.home / path
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open(mode) as out:
            out.write(records[0] if records and isinstance(records[0], bytes) else jsonl(*records))
        return file

    def append(self, path, *records):
        return self.write(path, *records, mode="ab")

    def start(self, now=None, sync=True, wrapper=(), options=()):
        """Start the daemon, with its clock frozen at `now` if given, and return a client."""
        with self.output.open("ab") as output:
            command = [*wrapper, BIN / "agentbard", *options, *(["--now", now] if now else [])]
            self.daemon = subprocess.Popen(command, env=self.env, stdout=output, stderr=output)
        wait_for(self._answers, "the daemon to answer")
        if sync:
            self.client.sync()
        return self.client

    def wait_for_backups(self, timeout=30):
        """They are made on a thread of their own, so a sync does not wait for them."""
        return wait_for(lambda: backups.existing(self.state / "index.sqlite"), "a backup", timeout)

    def stop(self):
        self.daemon.terminate()
        assert self.daemon.wait(30) == 0, self.output.read_text()

    def kill(self):
        self.daemon.kill()
        self.daemon.wait()

    def ctl(self, *args, check=True, **options):
        command = [BIN / "agentbarctl", "--no-start", *args]
        done = subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=120, **options)
        assert not check or done.returncode == 0, done.stderr
        return done

    def json(self, *args):
        return json.loads(self.ctl(*args, "--json").stdout)

    def close(self):
        self.client.close()
        if self.daemon and self.daemon.poll() is None:
            self.kill()

    def _answers(self):
        assert self.daemon.poll() is None, self.output.read_text()
        try:
            with Client(self.socket) as probe:
                probe.status()
            return self.client.status()
        except DaemonUnavailableError:
            return None
