from bench.busy_day import Day
from bench.linking import measure


def test_a_busy_day(world):
    day = Day(seed=1)
    report = measure(day, world)
    assert day.launches >= 1000
    assert report.linker.precision >= 0.99, report.linker
    assert report.linker.recall >= 0.97, report.linker
    assert report.linker.precision > report.base_rule.precision
    assert report.linker.recall > report.base_rule.recall
    assert all(report.linker.found[child] == report.linker.truth.get(child) for child in report.confirmed)
