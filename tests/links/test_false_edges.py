"""Runs that fit a launch by time and place, and that something else rules out."""

from tests.links.stage import PROMPT
from tests.support.codex import timed_id


def test_the_output_announces_another_session(stage):
    stage.call('codex exec "$TASK"')
    person = stage.codex(2, 20, answer="OK")
    assert list(stage.children()) == [person]
    stage.returns(30, f"session id: {timed_id(stage.at(1))}\nLooks fine.")
    assert stage.edges() == {}
    assert "announces another session" in stage.reasons(person)


def test_a_persons_run_inside_a_loop_whose_children_share_a_prompt(stage):
    stage.call('while true; do codex exec "$(cat PROMPT.md)" > /dev/null; done')
    rounds = {stage.codex(start, start + 18, answer="OK") for start in (1, 21, 41)}
    person = stage.codex(30, 35, "What does this error mean?")
    assert stage.children().keys() == rounds
    assert "other children share a prompt" in stage.reasons(person)


def test_a_call_that_awaits_approval_has_no_child(stage):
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
