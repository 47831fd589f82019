"""A call counts as a success if the tool ran. Whether its command or its sub-agent did is only in the output."""

import re

_TRAILER = re.compile(
    r"""(?:^Exit\ Code:\ (?P<code>.*)\n?)?(?:^Signal:\ (?P<signal>.*)\n?)?
    (?:^(?:Background\ PIDs|Process\ Group\ PGID):\ .*\n?)*(?:</untrusted_context>)?\s*\Z""",
    re.MULTILINE | re.VERBOSE,
)
_STOPPED = re.compile(r"(?:<untrusted_context>\s*)?Command (?:was (?:automatically )?cancelled|timed out)")
_TERMINATION = re.compile(r"Termination Reason: (?!GOAL)\w")
_TRAILER_LENGTH = 400


def command_failed(output: str) -> bool:
    trailer = _TRAILER.search(output[-_TRAILER_LENGTH:])
    endings = {ending.strip() for ending in trailer.groups("0")} if trailer else set()
    return bool(endings - {"0", "(none)"} or _STOPPED.match(output))


def subagent_failed(output: str) -> bool:
    return bool(_TERMINATION.search(output[:_TRAILER_LENGTH].partition("Result:")[0]))
