"""The `agent-<id>.meta.json` that Claude Code and Qwen Code write beside a sub-agent's transcript."""

from pathlib import Path

from msgspec import Struct

from agentbar.daemon.agents.tolerant import decode
from agentbar.daemon.sources.files import read_small


class Meta(Struct, rename="camel"):
    tool_use_id: str = ""
    status: str = ""
    permission_mode: str = ""  # Claude Code's.
    resolved_approval_mode: str = ""  # Qwen Code's.


def meta_beside(transcript: str) -> list[str]:
    return [transcript.removesuffix(".jsonl") + ".meta.json"]


def read_meta(transcript: Path) -> Meta:
    return decode(read_small(meta_beside(str(transcript))[0]), Meta) or Meta()


def meta_context(transcript: Path) -> str:
    """The sub-agent's approval mode and the id of the parent's call. The rest of the file changes as it works."""
    meta = read_meta(transcript)
    return f"{meta.permission_mode or meta.resolved_approval_mode} {meta.tool_use_id}".rstrip()


def split_context(context: str) -> tuple[str, str]:
    mode, _, call_id = context.partition(" ")
    return mode, call_id
