"""The command lines that start OpenCode."""

from agentbar.daemon.launches.launcher import ANY_WORD, Launcher
from agentbar.daemon.launches.options import Grammar
from agentbar.daemon.model import Mode

PROGRAMS = ("opencode", "opencode2")

_OPENCODE = Launcher(
    "opencode",
    (*PROGRAMS, "opencode-ai", "@opencode/cli"),
    Grammar(
        valued="--agent --attach --command --dir -f --file --format --hostname --log-level -m --model -p --password "
        "--port --prompt --server -s --session --title -u --username --variant",
        switches="--auto -c --continue --dangerously-skip-permissions --fork --print-logs --pure --share --standalone "
        "--thinking --yolo",
    ),
    homes=("OPENCODE_DB", "XDG_DATA_HOME"),
    mode=Mode.INTERACTIVE,
    joins_operands=True,
    operand_is_directory=True,
    session_pattern=r"ses_\w+",
    other_commands=ANY_WORD,
    subcommands="run",
    inert="-v",
    headless="run",
    prompt="--prompt",
    directory="--dir",
    moves="--attach",  # To wherever that server runs.
    resume="-s --session",
    latest="-c --continue",
    fork="--fork",
)

LAUNCHERS = (_OPENCODE,)
