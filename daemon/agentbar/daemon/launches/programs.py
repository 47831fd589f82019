"""The names of the programs that matter, and a quick test for whether a text holds one."""

import posixpath
import re
from collections.abc import Mapping, Sequence

from agentbar.daemon.launches.launcher import Launcher
from agentbar.daemon.launches.options import Grammar
from agentbar.daemon.launches.shell.terminals import TERMINALS
from agentbar.daemon.launches.shell.wrappers import WRAPPERS

RUNNERS = WRAPPERS | TERMINALS

_VERSION = re.compile(r"(?<=\w)@[^/@]*\Z")
_ENTRY_FILE = re.compile(r"(@[\w-]+/[\w-]+)/(?:(?:bin|bundle|dist)/[\w-]+|cli[\w-]*|index)\.[cm]?js\Z")
_PATH_SUFFIX = "(?:_CODE)?_(?:BIN|BINARY|CLI|CMD|COMMAND|EXE|EXECPATH|EXECUTABLE|PATH|SCRIPT)"


def _own_name(command: str) -> str:
    first, *rest = command.split() or [""]
    return " ".join((posixpath.basename(first), *rest))


class Programs:
    def __init__(self, known: Sequence[Launcher], wrappers: Sequence[str], launchers: Mapping[str, str]) -> None:
        self.own_wrappers = frozenset(filter(None, map(_own_name, wrappers)))
        self.launchers = {name: launcher for launcher in known for name in launcher.names}
        distinct = [name for name, launcher in self.launchers.items() if not launcher.shared_name]
        self._distinct = re.compile("|".join(_whole_word(name).pattern for name in distinct) or "(?!)")
        self._by_variable = {name.partition(".")[0].replace("-", "_").upper(): name for name in distinct}
        scripts = {variable: name for variable, name in self._by_variable.items() if "." in name}
        self._by_variable |= {variable.rpartition("_")[2]: name for variable, name in scripts.items()}  # $COMPANION
        stems = "|".join(sorted(filter(str.isidentifier, self._by_variable), key=len, reverse=True)) or "(?!)"
        # In lower case only with a suffix, since `$ask_claude` is as likely a text.
        self._variable = re.compile(
            rf"\$\{{?(?:(?:[A-Z]+_)?({stems})|(?i:(?:[A-Z]+_)?({stems}){_PATH_SUFFIX}))(?![\w/]|\}}/)", re.ASCII
        )
        for command, target in launchers.items():
            if name := _own_name(command):
                self.launchers.setdefault(name, Launcher(target, (name,), Grammar(), quoted_prompt=True))
        self._known = {*self.launchers, *self.own_wrappers, *RUNNERS}
        # Substring searches are far quicker than a pattern, which is left to rule out `.claude/` and the like.
        words = {name.split()[0] for name in self.launchers}
        self._searches = [
            (stem, [(name.split()[-1], _whole_word(name)) for name in self.launchers if stem in name])
            for stem in words
            if not any(other != stem and other in stem for other in words)
        ]

    def named_in(self, text: str) -> bool:
        for stem, patterns in self._searches:
            if stem in text and any(word in text and pattern.search(text) for word, pattern in patterns):
                return True
        return "$" in text and bool(self._variable.search(text))

    def suggested_by(self, source: str) -> str:
        """The agent's program that shell text of unknown value names, as `$(which codex)` and `$CODEX_BIN` do."""
        if names := self._distinct.findall(source):
            return " ".join(names[-1].split())
        variable = self._variable.search(source)
        return self._by_variable[variable[1] or variable[2].upper()] if variable else ""

    def split(self, words: list[str]) -> tuple[str, list[str]]:
        """A command's name, without directory or version, and its arguments. A name may have two words: `uv run`."""
        name = _VERSION.sub("", words[0])
        if len(words) > 1 and f"{name} {words[1]}" in self._known:
            return f"{name} {words[1]}", words[2:]
        if name in self._known or "/" not in name:
            return name, words[1:]
        if (in_folder := "/".join(name.split("/")[-2:])) in self._known:
            return in_folder, words[1:]
        entry = _ENTRY_FILE.search(name)
        if entry and entry[1] in self._known:
            return entry[1], words[1:]
        return self.split([posixpath.basename(name), *words[1:]])

    def knows(self, words: list[str]) -> bool:
        return self.split(words)[0] in self._known


def _whole_word(name: str) -> re.Pattern[str]:
    """A package's name may be followed by a version, or by the path of its entry file."""
    first, *rest = map(re.escape, name.split()[: 1 if name.startswith("@") else None])
    ending = r"(?![\w.-])" if name.startswith("@") else r"(?![\w./-])"
    return re.compile(r"\s+".join((rf"{first}(?<![\w.]{first})", *rest)) + ending)
