"""Claude Code's teammates, workflows and forked skills, and sub-agents that end or move in other ways."""

import pytest

from tests.support.claude import ClaudeSession
from tests.support.recorded import Recorded
from tests.support.sessions import edges, outputs, prompts, runs_by_session, states, story


def letter(sender, text):
    return f'<teammate-message teammate_id="{sender}" color="blue">\n{text}\n</teammate-message>'


def spawn(lead, name, task, pane="in-process"):
    lead.call("Agent", name=name, team_name="crew", prompt=task)
    return lead.result("Spawned.", status="teammate_spawned", teammate_id=f"{name}@crew", tmux_pane_id=pane)


def parents(world):
    """Each child session's parent prompt."""
    runs = {run.id: run for run in world.client.runs()}
    return {runs[edge.child_run_id].session_id: runs[edge.parent_run_id].prompt for edge in world.client.edges()}


def test_a_teammates_message_is_no_prompt(world):
    lead = spawn(ClaudeSession(world.home, "lead").prompt("Go"), "api", "Cover the API")
    mate = lead.subagent("a1", meta=False).user(letter("team-lead", "Cover the API")).answer("Covered.")
    assert Recorded("claude", lead.answer("At work.").path).tail.awaited
    mate.user(letter("team-lead", "Shut down")).answer("Bye.")
    lead.user("Another Claude session sent a message:\n" + letter("api", "Covered.")).say("Noted.")
    lead.record("attachment", attachment={"type": "queued_command", "prompt": letter("api", "Idle.")}).answer("Done.")
    lead.user('<agent-message from="a9">Hello</agent-message>').answer("Hello.")
    world.start()

    assert prompts(world) == {"lead": ["Go"], "a1": ["Cover the API"]}
    assert edges(world) == {("lead", "a1", 0): "confirmed"}
    assert [kind for kind, _ in story(world, "lead")].count("prompt") == 1
    assert not Recorded("claude", lead.path).tail.awaited


def test_a_teammate_in_a_pane_belongs_to_the_call_that_named_it(world):
    lead = ClaudeSession(world.home, "lead")
    for prompt, session_id in (("First release", "one"), ("Second release", "two")):
        spawn(lead.wait(3600).prompt(prompt), "notes", "Write the notes", pane="%3")
        mate = ClaudeSession(world.home, session_id, start=lead.answer("At work.").now)
        mate.envelope |= {"teamName": "crew", "agentName": "notes"}
        mate.user(letter("team-lead", "Write the notes")).answer("Written.")
    mate.prompt("Shorter, please").answer("Cut.")
    world.start()

    assert parents(world) == {"one": "First release", "two": "Second release"}
    assert edges(world) == {("lead", "one", 0): "confirmed", ("lead", "two", 0): "confirmed"}


def test_a_workflows_agents_belong_to_its_call_however_late_they_start(world):
    main = ClaudeSession(world.home, "main").prompt("Audit").call("Workflow", script="const meta = { name: 'audit' }")
    main.result("Launched.", status="async_launched", taskId="w1", runId="wf_1").answer("Started.")
    folder = "main/subagents/workflows/wf_1"
    main.subagent("a1", folder=folder, meta=False).user("Check the cart").answer("Fine.")
    main.prompt("Meanwhile").answer("Yes.").wait(1800)
    main.subagent("a2", folder=folder, meta=False).user("Check the tax").call("StructuredOutput").result("Taken.")
    main.wait(10).notify("w1").answer("Audited.")
    client = world.start()

    assert parents(world) == {"a1": "Audit", "a2": "Audit"}
    assert [call.command for call in client.invocations()] == ["Workflow audit"]
    assert states(world) == {"main": "completed", "a1": "completed", "a2": "completed?"}


def test_a_forked_skill_is_a_subagent(world):
    main = ClaudeSession(world.home, "main").prompt("Review").call("Skill", skill="review")
    child = main.subagent("a1", meta=False)
    child.user("Base directory for this skill: /work/skills/review\n\nFind defects.", isMeta=True).answer("Clean.")
    main.result("Forked.", status="forked", commandName="review", agentId="a1", background=True).answer("Under way.")
    client = world.start()

    assert prompts(world) == {"main": ["Review"], "a1": ["Find defects."]}
    assert edges(world) == {("main", "a1", 0): "confirmed"}
    assert [call.command for call in client.invocations()] == ["Skill review"]


@pytest.mark.parametrize(("error", "ending"), [(False, "completed"), (True, None)])
def test_a_tool_may_end_the_turn(tmp_path, error, ending):
    session = ClaudeSession(tmp_path).prompt("Go").call("HandOff")
    session.user([{"type": "tool_result", "tool_use_id": session.last_call, "is_error": error}], toolEndsTurn=True)

    assert Recorded("claude", session.path).tail.ending == ending


def test_a_subagent_that_worktrees_split_is_one_run(world):
    main = ClaudeSession(world.home, "main").prompt("Go").call("Agent", prompt="Survey")
    child = main.subagent("a1").user("Survey").bash("one").result("1")
    first = child.path
    client = world.start()

    def move(worktree):
        project = f"{main.slug}--claude-worktrees-{worktree}"
        child.path = main.root / "projects" / project / first.relative_to(main.path.parent) if worktree else first
        client.sync()
        return child

    move("fix").started("early").bash("two")
    move("docs").result("2").edit("/work/shop/a.py")
    move("fix").bash("codex exec 'Look'").result("3")
    move("").answer("Surveyed.")
    client.sync()

    [run] = runs_by_session(world)["a1"]
    texts = [text for kind, text in story(world, run.id) if kind in ("tool_result", "message")]
    assert texts == ["1", "2", "Updated.", "3", "Surveyed."]
    assert (states(world)["a1"], outputs(world)["a1"], run.changed_files) == ("completed", 250, ["/work/shop/a.py"])
    assert edges(world) == {("main", "a1", 0): "confirmed"}
    assert sorted(call.target for call in client.invocations()) == ["claude", "codex"]
