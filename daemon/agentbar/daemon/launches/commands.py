"""Follows each simple command of a script through functions, shells and wrappers, and collects the launches."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import msgspec

from agentbar.daemon.launches import guessing
from agentbar.daemon.launches.arguments import from_command
from agentbar.daemon.launches.limits import (
    CHARACTERS_PER_STEP,
    MAX_LAUNCHES,
    MAX_LOOKUP_LENGTH,
    Budget,
    LimitError,
)
from agentbar.daemon.launches.options import Grammar, given
from agentbar.daemon.launches.programs import RUNNERS, Programs
from agentbar.daemon.launches.shell.builtins import BUILTINS
from agentbar.daemon.launches.shell.scope import ARGUMENTS, Scope
from agentbar.daemon.launches.shell.walk import Context, Walker, lines
from agentbar.daemon.launches.shell.wrappers import Inner
from agentbar.daemon.model import WILDCARD, Launch

_SHELLS = ("sh", "bash", "zsh", "dash", "ksh", "fish")
_SHELL = Grammar("-o -O --rcfile --init-file")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)


def find_launches(
    script: str, scope: Scope, programs: Programs, budget: Budget, *, prose: bool = False
) -> list[Launch]:
    """Past a limit, the launches that were found until then. In `prose`, any word may stand before an agent's name."""
    finder = _Finder(programs, budget, prose)
    with suppress(LimitError):
        finder.script(script, Context(scope))
    return finder.launches()


class _Finder(Walker):
    def __init__(self, programs: Programs, budget: Budget, prose: bool) -> None:
        super().__init__(budget)
        self._programs = programs
        self._found: list[tuple[Launch, bool]] = []  # Each with whether it is in the background.
        self._awaited = 0
        self._prose = prose

    def launches(self) -> list[Launch]:
        return [
            msgspec.structs.replace(launch, detached=True) if background and index >= self._awaited else launch
            for index, (launch, background) in enumerate(self._found)
        ]

    def is_agent(self, word: str) -> bool:
        return self._programs.split([word])[0] in self._programs.launchers

    def suggested_by(self, source: str) -> str:
        return self._programs.suggested_by(source) if len(source) <= MAX_LOOKUP_LENGTH else ""

    def run(self, words: list[str], context: Context) -> str:
        if not words:
            return ""
        self.budget.spend(len(words) // 8 + sum(map(len, words)) // CHARACTERS_PER_STEP)
        with self.budget.deeper():
            if words[0] in context.scope.functions:
                return self._function(words[0], words[1:], context)
            if assignment := _ASSIGNMENT.fullmatch(words[0]):  # As env and sudo take them.
                context = self.subshell(context)
                context.scope.variables[assignment[1]] = [assignment[2]]
                return self.run(words[1:], context)
            return self._program(words, context)

    def _program(self, words: list[str], context: Context) -> str:
        name, arguments = self._programs.split(words)
        scope = context.scope
        if name in self._programs.launchers:
            self._launch(name, arguments, context)
        elif name == "which" or words[:2] == ["command", "-v"]:
            return f"{WILDCARD}/{words[-1]}"
        elif name in BUILTINS:
            return BUILTINS[name](scope, arguments, context.stdin)
        elif name in RUNNERS:
            for inner in RUNNERS[name](arguments, context.stdin):
                self._wrapped(inner, context)
        elif name in _SHELLS:
            return self._shell(arguments, context)
        elif name == "eval":
            return self.script(" ".join(arguments), context)
        elif name in ("source", ".") and arguments:
            return self.script(scope.read(arguments[0]), context)
        elif name == "wait" and "-n" not in arguments and not context.background:
            self._awaited = len(self._found)
        elif name in self._programs.own_wrappers:
            self._own_wrapper(arguments, context)
        else:
            self._unknown(name, words, context)
        return WILDCARD

    def _launch(self, name: str, arguments: list[str], context: Context) -> None:
        launch = from_command(self._programs.launchers[name], arguments, context.stdin, context.scope, self._prose)
        if launch is None:
            return
        if len(self._found) >= MAX_LAUNCHES:
            raise LimitError
        launch = msgspec.structs.replace(
            launch,
            repeats=context.repeats,
            detached=launch.detached or context.detached,
            uncertain=launch.uncertain or context.uncertain,
        )
        # Rounds that give the same launch, as retries do, share one that repeats.
        repeating = msgspec.structs.replace(launch, repeats=True)
        for index, (earlier, background) in enumerate(self._found if context.rounds > 1 else ()):
            if earlier in (launch, repeating) and background == context.background:
                self._found[index] = repeating, background
                return
        self._found.append((launch, context.background))

    def _function(self, name: str, arguments: list[str], context: Context) -> str:
        scope = context.scope
        # Within itself the name stands for the program: `claude() { command claude "$@"; }`. That also ends recursion.
        body = scope.functions.pop(name)
        outer, scope.variables[ARGUMENTS] = scope.values(ARGUMENTS), arguments
        output = self.statement(body, context)
        scope.functions[name], scope.variables[ARGUMENTS] = body, outer
        return output

    def _wrapped(self, inner: Inner, context: Context) -> None:
        context = replace(
            self.subshell(context),
            stdin=WILDCARD if inner.repeats or inner.own_input else context.stdin,
            repeats=context.repeats or inner.repeats,
            detached=context.detached or inner.detached,
        )
        context.scope.move(inner.directory)
        if not inner.placeholder:
            self.run(inner.words, context)
            return
        for line, each in self.rounds(lines(context.stdin), context):
            self.budget.spend(len(line) * "".join(inner.words).count(inner.placeholder) // CHARACTERS_PER_STEP)
            self.run([word.replace(inner.placeholder, line) for word in inner.words], each)

    def _shell(self, arguments: list[str], context: Context) -> str:
        options, operands = _SHELL.leading(arguments)
        context = self.subshell(context)
        if given(options, "-n --help --version"):
            return WILDCARD
        if "-c" in options and operands:
            script, parameters = operands[0], operands[2:]
        elif "-s" in options or operands in ([], ["-"]):
            script, parameters, context = context.stdin, operands, replace(context, stdin=WILDCARD)
        elif (script := context.scope.read(operands[0])) != WILDCARD:
            parameters = operands[1:]
        else:
            return self.run(operands, context)  # It may be one of the user's own launchers.
        context.scope.variables[ARGUMENTS] = parameters
        return self.script(script, context)

    def _own_wrapper(self, arguments: list[str], context: Context) -> None:
        """Its options are not known, so the command is the first word that names a known program, or else quoted."""
        follow: Callable[[Inner, Context], object] = self._wrapped
        for index, word in enumerate(arguments):
            if word in _SHELLS or self._programs.knows(arguments[index : index + 2]):
                follow(Inner(arguments[index:]), context)
                return
            if not guessing.SETTING.match(word) and not (index and arguments[index - 1].startswith("-")):
                follow = self._guessed  # This word may be the command: `wrapper grep claude notes`.
        self._shell(["-c", "--", *arguments[-1:]], context)

    def _guessed(
        self, inner: Inner, context: Context, believe: Callable[[Launch], bool] = guessing.is_headless
    ) -> bool:
        """Follow words that may not be a command, and say whether a launch in them was believed."""
        start = len(self._found)
        try:
            self._wrapped(inner, context)
        finally:
            self._found[start:] = [found for found in self._found[start:] if believe(found[0])]
        return len(self._found) > start

    def _unknown(self, name: str, words: list[str], context: Context) -> None:
        scope = context.scope
        script = scope.read(words[0]) if "/" in words[0] else WILDCARD
        if script != WILDCARD and re.match(r"(?!#!)|#!.*sh\b", script):
            self._shell(["--", *words], context)
        elif name in guessing.RUNS_NOTHING_HERE or not self._runs_an_agent(name, words, context):
            for path in words[1:] if scope.files else ():
                scope.forget(path)  # The program may change it.

    def _runs_an_agent(self, name: str, words: list[str], context: Context) -> bool:
        if program := guessing.suggested(words[0]):
            self.run([*program, *words[1:]], context)
            return True
        wraps = bool(guessing.LIKELY_WRAPPER.search(name))
        if self._prose and not wraps:
            return False
        rest = self._command_among(words, context, wraps)
        if not rest:
            return False
        if words[-len(rest) - 1] == "--":
            return self._guessed(Inner(rest), context, guessing.has_task)
        believe = guessing.is_headless if wraps else partial(guessing.reads_as_command, rest)
        return self._guessed(Inner(rest), context, believe)

    def _command_among(self, words: list[str], context: Context, wraps: bool) -> list[str]:
        """The arguments from the first that names a known program, which is looked for after `--` first."""
        dashes = words.index("--") if "--" in words else 0
        for index in (*range(dashes + 1, len(words)), *range(1, dashes)):
            word = words[index]
            launcher = self._programs.launchers.get(word)
            before = words[index - 1]
            if (
                launcher
                and not wraps
                and before != "--"
                and (launcher.shared_name or guessing.SHORT_OPTION.match(before))
            ):
                continue  # It is likely the program's own subcommand or a value: `consul agent`, `go test -run claude`.
            named = word in _SHELLS or word in context.scope.functions or guessing.suggested(word)
            if named or self._programs.knows(words[index : index + 2]):
                return [] if guessing.RUNS_NOTHING_HERE.intersection(words[:index]) else words[index:]
        return []
