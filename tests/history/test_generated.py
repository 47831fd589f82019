from collections import Counter
from datetime import datetime
from zoneinfo import ZoneInfo

from bench.history import History

ZONE = "Pacific/Auckland"


class Tallied(History):
    """Counts each reply's output on its local day, as it is written."""

    def __init__(self, home):
        super().__init__(home)
        self.by_day = Counter()

    def _save(self, path, records):
        super()._save(path, records)
        for record in records:
            if record["type"] in ("assistant", "token_usage_record"):
                day = datetime.fromisoformat(record["timestamp"]).astimezone(ZoneInfo(ZONE)).date()
                self.by_day[str(day)] += (record.get("message") or record["payload"])["usage"]["output_tokens"]


def test_daily_totals_equal_the_generators(world):
    history = Tallied(world.home)
    history.fill(8e6)
    world.env["TZ"] = ZONE
    world.start()
    days = {row["day"]: row["tokens"]["output"] for row in world.json("usage", "--by", "day", "--all")}
    assert len(days) > 3 and days == history.by_day
    assert sum(days.values()) == history.truth["output"]
