"""The least that any reader must do: decode each line's envelope and message, and keep nothing."""

import time
from pathlib import Path

from msgspec import DecodeError, Struct, json


class _Counts(Struct, gc=False):
    input_tokens: int = 0
    output_tokens: int = 0


class _Part(Struct, gc=False):
    type: str = ""
    id: str = ""
    name: str = ""


class _Body(Struct, gc=False):
    type: str = ""
    id: str = ""
    call_id: str = ""
    model: str = ""
    arguments: str = ""
    usage: _Counts | None = None
    content: list[_Part] | str | None = None


class _Line(Struct, gc=False):
    type: str = ""
    timestamp: str = ""
    cwd: str = ""
    message: _Body | None = None
    payload: _Body | None = None


def cpu_seconds(home: Path) -> float:
    decode, started = json.Decoder(_Line).decode, time.process_time()
    for log in home.rglob("*.jsonl"):
        with log.open("rb", 1 << 20) as file:
            for line in file:
                try:
                    decode(line)
                except DecodeError:
                    continue
    return time.process_time() - started
