"""Qwen Code through the real daemon."""

import json
import os
from datetime import UTC, datetime

from tests.support.qwen import QwenSession
from tests.support.sessions import edges, end, outputs, prompts, stand_ins, states, story

LONG = "words " * 40 + "end"


def test_a_run_tells_its_whole_story(world):
    session = QwenSession(world.home, "s", cwd="/work/deja-vu").prompt(LONG + " \ud83d")
    call = {"functionCall": {"id": "c", "name": "run_shell_command", "args": {"command": "make"}}}
    session.last_call = "c"
    session.reply({"text": LONG, "thought": True}, call).result(LONG)
    session.call("write_file", "c", file_path="new.py").result("Wrote.")
    session.call("edit", "c", file_path="failed.py").result("No match.", status="error")
    session.answer(LONG).system("custom_title", customTitle="Named")
    run = world.start().run("s")

    assert (run.title, run.project, run.model) == ("Named", "/work/deja-vu", "qwen3-coder-plus")
    assert run.changed_files == ["/work/deja-vu/new.py"]
    events = story(world, "s")
    assert events[:4] == [("prompt", LONG + " ?"), ("thought", LONG), ("tool_call", "make"), ("tool_result", LONG)]
    assert events[-1] == ("message", LONG)


def test_tokens_count_once_on_every_back_end(world):
    QwenSession(world.home, "openai").prompt("Go").answer("Done.")
    apart = {"promptTokenCount": 900, "candidatesTokenCount": 50, "thoughtsTokenCount": 30, "totalTokenCount": 980}
    QwenSession(world.home, "gemini").prompt("Go").answer("Done.", usage=apart)
    QwenSession(world.home, "total").prompt("Go").answer("Done.", usage={"totalTokenCount": 980})
    world.start()

    assert {run["session_id"]: tuple(run["tokens"].values()) for run in world.json("runs", "--all")} == {
        "openai": (100, 800, 0, 80),
        "gemini": (900, 0, 0, 80),
        "total": (980, 0, 0, 0),
    }


def test_only_a_persons_words_start_a_run(world):
    session = QwenSession(world.home, "s").prompt("First").shell("make", is_background=True)
    session.result("Background shell started.\nid: bg_1\npid: 7").prompt("and lint", subtype="mid_turn_user_message")
    session.answer("Started.").system("turn_result", state="completed")
    world.start(now=session.now)
    assert "background" in world.client.run("s").note

    notice = "<task-notification><task-id>bg_1</task-id><status>completed</status></task-notification>"
    session.prompt(notice, subtype="notification", provenance="system").answer("Built.")
    session.prompt("Tick", subtype="cron").answer("Tock.").system("slash_command", rawCommand="/about")
    session.system("chat_compression", compressedHistory=[{"role": "user", "parts": [{"text": "First"}]}])
    session.system("turn_result", state="completed")
    world.client.sync()
    assert "background" not in world.client.run("s").note

    session.system("rewind").prompt("Second", provenance="real_user", parentUuid=None).answer("Done.")
    world.client.sync()
    assert prompts(world) == {"s": ["First", "Second"]}
    assert outputs(world) == {"s": 400}


def test_forking_and_archiving_count_nothing_twice(world):
    original = QwenSession(world.home, "original").prompt("First").shell('claude -p "Check"').result().answer("Done.")
    fork = QwenSession(world.home, "fork", start=original.clock)
    fork.raw(*(record | {"sessionId": "fork", "forkedFrom": {"sessionId": "original"}} for record in original.records))
    fork.prompt("Second").answer("Done.")
    client = world.start()
    archive = original.path.parent / "archive"
    archive.mkdir()
    original.path.rename(archive / original.path.name)
    client.sync()

    assert prompts(world) == {"original": ["First"], "fork": ["Second"]}
    assert outputs(world) == {"original": 160, "fork": 80}
    assert len(world.json("invocations", "--all")) == 1
    assert not client.run("original").source_missing


def test_a_subagent_has_its_own_runs_and_tokens(world):
    main = QwenSession(world.home, "main").prompt("Go").call("agent", prompt="Audit", subagent_type="general")
    child = main.subagent("general-1").prompt("Audit").answer("Audited.")
    main.telemetry("api_response", subagent_name="general", output_token_count=80).wait(5).result("Audited.")
    main.call("send_message", task_id="general-1", message="More")
    child.wait(9).prompt("More", externalInputKind="message").answer("More done.")
    main.result("Sent.").answer("Done.")
    world.start()

    assert outputs(world) == {"main": 240, "general-1": 160}
    assert edges(world) == {("main", "general-1", 0): "confirmed", ("main", "general-1", 1): "confirmed"}


def test_code_mode_launches_and_edits(world):
    source = "await tools.run_shell_command({command: 'codex exec \"Check\"'}); await tools.write_file(made)"
    session = QwenSession(world.home, "s").prompt("Go").call("exec", source=source)
    inner = {"function_name": "write_file", "function_args": {"file_path": "made.py"}, "status": "success"}
    session.telemetry("tool_call", call_id="inner", **inner).result("Done.")
    client = world.start()

    assert [invocation.command for invocation in client.invocations()] == ['codex exec "Check"']
    assert client.run("s").changed_files == ["/work/shop/made.py"]


def test_the_old_document_and_other_roots(world):
    messages = [
        {"id": "1", "timestamp": "2025-09-01T10:00:00Z", "type": "user", "content": "Old"},
        {"id": "2", "timestamp": "2025-09-01T10:00:05Z", "type": "qwen", "content": "Done.", "model": "coder-model"},
    ]
    messages[1]["tokens"] = {"input": 900, "output": 80, "cached": 0, "thoughts": 30, "total": 980}
    document = {"sessionId": "old", "projectHash": "ab", "startTime": "2025-09-01T10:00:00Z", "messages": messages}
    world.env |= {"QWEN_HOME": str(world.home / "home"), "QWEN_RUNTIME_DIR": str(world.home / "runtime")}
    world.write("home/tmp/ab/chats/session-2025-09-01T10-00-old.json", json.dumps(document, indent=2).encode())
    QwenSession(world.home, "new", root="runtime").prompt("New").answer("Done.")
    world.start()

    assert prompts(world) == {"old": ["Old"], "new": ["New"]}
    assert outputs(world) == {"old": 80, "new": 80}


def begin(world, name, **options):
    return QwenSession(world.home, name, start=datetime.now(UTC), **options).prompt("Go")


def test_states_from_the_tail(world):
    begin(world, "answered").answer("Done.").telemetry("api_error", subagent_name="memory")
    begin(world, "unmetered").telemetry("api_response").answer("Done.", usage=None)
    begin(world, "cut").answer("Let", usage=None)
    begin(world, "refused").shell("make").result("Cancelled", status="cancelled")
    begin(world, "failed").telemetry("api_error", error_message="400")
    begin(world, "recovered").telemetry("api_error").answer("Done.")
    begin(world, "stated").answer("Done.").system("turn_result", state="completed")
    begin(world, "cancelled").system("turn_result", state="cancelled")
    begin(world, "error").system("turn_result", state="error", error={"message": "Quota"})
    begin(world, "edit").call("edit", file_path="a.py")
    begin(world, "plan").call("exit_plan_mode", plan="Do it")
    begin(world, "question").call("ask_user_question", questions=[{"question": "Which?"}])
    session = begin(world, "shell").shell("make")
    world.start(now=session.wait(20).now)

    assert states(world) == {
        "answered": "completed?",
        "unmetered": "completed?",
        "cut": "interrupted?",
        "refused": "interrupted",
        "failed": "failed",
        "recovered": "completed?",
        "stated": "completed",
        "cancelled": "interrupted",
        "error": "failed",
        "edit": "waiting_approval?",
        "plan": "waiting_approval?",
        "question": "waiting_input?",
        "shell": "running?",
    }


def test_an_open_turn_is_interrupted_only_if_its_process_is_known_to_be_gone(world):
    def working(name, **options):
        return begin(world, name, **options).shell("make").terminal()

    with stand_ins() as spawn:
        dead, contained = spawn(), spawn()
        working("alive").process(spawn().pid)
        working("killed").process(dead.pid)
        working("contained").process(contained.pid, pidNs=1)
        working("closed")
        working("old", version="0.18.1")
        working("old-killed", version="0.18.1").terminal(pid=dead.pid, hostname=os.uname().nodename)
        restarted = working("restarted")
        restarted.process(spawn().pid, startedAt=restarted.wait(5).now_ms)
        parent = begin(world, "parent").call("agent", prompt="Audit")
        parent.subagent("stopped", status="cancelled").prompt("Audit").shell("make")
        parent.result("Cancelled", status="cancelled").process(spawn().pid)
        end(dead)
        end(contained)
        world.start(now=restarted.wait(20).now)

        running = {name for name, state in states(world).items() if state == "running?"}
        assert running == {"alive", "contained", "old"}
        assert set(states(world).values()) == {"running?", "interrupted"}
