"""The tables of the facts, in each format. A released format's SQL files never change: add the next one."""

import re
from functools import cache
from pathlib import Path

FORMAT = 2

FORMAT_1 = Path(__file__).with_name("format_1.sql").read_text("utf-8")
FORMAT_2 = "".join(Path(__file__).with_name(name).read_text("utf-8") for name in ("format_2.sql", "launches.sql"))
CURRENT = FORMAT_2


@cache
def fact_tables() -> list[str]:
    """Every other table is derived."""
    return re.findall(r"CREATE TABLE (\w+)", CURRENT)
