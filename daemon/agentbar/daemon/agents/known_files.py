"""The scripts and prompts that a session has written or printed, so that a later command can be seen to use them."""

import posixpath
import re
from enum import IntEnum

from msgspec import Struct, field

from agentbar.daemon.launches.detect import Detector
from agentbar.daemon.model import WILDCARD
from agentbar.daemon.text import abridge

MAX_SCRIPTS = 4
MAX_PROMPTS = 12
SCRIPT_LENGTH = 8_000
OPENING_LENGTH = 60  # Of a prompt: enough to tell it from others, and no more than a preview shows.

_RUNNERS = {"Makefile": "make", "justfile": "just", "package.json": "run "}
_SHELL = ("", ".sh", ".bash", ".zsh")
_PROGRAMS = (".py", ".js", ".mjs", ".cjs", ".ts", ".rb")
_PROSE = (".md", ".txt", ".prompt")
_LINE_NUMBER = re.compile(r"^ *\d+(?:\t|→|: |\| )", re.MULTILINE)
_PRINTED = re.compile(
    r"(?<![\w./~-])[\w./~-]*(?:\.(?:sh|bash|zsh|py|[cm]?js|ts|rb)|Makefile|justfile|package\.json)(?![\w.])"
)
_HEREDOC = re.compile(
    r"""^(?P<line>[^\n]*?\b(?:cat|tee)\b[^\n<]*<<-?[ \t]*['"]?(?P<end>\w+)['"]?[^\n]*)\n"""
    r"""(?P<text>.*?)^[ \t]*(?P=end)$""",
    re.DOTALL | re.MULTILINE,
)
_TARGET = re.compile(r"""(?:(?<![>\d])>|\btee)[ \t]*["']?([\w./][\w./-]*)""")
_EXPANSION = re.compile(r"[$`\\]")


class Kind(IntEnum):
    PROMPT = 0
    SHELL = 1  # It can be followed as a command is.
    CODE = 2  # Only its strings tell anything.


class KnownFile(Struct, array_like=True, gc=False):
    run_id: str
    cue: str  # A command that uses it has this word.
    kind: Kind
    text: str


class KnownFiles(Struct, omit_defaults=True):
    """It is saved at every read, so it holds little: scripts that name an agent, and the openings of prompts."""

    files: dict[str, KnownFile] = field(default_factory=dict)  # By absolute path, oldest first.

    def learn(self, run_id: str, path: str, text: str, detector: Detector) -> None:
        self.files.pop(path, None)
        name = posixpath.basename(path)
        suffix = posixpath.splitext(name)[1]
        if suffix in _PROSE:
            self._keep(
                path, KnownFile(run_id, name, Kind.PROMPT, _EXPANSION.split(text[:OPENING_LENGTH])[0] + WILDCARD)
            )
        elif is_known_kind(path) and may_launch(text, detector):
            whole = len(text) <= SCRIPT_LENGTH
            kind = Kind.SHELL if whole and suffix in _SHELL and name not in _RUNNERS else Kind.CODE
            self._keep(path, KnownFile(run_id, _RUNNERS.get(name, name), kind, text if whole else abridge(text)))

    def amend(self, run_id: str, path: str, added: str) -> None:
        """After an edit a script can no longer be followed, but its strings still tell."""
        if (file := self.files.pop(path, None)) and file.kind is not Kind.PROMPT:
            self.files[path] = KnownFile(run_id, file.cue, Kind.CODE, (file.text + added)[-SCRIPT_LENGTH:])

    def used_by(self, command: str) -> dict[str, KnownFile]:
        """Also the prompts that its scripts use."""
        used = {path: file for path, file in self.files.items() if file.cue in command}
        for script in [file.text for file in used.values() if file.kind is not Kind.PROMPT]:
            used |= {path: file for path, file in self.files.items() if file.kind is Kind.PROMPT and file.cue in script}
        return used

    def _keep(self, path: str, file: KnownFile) -> None:
        self.files[path] = file
        is_prompt = file.kind is Kind.PROMPT
        alike = [other for other, known in self.files.items() if (known.kind is Kind.PROMPT) == is_prompt]
        if len(alike) > (MAX_PROMPTS if is_prompt else MAX_SCRIPTS):
            del self.files[alike[0]]


def is_known_kind(path: str) -> bool:
    return posixpath.splitext(path)[1] in _SHELL + _PROGRAMS + _PROSE or posixpath.basename(path) in _RUNNERS


def may_launch(script: str, detector: Detector) -> bool:
    return "_sdk" in script or "-sdk" in script or detector.names_agent(script)


def as_source(files: dict[str, KnownFile]) -> str:
    """As one program, in which a prompt is a string."""
    return "\n".join(f'"""{file.text}"""' if file.kind is Kind.PROMPT else file.text for file in files.values())


def heredocs(command: str) -> list[tuple[str, str]]:
    """The path and text of each file that a command writes from a here-document."""
    found = ((_TARGET.search(heredoc["line"]), heredoc["text"]) for heredoc in _HEREDOC.finditer(command))
    return [(target[1], text) for target, text in found if target]


def printed_script(call: str) -> str:
    """The path of the one script that a reading call names, if any."""
    paths = _PRINTED.findall(call)
    return str(paths[0]) if len(paths) == 1 else ""


def without_line_numbers(text: str) -> str:
    return _LINE_NUMBER.sub("", text)
