"""Invents a day on which ten agents launch others while people start sessions of their own, and knows who did what.

Times are seconds since the day began. Nothing here knows how the linker works.
"""

import json
import random
import uuid
from dataclasses import dataclass, field

HOURS = 8
AGENTS = 10
PEOPLES_SESSIONS = 400
DIRECTORIES = ("/work/shop", "/work/billing", "/work/site")
PROVIDERS = ("claude", "codex")
REPEATED_PROMPT_SHARE = 0.4
GENERIC_ANSWER_SHARE = 0.2
NESTING_SHARE = 0.08
HOOK_SHARE = 0.25  # Of a Claude agent's turns.
PEOPLES_REVIEW_SHARE = 0.15  # Of their headless Codex sessions.
LOST_OUTER_THREAD_SHARE = 0.3
SLOW_SCRIPT_SHARE = 0.2  # These go on working after their agent has ended.

STOCK_PROMPTS = (
    "Review the latest commit.",
    "Review the uncommitted changes for bugs.",
    "Run the tests and fix what fails.",
    "Write a commit message for the staged changes.",
    "Check the README against the code.",
    "continue",
)
STOCK_ANSWERS = ("OK", "Done.", "LGTM", "No issues found.", "All tests passed.")
TASKS = ("Explain", "Simplify", "Find races in", "Add tests for", "Document", "Profile", "Check error handling in")
MODULES = ("cart", "tax", "invoice", "login", "search", "mailer", "export", "stock", "refund", "report")
SILENT_SCRIPTS = {  # Each starts this agent, with this prompt or with a new one every time.
    "./scripts/triage.sh": ("claude", "Sort the open bugs by how many people they affect."),
    "npm run --silent changelog": ("codex", "Bring the changelog up to date with the last commits."),
    "python tools/next_task.py": ("codex", ""),
    "devtool fix": ("claude", ""),
}
REVIEW_PROMPT = "Review the current code changes and provide prioritized findings."
FINDINGS = ("swallows an error", "rounds too early", "has no test", "repeats a query", "leaks a handle")


@dataclass
class Call:
    at: float
    command: str
    ended: float
    output: str
    failed: bool = False
    background: bool = False
    started: float = 0  # After any wait for approval.


@dataclass
class Run:
    provider: str
    session: str
    number: int
    directory: str
    headless: bool
    start: float
    prompt: str
    answer: str
    end: float
    calls: list[Call] = field(default_factory=list)
    parent: "Run | None" = None
    form: str = ""
    hook: Call | None = None  # Fires when it has answered.
    reviews_for: str = ""  # The session whose review thread it is.


class Day:
    def __init__(self, seed: int, hours: float = HOURS) -> None:
        self.random = random.Random(seed)
        self.runs: list[Run] = []
        self.launches = 0
        self._resumable: dict[str, Run] = {}
        for agent in range(AGENTS):
            self._agent(PROVIDERS[agent % 2], DIRECTORIES[agent % 3], hours * 3600)
        for _ in range(round(PEOPLES_SESSIONS * hours / HOURS)):
            provider, directory = self.random.choice(PROVIDERS), self.random.choice(DIRECTORIES)
            start = self.random.uniform(0, hours * 3600)
            run = self._run(provider, directory, start, self._prompt(), headless=self.random.random() < 0.6)
            if run.headless and provider == "codex" and self.random.random() < PEOPLES_REVIEW_SHARE:
                self._as_review(run)

    def _agent(self, provider: str, directory: str, length: float) -> None:
        now, run = self.random.uniform(0, 60), None
        while now < length:
            run = self._run(provider, directory, now, self._prompt(), headless=False, after=run)
            for _ in range(self.random.randint(1, 6)):
                now = self._act(run, now + self.random.uniform(2, 10) + self.random.expovariate(1 / 60))
            now = run.end = now + 5
            if provider == "claude" and self.random.random() < HOOK_SHARE:
                run.hook = self._hook(run)
                now = run.hook.ended
            now += 5 + self.random.expovariate(1 / 120)

    def _session_id(self) -> str:
        return str(uuid.UUID(int=self.random.getrandbits(128), version=4))

    def _prompt(self) -> str:
        if self.random.random() < REPEATED_PROMPT_SHARE:
            return self.random.choice(STOCK_PROMPTS)
        task, module = self.random.choice(TASKS), self.random.choice(MODULES)
        return f"{task} src/{module}.py near line {self.random.randint(1, 200)}."

    def _answer(self) -> str:
        if self.random.random() < GENERIC_ANSWER_SHARE:
            return self.random.choice(STOCK_ANSWERS)
        module, finding = self.random.choice(MODULES), self.random.choice(FINDINGS)
        return f'I read the code.\nThe "{module}" module {finding} at line {self.random.randint(1, 400)}.'

    def _run(
        self, provider: str, directory: str, start: float, prompt: str, headless: bool = True, after: Run | None = None
    ) -> Run:
        session = after.session if after else self._session_id()
        number = after.number + 1 if after else 0
        end = start + 2 + self.random.lognormvariate(3.5, 0.9)
        self.runs.append(Run(provider, session, number, directory, headless, start, prompt, self._answer(), end))
        return self.runs[-1]

    def _child(
        self, parent: Run, target: str, at: float, prompt: str, directory: str = "", after: Run | None = None
    ) -> Run:
        start = at + self.random.uniform(0.2, 5)
        child = self._run(target, directory or parent.directory, start, prompt, after=after)
        child.parent, child.form = parent, self._form
        if prompt != REVIEW_PROMPT and self.random.random() < NESTING_SHARE:
            child.end = self._act(child, start + self.random.uniform(3, 20)) + 4
            self._form = child.form
        return child

    def _act(self, parent: Run, at: float) -> float:
        """Make one call, and return when the parent can go on."""
        self._form = form = self.random.choices(list(FORMS), [weight for weight, _ in FORMS.values()])[0]
        self.launches += form not in ("tests", "other work", "listing")
        waited = self.random.expovariate(1 / 60) if not parent.headless and self.random.random() < 0.15 else 0
        call = FORMS[form][1](self, parent, self.random.choice(PROVIDERS), at + waited)
        call.at, call.started = at, 0 if call.failed else at + waited
        call.ended += self.random.uniform(0.05, 1.5)
        parent.calls.append(call)
        return at + waited + 1 if call.background else call.ended

    def _plain(self, parent: Run, target: str, at: float) -> Call:
        child = self._child(parent, target, at, self._prompt())
        self._resumable[parent.session] = child
        relayed = "".join(f"exec {call.command}\n{call.output}\n" for call in child.calls)
        if target == "codex":
            output = f"session id: {child.session}\n--------\nuser\n{child.prompt}\n{relayed}codex\n{child.answer}"
            return Call(at, _command(target, child.prompt), child.end, output)
        output = json.dumps({"type": "result", "result": child.answer, "session_id": child.session})
        return Call(at, _command(target, child.prompt) + " --output-format json", child.end, output)

    def _quiet(self, parent: Run, target: str, at: float) -> Call:
        child = self._child(parent, target, at, self._prompt())
        return Call(at, _command(target, child.prompt) + " 2>/dev/null", child.end, child.answer)

    def _tailed(self, parent: Run, target: str, at: float) -> Call:
        child = self._child(parent, target, at, self._prompt())
        return Call(at, _command(target, child.prompt) + " 2>&1 | tail -1", child.end, child.answer.splitlines()[-1])

    def _discarded(self, parent: Run, target: str, at: float) -> Call:
        child = self._child(parent, target, at, self._prompt())
        return Call(at, _command(target, child.prompt) + " > out.txt 2>&1", child.end, "")

    def _from_file(self, parent: Run, target: str, at: float) -> Call:
        child = self._child(parent, target, at, self._prompt())
        shown = self.random.random() < 0.7
        command = _command(target, "$(cat task.md)") + (" 2>/dev/null" if shown else " > out.txt 2>&1")
        return Call(at, command, child.end, child.answer if shown else "")

    def _loop(self, parent: Run, target: str, at: float) -> Call:
        task, modules = self.random.choice(TASKS), self.random.sample(MODULES, self.random.randint(2, 5))
        answers = []
        for module in modules:
            child = self._child(parent, target, at, f"{task} src/{module}.py")
            at = child.end
            answers.append(child.answer)
        command = f"for m in {' '.join(modules)}; do {_command(target, f'{task} src/$m.py')} 2>/dev/null; done"
        return Call(at, command, at, "\n".join(answers))

    def _parallel(self, parent: Run, target: str, at: float) -> Call:
        children = [self._child(parent, target, at, self._prompt()) for _ in range(self.random.randint(2, 4))]
        lines = [f"{_command(target, child.prompt)} > out{n}.txt 2>&1 &" for n, child in enumerate(children)]
        return Call(at, "\n".join([*lines, "wait"]), max(child.end for child in children), "")

    def _detached(self, parent: Run, target: str, at: float) -> Call:
        prompt = self._prompt()
        if self.random.random() < 0.95:  # The rest die before they write a log.
            self._child(parent, target, at, prompt)
        return Call(at, f"nohup {_command(target, prompt)} > out.txt 2>&1 &", at, "")

    def _background(self, parent: Run, target: str, at: float) -> Call:
        call = self._discarded(parent, target, at)
        call.background = parent.provider == "claude" and not parent.headless
        return call

    def _slow(self, parent: Run, target: str, at: float) -> Call:
        call = self._quiet(parent, target, at + self.random.uniform(20, 240))
        call.command = "make build > /dev/null && " + call.command
        return call

    def _elsewhere(self, parent: Run, target: str, at: float) -> Call:
        child = self._child(parent, target, at, self._prompt(), self.random.choice(DIRECTORIES))
        command = f"cd {child.directory} && {_command(target, child.prompt)} 2>/dev/null"
        return Call(at, command, child.end, child.answer)

    def _resumed(self, parent: Run, target: str, at: float) -> Call:
        last = self._resumable.pop(parent.session, None)
        if last is None:
            return self._plain(parent, target, at)
        child = self._child(parent, last.provider, at, self._prompt(), after=last)
        by_id = self.random.random() < 0.5
        flags = {
            "claude": f"--resume {last.session}" if by_id else "--continue",
            "codex": f"resume {last.session if by_id else '--last'}",
        }[last.provider]
        return Call(at, _command(last.provider, child.prompt, flags) + " 2>/dev/null", child.end, child.answer)

    def _script(self, parent: Run, target: str, at: float) -> Call:
        call = self.random.choice([self._plain, self._quiet])(parent, target, at)
        call.command = self.random.choice(["./scripts/review.sh", "python tools/ask.py", "make review"])
        return call

    def _silent_script(self, parent: Run, _target: str, at: float) -> Call:
        command = self.random.choice(list(SILENT_SCRIPTS))
        target, prompt = SILENT_SCRIPTS[command]
        child = self._child(parent, target, at + self.random.uniform(0, 3), prompt or self._prompt())
        afterwards = self.random.uniform(2, 30) if self.random.random() < SLOW_SCRIPT_SHARE else 0
        return Call(at, command, child.end + afterwards, self.random.choice(["", "done"]))

    def _silent_panel(self, parent: Run, _target: str, at: float) -> Call:
        prompt = self._prompt()
        children = [self._child(parent, target, at, prompt) for target in PROVIDERS]
        return Call(at, "./scripts/panel.sh", max(child.end for child in children), "Wrote 2 opinions.")

    def _review(self, parent: Run, _target: str, at: float) -> Call:
        child = self._child(parent, "codex", at, REVIEW_PROMPT)
        announced = self._as_review(child)
        ending, output = self.random.choice(
            [("", f"session id: {announced}\n{child.answer}"), (" 2>/dev/null", child.answer), (" > r.md 2>&1", "")]
        )
        return Call(at, f"codex exec review --uncommitted{ending}", child.end, output)

    def _as_review(self, run: Run) -> str:
        """Gives the id of the outer thread. Where that has no log, the run is the review thread itself."""
        if self.random.random() < LOST_OUTER_THREAD_SHARE:
            run.prompt, run.reviews_for = REVIEW_PROMPT, self._session_id()
            return run.reviews_for
        thread = self._run("codex", run.directory, run.start + 0.3, REVIEW_PROMPT)
        thread.end, thread.answer, thread.reviews_for = run.end - 0.1, run.answer, run.session
        thread.parent, thread.form, run.prompt = run, "review thread", "Review current changes"
        return run.session

    def _hook(self, parent: Run) -> Call:
        self._form, at = "hook", parent.end + 0.1
        self.launches += 1
        child = self._child(parent, "codex", at, "Review what was just changed in this repository.")
        command = self.random.choice([_command("codex", child.prompt), ".claude/hooks/review.sh"])
        return Call(at, command, child.end + self.random.uniform(0.05, 1.5), "")

    def _other_work(self, parent: Run, _target: str, at: float) -> Call:
        """It looks like a silent script, but starts no agent."""
        command = self.random.choice(["./scripts/migrate.sh", "python tools/import_prices.py", "devtool sync"])
        return Call(at, command, at + self.random.uniform(5, 120), self.random.choice(["", "done"]))

    def _refused(self, parent: Run, target: str, at: float) -> Call:
        ended = at + self.random.expovariate(1 / 40)
        return Call(at, _command(target, self._prompt()), ended, "The user rejected this command.", failed=True)

    def _traceless(self, parent: Run, target: str, at: float) -> Call:
        flag = {"claude": "--no-session-persistence", "codex": "--ephemeral"}[target]
        return Call(at, _command(target, self._prompt(), flag), at + self.random.uniform(5, 90), self._answer())

    def _tests(self, parent: Run, target: str, at: float) -> Call:
        output = self.random.choice(["All tests passed.", "OK", "....F\n1 failed, 4 passed"])
        return Call(at, "./scripts/test.sh", at + self.random.uniform(5, 120), output)

    def _listing(self, parent: Run, target: str, at: float) -> Call:
        person = self._run(target, parent.directory, at + 5, self._prompt())
        return Call(at, "sleep 30; ls -t logs/agents | head", at + 30, f"{person.session}.jsonl")


FORMS = {
    "id printed": (18, Day._plain),
    "answer printed": (18, Day._quiet),
    "cut by tail": (4, Day._tailed),
    "output discarded": (10, Day._discarded),
    "prompt from a file": (7, Day._from_file),
    "loop": (3, Day._loop),
    "parallel": (3, Day._parallel),
    "detached": (7, Day._detached),
    "background": (5, Day._background),
    "slow start": (4, Day._slow),
    "other directory": (4, Day._elsewhere),
    "resumed": (5, Day._resumed),
    "hidden in a script": (5, Day._script),
    "silent script": (6, Day._silent_script),
    "silent script with two agents": (1, Day._silent_panel),
    "review": (4, Day._review),
    "refused": (3, Day._refused),
    "traceless": (2, Day._traceless),
    "tests": (10, Day._tests),
    "other work": (6, Day._other_work),
    "listing": (2, Day._listing),
}
"""How often each kind of call is made."""


def _command(target: str, prompt: str, flags: str = "") -> str:
    return " ".join(filter(None, ({"claude": "claude -p", "codex": "codex exec"}[target], flags, f'"{prompt}"')))
