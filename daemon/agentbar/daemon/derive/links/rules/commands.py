"""What kind of command a call ran, as far as that bears on launches that it does not show."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice, takewhile

_LOG_RECORD = re.compile(r'"(?:parentUuid|projectHash|session_meta|response_item|event_msg)\\?"')
_HEREDOC = re.compile(r"""<<-?[ \t]*['"\\]?(\w+)['"]?([^\n]*)\n.*?(?:^[ \t]*\1$|\Z)""", re.DOTALL | re.MULTILINE)
_QUOTED = re.compile(r"'[^']*'|\"[^\"$`]*\"|\d?>&\d|&>")
_SETUP = re.compile(
    r"\b(?:(?:uv|poetry|pipenv|pdm|hatch) run|(?:bundle|pnpm) exec|npx) "
    r"|(?:\bsource|(?<!\S)\.) \S*(?:activate|env|rc)\b"
)
_SEPARATOR = re.compile(r"[;|&()`\n]")
_PREFIX = re.compile(
    r"[!{}\"]|do|then|else|elif|if|while|until|sudo|xargs|g?timeout|time|nohup|setsid|env|exec|nice|-\S*|\d+[smh]?|\w+=\S*"
)
_NAME = re.compile(r"[a-z][\w:-]*|[\w./~-]+\.(?:sh|py|[cm]?[jt]s|rb)")
_SCRIPT = re.compile(
    r"(?:(?:ba|z)?sh |python3? |node )?(?:\./[\w.-]+|[\w./~-]+\.(?:sh|py|js|ts)|make|just|npm run)(?: .*)?"
)
_ONLOOKERS = re.compile(
    r"\[+|#.*|agentbarctl|awk|cat|cd|cut|date|done|du|echo|fd|fi|find|for|[ez]?grep|head|jq|less|ls|lsof|pgrep|printf"
    r"|ps|pwd|rg|sed|sleep|sort|sqlite3|stat|tail|tee|test|tmux|tr|tree|true|uniq|wait|watch|wc"
    r"|exit|export|popd|pushd|set|unset"
)
_CHORES = re.compile(
    r"(?:^|[ /:_.-])(?:(?:py|vi|unit|c)?tests?|jest|rspec|tox|lint|eslint|ruff|mypy|tsc|fmt|format|build|compile"
    r"|install|typecheck|clippy|vet)(?:$|[ :_.-])"
    r"|^(?:git(?! commit| push)|gh|curl|wget|docker|kubectl|ssh|rsync|cp|mv|rm|mkdir|chmod|touch|kill|pkill)(?: |$)"
    r"|^(?:make|cargo check|npm ci|uv sync)$"
)
_INTERPRETER = re.compile(r"(?:python[\d.]*|node|bun|deno|ruby|perl|(?:ba|z)?sh)")


def may_hide_launch(command: str, output: str, log_folders: Sequence[str]) -> bool:
    """False for a command that only looks at files or processes, and so shows runs that others started."""
    if any(folder in command for folder in log_folders) or _LOG_RECORD.search(output):
        return False
    return bool(_actions(command))


def runs_script(command: str) -> bool:
    """Beside a launch that is in sight, only a script or a task runner is taken to hide another."""
    return any(map(_SCRIPT.fullmatch, _actions(command)))


def is_chore(command: str) -> bool:
    """Tests, builds and downloads take long and start no agent, so a run that fits their times does so by chance."""
    return all(map(_CHORES.search, _actions(command)))


def signature(command: str) -> str:
    """The programs and subcommands, without what varies from call to call. Empty for code on the command line."""
    return "; ".join(action for action in _actions(command) if not _INTERPRETER.fullmatch(action))


@lru_cache(maxsize=64)
def _actions(command: str) -> tuple[str, ...]:
    """Of each simple command that does more than look: its program, and the names that follow it."""
    return tuple(
        " ".join((program, *takewhile(_NAME.fullmatch, islice(_operands(rest), 2))))
        for program, *rest in _simple_commands(command)
        if not _ONLOOKERS.fullmatch(program.rpartition("/")[2])
    )


def _operands(words: list[str]) -> Iterator[str]:
    """Up to the first option after a subcommand, since what follows may be that option's value."""
    latest = ""
    for word in words:
        if not word.startswith("-"):
            yield (latest := word)
        elif latest not in ("", "run", "exec"):
            return


def _simple_commands(command: str) -> Iterator[list[str]]:
    for part in _SEPARATOR.split(_SETUP.sub("", _QUOTED.sub("''", _HEREDOC.sub(r"\2", command)))):
        words = part.split()
        if words := words[len(list(takewhile(_PREFIX.fullmatch, words))) :]:
            yield words
