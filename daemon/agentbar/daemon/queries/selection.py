"""A filter on runs, as SQL and as a test of one run."""

from msgspec import Struct

from agentbar.daemon.model import Run, State
from agentbar.daemon.store.sql import ANY_OF, array


class Selection(Struct, frozen=True):
    providers: tuple[str, ...] = ()
    project: str = ""  # An absolute directory, or the name of a folder anywhere in the path.
    text: str = ""
    request_id: str = ""
    among: tuple[str, ...] | None = None  # The only requests that can be in one of `states`.
    since: int = 0
    until: int = 0
    states: frozenset[State] = frozenset()  # Depends on the clock, so it is no part of the SQL.

    def sql(self, times: bool = True) -> tuple[str, list[object]]:
        """A condition on the table `runs`."""
        terms: list[tuple[str, tuple[object, ...]]] = [("1", ())]
        if self.providers:
            terms.append((f"+runs.provider IN ({', '.join('?' * len(self.providers))})", self.providers))
        if self.project:
            found = "= 1" if self.project.startswith("/") else "> 0"
            terms.append((f"instr(runs.directory || '/', ?) {found}", (self._folder(),)))
        for word in self.text.casefold().split():
            prompt = "(SELECT prompt FROM copies WHERE copies.id = runs.copy_id)"
            terms.append((f"instr(casefold(runs.title || ' ' || {prompt}), ?)", (word,)))
        if self.request_id:
            terms.append(("runs.request_id = ?", (self.request_id,)))
        if self.among is not None:
            terms.append((f"runs.request_id {ANY_OF}", (array(self.among),)))
        if times and self.since:
            terms.append(("runs.last_at >= ?", (self.since,)))
        if times and self.until:
            terms.append(("runs.started_at < ?", (self.until,)))
        return " AND ".join(term for term, _ in terms), [value for _, values in terms for value in values]

    def admits(self, run: Run) -> bool:
        """The same test as `sql(times=False)`, on the prompt's opening."""
        place = f"{run.directory}/".find(self._folder()) if self.project else 0
        return (
            (not self.providers or run.provider in self.providers)
            and (place == 0 or (place > 0 and not self.project.startswith("/")))
            and all(word in f"{run.title} {run.prompt}".casefold() for word in self.text.casefold().split())
            and self.request_id in ("", run.request_id)
        )

    def _folder(self) -> str:
        name = self.project.strip("/")
        return f"/{name}/" if name else "/"
