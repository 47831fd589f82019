"""Automation leaves thousands of small logs, each in a folder of its own."""

import os
from contextlib import closing

from agentbar.daemon.sources import files
from tests.support.claude import ClaudeSession
from tests.support.local import LocalIndex
from tests.support.world import wait_for


def scatter(home, count):
    return [ClaudeSession(home, cwd=f"/work/p{number}").prompt("Go") for number in range(count)]


def test_more_folders_than_open_files_allowed(world):
    sessions = scatter(world.home, 300)
    client = world.start(wrapper=["sh", "-c", 'ulimit -n 100 && exec "$@"', "sh"])
    assert (len(list(client.runs())), list(client.status().problems)) == (300, [])

    sessions[0].prompt("More")
    wait_for(lambda: client.run(sessions[0].id).prompt == "More")


def test_a_step_between_sweeps_looks_only_at_recent_logs(tmp_path, monkeypatch):
    sessions = scatter(tmp_path / "home", 50)
    for session in sessions[1:]:
        os.utime(session.path, (0, 0))
    with closing(LocalIndex(tmp_path / "home", tmp_path / "state", watch=True)) as index:
        index.indexer.sync()
        looked_at, stamp = set(), files.stamp
        monkeypatch.setattr(files, "stamp", lambda path: looked_at.add(path) or stamp(path))
        sessions[0].prompt("More")
        sweeps, lines = index.indexer.work.sweeps, index.indexer.work.lines_read
        wait_for(lambda: index.indexer.step() or index.indexer.work.lines_read > lines)

        assert (looked_at, index.indexer.work.sweeps) == ({str(sessions[0].path)}, sweeps)
