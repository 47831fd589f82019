"""Terminals and multiplexers, which run a command in a pane or type it into one. It outlives the call."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import dropwhile, groupby, pairwise

from agentbar.daemon.launches.options import Grammar, given
from agentbar.daemon.launches.shell.wrappers import Inner, Unwrap, shell
from agentbar.daemon.model import WILDCARD

_TMUX = Grammar("-c -f -L -S -T")
_TMUX_KEYS = Grammar("-c -N -t")
_TMUX_WINDOW = Grammar("-c -e -F -l -n -p -s -t -x -y"), "-c"
_TMUX_STARTS = {  # Each with its options, and the one among them that gives the directory.
    **dict.fromkeys(("new", "new-session", "new-window", "neww", "split-window", "splitw"), _TMUX_WINDOW),
    **dict.fromkeys(("respawn-pane", "respawn-window", "respawnp", "respawnw"), _TMUX_WINDOW),
    **dict.fromkeys(("display-popup", "popup"), (Grammar("-b -c -d -e -h -s -S -t -T -w -x -y"), "-d")),
    **dict.fromkeys(("run-shell", "run"), (Grammar("-c -d -t"), "-c")),
}
_KEYS = {"Enter": "\n", "ENTER": "\n", "C-m": "\n", "C-j": "\n", "Space": " ", "C-c": "\n", "C-u": "\n"}
_SCREEN = Grammar("-c -e -h -p -S -s -T -t")
_RETURN = re.compile(r"\\[nr]|\^M|\r")
_SENT_TEXT = Grammar("-m -p -t --match --match-tab --pane-id --to")
_APPLESCRIPT_TYPES = re.compile(
    r'\b(?:(?:do (?:shell )?script|write text|input text|keystroke|command)\s+|doScript\()("(?:[^"\\]|\\.)*+".*)'
)
_APPLESCRIPT_TERM = re.compile(r'"((?:[^"\\]|\\.)*+)"|&\s*+[^"&]+')


def _typed(text: str) -> Inner:
    return Inner(shell(text), WILDCARD, detached=True, own_input=True)


def _sent(arguments: list[str]) -> Inner:
    return _typed(_RETURN.sub("\n", " ".join(_SENT_TEXT.leading(arguments)[1])))


@dataclass(frozen=True)
class _Window:
    """Runs what follows its options, `-e` or `--`."""

    valued: str = ""
    directory: str = "--cwd --working-directory --directory --workdir"
    default: str = "."  # A pane that a running terminal opens starts where that terminal chooses.

    def __call__(self, arguments: list[str], _stdin: str = "") -> Iterator[Inner]:
        mark = next((index for index, word in enumerate(arguments) if word in ("-e", "--")), len(arguments))
        options, words = Grammar(f"{self.valued} {self.directory}").leading(arguments[:mark])
        words = arguments[mark + 1 :] or words
        directory = options.get(given(options, self.directory), self.default)
        inherited = directory in ("current", "last_reported", "oldest", "root")  # kitty's names for another pane's.
        yield Inner(shell(words[0]) if len(words) == 1 else words, WILDCARD if inherited else directory, detached=True)


_WINDOW = _Window("-o -T -t --class --config --name --title", "-d " + _Window.directory)
_PANE = _Window(
    "-m --cells --class --domain-name --env --location --match --pane-id --percent --tab-title --title --type "
    "--window-id --window-title --workspace",
    default=WILDCARD,
)


def _tmux(arguments: list[str], _stdin: str) -> Iterator[Inner]:
    for _, group in groupby(_TMUX.leading(arguments)[1], lambda word: word == ";"):
        command, *rest = group
        if command in ("send", "send-keys"):
            yield _typed("".join(_KEYS.get(key, key) for key in _TMUX_KEYS.leading(rest)[1]))
        elif command in _TMUX_STARTS:
            grammar, where = _TMUX_STARTS[command]
            options, words = grammar.leading(rest)
            directory = options.get(where, WILDCARD).replace("#", WILDCARD)  # A format, such as #{pane_current_path}.
            yield Inner(shell(words[0]) if len(words) == 1 else words, directory, detached=True)


def _screen(arguments: list[str], _stdin: str) -> Iterator[Inner]:
    options, words = _SCREEN.leading(arguments)
    if "-X" in options and words[:1] == ["stuff"]:
        yield _typed(_RETURN.sub("\n", "".join(words[1:])))
    elif not given(options, "-X -r -x -Q"):
        yield Inner(words, detached=True)


def _from(arguments: list[str], *commands: str) -> list[str]:
    """The first of these subcommands, and all that follows it."""
    return list(dropwhile(lambda word: word not in commands, arguments))


def _remote_control(arguments: list[str], stdin: str) -> Iterator[Inner]:
    """WezTerm's and kitty's subcommands."""
    match _from(arguments, "send-text", "spawn", "split-pane", "start", "launch"):
        case ["send-text", *rest]:
            yield _sent(rest if _SENT_TEXT.leading(rest)[1] else ["--", stdin])
        case [_, *rest]:
            yield from _PANE(rest)


def _kitty(arguments: list[str], stdin: str) -> Iterator[Inner]:
    return (_remote_control if arguments[:1] == ["@"] else _WINDOW)(arguments, stdin)


def _zellij(arguments: list[str], _stdin: str) -> Iterator[Inner]:
    if typed := _from(arguments, "write-chars", "paste"):
        yield _sent(typed[1:])
    elif "--" in arguments:
        yield from _PANE([*_from(arguments[: arguments.index("--")], "--cwd")[:2], *_from(arguments, "--")])
    elif command := _from(arguments, "run")[1:]:
        yield from _PANE(command)


def _open(arguments: list[str], _stdin: str) -> Iterator[Inner]:
    """`open -na Ghostty --args -e claude`"""
    if rest := _from(arguments, "--args")[1:]:
        yield from _PANE(rest)


def _osascript(arguments: list[str], stdin: str) -> Iterator[Inner]:
    script = "\n".join(line for option, line in pairwise(arguments) if option == "-e")
    for statement in _APPLESCRIPT_TYPES.finditer(script or stdin):
        terms = _APPLESCRIPT_TERM.finditer(statement[1])
        yield _typed("".join(WILDCARD if term[1] is None else re.sub(r'\\(["\\])', r"\1", term[1]) for term in terms))


TERMINALS: dict[str, Unwrap] = {
    **dict.fromkeys(("alacritty", "foot", "ghostty", "gnome-terminal", "konsole", "xterm"), _WINDOW),
    "x-terminal-emulator": _WINDOW,
    "kitten": _remote_control,
    "kitty": _kitty,
    "open": _open,
    "osascript": _osascript,
    "screen": _screen,
    "tmux": _tmux,
    "wezterm": _remote_control,
    "zellij": _zellij,
}
