"""The command lines that start Copilot CLI. AWS's deployment tool has the same name, and always a subcommand."""

from agentbar.daemon.launches.launcher import ANY_WORD, Launcher
from agentbar.daemon.launches.options import Grammar

_COPILOT = Launcher(
    "copilot",
    ("copilot", "gh copilot", "@github/copilot"),
    Grammar(
        valued="--add-dir --add-github-mcp-tool --add-github-mcp-toolset --additional-mcp-config --agent --attachment "
        "-C --config-dir --disable-mcp-server --effort -i --interactive --log-dir --log-level "
        "--max-autopilot-continues --mode --model -n --name --output-format --plugin-dir -p --prompt "
        "--reasoning-effort --session-id --stream",
        optional="--connect -r --resume --share",
        variadic="--allow-tool --allow-url --available-tools --deny-tool --deny-url --excluded-tools --secret-env-vars",
        switches="--allow-all --allow-all-paths --allow-all-tools --allow-all-urls --autopilot --continue "
        "--no-ask-user --no-color --plan -s --silent --yolo",
    ),
    homes=("COPILOT_HOME",),
    shared_name=True,
    prompt_suffices=True,
    other_commands=ANY_WORD,
    needs="-p --prompt -i --interactive --allow-all --allow-all-tools --allow-tool --yolo --autopilot --model "
    "--agent --continue --resume --session-id",
    inert="-v --acp --server --headless",
    headless="-p --prompt",
    prompt="-p --prompt -i --interactive",
    directory="-C",
    resume="-r --resume",
    latest="--continue",
    session_id="--session-id",
    traceless="--cloud --connect",
)

LAUNCHERS = (_COPILOT,)
