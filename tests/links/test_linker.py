"""Edges through the real daemon, as the logs grow."""

import json
from datetime import UTC, datetime

import pytest

from agentbar.v1 import agentbar_pb2 as pb
from tests.index.test_forget import stored
from tests.support.claude import ClaudeSession
from tests.support.codex import Rollout, timed_id

PROMPT = "Review the latest commit."
LAUNCH = f'codex exec "{PROMPT}"'
ANSWER = "The commit forgets to round the tax on refunds."


@pytest.fixture
def client(world):
    return world.start()


def calling(world, command, **options):
    return ClaudeSession(world.home, **options).prompt("Get a second opinion.").bash(command).started()


def codex(world, parent, after, prompt=PROMPT, **options):
    """A headless run that starts this many seconds after the parent's latest record."""
    rollout = Rollout(parent.clock, options.pop("cwd", parent.cwd), **{"headless": True} | options)
    return rollout.wait(after).prompt(prompt).save(world)


def edges(client):
    """By the child's session: the parent's session, and the edge."""
    client.sync()
    session = {run.id: run.session_id for run in client.runs()}
    return {session[edge.child_run_id]: (session[edge.parent_run_id], edge) for edge in client.edges()}


def parents(client):
    return {child: parent for child, (parent, _) in edges(client).items()}


def test_an_edge_appears_while_the_child_runs_and_is_confirmed_by_the_output(world, client):
    parent = calling(world, LAUNCH)
    assert edges(client) == {}
    assert "has not returned" in client.explain(parent.id).invocations[0].summary

    child = codex(world, parent, 2)
    _, edge = edges(client)[child.id]
    assert (edge.confidence, edge.ambiguous) == (pb.CONFIDENCE_INFERRED, False)
    assert "its prompt is the one in the command" in edge.evidence

    child.answer(ANSWER).save(world)
    parent.wait(3).result(f"session id: {child.id}\n{ANSWER}")
    _, edge = edges(client)[child.id]
    assert edge.confidence == pb.CONFIDENCE_CONFIRMED
    assert client.explain(child.id).summary == edge.evidence


def test_the_earliest_twin_is_taken_until_the_answer_corrects_it(world, client):
    parent = calling(world, LAUNCH)
    decoy, real = codex(world, parent, 1), codex(world, parent, 3)
    assert parents(client) == {decoy.id: parent.id}
    assert edges(client)[decoy.id][1].ambiguous
    (rival,) = client.explain(decoy.id).rivals
    assert "equally well" in rival.reason

    decoy.answer("Nothing to report in this commit.").save(world)
    parent.wait(4).result(ANSWER)
    client.sync()
    real.answer(ANSWER).save(world)  # Its file reaches the disk after the parent's.
    assert parents(client) == {real.id: parent.id}
    assert not edges(client)[real.id][1].ambiguous
    (rival,) = client.explain(decoy.id).rivals
    assert (rival.command, rival.prompt) == (LAUNCH, PROMPT)
    assert "holds the run's answer" in rival.reason
    assert client.run(decoy.id).depth == 0


def test_two_parents_get_a_child_each_and_swap_when_an_id_says_so(world, client):
    first, second = calling(world, LAUNCH), calling(world, LAUNCH, start="2026-03-02T10:00:01Z")
    early, late = codex(world, second, 1), codex(world, second, 2)
    assert parents(client) == {early.id: first.id, late.id: second.id}
    assert all(edge.ambiguous for _, edge in edges(client).values())

    first.wait(9).result(f"session id: {late.id}")
    assert parents(client) == {late.id: first.id, early.id: second.id}
    assert not any(edge.ambiguous for _, edge in edges(client).values())


def test_strangers_are_left_alone_and_each_has_its_reason(world, client):
    parent = calling(world, LAUNCH)
    codex(world, parent, 1, "Something else entirely.")
    codex(world, parent, 2, headless=False)
    codex(world, parent, 3).answer(ANSWER).wait(60).answer(ANSWER).save(world)
    parent.wait(5).result("The user rejected this command.", error=True)
    assert edges(client) == {}
    (explained,) = client.explain(parent.id).invocations
    assert "failed or was refused" in explained.summary
    assert [rival.reason for rival in explained.rivals] == [
        "The run has another prompt.",
        "The launch is headless, but the session is interactive.",
        "The call failed or was refused, and nothing shows that it started this run.",
    ]


def test_a_mention_yields_to_a_real_launch(world, client):
    talker = ClaudeSession(world.home).prompt("What now?").answer(f"Run this:\n```sh\n{LAUNCH}\n```")
    child = codex(world, talker, 5)
    assert parents(client) == {child.id: talker.id}
    doer = calling(world, "codex exec - < task.md")
    assert parents(client) == {child.id: doer.id}


def test_a_script_is_linked_by_its_output_which_outlasts_the_log(world, client):
    parent = calling(world, "./review.sh")
    child = codex(world, parent, 1).answer(ANSWER).save(world)
    codex(world, parent, 2, "Anything wrong?").answer("OK").save(world)
    assert edges(client) == {}
    parent.wait(5).result(f"OK\n{json.dumps({'review': ANSWER})}")
    linked = edges(client)
    assert parents(client) == {child.id: parent.id}
    assert [(found.command, found.target) for found in client.invocations()] == [("./review.sh", "codex")]

    parent.path.unlink()
    client.sync()
    child.wait(0.1).answer(ANSWER).save(world)
    assert edges(client) == linked

    client.forget(pb.ForgetRequest(run=child.id))
    assert list(client.invocations()) == []


def test_of_silent_twins_the_one_that_the_call_waited_for_wins(world, client):
    parent = calling(world, LAUNCH + " > /dev/null 2>&1")
    decoy, real = (codex(world, parent, after).answer("OK").save(world) for after in (1, 9))
    parent.clock = real.clock
    parent.wait(-0.8).result()
    assert parents(client) == {real.id: parent.id}
    assert "returned just as the run ended" in client.explain(decoy.id).rivals[0].reason


def test_a_loop_over_prompts_takes_one_run_for_each(world, client):
    parent = calling(world, 'for q in "Wo ist der Fehler?" "税率は?"; do codex exec "$q"; done')
    codex(world, parent, 1, "Something else entirely.")
    children = [codex(world, parent, 2, "Wo ist der Fehler?"), codex(world, parent, 9, "税率は?")]
    codex(world, parent, 10, "Wo ist der Fehler?")
    assert parents(client) == {child.id: parent.id for child in children}


def test_a_script_beside_a_visible_launch_has_its_own_children(world, client):
    parent = calling(world, f"./ask.sh && {LAUNCH}")
    answers = {"Any dependencies?": "It has none.", "Which rate?": "Twenty percent.", PROMPT: ANSWER}
    children = [
        codex(world, parent, 1 + 20 * place, prompt).answer(answer).save(world)
        for place, (prompt, answer) in enumerate(answers.items())
    ]
    codex(world, parent, 2, "Do the tests pass?").answer("All tests passed.").save(world)
    parent.wait(60).result("\n".join(["building...\n" * 50, "All tests passed.", *answers.values()]))
    assert parents(client) == {child.id: parent.id for child in children}
    assert len({edge.invocation_id for _, edge in edges(client).values()}) == 2


@pytest.mark.parametrize("command", ["sleep 5; cat out.txt", "python peek.py ~/.codex/sessions"])
def test_looking_at_a_persons_session_makes_no_edge(world, client, command):
    parent = calling(world, command)
    person = codex(world, parent, 1).answer(ANSWER).save(world)
    parent.wait(5).result(f"session id: {person.id}\n{ANSWER}")
    assert edges(client) == {}


def test_relayed_output_leaves_a_grandchild_with_its_own_parent(world, client):
    top = calling(world, "./review.sh")
    middle = codex(world, top, 1, "Get the commit reviewed.").shell(LAUNCH + " > log 2>&1")
    bottom = codex(world, middle, 1).answer(ANSWER).save(world)
    shown = f"session id: {bottom.id}\n{ANSWER}"
    middle.wait(2).result().run("cat log", shown).answer("Reviewed.").save(world)
    top.wait(5).result(f"session id: {middle.id}\n{shown}")
    assert parents(client) == {middle.id: top.id, bottom.id: middle.id}
    assert "only passed its output on" in client.explain(bottom.id).rivals[0].reason


def test_a_sub_agent_gains_its_call_and_a_nested_one_stays_under_it(world, client):
    top = ClaudeSession(world.home).prompt("Look around.").call("Agent", prompt="Survey the code.", description="a")
    outer = top.subagent("a1", meta=False).user("Survey the code.")
    assert edges(client)["a1"][1].confidence == pb.CONFIDENCE_CONFIRMED
    outer.call("Agent", prompt="Read the tax module.", description="b")
    top.clock, top.last_call = outer.clock, outer.last_call  # Nested sub-agents are filed under the top session.
    top.subagent("a2").user("Read the tax module.")
    assert parents(client) == {"a1": top.id, "a2": "a1"}
    assert all(edge.confidence == pb.CONFIDENCE_CONFIRMED for _, edge in edges(client).values())


def test_a_sub_agent_that_names_no_call_belongs_to_the_run_under_way(world, client):
    top = ClaudeSession(world.home).prompt("First.").answer("Done.").wait(60)
    top.subagent("a1", meta=False).wait(5).user("Warm the caches.")
    client.sync()
    assert client.run(client.run("a1").parent.parent_run_id).index == 0
    top.prompt("Second.").wait(60).answer("Done.").prompt("Third.")
    client.sync()
    assert client.run(client.run("a1").parent.parent_run_id).index == 1


def test_logs_that_name_each_other_as_parent_make_no_cycle(world, client):
    start = datetime(2026, 3, 2, 10, tzinfo=UTC)
    ids, logs = [timed_id(start), timed_id(start)], []
    for own, other in zip(ids, reversed(ids), strict=True):
        source = {"subagent": {"thread_spawn": {"parent_thread_id": other}}}
        logs.append(Rollout(start, id=own, source=source, parent_thread_id=other).task("Go.").save(world))
    assert edges(client) == {}
    assert "its own ancestor" in client.explain(ids[0]).summary

    client.forget(pb.ForgetRequest(run=ids[0]))
    Rollout(start, id=ids[0]).wait(-1).prompt("A person's prompt.").save(world)
    assert parents(client) == {ids[1]: ids[0]}


def test_a_script_keeps_its_child_when_a_copy_of_the_parent_goes(world, client):
    parent = calling(world, "./review.sh")
    child = codex(world, parent, 1).answer(ANSWER).save(world)
    parent.wait(2).result(ANSWER)
    linked = edges(client)
    copy = world.write(parent.path.with_name("ffff.jsonl"), parent.path.read_bytes())
    assert edges(client)[child.id][1] == linked[child.id][1]
    copy.unlink()
    assert edges(client) == linked
    assert [found.command for found in client.invocations()] == ["./review.sh"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_sub_agent_with_no_times_is_placed_by_its_task(world, client, order):
    def said(role, **block):
        return {"role": role, "message": {"content": [block]}}

    def asked(text):
        return said("user", type="text", text=f"<user_query>\n{text}\n</user_query>")

    task = said("assistant", type="tool_use", name="Task", input={"prompt": "Survey the code.", "description": "a"})
    folder = ".cursor/projects/work-shop/agent-transcripts/top"
    files = [
        (f"{folder}/top.jsonl", asked("First."), said("assistant", type="text", text="Done."), asked("Second."), task),
        (f"{folder}/subagents/sub.jsonl", asked("Survey the code.")),
    ]
    for file in files[::order]:
        world.write(*file)
        client.sync()
    assert client.run(client.run("sub").parent.parent_run_id).index == 1


def test_a_forgotten_run_takes_its_script_and_its_command_along(world, client):
    parent = calling(world, "cat > ask.py <<'EOF'\nimport codex_sdk\ncodex_sdk.run('Look for a swordfish here.')\nEOF")
    parent.result().bash("python3 ask.py --password swordfish").started()
    child = codex(world, parent, 1).answer(ANSWER).save(world)
    parent.wait(20).result(ANSWER)
    assert parents(client) == {child.id: parent.id}
    client.forget(pb.ForgetRequest(run=parent.id))
    assert b"swordfish" not in stored(world)
