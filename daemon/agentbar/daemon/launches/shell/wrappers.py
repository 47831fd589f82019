"""Programs that run the command in their arguments."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby, takewhile

from agentbar.daemon.launches.options import Grammar, given
from agentbar.daemon.model import WILDCARD


@dataclass(frozen=True)
class Inner:
    """The command that a wrapper runs."""

    words: list[str]
    directory: str = "."
    detached: bool = False
    repeats: bool = False
    placeholder: str = ""  # In the words, it stands for each line of the input in turn.


def _shell(script: str) -> list[str]:
    return ["sh", "-c", "--", script]


@dataclass(frozen=True)
class Wrapper:
    """Options are listed in one string, split by spaces."""

    valued: str = ""
    operands: int = 0  # Its own, before the command.
    script: str = ""  # Options whose value is shell text.
    directory: str = ""  # Options whose value is where the command runs.
    inert: str = ""  # Options with which it runs nothing.
    detached: bool = False

    def __call__(self, arguments: list[str]) -> Iterator[Inner]:
        grammar = Grammar(f"{self.valued} {self.script} {self.directory}")
        options, rest = grammar.leading(arguments)
        later, words = grammar.leading(rest[self.operands :])
        options |= later
        if script := given(options, self.script):
            words = [*_shell(options[script] + ' "$@"' * bool(words)), "sh", *words]
        if not given(options, f"{self.inert} --help --version"):
            yield Inner(words, options.get(given(options, self.directory), "."), self.detached)


_XARGS = Grammar("-a -d -E -I -J -L -n -P -R -S -s --arg-file --delimiter --max-args --max-procs --max-chars")
_PARALLEL = Grammar(
    "-a -C -d -I -j -L -N -n -P --arg-file --colsep --delay --delimiter --env --halt --joblog --jobs --max-args "
    "--results --retries --tagstring --timeout --wd --workdir"
)
_PARALLEL_PLACEHOLDER = re.compile(r"\{[\d./#%]*\}")
_TMUX = Grammar("-c -f -L -S -T")
_TMUX_WINDOW = Grammar("-c -e -F -l -n -p -s -t -x -y")
_TMUX_KEYS = Grammar("-c -N -t")
_TMUX_STARTS = re.compile(r"new|new-session|new-window|neww|split-window|splitw|respawn-(?:pane|window)|respawn[pw]")
_KEYS = {"Enter": "\n", "ENTER": "\n", "C-m": "\n", "C-j": "\n", "Space": " ", "C-c": "\n", "C-u": "\n"}
_SCREEN = Grammar("-c -e -h -p -S -s -T -t")


def _xargs(arguments: list[str]) -> Iterator[Inner]:
    options, words = _XARGS.leading(arguments)
    option = given(options, "-I -J -i --replace")
    placeholder = options.get(option) or "{}"
    if not option:
        yield Inner([*words, WILDCARD], repeats=True)
    elif given(options, "-0 -a -d -J --arg-file --delimiter --null"):
        yield Inner([word.replace(placeholder, WILDCARD) for word in words], repeats=True)
    else:
        yield Inner(words, placeholder=placeholder)


def _parallel(arguments: list[str]) -> Iterator[Inner]:
    options, rest = _PARALLEL.leading(arguments)
    template = list(takewhile(lambda word: not word.startswith(":::"), rest))
    directory = WILDCARD if given(options, "--wd --workdir") else "."
    if given(options, "--dry-run --dryrun -S --sshlogin"):
        return
    if not template:
        yield from (Inner(_shell(command), directory) for command in rest[1:])
        return
    words = [_PARALLEL_PLACEHOLDER.sub(WILDCARD, word.replace(options.get("-I") or "{}", "{}")) for word in template]
    if words == template:
        words.append(WILDCARD)
    yield Inner(words if given(options, "-q --quote") else _shell(" ".join(words)), directory, repeats=True)


def _find(arguments: list[str]) -> Iterator[Inner]:
    rest = iter(arguments)
    for action in rest:
        if action in ("-exec", "-execdir"):
            words = [word.replace("{}", WILDCARD) for word in takewhile(lambda word: word not in (";", "+"), rest)]
            yield Inner(words, "." if action == "-exec" else WILDCARD, repeats=True)


def _watch(arguments: list[str]) -> Iterator[Inner]:
    yield Inner(_shell(" ".join(Grammar("-n --interval").leading(arguments)[1])), repeats=True)


def _mise(arguments: list[str]) -> Iterator[Inner]:
    if "--" in arguments:
        yield Inner(arguments[arguments.index("--") + 1 :])


def _typed(keys: list[str]) -> Inner:
    return Inner(_shell("".join(_KEYS.get(key, key) for key in keys)), WILDCARD, detached=True)


def _tmux(arguments: list[str]) -> Iterator[Inner]:
    for _, group in groupby(_TMUX.leading(arguments)[1], lambda word: word == ";"):
        command, *rest = group
        if command in ("send", "send-keys"):
            yield _typed(_TMUX_KEYS.leading(rest)[1])
        elif _TMUX_STARTS.fullmatch(command):
            options, words = _TMUX_WINDOW.leading(rest)
            directory = options.get("-c", WILDCARD).replace("#", WILDCARD)  # A format, such as #{pane_current_path}.
            yield Inner(_shell(words[0]) if len(words) == 1 else words, directory, detached=True)


def _screen(arguments: list[str]) -> Iterator[Inner]:
    options, words = _SCREEN.leading(arguments)
    if "-X" in options and words[:1] == ["stuff"]:
        yield _typed([re.sub(r"\\[nr]|\^M|\r", "\n", word) for word in words[1:]])
    elif not given(options, "-X -r -x -Q"):
        yield Inner(words, detached=True)


_TIMEOUT = Wrapper("-k -s --kill-after --signal", operands=1)
_PACKAGE_RUNNER = Wrapper("-p --package --registry --cache", script="-c --call")
_SECRETS = Wrapper("-c -e -f -p --config --env-file --project")
_PLAIN = Wrapper()

WRAPPERS: dict[str, Callable[[list[str]], Iterator[Inner]]] = {
    **dict.fromkeys(("builtin", "chronic", "noglob", "nohup", "unbuffer", "poetry run", "pipenv run"), _PLAIN),
    **dict.fromkeys(("timeout", "gtimeout"), _TIMEOUT),
    **dict.fromkeys(("npx", "pnpx", "bunx", "bun x", "npm exec", "npm x"), _PACKAGE_RUNNER),
    **dict.fromkeys(("pnpm dlx", "pnpm exec", "yarn dlx", "yarn exec"), Wrapper("-p --package")),
    **dict.fromkeys(("node", "bun", "bun run"), Wrapper("-r --require --import", inert="-c -e -p --check --eval")),
    **dict.fromkeys(("dotenv", "dotenvx run", "doppler run", "op run"), _SECRETS),
    **dict.fromkeys(("mise exec", "mise x"), _mise),
    "caffeinate": Wrapper("-t -w"),
    "command": Wrapper(inert="-v -V"),
    "conda run": Wrapper("-n -p --name --prefix", directory="--cwd"),
    "direnv exec": Wrapper(operands=1),
    "doas": Wrapper("-u", inert="-C"),
    "env": Wrapper("-u -P --unset", script="-S --split-string", directory="-C --chdir"),
    "exec": Wrapper("-a"),
    "find": _find,
    "flock": Wrapper("-E -w --timeout --wait", operands=1, script="-c --command"),
    "ionice": Wrapper("-c -n --class --classdata"),
    "nice": Wrapper("-n --adjustment"),
    "parallel": _parallel,
    "screen": _screen,
    "script": Wrapper("-B -E -I -O -T", operands=1, script="-c --command"),
    "setsid": Wrapper(detached=True),
    "stdbuf": Wrapper("-e -i -o --error --input --output"),
    "sudo": Wrapper("-C -g -h -p -R -r -T -t -U -u --group --user", directory="-D --chdir", inert="-e -l -v --list"),
    "taskset": Wrapper(operands=1, inert="-p"),
    "time": Wrapper("-f -o --format --output"),
    "tmux": _tmux,
    "uv run": Wrapper("-p --env-file --extra --group --project --python --with", directory="--directory"),
    "watch": _watch,
    "xargs": _xargs,
}
