"""Follows strings through a script's constants, arrays, objects, loops and functions."""

import json
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from agentbar.daemon.launches.javascript.values import (
    MAX_ALTERNATIVES,
    MAX_BUILT_LENGTH,
    ScriptCommand,
    Tools,
    Value,
    as_text,
    commands_in,
    element,
    member,
    one_of,
    unescape,
)
from agentbar.daemon.launches.limits import Budget, LimitError
from agentbar.daemon.launches.syntax import Node
from agentbar.daemon.model import WILDCARD

MAX_FIELDS = 200  # That a spread copies.

_ITERATORS = ("map", "flatMap", "forEach")


class Walker:
    def __init__(self, tools: Collection[str], budget: Budget) -> None:
        self.commands: list[ScriptCommand] = []
        self._tools, self._budget = tools, budget
        self._names: dict[str, Value] = {"tools": Tools()}
        self._room = MAX_BUILT_LENGTH
        self._stage = 0
        self._concurrent = False  # Within a callback, whose rounds do not wait for each other.
        self._entered: list[Node] = []

    def value(self, node: Node | None) -> Value:
        if node is None:
            return WILDCARD
        match node.type:
            case "identifier" | "shorthand_property_identifier":
                return self._names.get(node.text, WILDCARD)
            case "string":
                return unescape(node.text[1:-1])
            case "number" if node.text.isdecimal() and len(node.text) < 10:
                return int(node.text)
            case "arrow_function" | "function_expression":
                return node
        with self._budget.deeper():
            return self._expression(node)

    def _expression(self, node: Node) -> Value:
        match node.type:
            case "call_expression":
                return self._call(node)
            case "member_expression" | "subscript_expression":
                return member(self.value(node.field("object")), self._key(node))
            case "await_expression" | "parenthesized_expression" | "return_statement":
                values = self._values(node)
                self._stage += node.type == "await_expression" and not self._concurrent
                return values[-1] if values else WILDCARD
            case "object":
                return self._object(node)
            case "array":
                return self._values(node)
            case "spread_element":
                return element(self.value(node.parts[-1]))
            case "template_string":
                return self._template(node, raw=False)
            case "binary_expression" if node.field_text("operator") == "+":
                return self._sum(node)
            case "ternary_expression":
                return one_of(self._values(node)[1:])
        return self._statement(node)

    def _statement(self, node: Node) -> Value:
        match node.type:
            case "variable_declarator":
                self._bind(node.field("name"), self.value(node.field("value")))
            case "assignment_expression":  # It may be conditional, so the old value stays possible.
                left = node.field("left")
                self._bind(left, one_of((self.value(left), self.value(node.field("right")))))
            case "augmented_assignment_expression":
                self.value(node.field("right"))
                self._bind(node.field("left"), self._join([self.value(node.field("left")), WILDCARD]))
            case "for_in_statement":
                items = self.value(node.field("right"))
                self._bind(node.field("left"), element(items) if node.field_text("operator") == "of" else WILDCARD)
                self.value(node.field("body"))
            case "function_declaration":
                pass
            case _:
                parts = node.parts
                self._names |= {part.field_text("name"): part for part in parts if part.type == "function_declaration"}
                values = [self.value(part) for part in parts]
                return values[-1] if parts and parts[-1].type == "return_statement" else WILDCARD
        return WILDCARD

    def _values(self, node: Node) -> list[Value]:
        return [self.value(part) for part in node.parts if part.type != "comment"]

    def _key(self, node: Node) -> str:
        index = node.field("index")
        if index is None:
            return node.field_text("property")
        return index.text if index.type == "number" else as_text(self.value(index))

    def _object(self, node: Node) -> Value:
        fields: dict[str, Value] = {}
        for part in node.parts:
            if part.type == "pair":
                fields[part.field_text("key").strip("'\"")] = self.value(part.field("value"))
            elif part.type != "spread_element":
                fields[part.text] = self.value(part)
            elif isinstance(spread := self.value(part.parts[-1]), dict) and len(spread) <= MAX_FIELDS:
                fields |= spread
        return fields

    def _template(self, node: Node, *, raw: bool) -> str:
        pieces = node.between("template_substitution")
        texts = [
            (piece if raw else unescape(piece)) if isinstance(piece, str) else self._last(piece) for piece in pieces
        ]
        return self._join(texts)

    def _last(self, node: Node) -> Value:
        return (self._values(node) or [WILDCARD])[-1]

    def _sum(self, node: Node) -> str:
        """Without recursion, since a long text may be a sum of its lines."""
        terms, left = [], node
        while left.type == "binary_expression" and left.field_text("operator") == "+":
            self._budget.spend()
            terms += left.fields("right")
            left = left.parts[0]
        return self._join([self.value(term) for term in (left, *reversed(terms))])

    def _join(self, values: Sequence[Value], separator: str = "") -> str:
        self._use(sum(len(as_text(value)) + len(separator) + 1 for value in values))
        return separator.join(map(as_text, values))

    def _use(self, length: int) -> None:
        self._room -= length
        if self._room < 0:
            raise LimitError

    def _bind(self, pattern: Node | None, value: Value) -> None:
        if pattern is None:
            return
        with self._budget.deeper():
            match pattern.type:
                case "identifier" | "shorthand_property_identifier_pattern":
                    self._names[pattern.text] = value
                case "assignment_pattern" | "object_assignment_pattern":
                    self._bind(pattern.field("left"), value)
                case "object_pattern":
                    for part in pattern.parts:
                        key = part.field("key") or part.field("left") or part
                        self._bind(part.field("value") or part, member(value, key.text))
                case "array_pattern" | "formal_parameters":
                    index = 0
                    for part in pattern.children:
                        index += part.type == ","
                        self._bind(part, member(value, str(index)))

    def _call(self, node: Node) -> Value:
        function, given = node.field("function"), node.field("arguments")
        if function is None or given is None:
            return WILDCARD
        is_method = function.type in ("member_expression", "subscript_expression")
        target = self.value(function.field("object") if is_method else function)
        method = self._key(function) if is_method else ""
        if given.type == "template_string":
            text = self._template(given, raw=True)
            return text if method == "raw" else WILDCARD
        arguments = self._values(given)
        callee = member(target, method) if method else target
        if isinstance(callee, Node):
            return self._enter(callee, arguments)
        if isinstance(callee, Tools) and callee.name in self._tools:
            self._record(callee.name, arguments[0] if arguments else WILDCARD)
            return WILDCARD
        return self._method(target, method, arguments or [WILDCARD])

    def _method(self, target: Value, method: str, arguments: list[Value]) -> Value:
        first = arguments[0]
        if isinstance(first, Node):  # A callback's first parameter stands for any of the items.
            outer, self._concurrent = self._concurrent, True
            result = self._enter(first, [element(target)] if method in _ITERATORS else [])
            self._concurrent = outer
            return [result] if method in _ITERATORS else WILDCARD
        if method == "push" and isinstance(target, list):
            target.append(first)
        elif method == "join" and isinstance(target, list):
            return self._join(target, as_text(first))
        elif method == "stringify":
            return json.dumps(self._join([first]), ensure_ascii=False)
        elif method == "trim":
            return self._join([target]).strip()
        return WILDCARD

    def _enter(self, function: Node, arguments: list[Value]) -> Value:
        if function in self._entered:
            return WILDCARD
        outer = self._names
        self._budget.spend(len(outer) // 8)
        self._names = dict(outer)
        self._entered.append(function)
        self._bind(function.field("parameters"), arguments)
        self._bind(function.field("parameter"), member(arguments, "0"))
        result = self.value(function.field("body"))
        self._entered.pop()
        self._names = outer
        return result

    def _record(self, tool: str, argument: Value) -> None:
        for number, command in enumerate(commands_in(tool, argument)):
            self._use(len(command.text) + len(command.directory) + MAX_ALTERNATIVES)
            self._stage += number > 0 and not self._concurrent  # The rounds of a loop.
            self.commands.append(replace(command, stage=self._stage))
