"""Writes Pi transcripts in the shape of version 1.10."""

import uuid

from tests.support.claude import START, Transcript

USAGE = {"input": 10, "cacheRead": 1000, "cacheWrite": 100, "output": 50, "reasoning": 20, "cost": {"total": 0}}


class PiSession(Transcript):
    def __init__(self, home, session_id=None, cwd="/work/shop", start=START, folder=None, **header):
        super().__init__(home, session_id, cwd, start)
        self.path = self.home / (folder or f".pi/agent/sessions/-{self.slug}--") / f"2026-03-02_{self.id}.jsonl"
        self.raw({"type": "session", "version": 3, "id": self.id, "timestamp": self.now, "cwd": cwd} | header)

    def entry(self, kind, /, **fields):
        return self.wait(1).raw({"type": kind, "id": uuid.uuid4().hex[:8], "timestamp": self.now} | fields)

    def message(self, role, **fields):
        return self.entry("message", message={"role": role, "timestamp": self.now_ms + 1000} | fields)

    def prompt(self, text, **fields):
        return self.wait(5).message("user", content=[{"type": "text", "text": text}], **fields)

    def reply(self, *blocks, stop="stop", **fields):
        own = {"content": blocks, "model": "claude-sonnet-4-6", "usage": USAGE, "stopReason": stop}
        return self.message("assistant", **own | fields)

    def answer(self, text, **fields):
        return self.reply({"type": "text", "text": text}, **fields)

    def call(self, name, stop="toolUse", **arguments):
        self.last_call = f"call_{len(self.records)}"
        return self.reply({"type": "toolCall", "id": self.last_call, "name": name, "arguments": arguments}, stop=stop)

    def result(self, text="", **fields):
        return self.message("toolResult", toolCallId=self.last_call, content=[{"type": "text", "text": text}], **fields)
