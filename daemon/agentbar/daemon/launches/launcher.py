"""An agent's command line, as data. Each agent's descriptor lists its own."""

from dataclasses import dataclass

from agentbar.daemon.launches.options import Grammar
from agentbar.daemon.model import Mode


@dataclass(frozen=True)
class Launcher:
    """A program that starts an agent. From `needs` on, each string lists options and subcommands, split by spaces."""

    target: str
    names: tuple[str, ...]  # Commands, without their directory, and npm packages.
    grammar: Grammar
    mcp_tools: tuple[str, ...] = ()
    homes: tuple[str, ...] = ()  # The variables that move its logs.
    mode: Mode = Mode.UNKNOWN  # If nothing makes it headless. Most CLIs then go by whether they have a terminal.
    joins_operands: bool = False  # Its prompt may be several words without quotes.
    splits_operand: bool = False  # It splits a lone argument after its subcommand into words, as a shell would.
    quoted_prompt: bool = False  # Its operands are not known, so a single word is not taken for the prompt.
    other_commands: str = "(?!)"  # A pattern for the subcommands that start no agent.
    needs: str = ""  # Without one of these it starts none.
    subcommands: str = ""  # Those that start one.
    inert: str = ""
    headless: str = ""
    prompt: str = ""
    directory: str = ""
    moves: str = ""  # The child works in a directory that the command does not name.
    resume: str = ""
    latest: str = ""
    fork: str = ""
    session_id: str = ""
    detached: str = ""
    traceless: str = ""


ANY_WORD = "[a-z][a-z-]*"
