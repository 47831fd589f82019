import json

from tests.support.claude import ClaudeSession


def test_report_has_versions_checks_and_timings_but_no_log_text_or_path(world):
    ClaudeSession(world.home, cwd="/work/swordfish").prompt("swordfish").bash("swordfish").status("busy")
    world.write(".claude/projects/swordfish/broken.jsonl", b"swordfish\n")
    world.start("2026-03-02T10:00:05Z")

    shown = world.ctl("doctor", "--report", check=False).stdout
    report = json.loads(world.ctl("doctor", "--report", "--json", check=False).stdout)

    assert "swordfish" not in shown and str(world.folder) not in shown
    assert f"psutil: {report['versions']['psutil']}" in shown
    assert report["checks"]["not_understood"] == "problem"
    assert report["active_requests"] == {"claude running": 1}
    assert all(took > 0 for took in report["milliseconds"].values())
