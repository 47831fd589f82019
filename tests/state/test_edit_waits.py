"""Gemini CLI and Qwen Code log no approval mode, so an open edit may or may not be a prompt."""

from tests.support import gemini
from tests.support.qwen import QwenSession

EDIT = {"file_path": "/work/shop/a.py", "content": "pass"}


def states(world, now):
    world.start(now=now)
    return {run["prompt"]: run["state"] for run in world.json("runs", "--all")}


def test_qwen_edit_is_a_wait_unless_edits_go_unasked_or_a_command_holds_it(world):
    def after_an_edit(prompt, decision):
        session = QwenSession(world.home).prompt(prompt).call("write_file", **EDIT)
        return session.telemetry("tool_call", function_name="write_file", decision=decision).result("Written")

    both = [
        {"functionCall": {"id": "c1", "name": "run_shell_command", "args": {"command": "sleep 40"}}},
        {"functionCall": {"id": "c2", "name": "write_file", "args": EDIT}},
    ]
    QwenSession(world.home).prompt("First edit").call("write_file", **EDIT)
    QwenSession(world.home).prompt("Beside a command").reply(*both)
    after_an_edit("Yolo", "auto_accept").call("write_file", **EDIT)
    last = after_an_edit("Asked before", "accept").reply(*both)

    assert states(world, last.wait(30).now) == {
        "First edit": "waiting_approval",
        "Beside a command": "running",
        "Yolo": "running",
        "Asked before": "waiting_approval",
    }


def test_gemini_edit_likewise(world):
    def session(number, prompt, *replies):
        name = f"{number}" * 8
        world.write(gemini.log_path(name), gemini.header(name), gemini.user(f"u{number}", 1, prompt), *replies)

    def edit(call_id, time, status="scheduled"):
        return gemini.call(call_id, time, "write_file", EDIT, status)

    def earlier(name, seconds):
        opened, ended = edit(name, 2), edit(name, 2 + seconds, "success")
        return gemini.reply(name, 2, "", opened), gemini.reply(name, 2, "", ended)

    session(1, "First edit", gemini.reply("a", 20, "", edit("a", 20)))
    session(2, "Beside a command", gemini.reply("b", 20, "", gemini.shell("s", 20, "make", "scheduled"), edit("b", 20)))
    session(3, "Yolo", *earlier("c", 0.2), gemini.reply("d", 20, "", edit("d", 20)))
    session(4, "Asked before", *earlier("e", 9), gemini.reply("f", 20, "", edit("f", 20)))

    assert states(world, gemini.at(50)) == {
        "First edit": "waiting_approval",
        "Beside a command": "running",
        "Yolo": "running",
        "Asked before": "waiting_approval",
    }
