"""The command lines that start Cursor."""

from dataclasses import replace

from agentbar.daemon.launches.launcher import ANY_WORD, Launcher
from agentbar.daemon.launches.options import Grammar

_CURSOR = Launcher(
    "cursor",
    ("cursor-agent", "cursor agent"),
    Grammar(
        valued="--add-dir --api-key -H --header -m --mode --model -n --name --output-format --plugin-dir --sandbox "
        "--workspace --worktree-base",
        optional="--resume -w --worktree",
        switches="--approve-mcps --continue -f --force -p --plan --print --skip-worktree-setup "
        "--stream-partial-output --trust --yolo",
    ),
    joins_operands=True,
    other_commands=ANY_WORD,
    subcommands="agent resume",
    inert="-v -c --cloud --list-models",
    headless="-p --print",
    directory="--workspace",
    moves="-w --worktree",
    resume="--resume",
    latest="--continue resume",
)

# Many programs are called `agent`.
_BARE_CURSOR = replace(
    _CURSOR, names=("agent",), shared_name=True, needs="-p --print --approve-mcps --resume --trust --yolo"
)

LAUNCHERS = (_CURSOR, _BARE_CURSOR)
