"""A home with the real indexer on it, and short ways to write a call and the runs around it."""

from datetime import timedelta
from typing import NamedTuple

from agentbar.daemon.derive.links.reasons import explain_run
from tests.support.claude import ClaudeSession
from tests.support.codex import Rollout
from tests.support.local import LocalIndex

PROMPT = "Review the latest commit."
ANSWER = "The commit forgets to round the tax on refunds."


class Edge(NamedTuple):
    parent: str
    confidence: str
    evidence: str


class Stage:
    """Times are seconds after the latest `call` began."""

    def __init__(self, world):
        self.world, self.index = world, LocalIndex(world.home, world.state)
        self.parent = ClaudeSession(world.home).prompt("Get on with it.")
        self.began = self.parent.clock

    def at(self, seconds):
        return self.began + timedelta(seconds=seconds)

    def call(self, command, **arguments):
        self.began = self.parent.bash(command, **arguments).started().clock

    def write(self, name, text):
        path = f"/work/shop/{name}"
        outcome = {"type": "create", "filePath": path, "content": text, "structuredPatch": []}
        self.parent.call("Write", file_path=path, content=text).result("File created.", **outcome)

    def returns(self, seconds, output="", **options):
        self.parent.clock = self.at(seconds - 1)  # A record adds a second.
        self.parent.result(output, **options)

    def codex(self, start, end=None, prompt=PROMPT, answer=ANSWER, cwd="/work/shop", headless=True, **meta):
        rollout = Rollout(self.at(start), cwd, headless=headless, **meta).prompt(prompt)
        if end:
            rollout.clock = self.at(end)
            rollout.answer(answer)
        return rollout.save(self.world).id

    def claude(self, start, end, prompt=PROMPT, answer=ANSWER):
        session = ClaudeSession(self.world.home, start=self.at(start - 1), headless=True).prompt(prompt)
        session.clock = self.at(end - 1)
        return session.answer(answer).id

    def edges(self):
        """By the child's session, with the parent's."""
        self.index.indexer.sync()
        rows = self.index.indexer.db.execute(
            """SELECT c.session_id, p.session_id, confidence, evidence FROM edges
            JOIN runs c ON c.id = child_run_id JOIN runs p ON p.id = parent_run_id"""
        )
        return {child: Edge(*edge) for child, *edge in rows}

    def children(self):
        """The parent's, with the evidence for each."""
        return {child: edge.evidence for child, edge in self.edges().items() if edge.parent == self.parent.id}

    def reasons(self, session_id):
        """Why each rival lost."""
        db = self.index.indexer.db
        (run_id,) = db.execute("SELECT id FROM runs WHERE session_id = ?", (session_id,)).fetchone()
        return " ".join(rival.reason for rival in explain_run(db, run_id).rivals)
