"""The command lines that start Claude Code."""

from agentbar.daemon.launches.launcher import Launcher
from agentbar.daemon.launches.options import Grammar

_CLAUDE = Launcher(
    "claude",
    ("claude", "@anthropic-ai/claude-code"),
    Grammar(
        valued="--advisor --agent --agents --append-subagent-system-prompt --append-system-prompt "
        "--append-system-prompt-file --debug-file --effort --fallback-model --input-format --json-schema "
        "--max-budget-usd --max-thinking-tokens --max-turns --model -n --name --output-format --permission-mode "
        "--permission-prompt-tool --plugin-dir --session-id --setting-sources --settings --system-prompt "
        "--system-prompt-file --teammate-mode",
        optional="-d --debug --from-pr -r --resume --teleport -w --worktree",
        variadic="--add-dir --allowedTools --allowed-tools --betas --disallowedTools --disallowed-tools --file "
        "--mcp-config --tools",
    ),
    mcp_tools=("claude-code", "claude-code-reply", "ask-claude"),
    homes=("CLAUDE_CONFIG_DIR",),
    other_commands="agents|attach|auth|auto-mode|config|daemon|doctor|help|install|kill|login|logout|logs|mcp"
    "|migrate-installer|plugins?|project|remote-control|respawn|rm|runtime-token|stop|ultrareview|update|upgrade",
    inert="-v --init-only",
    headless="-p --print",
    moves="-w --worktree",
    resume="-r --resume --from-pr --teleport",
    latest="-c --continue",
    fork="--fork-session",
    session_id="--session-id",
    detached="--bg --background --tmux",
    traceless="--no-session-persistence --remote --cloud",
)

LAUNCHERS = (_CLAUDE,)
