"""The shapes of Gemini CLI's records. Fields that are not named here are never decoded."""

from msgspec import Raw, Struct, field


class FunctionResponse(Struct):
    id: str | None = None
    response: dict[str, object] | str | None = None


class Part(Struct, rename="camel"):
    text: str | None = None
    thought: bool | str | None = None
    function_response: FunctionResponse | None = None


Content = str | Part | list[str | Part] | None


def parts_of(content: Content) -> list[Part]:
    items = content if isinstance(content, list) else [content] if content else []
    return [Part(item) if isinstance(item, str) else item for item in items]


def content_text(content: Content) -> str:
    if isinstance(content, str):
        return content
    return "".join(part.text for part in parts_of(content) if part.text and not part.thought)


class Thought(Struct):
    subject: str | None = None
    description: str | None = None
    timestamp: str | None = None


class Counts(Struct):
    input: int | None = None
    output: int | None = None
    cached: int | None = None
    thoughts: int | None = None
    tool: int | None = None
    total: int | None = None


class EditDisplay(Struct, rename="camel"):
    file_path: str | None = None
    file_diff: str | None = None


class ToolCall(Struct, rename="camel"):
    id: str | None = None
    name: str | None = None
    display_name: str | None = None
    args: dict[str, object] | None = None
    status: str | None = None
    timestamp: str | None = None
    result: Content = None
    result_display: EditDisplay | str | list[Raw] | None = None
    agent_id: str | None = None


class Message(Struct, rename="camel"):
    id: str | None = None
    type: str | None = None
    timestamp: str | None = None
    content: Content = None
    display_content: Content = None
    model: str | None = None
    thoughts: list[Thought] | None = None
    tokens: Counts | None = None
    tool_calls: list[ToolCall] | None = None

    @property
    def is_known(self) -> bool:
        return self.type in ("user", "gemini", "qwen", "info", "warning", "error")


class Patch(Struct, rename="camel"):
    remove_ids: list[str] | None = None


class Record(Message, rename="camel"):
    """A whole document, or a line of the log: a message, the header or an operation."""

    session_id: str | None = None
    project_hash: str | None = None
    start_time: str | None = None
    kind: str | None = None
    summary: str | None = None
    directories: list[str] | None = None
    messages: list[Raw] | None = None
    update: "Record | None" = field(default=None, name="$set")
    patch: Patch | None = field(default=None, name="$patch")
    rewind_to: str | None = field(default=None, name="$rewindTo")
