"""The `agent-<id>.meta.json` that Claude Code and Qwen Code write beside a sub-agent's transcript."""

from pathlib import Path

from msgspec import Struct

from agentbar.daemon.agents.tolerant import decode
from agentbar.daemon.sources.files import read_small


class Meta(Struct, rename="camel"):
    tool_use_id: str = ""
    status: str = ""


def meta_beside(transcript: str) -> list[str]:
    return [transcript.removesuffix(".jsonl") + ".meta.json"]


def read_meta(transcript: Path) -> Meta:
    return decode(read_small(meta_beside(str(transcript))[0]), Meta) or Meta()


def spawning_call(transcript: Path) -> str:
    """The id of the parent's call. The rest of the file changes as the sub-agent works."""
    return read_meta(transcript).tool_use_id
