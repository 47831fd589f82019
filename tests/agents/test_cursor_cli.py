import json

from tests.support.cursor import (
    PROJECT,
    TRANSCRIPTS,
    assistant,
    at,
    ms,
    query,
    store_path,
    tool_call,
    tool_result,
    tool_use,
    touch,
    transcript,
    write_store,
)
from tests.support.sessions import edges, projects, provider_status, runs_by_session, states, story, tokens

TEN_O_CLOCK = "Monday, Jun 1, 2026, 3:30 PM (UTC+5:30)"
ASKED, ANSWERED = query("list files", TEN_O_CLOCK), assistant("There is one.")


def write_transcript(world, name, *messages, ended=None, written=60):
    touch(world.write(f"{TRANSCRIPTS}/{name}.jsonl", *transcript(*messages, ended=ended)), written)


def test_a_store_follows_its_root(world):
    file = world.home / store_path("s")
    opening = (
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": f"<user_info>\nWorkspace Path: {PROJECT}\n</user_info>"},
        query("list files"),
    )
    write_store(file, *opening, assistant("Abandoned."))
    calls = (
        tool_call("t1", "Shell", command="ls"),
        tool_call("t2", "Write", path="b"),
        tool_call("t3", "Delete", path="c"),
    )
    work = assistant({"type": "reasoning", "text": "Use ls."}, *calls, modelName="composer-2.5")
    results = tool_result("t1", "a.py"), tool_result("t2", "Wrote."), tool_result("t3", "Rejected: no")
    write_store(file, *opening, work, *results, ANSWERED, query("list files"), ANSWERED)
    world.start()

    first, second = runs_by_session(world)["s"]
    assert (first.project, first.model, first.title, tokens(first)) == (PROJECT, "composer-2.5", "", None)
    assert (first.changed_files, first.resume_command.endswith("cursor-agent --resume s")) == ([f"{PROJECT}/b"], True)
    texts = [text for _, text in story(world, first.id)]
    assert texts == [
        "list files",
        "Use ls.",
        "ls",
        "b",
        "c (deleted)",
        "a.py",
        "Wrote.",
        "Rejected: no",
        "There is one.",
    ]
    assert story(world, second.id) == [("prompt", "list files"), ("message", "There is one.")]
    assert second.last_activity_at.ToMilliseconds() == ms(60)
    assert [path.name for path in file.parent.iterdir()] == ["store.db"]


def test_stores_in_every_place(world):
    world.env |= {"CURSOR_CONFIG_DIR": str(world.home / "own"), "XDG_CONFIG_HOME": str(world.home / "xdg")}
    places = {"a": "own/chats/0", "b": "xdg/cursor/chats/0", "c": ".config/cursor/chats/0", "d": ".cursor/acp-sessions"}
    for session, folder in places.items():
        write_store(world.home / folder / session / "store.db", ASKED, ANSWERED)
        world.write(f"{folder}/{session}/meta.json", json.dumps({"cwd": f"/{session}"}).encode())
    reads = assistant(tool_call("t1", "Read", path=f"{PROJECT}/src/a.py"))
    write_store(world.home / store_path("rootless"), ASKED, reads, latestRootBlobId="gone")

    world.start()
    assert projects(world) == {"a": "/a", "b": "/b", "c": "/c", "d": "/d", "rootless": PROJECT}


def test_the_tail_gives_the_state(world):
    for session, name in {"shell": "Shell", "question": "AskQuestion"}.items():
        pending = assistant(tool_call("t1", name, command="make"), pendingToolCallStartedAtMs=ms(50))
        write_store(world.home / store_path(session), ASKED, pending=pending)
    write_store(world.home / store_path("answered"), ASKED, ANSWERED)
    write_store(world.home / store_path("stale"), query("hello"), createdAt=ms(-9_000), written=-8_000)
    for status in ("success", "aborted", "error"):
        write_transcript(world, status, ASKED, assistant(tool_use("Shell", command="make")), ended=status)
    write_transcript(world, "unmarked", ASKED, ANSWERED)
    world.append(f"{TRANSCRIPTS}/resumed.jsonl", *transcript(ASKED, ended="error"), *transcript(query("again")))
    touch(world.home / TRANSCRIPTS / "resumed.jsonl", 60)
    world.start(now=at(70))

    assert states(world, mark="") == {
        "shell": "running",
        "question": "waiting_input",
        "answered": "completed",
        "stale": "idle",
        "success": "completed",
        "aborted": "interrupted",
        "error": "failed",
        "unmarked": "completed",
        "resumed": "running",
    }
    live = [runs[-1] for session, runs in runs_by_session(world).items() if session != "stale"]
    assert {run.session_id for run in live if not run.estimated} == {"success", "aborted", "error"}


def test_each_form_of_transcript(world):
    edit = tool_use("StrReplace", path=f"{PROJECT}/a.py")
    patch = {"type": "tool_use", "name": "ApplyPatch", "input": "*** Begin Patch\n*** Add File: b.py\n+x"}
    messages = ASKED, assistant("Editing.\n\n[REDACTED]", edit, patch), ANSWERED
    write_transcript(world, "flat", *messages)
    write_transcript(world, "nested/nested", *messages)
    plain = f"""user:
        |<user_query>
        |list files
        |</user_query>
        |
        |A:
        |[Thinking] Use ls.
        |Editing.
        |[Tool call] StrReplace
        |  path: {PROJECT}/a.py
        |[Tool result] StrReplace
        |[Tool call] Write
        |  path: b.py
        |
        |assistant:
        |There is one."""
    world.write(f"{TRANSCRIPTS}/plain.txt", plain.replace("\n        |", "\r\n").encode())
    world.write(f"{TRANSCRIPTS}/future.jsonl", {"speaker": "person"})
    world.start()

    found = runs_by_session(world)
    assert states(world, mark="") == dict.fromkeys(("flat", "nested", "plain"), "completed")
    for [run] in found.values():
        assert (run.project, tokens(run)) == (PROJECT, None)
        assert sorted(run.changed_files) == [f"{PROJECT}/a.py", f"{PROJECT}/b.py"]
        assert [text for kind, text in story(world, run.id) if kind == "message"] == [
            "Editing.",
            "There is one.",
        ]
    assert found["flat"][0].started_at.ToMilliseconds() == ms(0)
    assert provider_status(world, "cursor").not_understood_file_count == 1


def test_a_store_and_a_rewritten_transcript_are_one_session(world):
    write_transcript(world, "s/s", ASKED, assistant(tool_use("Shell", command="codex exec hi")), ended="success")
    client = world.start()
    [before] = client.runs()

    launch = assistant(tool_call("t1", "Shell", command="codex exec hi"))
    write_store(world.home / store_path("s"), ASKED, launch, tool_result("t1", "Hello."), ANSWERED)
    write_transcript(world, "s/s", ASKED, assistant(tool_use("Shell", command="codex exec hi")), query("again"))
    client.sync()

    first, second = runs_by_session(world)["s"]
    assert (first.id, second.prompt) == (before.id, "again")
    assert ("tool_result", "Hello.") in story(world, first.id)
    assert [invocation.target for invocation in client.invocations()] == ["codex"]


def test_sub_agents_and_launches(world):
    mcp = tool_call("t2", "CallMcpTool", server="user-helper", toolName="codex", arguments={"prompt": "check"})
    write_store(world.home / store_path("p1"), ASKED, assistant(tool_call("t1", "Task", prompt="count"), mcp))
    link = {"parentAgentId": "p1", "toolCallId": "t1"}
    write_store(world.home / store_path("a1"), query("count"), subagentInfo=link, createdAt=ms(5))
    calls = tool_use("Subagent", prompt="sort"), tool_use("Shell", command="cursor-agent -p 'review it'")
    write_transcript(world, "p2/p2", ASKED, assistant(*calls), ANSWERED, written=400)
    write_transcript(world, "p2/subagents/a2", query("sort", TEN_O_CLOCK), ANSWERED)
    write_store(world.home / store_path("cli"), query("review it"), ANSWERED, createdAt=ms(300), written=310)
    write_transcript(world, "p3/p3", query("undated"), assistant(tool_use("Task", prompt="name")), ANSWERED, written=90)
    write_transcript(world, "p3/subagents/a3", query("name"), ANSWERED, written=80)
    client = world.start()

    assert edges(world) == {
        ("p1", "a1", 0): "confirmed",
        ("p2", "a2", 0): "confirmed",
        ("p3", "a3", 0): "confirmed",
        ("p2", "cli", 0): "inferred",
    }
    assert "codex" in {invocation.target for invocation in client.invocations()}
