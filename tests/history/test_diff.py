import shutil
import subprocess

from agentbar.clients.ctl.diff import CAVEAT

LATER = "2030-01-01T00:00:00Z"
CART = "/work/shop/src/cart.py"


def patch(session, path, *lines):
    hunk = {"oldStart": 1, "oldLines": 3, "newStart": 1, "newLines": 3, "lines": list(lines)}
    session.call("Edit", file_path=path, old_string="x", new_string="y")
    return session.result("Updated.", filePath=path, structuredPatch=[hunk])


def test_a_chains_edits_make_a_patch_that_applies_after_the_logs_are_gone(world, claude, tmp_path):
    parent = patch(claude("parent").prompt("Fix the cart"), CART, " def total():", "-\treturn 1", "+\treturn 2 ", " ")
    parent.call("Edit", file_path=CART, old_string="no", new_string="refused").result("No match.", error=True)
    parent.call("Agent", prompt="Write the notes", description="Notes")
    child = parent.subagent("helper").user("Write the notes")
    child.call("Write", file_path="/work/shop/NOTES.md", content="one\ntwo\n").result("Created.").answer("Done.")
    parent.wait(9).result("Done.", agentId="helper").answer("Fixed.")
    client = world.start(now=LATER)
    shutil.rmtree(world.home / ".claude")
    client.sync()

    printed = world.ctl("diff", "parent").stdout
    (tmp_path / "src").mkdir()
    (tmp_path / "src/cart.py").write_text("def total():\n\treturn 1\n\n")
    subprocess.run(["git", "apply"], input=printed, text=True, cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "src/cart.py").read_text() == "def total():\n\treturn 2 \n\n"
    assert (tmp_path / "NOTES.md").read_text() == "one\ntwo\n"
    assert CAVEAT in printed and f"# NOTES.md · Claude Code {client.run('helper').id[:8]}" in printed

    assert [edit["relative_path"] for edit in world.json("diff", "helper")] == ["NOTES.md"]
    assert "2 files · 2 edits · +3 -1" in world.ctl("diff", "parent", "--stat").stdout
    assert "Changed src/cart.py" in world.ctl("tree", "parent").stdout
    shown = world.ctl("show", "parent", "--full").stdout
    assert f"{CART}  +1 -1" in shown and "+refused" in shown and "Branch      main" in shown


def test_a_replacement_counts_only_the_lines_that_differ_and_stays_text(world, claude):
    session = claude("one").prompt("Edit")
    session.call("Edit", file_path=CART, old_string="a\nb\nc", new_string="a\n\x1b]0;title\x07\nc").result("Updated.")
    session.answer("Done.").prompt("Only talk").answer("Done.")
    client = world.start(now=LATER)
    (edit,) = client.edits("one", whole_session=True)
    assert (edit.hunks, edit.added, edit.removed) == ("@@\n a\n-b\n+\x1b]0;title\x07\n c\n", 1, 1)
    assert "\x1b" not in world.ctl("diff", "one", "--session").stdout
    latest = world.ctl("diff", "one")
    assert "no edits" in latest.stdout and "2 prompts. For all of them, add --session" in latest.stderr
