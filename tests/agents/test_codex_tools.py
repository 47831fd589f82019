"""Commands, patches and delegation, in each form that a call can take."""

import json

import pytest

from agentbar.daemon.model import EventKind, Gate, InvocationKind, State
from tests.support.codex import OldRollout, Reading, Rollout, timed_id

LAUNCH = "claude -p 'Check the cart'"
PATCH = "*** Begin Patch\n*** Update File: a.py\n*** Move to: b.py\n+*** Add File: no.py\n*** Delete File: /c.py\n"
APPLIED = "Success. Updated the following files:\nM b.py\n"
RUNNING = "Chunk ID: 1\nWall time: 10 seconds\nProcess running with session ID 7\nOutput:\n"


def wrapped(command, tool="exec_command"):
    return f"text(await tools.{tool}({{cmd:{json.dumps(command)}}}));"


def results(reading):
    return [(event.call_id, event.text) for event in reading.events if event.kind is EventKind.TOOL_RESULT]


@pytest.mark.parametrize(
    "call",
    [
        lambda r: r.call("shell", command=["bash", "-lc", LAUNCH], workdir="/w"),
        lambda r: r.call("container.exec", command=["claude", "-p", "Check the cart"], workdir="/w"),
        lambda r: r.call("shell_command", command=LAUNCH, workdir="../../w"),
        lambda r: r.call("exec_command", cmd=LAUNCH, workdir="/w"),
        lambda r: r.custom("exec", f'await tools.exec_command({{workdir: "/w", cmd: `{LAUNCH}`}})'),
        lambda r: r.response(
            "local_shell_call", call_id="c", action={"command": ["sh", "-c", LAUNCH], "working_directory": "/w"}
        ),
    ],
)
def test_every_shell_tool_gives_the_command_and_its_directory(call):
    [found] = Reading(call(OldRollout().prompt("Go"))).invocations
    assert (found.command, found.launch.target, found.launch.directory) == (LAUNCH, "claude", "/w")


@pytest.mark.parametrize(
    ("output", "text", "failed"),
    [
        (json.dumps({"output": "a\n", "metadata": {"exit_code": 2}}), "a\n", True),
        ("Exit code: 0\nWall time: 0.1 seconds\nTotal output lines: 1\nOutput:\na\n", "a\n", False),
        ("Chunk ID: 1\nWall time: 0 seconds\nProcess exited with code -1\nOutput:\na", "a", True),
        ('Exit code: 0\nOutput:\n{"output": "a", "exit_code": 1}', '{"output": "a", "exit_code": 1}', False),
        ("exec command rejected by user", "exec command rejected by user", True),
        ({"content": "a", "success": True}, "a", False),
        ([{"type": "input_image", "image_url": "data:"}], "", False),
    ],
)
def test_a_result_is_the_command_s_own_output(output, text, failed):
    reading = Reading(OldRollout().prompt("Go").shell("ls").output(output))
    *_, event = reading.out.batch.events[reading.runs[0].number]
    assert (reading.texts(EventKind.TOOL_RESULT), event.failed, reading.tail.open_calls) == ([text], failed, {})


def test_arguments_that_are_no_json_still_make_a_call():
    rollout = Rollout().prompt("Go").response("function_call", call_id="c", name="lookup", arguments="{oops")
    assert Reading(rollout).tail.open_calls["c"].summary == "{oops"


def test_a_scripted_launch_and_its_output_are_each_recorded_once():
    rollout = Rollout().prompt("Go").custom("exec", wrapped(LAUNCH)).executed(LAUNCH, "Fine")
    reading = Reading(rollout.script_output({"exit_code": 0, "output": "Fine"}))
    assert [found.command for found in reading.invocations] == reading.texts(EventKind.TOOL_CALL) == [LAUNCH]
    assert results(reading) == [(rollout.call_id, "Fine")]


def test_a_guess_gives_way_to_the_commands_that_ran(world):
    script = "for (const f of files) text((await tools.exec_command({cmd: `claude -p 'Check ${f}'`})).output);"
    rollout = Rollout().prompt("Go").custom("exec", script).save(world)
    client = world.start()
    assert [found.command for found in client.invocations()] == ["claude -p 'Check …'"]
    rollout.executed("claude -p 'Check a'", "A", cwd="file:///my%20work").executed("claude -p 'Check b'", "B")
    rollout.script_output("A", "B").save(world)
    client.sync()
    assert sorted((found.command, found.directory) for found in client.invocations()) == [
        ("claude -p 'Check a'", "/my work"),
        ("claude -p 'Check b'", "/work/shop"),
    ]


def test_output_that_a_script_keeps_to_itself_is_taken_from_the_item():
    script = f'await tools.exec_command({{cmd: "{LAUNCH}"}}); await tools.exec_command({{cmd: "make"}}); text("ok")'
    rollout = Rollout().prompt("Go").custom("exec", script).executed(LAUNCH, "Fine")
    tail = Reading(rollout).tail
    assert (list(tail.open_calls), tail.background) == ([rollout.call_id], [])
    reading = Reading(rollout.executed("make", "Built").script_output("ok"))
    assert results(reading) == [(rollout.call_id, text) for text in ("Fine", "Built", "ok")]
    assert (len(reading.invocations), reading.tail.open_calls, reading.tail.background) == (1, {}, [])


@pytest.mark.parametrize("generation", [Rollout, OldRollout])
def test_polls_add_their_output_to_the_call_that_started_the_process(generation):
    rollout = generation().prompt("Go").shell(LAUNCH, escalated=True).output(RUNNING + "One")
    first = rollout.call_id
    tail = Reading(rollout.call("write_stdin", session_id=7, chars="")).tail
    assert ([call.gate for call in tail.open_calls.values()], tail.background) == ([Gate.CLEAR], [first])
    rollout.output(RUNNING + "Two").call("write_stdin", session_id=7, chars="")
    rollout.executed(LAUNCH, "OneTwoThree", id=first, process_id="7")
    reading = Reading(rollout.output("Process exited with code 0\nOutput:\nThree"))
    assert [result for result in results(reading) if result[1]] == [(first, "One"), (first, "Two"), (first, "Three")]
    assert len(dict(results(reading))) == len(reading.texts(EventKind.TOOL_CALL)) == 3
    assert (reading.tail.open_calls, reading.tail.background) == ({}, [])


def test_a_scripted_poll_and_a_wait_on_a_script_do_the_same():
    rollout = Rollout().prompt("Go").custom("exec", wrapped(LAUNCH)).script_output(status="running with cell ID 3")
    first = rollout.call_id
    rollout.call("wait", cell_id="3").script_output({"session_id": 7, "output": "One"})
    rollout.custom("exec", 'text(await tools.write_stdin({session_id:7,chars:""}));')
    assert Reading(rollout).tail.background == [first]
    reading = Reading(
        rollout.executed(LAUNCH, "OneTwo", process_id="7").script_output({"exit_code": 0, "output": "Two"})
    )
    assert [text for call_id, text in results(reading) if call_id == first] == ["", "One", "Two"]
    assert results(reading)[-2] == (rollout.call_id, "")
    assert reading.texts(EventKind.TOOL_CALL)[-1] == '{session_id:7,chars:""}'
    assert (len(reading.invocations), reading.tail.open_calls, reading.tail.background) == (1, {}, [])


def test_a_process_that_nobody_polls_ends_with_its_item_even_after_the_turn():
    rollout = Rollout().prompt("Go").shell(LAUNCH).output(RUNNING).answer()
    assert Reading(rollout).tail.background == [rollout.call_id]
    reading = Reading(rollout.executed(LAUNCH, "Fine", id=rollout.call_id, process_id="7"))
    assert results(reading)[-1] == (rollout.call_id, "Fine")
    assert (reading.tail.ending, reading.tail.background) == (State.COMPLETED, [])


def test_a_script_need_not_print_that_its_command_goes_on():
    script = f'const r = await tools.exec_command({{cmd: "{LAUNCH}"}}); text(r.output);'
    rollout = Rollout().prompt("Go").custom("exec", script).wait(10).script_output()
    first = rollout.call_id
    reading = Reading(rollout.custom("exec", wrapped("sleep 9")).executed(LAUNCH, "Fine"))
    assert (results(reading)[-1], len(reading.invocations), reading.tail.background) == ((first, "Fine"), 1, [])


@pytest.mark.parametrize(
    ("call", "folder"),
    [
        (lambda r: r.custom("apply_patch", PATCH), "/work/shop"),
        (lambda r: r.call("apply_patch", input=PATCH), "/work/shop"),
        (lambda r: r.call("shell", command=["apply_patch", PATCH], workdir="/w"), "/w"),
        (lambda r: r.call("shell", command=["bash", "-lc", f"apply_patch <<'E'\n{PATCH}\nE"]), "/work/shop"),
        (lambda r: r.shell(f"cd 'my src' && apply_patch <<'E'\n{PATCH}\nE"), "/work/shop/my src"),
    ],
)
def test_a_patch_changes_its_files_only_if_it_applies(call, folder):
    def changed(output):
        return Reading(call(OldRollout().prompt("Go")).output(output).answer()).runs[0].changed_files

    assert changed(f"Exit code: 0\nOutput:\n{APPLIED}") == [f"{folder}/a.py", f"{folder}/b.py", "/c.py"]
    assert changed("apply_patch verification failed: no such file") == changed("Exit code: 1\nOutput:\n") == []


def test_a_scripted_patch_is_believed_only_where_no_item_would_confirm_it():
    def changed(rollout):
        script = f"const patch = {json.dumps(PATCH)}; try {{ await tools.apply_patch(patch) }} catch {{}}"
        return Reading(rollout.prompt("Go").custom("exec", script).script_output("{}")).runs[0].changed_files

    assert (changed(OldRollout()), changed(Rollout())) == (["/work/shop/a.py", "/work/shop/b.py", "/c.py"], [])


def test_a_script_that_only_patches_is_shown_as_its_patch():
    alone = f"text(await tools.apply_patch({json.dumps(PATCH)}));"
    with_more = f"{alone} await tools.view_image({{path}});"
    reading = Reading(Rollout().prompt("Go").custom("exec", alone).custom("exec", with_more))
    assert reading.texts(EventKind.TOOL_CALL) == ["a.py → b.py\n@@\n+*** Add File: no.py\n/c.py (deleted)", with_more]
    assert [call.name for call in reading.tail.open_calls.values()] == ["apply_patch", "exec"]


def test_an_event_s_paths_replace_those_of_the_patch():
    rollout = OldRollout().prompt("Go").custom("apply_patch", PATCH)
    rollout.event("patch_apply_end", call_id=rollout.call_id, changes={"/real/a.py": {"move_path": "/real/b.py"}})
    rollout.output(APPLIED).event("patch_apply_end", call_id="other", success=False, changes={"/no.py": {}})
    assert Reading(rollout).runs[0].changed_files == ["/real/a.py", "/real/b.py"]


def test_a_patch_that_is_only_written_to_a_file_changes_nothing():
    rollout = OldRollout().prompt("Go").run(f"cat > apply_patch.md <<'E'\n{PATCH}\nE")
    assert Reading(rollout).runs[0].changed_files == []


@pytest.mark.parametrize(
    "call",
    [
        lambda r: r.call("mcp__codex__codex", prompt="Check"),
        lambda r: r.call("codex__codex", prompt="Check"),
        lambda r: r.call("codex", "mcp__codex__", prompt="Check").item(
            "McpToolCall", id=r.call_id, server="codex", tool="codex", arguments={"prompt": "Check"}
        ),
        lambda r: r.custom("exec", "await tools.mcp__codex__codex({prompt})").item(
            "McpToolCall", id="exec-1", server="codex", tool="codex", arguments={"prompt": "Check"}
        ),
    ],
)
def test_an_mcp_call_may_launch_an_agent(call):
    [found] = Reading(call(Rollout().prompt("Go"))).invocations
    assert (found.kind, found.launch.prompts) == (InvocationKind.MCP, ("Check",))


@pytest.mark.parametrize(
    "names",
    [
        lambda r, child: r.output(json.dumps({"agent_id": child, "nickname": "Ada"})),
        lambda r, child: r.event("collab_agent_spawn_end", call_id=r.call_id, new_thread_id=child),
        lambda r, child: r.event("sub_agent_activity", event_id=r.call_id, kind="started", agent_thread_id=child),
        lambda r, child: r.item("CollabAgentToolCall", id=r.call_id, tool="spawn_agent", receiver_thread_ids=[child]),
    ],
)
def test_each_way_of_naming_a_spawned_thread(names):
    rollout = Rollout().prompt("Go").call("spawn_agent", message="Check the cart")
    child = timed_id(rollout.clock)
    reading = Reading(names(rollout, child))
    assert [found.launch.prompts for found in reading.invocations] == [("Check the cart",)]
    assert [update.child for update in reading.out.batch.updates if update.child] == [child]


def test_an_encrypted_task_is_not_shown_as_a_prompt():
    parent = Rollout().prompt("Go")
    child = parent.spawn("gAAAAAB" + "x" * 120)
    assert (Reading(child).prompts, Reading(parent).invocations[0].launch.prompts) == (["Task for /root/helper"], ())


def test_older_forms_of_a_task_start_a_run_and_other_mail_does_not():
    mail = {"author": "/root", "recipient": "/root/a", "content": "Check the cart", "trigger_turn": True}
    rollout = OldRollout().turn().say(json.dumps(mail)).answer().turn().record("inter_agent_communication", **mail)
    reading = Reading(rollout.answer().record("inter_agent_communication", **mail | {"trigger_turn": False}))
    assert (reading.prompts, reading.tail.ending) == (2 * ["Check the cart"], State.COMPLETED)
