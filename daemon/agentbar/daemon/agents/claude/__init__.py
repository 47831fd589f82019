"""Claude Code, from 1.0 on."""

from collections.abc import Mapping
from pathlib import Path

from agentbar.daemon.agents import pidfiles
from agentbar.daemon.agents.claude.launchers import LAUNCHERS
from agentbar.daemon.agents.claude.parser import ClaudeParser
from agentbar.daemon.agents.claude.presence import ClaudePresence
from agentbar.daemon.agents.descriptor import Agent, LogKind
from agentbar.daemon.agents.subagents import meta_beside, spawning_call
from agentbar.daemon.model import Mode, Session


def _roots(home: Path, environment: Mapping[str, str]) -> list[Path]:
    return [Path(environment.get("CLAUDE_CONFIG_DIR") or home / ".claude"), home / ".config/claude"]


def _resume(session: Session) -> list[str]:
    return [] if session.mode is Mode.SUBAGENT else ["claude", "--resume", session.id]


AGENT = Agent(
    name="claude",
    title="Claude Code",
    monogram="CC",
    colours=("#bd5217", "#ee9670"),
    variables=("CLAUDE_CONFIG_DIR",),
    launchers=LAUNCHERS,
    version=1,
    roots=_roots,
    logs=(
        LogKind("projects/*/*.jsonl", ClaudeParser, rank=1),
        *(
            LogKind(f"projects/*/*/{folder}/agent-*.jsonl", ClaudeParser, companions=meta_beside, context=spawning_call)
            for folder in ("subagents", "subagents/workflows/*")
        ),
    ),
    resume=_resume,
    presence=ClaudePresence,
    presence_folders=(pidfiles.FOLDER,),
)
