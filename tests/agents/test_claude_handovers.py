"""A plan that is accepted with a cleared context is logged as refused, and goes on in a new session."""

from tests.support.claude import ClaudeSession
from tests.support.sessions import runs_by_session, states


def begin(world, name, after=None, slug="otter"):
    session = ClaudeSession(world.home, name, version="2.1.38", **({"start": after.now} if after else {}))
    session.envelope |= {"slug": slug} if slug else {}
    return session


def offer(session, plan="# Coupons"):
    session.call("ExitPlanMode", plan=plan)
    return session.result("The user doesn't want to proceed with this tool use.", error=True).interrupt()


def take(session, plan="# Coupons"):
    return session.user(f"Implement the following plan:\n\n{plan}", planContent=plan)


def handovers(world):
    runs = {run.id: run for session in runs_by_session(world).values() for run in session}
    forward = {(run.id, run.successor_run_id) for run in runs.values() if run.successor_run_id}
    assert forward == {(run.predecessor_run_id, run.id) for run in runs.values() if run.predecessor_run_id}
    return {(runs[one].session_id, runs[one].index): runs[other].session_id for one, other in forward}


def test_only_the_accepted_plan_is_completed_and_each_points_to_the_other(world):
    first = offer(offer(begin(world, "first").prompt("Plan")).prompt("Smaller"))
    offer(begin(world, "refused", slug="heron").prompt("Plan"))
    second = offer(take(begin(world, "second", first), "# Edited by the user"), "# Part two")
    take(begin(world, "third", second), "# Part two").answer("Done.")
    world.start()

    assert handovers(world) == {("first", 1): "second", ("second", 0): "third"}
    assert states(world) == {
        "first": "completed",
        "refused": "interrupted",
        "second": "completed",
        "third": "completed",
    }


def test_with_no_slug_and_no_refusal_on_record_the_plan_itself_pairs_them(world):
    first = begin(world, "first", slug="").prompt("Plan").call("ExitPlanMode", plan="# Coupons\n")
    begin(world, "second", first, slug="").user("Implement the following plan:\n\n# Coupons")
    world.start()

    assert handovers(world) == {("first", 0): "second"}


def test_a_plan_that_was_carried_out_or_reworked_in_place_is_not_on_offer(world):
    begin(world, "accepted").prompt("Plan").call("ExitPlanMode", plan="# Coupons").result("Approved.")
    reworked = offer(begin(world, "reworked").prompt("Plan")).say("Another idea.").interrupt()
    take(begin(world, "later", reworked))
    world.start()

    assert handovers(world) == {}


def test_the_pair_follows_its_runs(world):
    first = offer(begin(world, "first").prompt("Plan"))
    client = world.start()
    assert states(world) == {"first": "interrupted"}

    second = take(begin(world, "second", first)).answer("Done.")
    client.sync()
    assert states(world) == {"first": "completed", "second": "completed"}

    second.path.unlink()
    client.sync()
    world.ctl("forget", "second", "--yes")
    assert (states(world), handovers(world)) == ({"first": "interrupted"}, {})
