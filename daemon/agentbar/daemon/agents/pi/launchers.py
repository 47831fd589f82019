"""The command lines that start Pi."""

from agentbar.daemon.launches.launcher import Launcher
from agentbar.daemon.launches.options import Grammar

HOMES = ("PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR")

_PI = Launcher(
    "pi",
    ("pi", "@earendil-works/pi-coding-agent", "@mariozechner/pi-coding-agent"),
    Grammar(
        # Switches such as `-nc` and `-ne` read as `-n` with a value, which is just as harmless.
        valued="--agent-dir --api-key --append-system-prompt --exclude-tools --export -e --extension --fork --mode "
        "--model --models -n --name --prompt-template --provider --session --session-dir --session-id --skill "
        "--system-prompt --theme --thinking -t --tools --tui-mode --use-theme",
        switches="-a --approve -c --continue --no-approve --no-builtin-tools --no-context-files --no-extensions "
        "--no-mcp --no-prompt-templates --no-session --no-skills --no-themes --no-tools --offline -p --print "
        "-r --resume --verbose",
    ),
    homes=HOMES,
    first_prompt=True,
    attachment="@",
    shared_name=True,
    prompt_suffices=True,
    other_commands="auth|config|install|list|mcp|remove|uninstall|update|[0-9.]+",
    needs="-p --print --mode=json --mode=rpc --mode=text --model --provider --thinking --continue --resume "
    "--session --session-id --fork --no-session",
    inert="-v --export --list-models",
    headless="-p --print --mode=json",
    resume="--session --fork -r --resume",
    latest="-c --continue",
    fork="--fork",
    session_id="--session-id",
    traceless="--no-session",
    json_input="--mode=rpc",
)

LAUNCHERS = (_PI,)
