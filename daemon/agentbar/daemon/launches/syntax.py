"""Parses shell and JavaScript with tree-sitter, within guards against its crashes and its slow cases."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from agentbar.daemon.launches.limits import MAX_LENGTH, MAX_PARSER_OPERATIONS, Budget, LimitError
from agentbar.daemon.launches.shell.tidy import tidy
from agentbar.daemon.model import WILDCARD

if TYPE_CHECKING:
    import tree_sitter

_CHUNK = 256
_OPERATIONS_PER_PROGRESS = 100
# The shell's scanner can crash the process on a high code point, so a parser sees only ASCII, at the same offsets.
_TO_ASCII = bytes(range(128)) + b"_" * 128


class Node:
    """A node of the tree, with its original text."""

    __slots__ = ("_node", "_source", "type")

    def __init__(self, node: tree_sitter.Node, source: bytes) -> None:
        self._node = node
        self._source = source
        self.type = node.type

    @property
    def text(self) -> str:
        return self._slice(self._node.start_byte, self._node.end_byte)

    @property
    def branches(self) -> bool:
        return self._node.child_count > 0

    @property
    def children(self) -> list[Node]:
        """With punctuation and keywords."""
        return [Node(child, self._source) for child in self._node.children]

    @property
    def parts(self) -> list[Node]:
        """Without punctuation and keywords."""
        return [Node(child, self._source) for child in self._node.named_children]

    def fields(self, name: str) -> list[Node]:
        return [Node(child, self._source) for child in self._node.children_by_field_name(name)]

    def field(self, name: str) -> Node | None:
        child = self._node.child_by_field_name(name)
        return Node(child, self._source) if child else None

    def field_text(self, name: str) -> str:
        return "".join(child.text for child in self.fields(name))

    def quoted(self) -> list[str | Node]:
        """What stands between a string's quotes: literal text, and the expansions within it."""
        pieces: list[str | Node] = []
        position = self._node.start_byte + self._source[self._node.start_byte : self._node.end_byte].find(b'"') + 1
        for child in self._node.named_children:
            if child.type != "string_content":
                # An expansion's node takes in the white space before it.
                start = child.end_byte - len(self._source[child.start_byte : child.end_byte].lstrip())
                pieces += self._slice(position, start), Node(child, self._source)
                position = child.end_byte
        return [*pieces, self._slice(position, self._node.end_byte - 1)]

    def between(self, kind: str) -> list[str | Node]:
        """What stands between a template's backquotes: the nodes of this kind, and the text around them."""
        pieces: list[str | Node] = []
        position = self._node.start_byte + 1
        for child in self._node.named_children:
            if child.type == kind:
                pieces += self._slice(position, child.start_byte), Node(child, self._source)
                position = child.end_byte
        return [*pieces, self._slice(position, self._node.end_byte - 1)]

    def _slice(self, start: int, end: int) -> str:
        return self._source[start:end].decode(errors="replace")


@cache
def _language(grammar: str) -> tree_sitter.Language:
    import tree_sitter

    return tree_sitter.Language(import_module(grammar).language())


def parse_shell(text: str, budget: Budget) -> tuple[Node, bool]:
    """The tree, and whether all of the text parsed cleanly."""
    budget.spend(min(len(text), MAX_LENGTH) // 16)
    tidied, whole = tidy(text[:MAX_LENGTH].replace("\r\n", "\n").replace("\0", WILDCARD))
    source = tidied.encode(errors="replace")
    root = _parse("tree_sitter_bash", source, budget, MAX_PARSER_OPERATIONS)
    return Node(root, source), whole and len(text) <= MAX_LENGTH and not root.has_error


def parse_javascript(text: str, budget: Budget) -> Node:
    """Of a script with too much syntax, the tree of its start."""
    source = text.encode(errors="replace")
    return Node(_parse("tree_sitter_javascript", source, budget, 2 * MAX_PARSER_OPERATIONS), source)


def _parse(grammar: str, source: bytes, budget: Budget, limit: int) -> tree_sitter.Node:
    """After MAX_PARSER_OPERATIONS the text ends, and after `limit` the parser is stopped."""
    import tree_sitter

    masked = source.translate(_TO_ASCII)
    operations = 0

    def read(offset: int, _point: object) -> bytes:
        # Small chunks make a scanner that goes over the same text again pay for it.
        allowed = operations <= MAX_PARSER_OPERATIONS and budget.allows(1)
        return masked[offset : offset + _CHUNK] if allowed else b""

    def should_stop(_offset: int, _has_error: bool) -> bool:
        nonlocal operations
        operations += _OPERATIONS_PER_PROGRESS
        return operations > limit or budget.overdue()

    try:
        return tree_sitter.Parser(_language(grammar)).parse(read, progress_callback=should_stop).root_node
    except ValueError as error:
        raise LimitError from error
