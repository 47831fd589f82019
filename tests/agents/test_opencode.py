"""OpenCode's sessions in both versions' tables and in the files before them, through a real daemon."""

import json
from contextlib import closing

import pytest

from tests.support.claude import ClaudeSession
from tests.support.opencode import DATABASE, START_MS, TOKENS, Version1, Version2, open_database
from tests.support.sessions import edges, outputs, prompts, runs_by_session, states, story, tokens

both_versions = pytest.mark.parametrize("version", [Version1, Version2])


@pytest.fixture
def database(world):
    with closing(open_database(world.home / DATABASE)) as connection:
        yield connection


@both_versions
def test_a_session_gives_its_runs_steps_edits_and_tokens(world, database, version):
    session = version(database, "ses_a", title="Tax work").prompt('"Raise the \\"rate\\""')
    session.request().say("Where is it?", "reasoning").part("patch", files=["/work/shop/other.py"]).complete("unknown")
    session.call("edit", oldString="1", newString="2", **{version.path: "tax.py"}).result("Edited.")
    session.prompt("And test it", after=0).run("pytest").result("x" * 50_000, exit=1)
    session.call("write", content="2", **{version.path: "/etc/tax"}).result(error="Not allowed.").answer("Raised.")
    session.prompt('Say "hello there" twice').answer("Hello.", modelID="home-made", cost=0.25)
    world.start()

    first, second = runs_by_session(world)["ses_a"]
    assert story(world, first.id) == [
        ("prompt", 'Raise the "rate"'),
        ("thought", "Where is it?"),
        ("tool_call", "tax.py\n@@\n-1\n+2"),
        ("tool_result", "Edited."),
        ("prompt", "And test it"),
        ("tool_call", "pytest"),
        ("tool_result", "x" * 50_000),
        ("tool_call", "/etc/tax\n@@ -0,0 +1,1 @@\n+2"),
        ("tool_result", "Not allowed."),
        ("message", "Raised."),
        ("ending", ""),
    ]
    assert [event.failed for event in world.client.events(first.id)].count(True) == 2
    assert (tokens(first), first.tokens.cache_write, first.cost.usd > 0) == ((50, 5000, 250), 500, True)
    assert list(first.changed_files) == ["/work/shop/tax.py"]
    assert (second.prompt, second.title, second.cost.usd) == ('Say "hello there" twice', "Tax work", 0.25)
    assert second.resume_command.endswith("opencode --session ses_a")


@both_versions
def test_sub_agents_and_launches_are_linked(world, database, version):
    claude = ClaudeSession(world.home, "claude", cwd="/work/shop").prompt("Ask").bash('opencode run "Audit it all"')
    parent = version(database, "ses_parent", claude.now_ms).prompt('"Audit it all"', after=1)
    parent.call(version.agent, prompt="List the licences", description="Licences")
    preface = "You are a subagent spawned by another session.\n" * (version is Version2)
    child = version(database, "ses_child", parent.clock, parent_id="ses_parent")
    child.prompt(f"{preface}List the licences", after=0).run('claude -p "Read LICENSE"', workdir="../billing")
    ClaudeSession(world.home, "inner", cwd="/work/billing", start=child.now, headless=True).prompt(
        "Read LICENSE"
    ).answer("MIT.")
    child.wait(3).result("MIT.").answer("MIT.")
    parent.wait(6).result("MIT.", **{"sessionId" if version is Version1 else "sessionID": "ses_child"}).answer("MIT.")
    claude.wait(20).result("MIT.")
    world.start()

    assert edges(world) == {
        ("claude", "ses_parent", 0): "inferred",
        ("ses_parent", "ses_child", 0): "confirmed",
        ("ses_child", "inner", 0): "inferred",
    }
    assert prompts(world)["ses_child"] == ["List the licences"]


@both_versions
def test_a_fork_counts_only_its_own_work(world, database, version):
    version(database, "ses_source").prompt("One").answer("Done.")
    fork = version(database, "ses_fork", time_created=START_MS + 60_000).prompt("One").answer("Done.")
    fork.wait(60).prompt("Two").answer("Done.")
    world.start()

    assert prompts(world) == {"ses_source": ["One"], "ses_fork": ["Two"]}
    assert outputs(world) == {"ses_source": 50, "ses_fork": 50}


def test_what_the_program_writes_as_the_user_starts_no_run(world, database):
    one = Version1(database, "ses_1").prompt("Build it").answer("Built.")
    one.notice("The following tool was executed by the user").run("ls").result("a.py").complete("", tokens=None)
    one.begin("user").part("compaction").answer("A summary.", summary=True)
    two = Version2(database, "ses_2").prompt("Build it").run("make", background=True)
    two.result("Moved to the background.", status="running", shellID="sh_1").answer("Started.")
    world.start(now=two.now)
    assert "background" in world.client.run("ses_2").note

    two.notice('<shell id="sh_1" state="completed" command="make">\nok\n</shell>').answer("Built.")
    two.begin("shell", command="ls").begin("compaction", status="completed", summary="A summary.", tokens=TOKENS)
    world.client.sync()

    assert prompts(world) == {"ses_1": ["Build it"], "ses_2": ["Build it"]}
    assert states(world) == {"ses_1": "completed", "ses_2": "completed"}
    assert outputs(world) == {"ses_1": 100, "ses_2": 200}
    for session in ("ses_1", "ses_2"):
        assert [text for _, text in story(world, session)][-2:] == ["The user ran: ls", "Conversation compacted"]
        assert not world.client.run(session).note


def test_reasoning_is_added_only_where_the_output_leaves_it_out(world, database):
    Version1(database, "ses_early", version="1.3.15").prompt("Think").answer("Done.")
    Version1(database, "ses_total").prompt("Think").answer("Done.", tokens=TOKENS | {"total": 1140})
    Version1(database, "ses_apart", version="1.3.15").prompt("Think").answer("Done.", tokens=TOKENS | {"total": 1160})
    world.start()

    assert outputs(world) == {"ses_early": 30, "ses_total": 30, "ses_apart": 50}


def test_a_session_stays_one_as_it_moves_from_files_to_each_versions_tables(world):
    storage = ".local/share/opencode/storage"
    step = {"type": "step-finish", "tokens": TOKENS | {"reasoning": 0, "output": 25}}
    files = {
        "session/project/ses_a": {"id": "ses_a", "directory": "/work/shop", "time": {"created": START_MS}},
        "message/ses_a/msg_ses_a_000001": {"role": "user", "time": {"created": START_MS + 5_100}},
        "part/msg_ses_a_000001/prt_1": {"type": "text", "text": "One"},
        "message/ses_a/msg_ses_a_000002": {"role": "assistant", "time": {"completed": START_MS + 6_000}},
        "part/msg_ses_a_000002/prt_1": step,
        "part/msg_ses_a_000002/prt_2": {"type": "text", "text": "Done."},
        "part/msg_ses_a_000002/prt_3": step,
    }
    for name, record in files.items():
        world.write(f"{storage}/{name}.json", json.dumps(record, indent=2).encode())
    [first] = world.start().runs()
    assert (first.prompt, first.tokens.output, states(world)) == ("One", 50, {"ses_a": "completed?"})

    with closing(open_database(world.home / DATABASE)) as database:
        old = Version1(database, "ses_a").prompt("One").request()
        old.part("step-finish", tokens=step["tokens"]).say("Done.").part("step-finish", tokens=step["tokens"])
        old.complete("stop").prompt("Two").answer("Done.")
        world.client.sync()
        assert (prompts(world), outputs(world)) == ({"ses_a": ["One", "Two"]}, {"ses_a": 100})

        new = Version2(database, "ses_a").prompt("One").request().complete("stop", tokens=step["tokens"])
        new.prompt("Two").answer("Done.").prompt("Three").answer("Done.")
        world.client.sync()

    assert (prompts(world), outputs(world)) == ({"ses_a": ["One", "Two", "Three"]}, {"ses_a": 150})
    assert runs_by_session(world)["ses_a"][0].id == first.id


def test_moved_databases_and_a_relative_are_read_and_their_neighbours_are_not(world):
    world.env |= {"XDG_DATA_HOME": str(world.home / "data"), "OPENCODE_DB": str(world.home / "mine/work.sqlite")}
    world.config.write_text(f'[providers.opencode]\nextra_roots = ["{world.home}/.local/share/kilo"]\n')
    for file in ("data/opencode/opencode-beta.db", "mine/work.sqlite", "mine/other.db", ".local/share/kilo/kilo.db"):
        with closing(open_database(world.home / file)) as database:
            Version1(database, f"ses_{len(file)}").prompt(file)

    assert sorted(run.prompt for run in world.start().runs()) == [
        ".local/share/kilo/kilo.db",
        "data/opencode/opencode-beta.db",
        "mine/work.sqlite",
    ]


@both_versions
def test_a_damaged_row_costs_only_itself(world, database, version):
    session = version(database, "ses_a").prompt("One").answer("Lost.").prompt("Two \ud83d").answer("Kept.", cost="free")
    table = "message" if version is Version1 else "session_message"
    database.execute(f"UPDATE {table} SET data = '{{\"time\":' WHERE id = 'msg_{session.id}_000002'")
    world.start()

    assert [prompt[:3] for prompt in prompts(world)["ses_a"]] == ["One", "Two"]
    assert (outputs(world), states(world)) == ({"ses_a": 50}, {"ses_a": "completed"})


def test_a_relative_is_linked_to_its_own_command(world):
    world.config.write_text(
        '[providers.opencode]\nextra_roots = ["~/.local/share/kilo"]\n[launches.commands]\n"kilo run" = "opencode"\n'
    )
    claude = ClaudeSession(world.home, "claude", cwd="/work/shop").prompt("Ask").bash('kilo run "Audit it all"')
    with closing(open_database(world.home / ".local/share/kilo/kilo.db")) as database:
        Version1(database, "ses_a", claude.now_ms).prompt('"Audit it all"', after=1).answer("MIT.")
    claude.wait(5).result("MIT.")
    world.start()

    assert edges(world) == {("claude", "ses_a", 0): "inferred"}
