"""Quick tests on commands and their output, which need no parser and so can be made on every call."""

import posixpath
import re

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_BANNER = re.compile(rf'(?:session id: |_id\\*": ?\\*")({_UUID})')
_LABELS = ("session", "thread")
_DETACHES = re.compile(r"&(?<![&>|]&)[ \t]*(?:$|[\n)]|disown|echo|sleep)")
_WAITS = re.compile(r"\bwait\b")
_KEYS = re.compile(r"tmux\b.*\b(?:send|paste-buffer)|screen\b.*\bstuff\b|\bsend-text\b|\bwrite-chars\b|\bwrite text\b")
_REDIRECT = re.compile(r"""(?:>|tee(?: -a)? |-o |--output\S*[ =])\s*["']?([\w./~${}*-]+)""")
_NAMED_FILE = re.compile(r"(?:to|in|at|>|:) ([\w./~-]+\.(?:md|txt|log|out|output|jsonl?))\b")
_RESULT_SUFFIX = re.compile(r"\.(?:md|txt|log|out|json)")  # Far quicker to rule out.
_VARIABLE = re.compile(r"\$\{?\w+\}?|\{\}")
_CD = re.compile(r"""\s*\(?cd ["']?([\w./ -]+?)["']? *(?:&&|;|\n)""")


def announced_sessions(output: str) -> set[str]:
    """The ids that agents print as they start."""
    return {
        found[1]
        for found in _BANNER.finditer(output)
        if found[0].startswith(_LABELS) or output.endswith(_LABELS, 0, found.start())
    }


def detaches(command: str) -> bool:
    """Its work may go on after it has returned."""
    if "&" in command and _DETACHES.search(command) and not _WAITS.search(command):
        return True
    return "setsid" in command or "tmux new" in command or "screen -d" in command


def types_keys(command: str) -> bool:
    """It types into a terminal, where an agent may be open."""
    return ("send" in command or "paste-" in command or "stuff" in command or "write" in command) and bool(
        _KEYS.search(command)
    )


def files_written(command: str) -> list[str]:
    """The names, without their folders, of the files that output goes to. `*` stands for what is not known."""
    if not (">" in command or "tee " in command or " -o " in command or "--output" in command):
        return []
    paths = (path for path in _REDIRECT.findall(command) if not path.startswith("/dev/"))
    names = (_VARIABLE.sub("*", posixpath.basename(path)) for path in paths)
    return [name for name in names if len(name.strip("*.")) > 2]


def files_named(output: str) -> list[str]:
    """Likewise, of the files in which a program says that it has left its results."""
    return [posixpath.basename(path) for path in _NAMED_FILE.findall(output)] if _RESULT_SUFFIX.search(output) else []


def first_move(command: str) -> str:
    """Where a command goes before it does anything else, if anywhere."""
    return moved[1] if (moved := _CD.match(command)) else ""
