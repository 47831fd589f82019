"""A turn's fate when the OpenCodes that hold its database began before or after it."""

import json
import subprocess
import sys
from contextlib import ExitStack, closing

import pytest

from tests.state import as_macos
from tests.support.opencode import DATABASE, Version1, open_database
from tests.support.sessions import states

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The stand-in is built on /proc.")

HOLD = """import pathlib, sqlite3, sys
pathlib.Path("/proc/self/comm").write_text("opencode")
database = sqlite3.connect(sys.argv[1])
print(database.execute("SELECT count(*) FROM sqlite_master").fetchall(), flush=True)
sys.stdin.read()"""


@pytest.mark.parametrize(
    ("starts", "state"),
    [
        ([4], "interrupted?"),
        ([-60], "waiting_approval?"),
        ([-60, 4], "waiting_approval?"),
        ([4, -60], "waiting_approval?"),
    ],
)
def test_a_later_start_is_only_an_estimate_and_any_earlier_one_overrules_it(world, starts, state):
    file = world.home / DATABASE
    with closing(open_database(file)) as database:
        session = Version1(database, "ses_a").prompt("Build it").run("rm -r build")
    with ExitStack() as stack:
        began = {}
        for seconds in starts:
            command = [sys.executable, "-c", HOLD, file]
            holder = stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
            assert holder.stdout.readline()
            began[holder.pid] = session.clock / 1000 + seconds
        (world.home / "mac.json").write_text(json.dumps({"starts": began}))
        world.start(now=session.wait(20).now, wrapper=(sys.executable, as_macos.__file__))
        assert states(world) == {"ses_a": state}
