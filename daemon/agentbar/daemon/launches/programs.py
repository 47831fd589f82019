"""The names of the programs that matter, and a quick test for whether a text holds one."""

import posixpath
import re
from collections.abc import Mapping, Sequence

from agentbar.daemon.launches.launcher import Launcher
from agentbar.daemon.launches.options import Grammar
from agentbar.daemon.launches.shell.wrappers import WRAPPERS

_VERSION = re.compile(r"(?<=\w)@[^/@]*\Z")


def _own_name(command: str) -> str:
    first, *rest = command.split() or [""]
    return " ".join((posixpath.basename(first), *rest))


class Programs:
    def __init__(self, known: Sequence[Launcher], wrappers: Sequence[str], launchers: Mapping[str, str]) -> None:
        self.own_wrappers = frozenset(filter(None, map(_own_name, wrappers)))
        self.launchers = {name: launcher for launcher in known for name in launcher.names}
        for command, target in launchers.items():
            if name := _own_name(command):
                self.launchers.setdefault(name, Launcher(target, (name,), Grammar(), quoted_prompt=True))
        self._known = {*self.launchers, *self.own_wrappers, *WRAPPERS}
        # Substring searches are far quicker than a pattern, which is left to rule out `.claude/` and the like.
        words = {word for name in self.launchers for word in name.split()[-1:]}
        self._searches = [
            (stem, [_whole_word(word) for word in words if stem in word])
            for stem in words
            if not any(other != stem and other in stem for other in words)
        ]

    def named_in(self, text: str) -> bool:
        for stem, patterns in self._searches:
            if stem in text and any(pattern.search(text) for pattern in patterns):
                return True
        return False

    def split(self, words: list[str]) -> tuple[str, list[str]]:
        """A command's name, without directory or version, and its arguments. A name may have two words: `uv run`."""
        name = _VERSION.sub("", words[0])
        if name not in self._known:
            name = posixpath.basename(name)
        if len(words) > 1 and f"{name} {words[1]}" in self._known:
            return f"{name} {words[1]}", words[2:]
        return name, words[1:]

    def knows(self, words: list[str]) -> bool:
        return self.split(words)[0] in self._known


def _whole_word(word: str) -> re.Pattern[str]:
    literal = re.escape(word)
    return re.compile(rf"{literal}(?![\w./-])(?<![\w.]{literal})")
