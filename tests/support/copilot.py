"""Writes Copilot CLI event logs in the shape of version 1.0.102, or of an earlier one."""

import uuid

from tests.support.claude import START, Transcript

MODEL = "claude-sonnet-4.6"
USAGE = {"model": MODEL, "inputTokens": 1110, "cacheReadTokens": 1000, "cacheWriteTokens": 100, "outputTokens": 50}


class CopilotSession(Transcript):
    """Set `agent` to write a sub-agent's lines."""

    def __init__(self, home, session_id=None, cwd="/work/shop", start=START, version="1.0.102", flat=False):
        super().__init__(home, session_id, cwd, start)
        self.folder = self.home / ".copilot/session-state" / self.id
        self.path = self.folder.with_suffix(".jsonl") if flat else self.folder / "events.jsonl"
        self.itemised, self.agent = version == "1.0.102", None
        place = {} if flat else {"context": {"cwd": cwd, "branch": "main"}}
        self.event("session.start", sessionId=self.id, copilotVersion=version, startTime=self.now, **place)

    def event(self, kind, /, **data):
        envelope = {"type": kind, "data": data, "id": str(uuid.uuid4()), "timestamp": self.wait(0.5).now}
        return self.raw(envelope | ({"agentId": self.agent} if self.agent else {}))

    def by(self, agent):
        self.agent = agent
        return self

    def prompt(self, text, **data):
        return self.event("user.message", content=text, transformedContent=f"It is noon. {text}", **data)

    def reply(self, text="", *requests, **data):
        self.event("assistant.turn_start", **data)
        if self.itemised:
            self.event("session.usage_record", usage=USAGE | {"maxPromptTokens": 2_000})
        counted = {} if self.itemised else {"outputTokens": 50}
        return self.event("assistant.message", model=MODEL, content=text, toolRequests=requests, **counted | data)

    def answer(self, text, **data):
        return self.reply(text, **data).event("assistant.turn_end", **data)

    def call(self, name, arguments, call_id=None, **data):
        self.last_call = call_id or f"call_{len(self.records)}"
        self.reply("", {"toolCallId": self.last_call, "name": name, "arguments": arguments}, **data)
        return self.event("tool.execution_start", toolCallId=self.last_call, toolName=name, arguments=arguments, **data)

    def bash(self, command, **data):
        return self.call("bash", {"command": command}, **data)

    def result(self, text="", call_id=None, **data):
        done = {"toolCallId": call_id or self.last_call, "success": True, "result": {"content": text}}
        return self.event("tool.execution_complete", **done | data).event("assistant.turn_end")

    def ask(self, call_id=None):
        request = {"kind": "shell", "toolCallId": call_id or self.last_call, "fullCommandText": "rm -r build"}
        return self.event("permission.requested", requestId="request", permissionRequest=request)

    def allow(self):
        return self.event("permission.completed", requestId="request", result={"kind": "approved"})

    def shutdown(self, requests=0):
        usage = {name: count * requests for name, count in USAGE.items() if name != "model"}
        return self.event("session.shutdown", modelMetrics={MODEL: {"requests": {"count": requests}, "usage": usage}})

    def held_by(self, pid):
        (self.folder / f"inuse.{pid}.lock").write_text(str(pid))
        return self
