"""Tells a person's words, or a parent's task, from what Codex adds around them."""

import re

import msgspec

from agentbar.daemon.agents.codex.records import ItemCompleted, Mail, Message, UserEvent, UserItem, joined
from agentbar.daemon.model import stable_id

_INJECTED = re.compile(
    r"""\s*(?:\#\ AGENTS\.md\ instructions|<(?:user_instructions|environment_context|recommended_plugins|skill
    |turn_aborted|subagent_notification|user_shell_command|user_action|goal_context|codex_internal_context
    |hook_prompt)\b)""",
    re.VERBOSE,
)
_EDITOR_REQUEST = "## My request for Codex:"
_APP_REQUEST = re.compile(r"\s*[#<].*?^## My request:", re.DOTALL | re.MULTILINE)
_CARRIED_PLAN = "A previous agent produced the plan below"
_decode_mail = msgspec.json.Decoder(Mail).decode


def prompt_in(record: object) -> str | None:
    """None for any other record. A prompt may be empty, as when it is only an image."""
    if isinstance(record, ItemCompleted):
        record = record.item
    if not isinstance(record, UserEvent | UserItem):
        return None
    text = record.message if isinstance(record, UserEvent) else joined(record.content)
    return None if _INJECTED.match(text) else _request(text)


def typed_in(message: Message) -> str:
    """The person's part of what the model saw as the user's message."""
    blocks = [message.content] if isinstance(message.content, str) else [block.text for block in message.content or ()]
    return _request("\n".join(text for text in blocks if text and not _INJECTED.match(text)))


def _request(text: str) -> str:
    """An editor puts its open files and selection before the request, and the app its attachments."""
    preamble = _APP_REQUEST.match(text) if "## My request:" in text else None
    return (text[preamble.end() :] if preamble else text.partition(_EDITOR_REQUEST)[2]).strip() or text


def without_plan(text: str) -> str:
    """A plan has an item of its own."""
    before, _, rest = text.partition("<proposed_plan>")
    _, closed, after = rest.partition("</proposed_plan>")
    return (before + after).strip() if closed else text


def plan_key(plan: str) -> str:
    return stable_id(*plan.split())


def carried_plan(prompt: str) -> str:
    """The key of the plan that "clear context and implement" starts a new thread with, if this is that prompt."""
    return plan_key(prompt.partition("\n\n")[2]) if prompt.startswith(_CARRIED_PLAN) else ""


def readable(task: str) -> str:
    """A task for a sub-agent, unless it is encrypted: ciphertext is long, and has no spaces."""
    return "" if len(task) > 60 and task.isascii() and " " not in task else task


def mail_in(text: str) -> Mail | None:
    """Some versions log one agent's message to another as JSON in an assistant message."""
    try:
        mail = _decode_mail(text) if text.startswith("{") and '"trigger_turn"' in text else None
    except (msgspec.DecodeError, RecursionError):
        return None
    return mail if mail and mail.recipient else None


def task_in(mail: Mail) -> str:
    """The work that this message gives to its recipient; empty if it only informs."""
    text = joined(mail.content)
    headed = text.startswith("Message Type:")
    if not (mail.trigger_turn or text.startswith("Message Type: NEW_TASK")):
        return ""
    sealed = (block.encrypted_content or "" for block in mail.content) if isinstance(mail.content, list) else ()
    body = text.partition("Payload:\n")[2] if headed else text
    return body or readable("".join(sealed)) or f"Task for {mail.recipient}"
