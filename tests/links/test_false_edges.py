"""Runs that fit a launch by time and place, and that something else rules out."""

import pytest

from tests.links.stage import ANSWER, PROMPT
from tests.support.codex import Rollout, timed_id

OTHER = "Explain how refunds are booked."


@pytest.mark.parametrize(
    "banner",
    ["session id: @", "Session ID: @", "Thread ready (@).", '{"sessionId":"@"}', '{"threadId": "@"}', "codex resume @"],
)
def test_the_output_announces_another_session(stage, banner):
    stage.call('codex exec "$TASK"')
    person = stage.codex(2, 20, answer="OK")
    assert list(stage.children()) == [person]
    stage.returns(30, banner.replace("@", timed_id(stage.at(1))) + "\nLooks fine.")
    assert stage.edges() == {}
    assert "announces another session" in stage.reasons(person)


def test_a_persons_run_inside_a_loop_whose_children_share_a_prompt(stage):
    stage.call('while true; do codex exec "$(cat PROMPT.md)" > /dev/null; done')
    rounds = {stage.codex(start, start + 18, answer="OK") for start in (1, 21, 41)}
    person = stage.codex(30, 35, "What does this error mean?")
    assert stage.children().keys() == rounds
    assert "other children share a prompt" in stage.reasons(person)


def test_a_persons_run_just_after_a_round_of_a_scripts_loop(stage):
    stage.call("./ralph.sh")
    rounds = {stage.codex(start, start + 59, answer="OK") for start in (1, 61, 121)}
    stage.codex(64, 84, OTHER)
    stage.returns(180.4)
    assert stage.children().keys() == rounds


@pytest.mark.parametrize("first", [True, False], ids=["first call", "later call"])
def test_a_call_that_awaits_approval_has_no_child(stage, first):
    if not first:
        stage.call("ls")
        stage.returns(1)
    stage.began = stage.parent.bash(f'codex exec "{PROMPT}"').clock
    person = stage.codex(5)
    assert stage.edges() == {}
    assert "awaits approval" in stage.reasons(person)

    stage.parent.wait(40).started()
    assert stage.edges() == {}
    child = stage.codex(42)
    assert list(stage.children()) == [child]


@pytest.mark.parametrize(("task", "linked"), [("$TASK", False), (PROMPT, True)])
def test_an_unanswered_escalation_in_codex_needs_its_prompt(stage, task, linked):
    Rollout(stage.began).prompt("Go on.").shell(f'claude -p "{task}"', escalated=True).save(stage.world)
    assert (stage.claude(5, 20) in stage.edges()) is linked


@pytest.mark.parametrize(
    ("name", "text", "command"),
    [
        ("package.json", f"""{{"scripts": {{"opinion": "codex exec '{PROMPT}'"}}}}""", "uv run pytest"),
        ("Makefile", f'opinion:\n\tcodex exec "{PROMPT}"\ndeploy:\n\t./deploy.sh\n', "make deploy"),
        ("bin/ask", f'#!/bin/sh\ncodex exec "{PROMPT}"\n', "devtool task"),
    ],
)
def test_a_command_that_does_not_use_the_known_file(stage, name, text, command):
    stage.write(name, text)
    stage.call(command)
    stage.codex(20, 25)
    stage.returns(90)
    assert stage.edges() == {}


def test_a_prompt_that_only_contains_the_keys(stage):
    window = Rollout(stage.at(-600)).prompt(OTHER).answer("Yes.")
    stage.call('tmux send-keys -t server "npm run test:integration" Enter')
    stage.returns(0.1)
    window.clock = stage.at(1)
    window.prompt("Why does npm run test:integration fail?").save(stage.world)
    assert stage.edges() == {}


@pytest.mark.parametrize("form", ["'./@.sh'", "'/my tools/@'", "'my @'"])
def test_quoted_programs_share_no_precedent(stage, form):
    stage.call(form.replace("@", "ask"))
    child = stage.codex(2, 30)
    stage.returns(40, ANSWER)
    stage.call(form.replace("@", "deploy"))
    stage.codex(20, 25, OTHER, "Nothing.")
    stage.returns(90)
    assert list(stage.children()) == [child]
