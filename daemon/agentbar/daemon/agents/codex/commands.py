"""Reads commands and patches as Codex's tools take them."""

import posixpath
import re
import shlex

from agentbar.daemon.agents.strings import patched_files

PATCH_START = "*** Begin Patch"

_PATCH_COMMAND = re.compile(r"""(?:^|[;&|(])[ \t]*(?:cd (["']?)([^;&|(\n]+?)\1 ?&& ?)?apply_?patch\b""", re.MULTILINE)


def command_text(command: object) -> str:
    """A command as a person would type it, from a string or an argv."""
    if not isinstance(command, list):
        return command if isinstance(command, str) else ""
    match command:
        case [shell, "-c" | "-lc", script] if str(shell).endswith("sh"):
            return str(script)
        case ["apply_patch" | "applypatch", patch]:
            return f"apply_patch <<'PATCH'\n{patch}\nPATCH"
    return shlex.join(map(str, command))


def files_patched_by(command: str, directory: str) -> list[str]:
    """The files of a patch that a shell command applies."""
    before, found, _ = command.partition(PATCH_START)
    applies = found and _PATCH_COMMAND.search(before)
    return patched_files(command, posixpath.join(directory, applies[2] or "")) if applies else []
