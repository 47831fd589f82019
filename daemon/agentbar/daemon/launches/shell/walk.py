"""Follows the statements of a script: pipelines, redirections, branches, loops and assignments."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

from agentbar.daemon.launches.limits import MAX_ROUNDS, Budget
from agentbar.daemon.launches.shell.scope import Scope
from agentbar.daemon.launches.shell.tidy import INLINE
from agentbar.daemon.launches.shell.words import Expander
from agentbar.daemon.launches.syntax import Node, parse_shell
from agentbar.daemon.model import WILDCARD

_ASSIGNED = re.compile(r"\b(\w++)(?:\+?=|\+\+|--)")
_READS_LINE = re.compile(r"(?:IFS=\S* +)?read +(?:-r +)?(\w+);?")
_PATTERN = re.compile(r"[^\s{[]*[{[]\S*")  # Braces or a glob, which may stand for several words.
_ALTERNATIVES = ("elif_clause", "else_clause", "case_item")


@dataclass(frozen=True)
class Context:
    """How a statement is run."""

    scope: Scope
    stdin: str = WILDCARD
    repeats: bool = False
    rounds: int = 1  # How often it is followed, in loops over known values.
    background: bool = False  # Until a `wait`.
    detached: bool = False
    uncertain: bool = False


def lines(text: str) -> list[str]:
    """What `read` or `xargs` takes from an input, or nothing if that is not known. Both may drop quoting."""
    known = "" if WILDCARD in text else re.sub(r"""['"\\]""", WILDCARD, text)
    return [line.strip() for line in known.split("\n") if line.strip()]


class Walker(ABC):
    """Each method that follows commands returns their output, with WILDCARD for what is unknown."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget

    @abstractmethod
    def run(self, words: list[str], context: Context) -> str:
        """Follow one simple command."""

    @abstractmethod
    def is_agent(self, word: str) -> bool: ...

    @abstractmethod
    def suggested_by(self, source: str) -> str:
        """The agent's program that this shell text names, if any."""

    def script(self, text: str, context: Context) -> str:
        tree, clean = parse_shell(text, self.budget)
        return self.statement(tree, context if clean else replace(context, uncertain=True))

    def subshell(self, context: Context) -> Context:
        scope = context.scope
        self.budget.spend((len(scope.variables) + len(scope.functions) + len(scope.files)) // 8)
        return replace(context, scope=scope.subshell())

    def rounds(self, values: list[str], context: Context) -> Iterator[tuple[str, Context]]:
        """The rounds of a loop, each with its value. If those are unknown or many, one round repeats for them all."""
        count = context.rounds * len(values)
        # A loop in the background keeps the long wait that a repeating launch has for its children.
        repeats = context.repeats or context.background or context.detached
        if not 0 < count <= MAX_ROUNDS:
            values = [value for value in dict.fromkeys(values) if self.is_agent(value)] or [WILDCARD]
            count, repeats = context.rounds, True
        for value in values:
            known = WILDCARD if _PATTERN.fullmatch(value) else value
            yield known, replace(context, stdin=WILDCARD, repeats=repeats or WILDCARD in known, rounds=count)

    def statement(self, node: Node, context: Context, redirects: Sequence[Node] = ()) -> str:
        # The grammar hangs the redirections of a list's or pipeline's last command on the whole, so they are passed on.
        with self.budget.deeper():
            match node.type:
                case "redirected_statement" if body := node.fields("body"):
                    return self.statement(body[0], context, [*node.parts[1:], *redirects])
                case "list":
                    return self._list(node, context, redirects)
                case "pipeline" | "negated_command":
                    return self._pipeline(node.parts, context, redirects)
                case "command":
                    return self._redirected(node, context, [*node.fields("redirect"), *redirects])
            return self._redirected(node, context, redirects)

    def _list(self, node: Node, context: Context, redirects: Sequence[Node]) -> str:
        links = []
        while node.type == "list" and len(children := node.children) >= 3:
            node = children[0]
            links.append((children[-2].type == "||" or node.type == "test_command", children[-1]))
        output = self.statement(node, context) if links else ""
        for optional, link in reversed(links):
            before = self._snapshot(context) if optional else None
            # The grammar pipes the whole of `a && b <file | c`, so only the last command's output is sure.
            earlier = WILDCARD + "\n" if output else ""
            output = earlier + self.statement(link, context, redirects if link is links[0][1] else ())
            if before:
                context.scope.blur(before)
                output = WILDCARD
        return output

    def _pipeline(self, stages: list[Node], context: Context, redirects: Sequence[Node]) -> str:
        output = context.stdin
        for stage in stages:
            output = self.statement(stage, replace(context, stdin=output), redirects if stage is stages[-1] else ())
        return output

    def _redirected(self, node: Node, context: Context, redirects: Sequence[Node]) -> str:
        expander = self._expander(context)
        arguments, sink, append = [], None, False
        for redirect in redirects:
            # Words after a redirection are arguments, although the grammar counts them as its destinations.
            destinations = redirect.fields("destination")
            arguments += destinations[1:]
            target = expander.text(destinations[0]) if destinations else ""
            operator = "".join(child.text for child in redirect.children[: -len(destinations)])
            if operator in ("<", "0<"):
                stdin = target[1:] if target.startswith(INLINE) else context.scope.read(target)
                context = replace(context, stdin=stdin)
            elif operator.lstrip("1&") in (">", ">>", ">|", ">&"):
                sink, append = target, operator.endswith(">>")
        output = self._command(node, arguments, context) if node.type == "command" else self._compound(node, context)
        if sink is None:
            return self.budget.charge(output)
        context.scope.write(sink, output, append)
        self.budget.charge(context.scope.read(sink))
        return ""

    def _command(self, node: Node, later_arguments: list[Node], context: Context) -> str:
        words = self._expander(context).words([*node.fields("name"), *node.fields("argument"), *later_arguments])
        for part in node.parts:
            if part.type == "variable_assignment":
                context = self.subshell(context)
            if part.type in ("variable_assignment", "subshell"):
                self.statement(part, context)
        return self.run(words, context)

    def _compound(self, node: Node, context: Context) -> str:
        match node.type:
            case "variable_assignment":
                self._assign(node, context)
            case "function_definition":
                context.scope.functions.update((node.field_text("name"), body) for body in node.fields("body"))
            case "subshell":
                return self._sequence(node.children, self.subshell(context))
            case "command_substitution" | "process_substitution":
                self._substitute(node, context)
            case "if_statement" | "case_statement":
                return self._branches(node, context)
            case "for_statement" | "c_style_for_statement" | "while_statement":
                return self._loop(node, context)
            case _:
                return self._sequence(node.children, context)
        return ""

    def _sequence(self, nodes: list[Node], context: Context) -> str:
        output = []
        for node, following in pairwise([*nodes, None]):
            if node and node.branches:
                background = following is not None and following.type == "&"
                inner = replace(self.subshell(context), background=True) if background else context
                output.append(self.statement(node, inner))
        return "".join(output)

    def _branches(self, node: Node, context: Context) -> str:
        children = node.children
        first = [child for child in children if child.type not in _ALTERNATIVES]
        for branch in (first, *(child.children for child in children if child.type in _ALTERNATIVES)):
            before = self._snapshot(context)
            self._sequence(branch, context)
            context.scope.blur(before)
        return WILDCARD

    def _loop(self, node: Node, context: Context) -> str:
        variables = context.scope.variables
        name, body = node.field_text("variable"), [*node.fields("condition"), *node.fields("body")]
        values = self._expander(context).words(node.fields("value"))
        if reads := _READS_LINE.fullmatch(node.field_text("condition")):
            name, body, values = reads[1], node.fields("body"), lines(context.stdin)
        variables.update(
            (key, [WILDCARD]) for key in _ASSIGNED.findall(self.budget.charge(node.text)) if key in variables
        )
        before = self._snapshot(context)
        for value, inner in self.rounds([] if "IFS" in variables else values, context):
            variables[name] = [value]
            self._sequence(body, inner)
        context.scope.blur(before)
        return WILDCARD

    def _assign(self, node: Node, context: Context) -> None:
        scope, expander = context.scope, self._expander(context)
        name, value = node.field_text("name"), next(iter(node.fields("value")), None)
        earlier = scope.values(name) if any(child.type == "+=" for child in node.children) else []
        if value and (program := self.suggested_by(value.text)):
            scope.programs[name] = program
        if value and value.type == "array":
            self.budget.spend(len(earlier))
            scope.variables[name] = earlier + expander.words(value.parts)
        else:
            scope.variables[name] = [self.budget.charge("".join(earlier[:1]) + (expander.text(value) if value else ""))]

    def _substitute(self, node: Node, context: Context) -> str:
        if redirects := node.fields("redirect"):  # `$(<file)`
            paths = self._expander(context).words(redirects[0].fields("destination"))
            return "".join(map(context.scope.read, paths[:1]))
        return self._sequence(node.children, self.subshell(context))

    def _expander(self, context: Context) -> Expander:
        substitute = partial(self._substitute, context=context)
        return Expander(context.scope, self.budget, substitute, self.is_agent, self.suggested_by)

    def _snapshot(self, context: Context) -> Scope:
        return replace(self.subshell(context).scope, files=dict(context.scope.files))
