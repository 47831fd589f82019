"""Claude Code's sub-agents in each layout that it has had."""

from tests.support.claude import ClaudeSession
from tests.support.sessions import edges, outputs, prompts


def delegating(world, tool="Agent", **arguments):
    return ClaudeSession(world.home, "main").prompt("Go").call(tool, prompt="Survey", description="Look", **arguments)


def test_inline_sidechains_are_told_apart(world):
    main = delegating(world, "Task")
    first_call = main.last_call
    main.call("Task", prompt="Verify")
    inline = {"isSidechain": True}
    main.user("Survey", uuid="one", parentUuid=None, **inline).user("Verify", uuid="two", parentUuid=None, **inline)
    main.say("Surveying.", uuid="one2", parentUuid="one", usage={"output_tokens": 1}, **inline)
    main.say("Verified.", uuid="two2", parentUuid="two", usage={"output_tokens": 20}, **inline)
    main.say("Surveyed.", parentUuid="one2", usage={"output_tokens": 2}, **inline)
    main.result("Verified.").result("Surveyed.", call=first_call).answer("Done.")
    world.start()

    assert outputs(world) == {"main": 150, "one": 3, "two": 20}
    assert edges(world) == {("main", "one", 0): "inferred", ("main", "two", 0): "inferred"}


def test_flat_files_and_a_warmup_whose_tokens_stay(world):
    main = delegating(world, "Task")
    main.subagent("a0", folder="", meta=False).user("Warmup").answer("Ready.", usage={"output_tokens": 7})
    main.subagent("a1", folder="", meta=False).user("Survey").answer("Surveyed.")
    main.wait(5).result("Surveyed.", agentId="a1", status="completed", usage={"output_tokens": 50}).answer("Done.")
    world.start()

    assert outputs(world) == {"main": 107, "a1": 50}
    assert edges(world) == {("main", "a1", 0): "confirmed"}


def test_a_late_meta_file_confirms_the_edge(world):
    main = delegating(world)
    main.subagent("a1", meta=False).user("Reworded by a hook")
    client = world.start()
    main.subagent("a1")
    client.sync()

    assert edges(world) == {("main", "a1", 0): "confirmed"}


def test_progress_counts_only_while_the_subagents_file_is_absent(world):
    main = delegating(world, "Task")
    child = main.subagent("a1", meta=False).user("Survey").answer("Surveyed.", usage={"output_tokens": 9})
    child.path.unlink()
    progress = {"type": "agent_progress", "agentId": "a1", "message": child.records[-1]}
    main.record("progress", data=progress, parentToolUseID=main.last_call)
    client = world.start()
    assert outputs(world) == {"main": 59}

    world.write(child.path, *child.records)
    client.sync()
    assert outputs(world) == {"main": 50, "a1": 9}
    assert edges(world) == {("main", "a1", 0): "confirmed"}


def test_a_side_question_does_not_count_the_conversation_again(world):
    main = ClaudeSession(world.home, "main").prompt("Go").answer("Done.")
    side = main.subagent("aside_question-1f", meta=False)
    side.raw(*(record | {"isSidechain": True, "requestId": "new"} for record in main.records))
    side.user("What was that?").answer("This.", usage={"output_tokens": 4})
    world.start()

    assert prompts(world) == {"main": ["Go"]}
    assert outputs(world) == {"main": 54}


def test_workflow_and_nested_agents(world):
    main = delegating(world)
    child = main.subagent("a1").user("Survey").call("Agent", prompt="Dig")
    child.subagent("a2", folder="").user("Dig").answer("Dug.")
    main.call("Workflow", script="...").subagent("a3", folder="main/subagents/workflows/w", meta=False).user("Step")
    world.start()

    assert set(edges(world)) == {("main", "a1", 0), ("a1", "a2", 0), ("main", "a3", 0)}


def test_each_follow_up_to_a_subagent_is_a_run_of_its_own(world):
    agent = "a3eb0e1901a1f3d3e"
    main = delegating(world, name="scout")
    child = main.subagent(agent).user("Survey").answer("Surveyed.")
    main.wait(5).result("Surveyed.", agentId=agent, status="completed").call("SendMessage", to="scout", message="More")
    child.wait(5).user("More", origin={"kind": "coordinator"}).answer("More done.")
    main.result("Sent.").wait(9).call("Task", resume=agent, prompt="Last")
    child.wait(9).user("Last").answer("All done.")
    main.wait(5).result("All done.", agentId=agent).call("SendMessage", to="*", message="Bye")
    world.start()

    assert edges(world) == {("main", agent, index): "confirmed" for index in range(3)}
    assert len(world.json("invocations", "--all")) == 3
