"""A terminal's own notification and its bell, which also cross ssh."""

import os

from agentbar.clients.client import AgentBarError
from agentbar.clients.jump.tmux import Server


def ring(title: str, body: str) -> None:
    """The text must be printable. tmux drops these sequences, so they go straight to each attached terminal."""
    if address := os.environ.get("TMUX"):
        viewers = Server(address).viewers()
        terminals = {viewer.tty: viewer.terminal for viewer in viewers if viewer.control_mode != "1"}
    else:
        terminals = {"/dev/tty": f"{os.environ.get('TERM')} {os.environ.get('TERM_PROGRAM')}"}
    if not sum(_write(tty, _sequence(kind, title, body) + "\a") for tty, kind in terminals.items()):
        raise AgentBarError("No terminal is attached to ring.")


def _sequence(terminal: str, title: str, body: str) -> str:
    """One only, since a terminal that knows several would show each."""
    if "kitty" in terminal or "vscode" in terminal:
        return f"\x1b]99;;{title}: {body}\x1b\\"
    if "foot" in terminal or "rxvt" in terminal:
        return f"\x1b]777;notify;{title.replace(';', ',')};{body}\x1b\\"
    return f"\x1b]9;{title}: {body}\x1b\\"


def _write(tty: str, sequence: str) -> bool:
    """It does not block, as one terminal that has stopped reading would keep the others from being told."""
    try:
        with open(os.open(tty, os.O_WRONLY | os.O_NOCTTY | os.O_NONBLOCK), "wb", buffering=0) as device:
            return bool(device.write(sequence.encode()))
    except OSError:
        return False
