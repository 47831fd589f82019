"""Each released client, taken from the history, works against today's daemon."""

import json
import subprocess
import sys

import pytest

from tests.support.tools import missing, require
from tests.support.world import PROJECT

RELEASES = ["6adcdf8"]


@pytest.mark.parametrize("release", RELEASES)
def test_released_commands_work(world, release):
    archive = subprocess.run(
        [require("git"), "-C", PROJECT, "archive", release, "clients", "protos"], capture_output=True
    )
    if archive.returncode:
        missing(f"commit {release}")
    subprocess.run(["tar", "-x", "-C", world.folder], input=archive.stdout, check=True)
    environment = world.env | {"PYTHONPATH": f"{world.folder}/clients:{world.folder}/protos"}

    def released(*arguments):
        done = subprocess.run([sys.executable, "-P", *arguments], env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def ctl(*arguments):
        return released("-m", "agentbar.clients.ctl", "--no-start", *arguments)

    world.copy("seed_chain")
    world.start("2026-12-26T00:00:00Z")
    assert str(world.folder) in released("-c", "import agentbar.clients.client as c; print(c.__file__)")

    runs = json.loads(ctl("runs", "--all", "--json"))
    assert [run["id"] for run in runs] == [run["id"] for run in world.json("runs", "--all")]
    assert len(json.loads(ctl("edges", "--all", "--json"))) == 2
    root = runs[-1]["id"]
    for command in (
        [],
        ["tree", root],
        ["show", root, "--full"],
        ["analyze", root],
        ["graph", root, "--format", "svg"],
    ):
        assert "Claude Code" in ctl(*command)
    assert "No problems found" in ctl("doctor")
    ctl("wait", root)
