"""A real tmux on a socket of its own, and stand-ins for the terminals that cannot run here."""

import json
import shlex
import subprocess
import sys
import time
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import psutil

from tests.ctl.programs import Program
from tests.support.claude import ClaudeSession
from tests.support.tools import require
from tests.support.world import wait_for

# Linux names a script's process after the script. Its child gets a terminal, and ends when that closes.
HOST = """#!{python}
import os, pty, sys
pid, terminal = pty.fork()
if not pid:
    print("ready", flush=True)
    os.execvp(sys.argv[1], sys.argv[1:])
os.read(terminal, 5)
print(pid, flush=True)
while os.read(terminal, 4096):
    pass
"""
RECORDER = """#!{python}
import json, os, sys
with open({calls!r}, "a") as calls:
    print(json.dumps([os.path.basename(sys.argv[0]), *sys.argv[1:]]), file=calls)
{code}
"""


def claude(world, pid, prompt="Ship it", **options):
    """A session at work in this process. `ask` makes it wait for approval."""
    session = ClaudeSession(world.home, start=datetime.now(UTC) - timedelta(seconds=5), **options).prompt(prompt)

    def become(*status):
        session.status(*status, pid=pid, startedAt=round(time.time() * 1000))
        return session

    session.become = become
    session.ask = lambda command="make deploy": (session.bash(command), become("waiting", "permission prompt"))[1]
    return become("busy")


class Room:
    def __init__(self, world):
        self.world, self.stack = world, ExitStack()
        self.socket, self.bin = world.folder / "tmux, 1", world.folder / "bin"
        self.calls_file = world.folder / "calls"
        self.calls_file.touch()
        self.bin.mkdir()
        world.env["PATH"] = f"{self.bin}:{world.env['PATH']}"

    def close(self):
        if self.socket.exists():
            self.tmux("kill-server", check=False)
        self.stack.close()

    def tmux(self, *arguments, check=True):
        command = [require("tmux"), "-u", "-f", "/dev/null", "-S", self.socket, *arguments]
        return subprocess.run(command, env=self.world.env, capture_output=True, text=True, check=check).stdout.strip()

    def pane(self, session, *command, how="new-session", cwd="/"):
        """The id and the pid of a new pane. By default it runs `cat`, which would echo any key."""
        target = ["-s", session, "-x", "80", "-y", "24"] if how == "new-session" else ["-t", f"{session}:"]
        line = "exec " + shlex.join(map(str, command or ["cat"]))
        pane, pid = self.tmux(how, "-d", *target, "-c", cwd, "-P", "-F", "#{pane_id} #{pane_pid}", line).split()
        return pane, int(pid)

    def attach(self, session, terminal="xterm"):
        before = len(self.shown())
        arguments = ("-S", self.socket, "attach", "-t", session)
        client = Program(self.world, *arguments, program=require("tmux"), columns=80, env={"TERM": terminal})
        self.stack.enter_context(client)
        wait_for(lambda: len(self.shown()) > before, "the client to attach")
        return client

    def shown(self):
        """The pane in front on each client."""
        return self.tmux("list-clients", "-F", "#{pane_id}").split()

    def screen(self, pane):
        return self.tmux("capture-pane", "-p", "-t", pane)

    def expect(self, pane, words):
        return wait_for(lambda: words in (screen := self.screen(pane)) and screen, repr(words))

    def end_children(self, pane):
        """The graph window's server would outlive the pane."""
        for child in psutil.Process(int(self.tmux("display", "-p", "-t", pane, "#{pane_pid}"))).children():
            child.terminate()

    def host(self, name, *command, **variables):
        """Starts a stand-in terminal, and returns the pid of what runs in it."""
        program = self._script(self.world.folder / "hosts" / name, HOST.format(python=sys.executable))
        env = self.world.env | {"TERM": "xterm"} | variables
        process = subprocess.Popen(
            [program, *(command or ["cat"])], env=env, cwd=self.world.home, stdout=subprocess.PIPE
        )
        self.stack.enter_context(process)
        self.stack.callback(process.kill)
        return int(process.stdout.readline())

    def stand_in(self, name, code=""):
        self._script(self.bin / name, RECORDER.format(python=sys.executable, calls=str(self.calls_file), code=code))

    def calls(self):
        return [json.loads(line) for line in self.calls_file.read_text().split("\n")[:-1]]

    def _script(self, path, text):
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)
        return path
