"""Parses shell text with tree-sitter, within guards against its crashes and its slow cases."""

from __future__ import annotations

from functools import cache
from itertools import count
from typing import TYPE_CHECKING

from agentbar.daemon.launches.shell.limits import MAX_LENGTH, MAX_PARSER_OPERATIONS, Budget, LimitError
from agentbar.daemon.launches.shell.tidy import tidy
from agentbar.daemon.model import WILDCARD

if TYPE_CHECKING:
    import tree_sitter

_CHUNK = 256
_OPERATIONS_PER_PROGRESS = 100
# The grammar's scanner can crash the process on a high code point, so it sees only ASCII, at the same offsets.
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

    def _slice(self, start: int, end: int) -> str:
        return self._source[start:end].decode(errors="replace")


@cache
def _language() -> tree_sitter.Language:
    import tree_sitter
    import tree_sitter_bash

    return tree_sitter.Language(tree_sitter_bash.language())


def parse(text: str, budget: Budget) -> tuple[Node, bool]:
    """The tree, and whether all of the text parsed cleanly."""
    import tree_sitter

    budget.spend(min(len(text), MAX_LENGTH) // 16)
    tidied, whole = tidy(text[:MAX_LENGTH].replace("\r\n", "\n").replace("\0", WILDCARD))
    source = tidied.encode(errors="replace")
    masked = source.translate(_TO_ASCII)
    operations = count(step=_OPERATIONS_PER_PROGRESS)

    def read(offset: int, _point: object) -> bytes:
        # Small chunks make a scanner that goes over the same text again pay for it.
        return masked[offset : offset + _CHUNK] if budget.allows(1) else b""

    def should_stop(_offset: int, _has_error: bool) -> bool:
        return next(operations) > MAX_PARSER_OPERATIONS or budget.overdue()

    try:
        root = tree_sitter.Parser(_language()).parse(read, progress_callback=should_stop).root_node
    except ValueError as error:
        raise LimitError from error
    return Node(root, source), whole and len(text) <= MAX_LENGTH and not root.has_error
