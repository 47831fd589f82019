"""Reads a launch from an agent's arguments, by its entry in the table of launchers."""

import re
from collections.abc import Iterable, Mapping

from agentbar.daemon.launches.launcher import Launcher
from agentbar.daemon.launches.options import Options, given
from agentbar.daemon.launches.shell.scope import Scope, resolve
from agentbar.daemon.model import LATEST_SESSION, WILDCARD, Launch, Mode
from agentbar.daemon.text import abridge

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_WILDCARDS = re.compile(f"{WILDCARD}+")
_KNOWN = re.compile(rf"[^\s{WILDCARD}]")
_QUOTING = re.compile(r"""['"\\]""")
_PHRASE = re.compile(rf"[\s{WILDCARD}]")


def from_command(launcher: Launcher, arguments: list[str], stdin: str, scope: Scope) -> Launch | None:
    options, operands = _parse(launcher, arguments)
    if _starts_nothing(launcher, arguments, options, operands):
        return None
    resumes = _resumes(launcher, options, operands)
    operands = [word for word in operands if word != "-" and (_PHRASE.search(word) or not launcher.quoted_prompt)]
    prompt = options.get(given(options, launcher.prompt)) or _prompt(launcher, operands)
    if options.get("--input-format") == "stream-json":
        stdin = ""  # It holds messages in JSON, not the prompt's own text.
    directory = resolve(scope.directory, options.get(given(options, launcher.directory), "."))
    session_id = options.get(given(options, launcher.session_id), "")
    unexplained = prompt != " ".join(operands) and any(WILDCARD not in word and word != prompt for word in operands)
    logs_elsewhere = any(variable in scope.variables for variable in launcher.homes)  # Perhaps in no watched folder.
    return Launch(
        launcher.target,
        _prompts((prompt, stdin)),
        directory="" if given(options, launcher.moves) else directory,
        mode=_mode(launcher, options, operands),
        resumes=resumes,
        forks=bool(resumes and given(options, launcher.fork)),
        session_id="" if WILDCARD in session_id else session_id,
        detached=bool(given(options, launcher.detached)),
        traceless=given(options | {f"{name}={value}": "" for name, value in options.items()}, launcher.traceless),
        uncertain=unexplained or logs_elsewhere,
    )


def from_mcp(target: str, tool: str, arguments: Mapping[str, object], directory: str) -> Launch | None:
    texts = {name.lower(): value for name, value in arguments.items() if isinstance(value, str) and value}
    if "prompt" not in texts:
        return None
    thread = texts.get(given(texts, "threadid conversationid session_id"), "")
    resumes = _session(thread) if thread or tool.endswith("reply") else ""
    # Without one the child runs where the server does, which no log records.
    path = texts.get(given(texts, "cwd cd workfolder workingdirectory"), WILDCARD)
    return Launch(target, _prompts([texts["prompt"]]), resolve(directory, path), resumes=resumes)


def _parse(launcher: Launcher, arguments: list[str]) -> tuple[Options, list[str]]:
    """The options, with the subcommands among them, and the operands."""
    if launcher.splits_operand and len(arguments) == 2:
        options, words = launcher.grammar.leading(_QUOTING.sub(WILDCARD, arguments[1]).split())
        operands = [arguments[0], " ".join(words)]
    else:
        options, operands = launcher.grammar.anywhere(arguments)
    while (word := _first_known(operands)) in launcher.subcommands.split() and word not in options:
        options[word] = ""
        operands.remove(word)
    return options, operands


def _first_known(operands: list[str]) -> str:
    return next(filter(_KNOWN.search, operands), "")


def _starts_nothing(launcher: Launcher, arguments: list[str], options: Options, operands: list[str]) -> bool:
    if given(options, f"{launcher.inert} -h --help --version"):
        return True
    if launcher.needs and (not given(options, launcher.needs) or "".join(operands).isdigit()):  # `agent -p 8080`
        return True
    # After a headless option, as in `claude -p doctor`, the word is a prompt.
    decided = given(options, launcher.subcommands) or given(launcher.grammar.leading(arguments)[0], launcher.headless)
    return not decided and bool(re.fullmatch(launcher.other_commands, _first_known(operands)))


def _resumes(launcher: Launcher, options: Options, operands: list[str]) -> str:
    """The session that it continues. One that follows a subcommand is taken out of `operands`."""
    if given(options, launcher.latest):
        return LATEST_SESSION
    name = given(options, launcher.resume)
    if not name:
        return ""
    return _session(options[name] if name.startswith("-") or not operands else operands.pop(0))


def _session(name: str) -> str:
    """A title or a number in a list names a session too, but not one that can be looked up."""
    return name if _UUID.fullmatch(name) else LATEST_SESSION if name == "latest" else WILDCARD


def _prompt(launcher: Launcher, operands: list[str]) -> str:
    """Among several operands, the single words are likely the values of options that the table lacks."""
    if phrases := [operand for operand in operands if _PHRASE.search(operand)]:
        return max(phrases, key=len)
    return " ".join(operands) if launcher.joins_operands or len(operands) == 1 else ""


def _prompts(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(abridge(_WILDCARDS.sub(WILDCARD, text).strip()) for text in texts if _KNOWN.search(text))


def _mode(launcher: Launcher, options: Options, operands: list[str]) -> Mode:
    if given(options, launcher.headless):
        return Mode.HEADLESS
    return Mode.UNKNOWN if any(WILDCARD in operand for operand in operands) else launcher.mode
