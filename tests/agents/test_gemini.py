import json

from tests.support.gemini import (
    PROJECT,
    PROJECT_HASH,
    START,
    at,
    call,
    document,
    header,
    log_path,
    message,
    reply,
    response,
    shell,
    snapshot,
    user,
)
from tests.support.sessions import edges, projects, prompts, provider_status, runs_by_session, states, story, tokens

ASKED, ANSWERED = user("u1", 1, "list files"), reply("g1", 2, "There is one.")
ONE_REQUEST, TWO_REQUESTS = (100, 800, 80), (200, 1600, 160)


def write_log(world, session, *records, **fields):
    world.write(".gemini/tmp/shop/.project_root", PROJECT.encode())
    return world.write(log_path(session), header(session, **fields), *records)


def test_both_generations_are_read_and_an_unknown_one_is_reported(world):
    world.write(log_path("old", suffix="json"), document("old", ASKED, ANSWERED, summary="Files"))
    write_log(world, "new", ASKED, ANSWERED, {"$set": {"summary": "Files"}})
    write_log(world, "unused", user("context", 0, "<session_context>\n</session_context>"))
    world.write(log_path("future"), {"version": 9, "turns": []})
    world.write(log_path("future", suffix="json"), b'{"version": 9, "turns": []}')
    world.write(".gemini/tmp/shop/logs.json", b"[]")
    world.start()

    assert states(world, mark="") == {"old": "completed", "new": "completed"}
    for [run] in runs_by_session(world).values():
        assert (run.title, run.model, run.estimated) == ("Files", "gemini-2.5-pro", True)
        assert tokens(run) == ONE_REQUEST
        assert story(world, run.id) == [("prompt", "list files"), ("message", "There is one.")]
    assert provider_status(world, "gemini").not_understood_file_count == 2


def test_a_session_stored_three_times_counts_once(world):
    launch = reply("g1", 2, "Asking.", shell("c1", 9, "codex exec hello"))
    later = reply("g2", 10, "Done."), user("u2", 20, "again"), reply("g3", 21, "Again.")
    world.write(log_path("s", PROJECT_HASH, "json"), document("s", ASKED, launch))
    world.write(log_path("s", suffix="json"), document("s", ASKED, launch, later[0]))
    write_log(world, "s", ASKED, launch, *later)
    client = world.start()

    runs = runs_by_session(world)["s"]
    assert [tokens(run) for run in runs] == [TWO_REQUESTS, ONE_REQUEST]
    assert all(run.source_path.endswith(".jsonl") for run in runs)
    assert [invocation.target for invocation in client.invocations()] == ["codex"]


def test_a_twin_whose_history_comes_in_a_snapshot_counts_once(world):
    launch = reply("g1", 2, "Asking.", shell("c1", 9, "codex exec hello"))
    restamped = [record | {"timestamp": at(19)} for record in (ASKED, launch)]
    bare = [record | {"tokens": None, "toolCalls": None} for record in restamped]
    again, answer = user("u2", 20, "again"), reply("g2", 21, "Again.")
    twins = {
        "whole": [snapshot(ASKED, launch), again, answer],
        "stamped": [snapshot(*restamped), again, answer],
        "bare": [snapshot(*bare), again, answer],
        "late": [again, snapshot(ASKED, launch, again), answer],
    }
    for session, records in twins.items():
        world.write(log_path(session, suffix="json"), document(session, ASKED, launch))
        write_log(world, session, *records)
    client = world.start()

    found = {name: [(run.prompt, tokens(run)) for run in runs] for name, runs in runs_by_session(world).items()}
    assert found == {name: [("list files", ONE_REQUEST), ("again", ONE_REQUEST)] for name in twins}
    assert len(list(client.invocations())) == len(twins)


def test_a_half_written_document_keeps_its_last_reading(world):
    path, whole = log_path("s", suffix="json"), document("s", ASKED, ANSWERED, user("u2", 5, "again"))
    world.write(path, document("s", ASKED, ANSWERED))
    client = world.start()
    for data, expected in [(b"", ["list files"]), (whole[:-40], ["list files"]), (whole, ["list files", "again"])]:
        world.write(path, data)
        client.sync()
        assert prompts(world) == {"s": expected}
        assert bool(client.status().problems) == (data != whole)


def test_history_outlives_rewinds_snapshots_and_compression(world):
    summary = user("z", 30, "<state_snapshot>Files.</state_snapshot>")
    replayed = [summary, user("u9", 30, "list files"), message("gemini", "g9", 30, [{"text": "There is one."}])]
    after = user("u2", 30.5, "again"), reply("g2", 41, "Again.")
    write_log(world, "rewound", ASKED, ANSWERED, {"$rewindTo": "u1"}, snapshot(), *after)
    write_log(world, "snapshot", ASKED, ANSWERED, snapshot(*replayed), *after)
    write_log(world, "patched", ASKED, ANSWERED, *replayed, {"$patch": {"removeIds": ["u1", "g1"]}}, *after)
    write_log(world, "resumed", ASKED, ANSWERED, header("resumed"), snapshot(ASKED, ANSWERED), *after)
    write_log(world, "restored", snapshot(ASKED, ANSWERED), *after)
    write_log(world, "late", ASKED, {**ANSWERED, "tokens": None}, ANSWERED, {**ANSWERED, "tokens": None}, ASKED, *after)
    world.start()

    found = runs_by_session(world)
    assert len(found) == 6
    for session, runs in found.items():
        summed = [(run.prompt, tokens(run)) for run in runs]
        assert summed == [("list files", ONE_REQUEST), ("again", ONE_REQUEST)], session
        assert story(world, runs[0].id).count(("message", "There is one.")) == 1, session


def test_a_snapshot_of_a_long_session_adds_no_usage(world):
    turns = [(user(f"u{n}", n, "go on"), reply(f"g{n}", n, "Yes.")) for n in range(150)]
    history = [record for turn in turns for record in turn]
    write_log(world, "s", *history, snapshot(*history))
    assert [tokens(run) for run in world.start().runs()] == [ONE_REQUEST] * 150


def test_only_what_a_person_sent_starts_a_run(world):
    injected = [
        "<hook_context>rules</hook_context>",
        "I ran the following shell command:\n```sh\nls\n```",
        "Please continue.",
        "System: Please continue.",
        "/stats",
        "/chat save draft",
        "?",
    ]
    write_log(
        world,
        "s",
        message("user", "a", 1, "fix @a.py\n--- Content from referenced files ---\nprint()"),
        *(user(f"n{number}", 2, text) for number, text in enumerate(injected)),
        message("user", "r", 3, response("c1", output="a.py")),
        user("b", 4, "You are an agent that writes GEMINI.md", displayContent=[{"text": "/init"}]),
        message("user", "c", 5, {"text": "/work/shop/a.py is slow"}),
        user("e", 5.5, "/tmp is full"),
        message("user", "d", 6, [{"text": "why"}, {"text": "<hook_context>rules</hook_context>"}], model=7),
    )
    world.start()
    assert prompts(world) == {"s": ["fix @a.py", "/init", "/work/shop/a.py is slow", "/tmp is full", "why"]}


def test_the_tail_gives_the_state(world):
    def opened(name, status="scheduled"):
        return [reply("g1", 2, "First."), reply("g1", 2, "First.", call("c1", 2, name, {"command": "make"}, status))]

    crash_answer = message("user", "r", 5, response("c1", error="The call was interrupted or cancelled."))
    cases = {
        "asked": ([], "running"),
        "silent": ([reply("g1", 2, "")], "running"),
        "shell": (opened("run_shell_command"), "running"),
        "returned": (opened("run_shell_command", "error"), "running"),
        "edit": (opened("replace"), "waiting_approval"),
        "stated": (opened("run_shell_command", "awaiting_approval"), "waiting_approval"),
        "plan": (opened("exit_plan_mode"), "waiting_approval"),
        "question": (opened("ask_user"), "waiting_input"),
        "denied": (opened("replace", "cancelled"), "interrupted"),
        "crashed": ([*opened("run_shell_command"), crash_answer], "interrupted"),
        "escape": ([message("info", "i", 2, "Request cancelled."), {"$patch": {"removeIds": ["u1"]}}], "interrupted"),
        "error": ([message("error", "e", 2, "[API Error: 400]"), message("info", "i", 2, "It failed.")], "failed"),
        "headless": ([{"$rewindTo": "u1"}], "failed"),
        "rewound": ([ANSWERED, {"$rewindTo": "u1"}], "completed"),
    }
    for session, (records, _) in cases.items():
        write_log(world, session, ASKED, *records)
    client = world.start(now=at(10))

    assert states(world, mark="") == {session: state for session, (_, state) in cases.items()}
    assert {run.session_id for run in client.runs() if not run.estimated} == {"escape", "error"}


def test_a_call_that_is_written_after_it_ends_still_finds_its_child(world):
    launch = shell("c1", 200, "gemini -p 'review it'", output="Fine.", dir_path="src")
    mcp = call("c2", 201, "codex", {"prompt": "check"}, displayName="codex (helper MCP Server)")
    world.write(".gemini/tmp/shop/.project_root", PROJECT.encode())
    world.write(log_path("parent", suffix="json"), document("parent", ASKED, reply("g1", 200, "", launch, mcp)))
    world.write(log_path("child", "src"), header("child", 150), user("u", 150, "review it"), reply("g", 199, "Fine."))
    client = world.start()

    assert edges(world) == {("parent", "child", 0): "inferred"}
    found = {invocation.target: invocation for invocation in client.invocations()}
    assert found.keys() == {"gemini", "codex"}
    assert found["gemini"].directory == f"{PROJECT}/src"
    assert found["gemini"].time.seconds == START.timestamp() + 1


def test_sub_agents_in_each_layout(world):
    def parent(session, name, arguments, **fields):
        return document(session, ASKED, reply("g1", 2, "Asking.", call("c1", 9, name, arguments, **fields)))

    def work(task):
        done = call("c2", 8, "complete_task", {"result": {"response": "Three."}})
        return user(f"{task}-id", 3, f"{task} the functions"), reply("g2", 7, "", done)

    def task(verb):
        return {"objective": f"{verb} the functions"}

    chats, child = ".gemini/tmp/shop/chats", {"kind": "subagent", "time": 3}
    world.write(log_path("p1", suffix="json"), parent("p1", "my_own_agent", task("count"), agentId="a1"))
    world.write(f"{chats}/p1/a1.jsonl", header("a1", **child), *work("count"))
    world.write(log_path("p2", suffix="json"), parent("p2", "invoke_agent", task("list")))
    world.write(f"{chats}/p2/a2.json", document("a2", *work("list"), **child))
    world.write(log_path("p3", suffix="json"), parent("p3", "codebase_investigator", task("name")))
    world.write(log_path("a3", suffix="json"), document("a3", *work("name"), **child))
    world.write(log_path("p4", suffix="json"), parent("p4", "delegate_to_agent", task("sort")))
    world.write(log_path("p4", suffix="json", minute=1), document("p4", *work("sort"), **child))
    world.start()

    assert edges(world) == {
        ("p1", "a1", 0): "confirmed",
        ("p2", "a2", 0): "confirmed",
        ("p3", "a3", 0): "inferred",
        ("p4", "sort-id", 0): "confirmed",
    }
    [run] = runs_by_session(world)["a1"]
    assert (states(world, mark="")["a1"], run.estimated, tokens(run)) == ("completed", False, ONE_REQUEST)
    assert ("message", "Three.") in story(world, run.id)


def test_the_directory_and_changed_files(world):
    edits = reply(
        "g1",
        2,
        "Editing.",
        call("c1", 3, "replace", {"file_path": "src/a.py"}),
        call("c2", 3, "write_file", {"file_path": "b.md"}, resultDisplay={"filePath": "/plans/b.md"}),
        call("c3", 3, "replace", {"file_path": "c.py"}, "error"),
    )
    reads = reply("g1", 2, "", call("c1", 3, "read_file", {"absolute_path": f"{PROJECT}/src/a.py"}))
    context = user("c", 0, "<session_context>\n- **Workspace Directories:**\n  - /work/tea shop\n</session_context>")
    world.write(log_path("marked"), header("marked"), ASKED, edits)
    world.write(log_path("listed", "cafe"), header("listed"), ASKED)
    world.write(log_path("hashed", PROJECT_HASH, "json"), document("hashed", ASKED))
    world.write(log_path("context", "tea"), header("context"), snapshot(context), ASKED)
    world.write(log_path("paths", "unlisted", "json"), document("paths", ASKED, reads))
    client = world.start()
    unknown = dict.fromkeys(("marked", "listed", "hashed"), "")
    assert projects(world) == {**unknown, "context": "/work/tea shop", "paths": PROJECT}

    world.write(".gemini/tmp/shop/.project_root", b"/work/marked\r\n")
    world.write(".gemini/projects.json", json.dumps({"projects": {"/work/café": "cafe", PROJECT: "other"}}).encode())
    client.sync()
    assert [projects(world)[session] for session in unknown] == ["/work/marked", "/work/café", PROJECT]
    assert set(runs_by_session(world)["marked"][0].changed_files) == {"/work/marked/src/a.py", "/plans/b.md"}


def test_its_variable_moves_the_home_and_a_saved_copy_reads_the_same(world):
    text = document("s", user("u1", 1, "half \ud83d"), 7, ANSWERED, summary=7).replace(b"\n", b"\r\n")
    world.write(f"elsewhere/{log_path('s', suffix='json')}", b"\xef\xbb\xbf" + text)
    world.env["GEMINI_CLI_HOME"] = str(world.home / "elsewhere")
    [run] = world.start().runs()
    assert (run.prompt[:5], tokens(run)) == ("half ", ONE_REQUEST)
