"""The rollup follows appends without going over a run again, and still equals a fresh one."""

import random

import pytest

from agentbar.daemon.derive.prices import Prices
from tests.support.claude import ClaudeSession
from tests.support.local import LocalIndex


def test_append_to_a_long_run_prices_one_request(world, index, monkeypatch):
    session = ClaudeSession(world.home).prompt("Long")
    for _ in range(300):
        session.say("Working.")
    index.answers()
    priced, price = [], Prices.price
    monkeypatch.setattr(Prices, "price", lambda self, request: priced.append(request.output) or price(self, request))

    session.say("More.", message_id="msg_last", usage={"output_tokens": 1})
    index.answers()
    session.say("And more.", message_id="msg_last", usage={"output_tokens": 70})
    (run,) = index.answers()["runs"]
    assert sorted(priced) == [1, 1, 70]
    assert (run.tokens.input, run.tokens.output) == (3_010, 15_070)


@pytest.mark.parametrize("seed", range(6))
def test_rollup_is_the_same_however_the_lines_arrived(world, index, seed):
    chance = random.Random(seed)
    sessions = [ClaudeSession(world.home).wait(number).prompt("Start") for number in range(2)]
    for step in range(40):
        session = chance.choice(sessions).wait(chance.choice([0, 0, 500]))
        session.model = chance.choice(["claude-sonnet-4-5", "claude-opus-5-9", "house"])
        if chance.random() < 0.1:
            session.prompt("Next")
        name = f"msg_{(step + chance.randrange(4)) // 4}_{session.id * (chance.random() < 0.85)}"
        session.say("Text.", message_id=name, usage={"output_tokens": chance.randrange(1, 5)}, requestId=name)
        if chance.random() < 0.7:
            index.indexer.sync()
    fresh = LocalIndex(world.home, world.folder / "fresh")
    assert index.answers()["runs"] == fresh.answers()["runs"]
    rows = [each.indexer.db.execute("SELECT * FROM spending").fetchall() for each in (index, fresh)]
    fresh.close()
    assert rows[0] == rows[1] != []
