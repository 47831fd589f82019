"""Runs, endings and tokens in each generation of the rollout."""

import json

import pytest

from agentbar.daemon.model import EventKind, Mode, State
from tests.support.codex import OldRollout, Reading, Rollout

GENERATIONS = [Rollout, OldRollout, lambda: OldRollout(markers=False)]


@pytest.mark.parametrize("generation", GENERATIONS)
def test_each_text_is_one_event_though_it_is_logged_twice(generation):
    rollout = generation().prompt("Fix it").think("Hmm").say("Looking").run("ls", "a.py").usage().answer("Fixed")
    reading = Reading(rollout.prompt("Thanks").answer("Welcome"))
    assert reading.prompts == ["Fix it", "Thanks"]
    assert [event.text for event in reading.events if event.kind is not EventKind.ENDING] == [
        *("Fix it", "Hmm", "Looking", "ls", "a.py", "Fixed", "Thanks", "Welcome")
    ]
    assert [(run.tail.ending, run.model, run.directory) for run in reading.runs] == 2 * [
        (State.COMPLETED, "gpt-5.5", "/work/shop")
    ]
    assert reading.tokens == (300, 3_000, 0, 30)


def test_with_no_turn_markers_a_final_answer_is_only_taken_for_the_ending():
    rollout = OldRollout(markers=False).prompt("Fix it").say("Looking", phase=None).shell("ls")
    assert Reading(rollout).tail.ending is None
    tail = Reading(rollout.result().say("Fixed", phase=None)).tail
    assert (tail.ending, tail.ending_stated) == (State.COMPLETED, False)


def test_bare_items_give_prompts_without_what_codex_adds():
    def user(*texts):
        return {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text} for text in texts]}

    reading = Reading(
        [
            {"id": "thread", "timestamp": "2025-08-01T10:00:00Z", "instructions": None},
            {"record_type": "state"},
            user("<user_instructions>Be brief</user_instructions>", "# AGENTS.md instructions for /w"),
            user("<environment_context>\n  <cwd>/w</cwd>\n</environment_context>", "Go on"),
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done"}]},
            user("# Context from my IDE runtime:\n\n## My request for Codex:\nGo on\n"),
        ]
    )
    assert [(run.session.id, run.prompt, run.directory) for run in reading.runs] == 2 * [("thread", "Go on", "/w")]
    assert reading.runs[0].run_id != reading.runs[1].run_id
    assert (reading.tokens, reading.tally.unknown) == ((), 0)


def test_the_typescript_cli_s_document(world):
    output = json.dumps({"output": "Done!", "metadata": {"exit_code": 0}})
    patch = json.dumps({"command": ["apply_patch", "*** Begin Patch\n*** Add File: a.py\n+1\n*** End Patch"]})
    items = [
        {"role": "user", "content": [{"type": "input_text", "text": "Add a.py"}], "type": "message"},
        {"type": "function_call", "name": "shell", "arguments": patch, "call_id": "c1"},
        {"type": "function_call_output", "call_id": "c1", "output": output},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Added " * 50}]},
    ]
    document = {"session": {"timestamp": "2025-04-20T10:00:00.000Z", "id": "abc", "instructions": ""}, "items": items}
    world.write(".codex/sessions/rollout-2025-04-20-abc.json", json.dumps(document, indent=2).encode())
    client = world.start()
    [run] = world.json("runs", "--all")
    assert (run["session_id"], run["prompt"], run["state"], run["tokens"]) == ("abc", "Add a.py", "completed", None)
    assert run["changed_files"] == ["a.py"]
    assert client.event_text(run["id"], 3) == "Added " * 50


def test_text_typed_into_a_running_turn_starts_no_run():
    reading = Reading(Rollout().prompt("Fix it").run("ls").typed("And test it").answer())
    assert reading.prompts == ["Fix it"]
    assert reading.texts(EventKind.PROMPT) == ["Fix it", "And test it"]


def test_a_new_turn_leaves_the_earlier_run_as_it_ended():
    rollout = Rollout().prompt("One").fail("Quota exceeded")
    before = Reading(rollout).tail
    assert (before.ending, before.reason) == (State.FAILED, "Quota exceeded")
    assert Reading(rollout.wait(600).turn()).tail == before
    assert Reading(rollout.typed("Two")).runs[0].tail == before


def test_compaction_costs_tokens_but_is_neither_a_run_nor_an_answer():
    rollout = Rollout().prompt("One").answer("Shall I go on?")
    before = Reading(rollout).tail
    rollout.wait(60).turn().say("A summary", "final_answer").records[-1]["metadata"] = {"compaction_output": True}
    rollout.usage(counter=False).record("compacted", message="").event("task_complete")
    reading = Reading(rollout)
    assert (reading.prompts, reading.tail, reading.tokens) == (["One"], before, (200, 2_000, 0, 20))
    assert reading.texts(EventKind.SYSTEM_NOTE) == ["The conversation was compacted"]


def test_the_user_s_own_command_is_no_run_and_no_launch():
    text = "<user_shell_command>\n<command>\nclaude -p hi\n</command>\n</user_shell_command>"
    rollout = Rollout().prompt("One").abort().turn().executed("claude -p hi", source="user_shell")
    reading = Reading(rollout.response("message", role="user", content=[{"text": text}]).event("task_complete"))
    assert (reading.prompts, reading.tail.ending, reading.invocations) == (["One"], State.INTERRUPTED, [])
    assert reading.texts(EventKind.SYSTEM_NOTE) == ["The user ran: claude -p hi"]


def test_a_turn_that_goes_on_with_a_goal_belongs_to_the_latest_run():
    reading = Reading(Rollout().prompt("One").answer().turn().run("make").fail("Overloaded"))
    assert (reading.prompts, reading.tail.ending) == (["One"], State.FAILED)


def test_a_turn_that_was_never_ended_was_interrupted():
    reading = Reading(Rollout().prompt("One").shell("make").wait(900).prompt("Two"))
    first = reading.runs[0]
    assert (first.tail.ending, first.tail.open_calls) == (State.INTERRUPTED, {})
    assert first.tail.last_at - first.started_at < 1_000


def test_an_old_turn_with_no_answer_is_only_estimated_to_have_failed():
    rollout = OldRollout().prompt("One").event("task_complete", last_agent_message=None)
    tail = Reading(rollout).tail
    assert (tail.ending, tail.ending_stated) == (State.FAILED, False)
    tail = Reading(rollout.prompt("Two").event("error", message="Bad key").event("task_complete")).tail
    assert (tail.ending, tail.ending_stated, tail.reason) == (State.FAILED, True, "Bad key")


def test_a_plan_is_proposed_once():
    rollout = Rollout().prompt("Plan it").item("Plan", text="1. Cache")
    reading = Reading(rollout.answer("<proposed_plan>\n1. Cache\n</proposed_plan>"))
    assert (reading.tail.proposal, reading.texts(EventKind.MESSAGE)) == ("1. Cache", ["1. Cache"])


def test_turns_that_were_rolled_back_keep_their_tokens():
    reading = Reading(OldRollout().prompt("One").answer().event("thread_rolled_back", num_turns=1).prompt("Two"))
    assert (reading.prompts, reading.tokens) == (["One", "Two"], (100, 1_000, 0, 10))


def test_numbered_turns_of_two_threads_are_different_runs():
    def thread():
        return OldRollout().event("task_started", turn_id="1").typed("Hello")

    assert Reading(thread()).runs[0].run_id != Reading(thread()).runs[0].run_id


def test_each_run_has_the_mode_that_its_turn_was_started_in():
    rollout = Rollout().prompt("One").answer()
    rollout.event("task_started", turn_attribution={"turn_trigger": "exec"}).typed("Two")
    assert [run.mode for run in Reading(rollout).runs] == [Mode.INTERACTIVE, Mode.HEADLESS]


def test_a_restated_total_adds_nothing_and_a_fallen_one_starts_again():
    rollout = OldRollout().prompt("One").event("token_count", info=None).usage(5, 0, 1).usage(7, 0, 1)
    rollout.records.append(rollout.records[-1])
    fallen = {"input_tokens": 3, "output_tokens": 1}
    rollout.event("token_count", info={"total_token_usage": fallen, "last_token_usage": fallen})
    rollout.event("token_count", info={"total_token_usage": {"input_tokens": 13, "output_tokens": 2}})
    assert Reading(rollout).tokens == (25, 0, 0, 4)


def test_a_request_counts_once_whichever_of_its_two_forms_comes_first():
    rollout = Rollout().prompt("One").usage(1, 20, 3, cache_write=400)
    assert Reading(rollout).tokens == (1, 20, 400, 3)
    rollout.records[-2:] = reversed(rollout.records[-2:])
    assert Reading(rollout).tokens == (1, 20, 400, 3)


def test_key_order_and_unknown_records_change_nothing():
    def reordered(value):
        return {key: reordered(value[key]) for key in reversed(value)} if isinstance(value, dict) else value

    rollout = Rollout().prompt("One").record("novel", cwd=3).event("novel", message=[]).item("Novel", content=1)
    reading = Reading([reordered(record) for record in rollout.response("novel", name={}).answer().records])
    assert (reading.prompts, reading.tail.ending, reading.tokens) == (["One"], State.COMPLETED, (100, 1_000, 0, 10))
    assert reading.tally.unknown == 0


def test_a_line_s_number_may_be_of_any_type():
    records = Rollout().prompt("One").records
    assert Reading([record | {"ordinal": "n/a"} for record in records]).prompts == ["One"]


def test_another_program_s_lines_are_not_taken_for_codex_s():
    assert Reading([{"level": "info"}, {"type": "user", "text": "Hi"}]).tally.known == 0
