import os
import subprocess
import sys
from contextlib import ExitStack

import pytest


@pytest.fixture
def spawn(tmp_path):
    """Starts processes that stand for agents: a script called `name`, on a terminal of its own unless told not to."""

    def start(name="agent", cwd=None, code="", terminal=True, arguments=()):
        script = tmp_path / "bin" / name
        script.parent.mkdir(exist_ok=True)
        outer, inner = os.openpty()
        # Not in a preexec_fn: gRPC's fork handlers would break this process's open streams.
        attach = f"fcntl.ioctl({inner}, termios.TIOCSCTTY, 0)" if terminal else ""
        script.write_text(f"import fcntl, sys, termios\n{attach}\n{code}\nprint(flush=True)\nsys.stdin.read()\n")
        stack.callback(os.close, outer)
        stack.callback(os.close, inner)
        process = subprocess.Popen(
            [sys.executable, script, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=cwd,
            start_new_session=True,
            pass_fds=[inner],
        )
        stack.enter_context(process)
        stack.callback(process.kill)
        process.stdout.readline()
        process.tty = os.ttyname(inner)
        return process

    with ExitStack() as stack:
        yield start


@pytest.fixture
def agent(spawn):
    return spawn()
