"""The fields of a transcript's lines that are read. The decoder skips the rest, which is most of the bytes."""

from msgspec import Struct, field

from agentbar.daemon.agents.arguments import Arguments
from agentbar.daemon.agents.tolerant import TolerantDecoder


class Block(Struct, gc=False):
    type: str = ""
    text: str = ""
    thinking: str = ""
    id: str = ""
    name: str = ""
    input: Arguments | None = None
    tool_use_id: str = ""
    content: "str | list[Block] | None" = None
    is_error: bool | None = None


Content = str | list[Block] | None


class CacheWrites(Struct, gc=False):
    ephemeral_1h_input_tokens: int | None = None


class Usage(Struct, gc=False):
    input_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    output_tokens: int | None = None
    cache_creation: CacheWrites | None = None


class Message(Struct, gc=False):
    id: str = ""
    model: str = ""
    stop_reason: str | None = None
    content: Content = None
    usage: Usage | None = None


class Skipped(Struct, gc=False):
    pass


class ToolOutcome(Struct, gc=False, rename="camel"):
    status: str | int | None = None
    agent_id: str = ""
    background_task_id: str | None = None


class Origin(Struct, gc=False):
    kind: str = ""


class Decision(Struct, gc=False, rename="camel"):
    decision: str = ""
    source: str = ""
    reason_type: str = ""  # Set if a rule or a mode decided, even one that the user made earlier.

    @property
    def is_users_consent(self) -> bool:
        return self.decision == "accept" and self.source.startswith("user") and not self.reason_type


class Attachment(Struct, gc=False, rename="camel"):
    type: str = ""
    prompt: Content = None
    command_mode: str = ""


class Relayed(Struct, gc=False):
    message: Message | None = None


class Progress(Struct, gc=False, rename="camel"):
    type: str = ""
    agent_id: str = ""
    message: Relayed | str | None = None


class Record(Struct, gc=False, rename="camel"):
    """The commonest fields come first, in the order in which they are written: the decoder finds them sooner."""

    parent_uuid: str | None = None
    is_sidechain: bool = False
    type: str = ""
    message: Message | None = None
    uuid: str = ""
    timestamp: str = ""
    tool_use_result: ToolOutcome | str | list[Skipped] | None = None
    entrypoint: str = ""
    cwd: str = ""
    session_id: str = ""
    version: str = ""
    subtype: str = ""
    agent_id: str = ""
    forked_from: Skipped | None = None
    is_api_error_message: bool = False
    is_meta: bool = False
    is_compact_summary: bool = False
    origin: Origin | None = None
    prompt_source: str = ""
    permission_mode: str = ""
    permission_decision: Decision | None = None
    tool_use_id: str = ""
    parent_tool_use_id: str = field(default="", name="parentToolUseID")
    attachment: Attachment | None = None
    data: Progress | None = None
    content: Content = None
    hook_errors: list[object] | None = None
    retry_attempt: int = 0
    custom_title: str = ""
    ai_title: str = ""
    summary: str = ""
    leaf_uuid: str = ""


decode = TolerantDecoder(Record).decode


def text_in(content: Content) -> str:
    if isinstance(content, list):
        return "\n".join(block.text or f"[{block.type}]" for block in content if block.text or block.type != "text")
    return content or ""
