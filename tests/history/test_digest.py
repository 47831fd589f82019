def test_the_morning_on_one_screen(world, claude):
    def at(name, time, **options):
        return claude(name, start=f"2026-06-{time}:00:00Z", **options)

    at("old", "01T01").prompt("Long ago").edit("/work/shop/old.py").answer("Done.")
    at("asks", "01T02").prompt("Deploy it").bash("make deploy").status("waiting", "permission prompt")
    at("broke", "02T22").prompt("Port the tax code").fail("API Error: overloaded")
    dear = at("dear", "02T23").prompt("Rewrite the cart").edit("/work/shop/cart.py").answer("Done.")
    dear.prompt("Review it").call("Agent", prompt="Check the cart", description="Check")
    dear.subagent("helper").user("Check the cart").fail("API Error: too long")
    dear.wait(5).result("Failed.", agentId="helper").answer("Done.", usage={"output_tokens": 90_000})
    worktree = "/work/shop/.worktrees/2"
    at("cheap", "03T01", cwd=worktree).prompt("Round the cart").edit(f"{worktree}/cart.py").answer("Done.")
    world.start(now="2026-06-03T07:00:00Z")

    digest = world.json("digest")

    def entries(name):
        return [(entry["request"]["root"]["session_id"], entry["request_count"]) for entry in digest[name]["entries"]]

    assert entries("waiting") == [("asks", 1)]
    assert entries("failed") == [("helper", 1), ("broke", 1)]
    assert entries("finished") == [("cheap", 1), ("dear", 2)]
    assert [one["session"]["session_id"] for one in digest["dearest"]] == ["dear", "cheap"]
    assert [(file["repository"], file["path"], file["run_count"]) for file in digest["files"]] == [
        ("/work/shop", "cart.py", 2)
    ]
    assert digest["totals"]["run_count"] == 5

    screen = world.ctl("digest").stdout
    assert all(words in screen for words in ("make deploy", "overloaded", "Rewrite the cart", "shop/cart.py"))
    assert "Long ago" not in screen and "Long ago" in world.ctl("digest", "--since", "3d").stdout
    assert "Nothing has run" in world.ctl("digest", "--provider", "codex").stdout
