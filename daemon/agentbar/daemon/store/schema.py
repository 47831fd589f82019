"""The tables of the facts, in each format. A released format's SQL files never change: add the next one."""

import re
from functools import cache
from importlib.resources import files

FORMAT = 2

FORMAT_1 = files(__package__).joinpath("format_1.sql").read_text("utf-8")
FORMAT_2 = "".join(files(__package__).joinpath(name).read_text("utf-8") for name in ("format_2.sql", "launches.sql"))
CURRENT = FORMAT_2


@cache
def fact_tables() -> list[str]:
    """Every other table is derived."""
    return re.findall(r"CREATE TABLE (\w+)", CURRENT)
