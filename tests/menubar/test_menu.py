import pytest

from agentbar.clients.menubar.menu import ACTIVE_ROWS, CHILD_ROWS, INDENT, Row, build
from agentbar.v1 import agentbar_pb2 as pb
from tests.menubar.views import NOW, ago, asking, request, run, view


def texts(section):
    return [row.text.replace("  ·  ", " | ").replace(INDENT, "  ") for row in section]


def test_approvals_are_pinned_with_their_question_children_and_hedges():
    root = run("Refactor", pb.STATE_RUNNING)
    child = run("Review", pb.STATE_RUNNING, parent=root, inferred=True)
    asker = asking("Ship", parent=child, estimated=True, note="a call has been open for a while")
    pinned, active = build(view(run("Old", pb.STATE_COMPLETED), request(root, child, asker)), NOW).sections
    assert texts(pinned) == [
        "Needs approval",
        "Claude Code: Refactor | shop | needs approval? | 1m",
        "  Bash: make deploy",
        "  Estimated: a call has been open for a while",
        "  ↳ Codex: Review | running | inferred edge",
        "    ↳ Codex: Ship | needs approval?",
    ]
    assert [row.run for row in pinned] == [None, "Ship", "Ship", None, "Review", "Ship"]
    assert [row.jumps for row in pinned] == [False, True, True, False, False, True]
    assert texts(active) == ["Active", "Claude Code: Old | shop | completed | now"]


@pytest.mark.parametrize(
    ("runs", "state", "waiting"),
    [
        ([], pb.STATE_IDLE, 0),
        ([run("a", pb.STATE_COMPLETED), run("b", pb.STATE_FAILED, last_activity_at=ago(3_600))], pb.STATE_IDLE, 0),
        ([run("a", pb.STATE_COMPLETED), run("b", pb.STATE_RUNNING)], pb.STATE_RUNNING, 0),
        ([run("a", pb.STATE_RUNNING), run("b", pb.STATE_FAILED)], pb.STATE_FAILED, 0),
        ([run("a", pb.STATE_FAILED), run("b", pb.STATE_WAITING_INPUT)], pb.STATE_WAITING_INPUT, 1),
        ([run("a", pb.STATE_WAITING_INPUT), asking("b"), asking("c")], pb.STATE_WAITING_APPROVAL, 3),
    ],
)
def test_the_icon_has_the_most_urgent_state_and_how_many_wait(runs, state, waiting):
    menu = build(view(*runs), NOW)
    assert (menu.state, menu.waiting) == (state, waiting)


def test_a_long_list_is_cut_but_keeps_approvals_and_live_requests():
    over = [run(f"over{number}", pb.STATE_COMPLETED) for number in range(50)]
    asks = [asking(f"ask{number}") for number in range(30)]
    pinned, active = build(view(*asks, *over, run("live", pb.STATE_RUNNING)), NOW).sections
    assert {row.run for row in pinned[1:]} == {ask.id for ask in asks}
    assert active[1].run == "live"
    assert active[1 + ACTIVE_ROWS :] == [Row(f"{51 - ACTIVE_ROWS} more…", run="")]


def test_a_fan_out_is_cut_but_keeps_a_live_child_and_its_parent():
    root = run("root", pb.STATE_RUNNING)
    over = [run(f"over{number}", pb.STATE_COMPLETED, parent=root) for number in range(20)]
    [rows] = build(view(request(root, *over, run("live", pb.STATE_RUNNING, parent=over[-1]))), NOW).sections
    assert [row.run for row in rows[-3:]] == ["over19", "live", "root"]
    assert rows[-1].text.endswith(f"{20 - CHILD_ROWS} more…")


def test_log_text_is_one_short_line_and_stays_out_of_the_tooltip():
    menu = build(view(run("a", pb.STATE_RUNNING, prompt="<b>x</b>\n\ty\u202e " + "語" * 500, project="")), NOW)
    assert texts(menu.sections[0])[1] == f"Claude Code: <b>x</b> y {'語' * 14}… | running | now"
    assert menu.summary == "running: 1"


def test_an_empty_view_says_why():
    assert build(view(), NOW).sections == [[Row("No recent runs")]]
    assert build(view(indexing=True), NOW).sections == [[Row("Indexing (25%)")]]
