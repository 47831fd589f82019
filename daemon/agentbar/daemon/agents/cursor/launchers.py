"""The command lines that start Cursor."""

from dataclasses import replace

from agentbar.daemon.launches.launcher import ANY_WORD, Launcher
from agentbar.daemon.launches.options import Grammar

_CURSOR = Launcher(
    "cursor",
    ("cursor-agent", "cursor agent"),
    Grammar(
        valued="--api-key -H --header -m --mode --model --output-format --sandbox --workspace --worktree-base",
        optional="--resume -w --worktree",
    ),
    joins_operands=True,
    other_commands=ANY_WORD,
    subcommands="agent resume",
    inert="-v --list-models",
    headless="-p --print",
    directory="--workspace",
    moves="-w --worktree",
    resume="--resume",
    latest="--continue resume",
    traceless="-c --cloud",
)

# Many programs are called `agent`.
_BARE_CURSOR = replace(_CURSOR, names=("agent",), needs="-p --print --approve-mcps --resume --trust --yolo")

LAUNCHERS = (_CURSOR, _BARE_CURSOR)
