"""Which repository a working directory belongs to, from what logs say alone: the folder may be gone."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from posixpath import basename, dirname

from msgspec import Struct

# In the repository, as shop/.worktrees/2 and shop/.claude/worktrees/fix are, or beside it, as shop.worktrees/2 is.
_ATTACHED = re.compile(r"(?P<repository>.+?)(?:/\.[\w-]+[/-]|/\.|(?<!/)[.-])worktrees/[^/]+")
# In a tool's own folder, where the path holds no more than the repository's name.
_DETACHED = (
    re.compile(r"(?P<store>.*?/\.codex/worktrees)/[^/]+/(?P<name>[^/]+)"),
    re.compile(r"(?P<store>.*?/conductor/workspaces)/(?P<name>[^/]+)/[^/]+"),
    re.compile(r"(?P<store>(?:/root|/(?:home|Users)/[^/]+)/\.(?:[\w-]+[/-])?worktrees)/(?P<name>[^/]+)(?:/[^/]+)?"),
)
_HOME = re.compile(r"/?|/root|/tmp|/(?:home|Users)(?:/[^/]+)?")
_TRUNKS = ("main", "master")
_ANY_BRANCH = "*"


class Place(Struct, frozen=True):
    """What a log says of where a run worked."""

    directory: str
    stated: str = ""  # The main checkout.
    remote: str = ""
    branch: str = ""

    @classmethod
    def of(cls, directory: str, stated: str, remote: str, branch: str) -> "Place":
        """It keeps only what bears on the repository, so that a history has few places."""
        if branch == "HEAD":  # Also logged outside any repository.
            branch = ""
        elif branch and branch not in _TRUNKS and not (_neighbour(directory, branch) or _named_by(directory, branch)):
            branch = _ANY_BRANCH
        address = re.sub(r"^\w+://|[^/]*@|\.git/?$|/$", "", remote).replace(":", "/").casefold()
        return cls(directory, stated.rstrip("/"), address, branch)


class Checkout(Struct, frozen=True):
    top: str  # Of the working tree.
    repository: str
    name: str = ""  # The repository's, where `repository` is only a stand-in for it.


class Repositories:
    """Places shed light on one another: a folder within a known repository belongs to it."""

    def __init__(self, places: Collection[Place]) -> None:
        self._remotes: dict[str, set[str]] = defaultdict(set)  # Its keys are the folders known to be in a repository.
        self._neighbours: dict[str, str] = {}
        self._named: dict[str, set[str]] = defaultdict(set)
        self._on_trunk = {place.directory for place in places if place.branch in _TRUNKS}
        plain = [(place, own) for place in places if not (own := _on_its_own(place)).name]
        for place, own in plain:
            if (place.branch or place.remote or own.top != own.repository) and not _HOME.fullmatch(own.repository):
                self._remotes[own.repository].update(filter(None, [place.remote]))
            if neighbour := _neighbour(place.directory, place.branch):
                self._neighbours[place.directory] = max(neighbour, self._neighbours.get(place.directory, ""))
        for _, own in plain:
            self._named[basename(own.repository).casefold()].add(own.repository)

    def checkout(self, place: Place) -> Checkout:
        own = _on_its_own(place)
        if own.name:
            namesake = self._with_remote([place.remote]) or self._only_one_named(own.name, place.remote)
            return Checkout(own.top, self._outermost(namesake) if namesake else own.repository)
        root = self._outermost(own.repository)
        top = root if own.top == own.repository else own.top
        return Checkout(top, self._main_checkout(root, place.remote))

    def _outermost(self, folder: str) -> str:
        remotes = self._remotes.get(folder, ())
        around = (outer for outer in _ancestors(folder) if outer in self._remotes and self._agrees(outer, remotes))
        return min(around, key=len, default=folder)

    def _main_checkout(self, root: str, remote: str) -> str:
        """Of a worktree that was made by hand: it has the same remote, or is shop-tax, on a tax branch, beside shop."""
        remotes = self._remotes.get(root, set()) | {remote} - {""}
        if basename(root).casefold() in map(basename, remotes):
            return root
        neighbour = self._neighbours.get(root, "")
        is_known = neighbour in self._named.get(basename(neighbour).casefold(), ())
        if neighbour and is_known and root not in self._on_trunk and self._agrees(neighbour, remotes):
            return neighbour
        return self._with_remote(remotes) or root

    def _with_remote(self, remotes: Collection[str]) -> str:
        """The folder that has this remote, and its name."""
        named = ((folder, remote) for remote in remotes for folder in self._named.get(basename(remote), ()))
        fitting = sorted(folder for folder, remote in named if remote in self._remotes.get(folder, ()))
        return min(fitting, key=len, default="")

    def _only_one_named(self, name: str, remote: str) -> str:
        folders = [f for f in self._named.get(name.casefold(), ()) if self._agrees(f, [remote] if remote else [])]
        tops = [folder for folder in folders if self._outermost(folder) == folder]
        return tops[0] if len(tops) == 1 else ""

    def _agrees(self, folder: str, remotes: Collection[str]) -> bool:
        known = self._remotes.get(folder)
        return not (known and remotes and known.isdisjoint(remotes))


def split(path: str, repositories: Mapping[str, str]) -> tuple[str, str]:
    """A file's repository and its path within it, in any worktree. `repositories` go by their checkouts' tops."""
    worktree = _worktree(path.rpartition("/")[0])
    top = next((folder for folder in _ancestors(path) if folder in repositories), "")
    if worktree and not worktree.name and len(top) < len(worktree.top):
        return worktree.repository, path[len(worktree.top) + 1 :]
    return (repositories[top], path[len(top) + 1 :]) if top else ("", path)


def _on_its_own(place: Place) -> Checkout:
    directory, stated = place.directory, place.stated
    worktree = _named_by(directory, place.branch) or _worktree(directory)
    if not stated:
        return worktree or Checkout(directory, directory)
    top = worktree.top if worktree else stated if f"{directory}/".startswith(f"{stated}/") else directory
    main = _worktree(stated)
    return Checkout(top, main.repository, main.name) if main else Checkout(top, stated)


@lru_cache(maxsize=4_096)
def _worktree(directory: str) -> Checkout | None:
    if "work" not in directory:
        return None
    for layout in _DETACHED:
        if found := layout.match(directory):
            return Checkout(found[0], f"{found['store']}/{found['name']}", found["name"])
    found = _ATTACHED.match(directory)
    return Checkout(found[0], found["repository"]) if found and not _HOME.fullmatch(found["repository"]) else None


def _named_by(directory: str, branch: str) -> Checkout | None:
    """A worktree such as shop/.worktrees/feat/tax, which only its branch tells from a folder within one."""
    if "/" not in branch or not (worktree := _worktree(directory)):
        return None
    top = f"{dirname(worktree.top)}/{branch}"
    return Checkout(top, worktree.repository, worktree.name) if f"{directory}/".startswith(f"{top}/") else None


def _neighbour(directory: str, branch: str) -> str:
    """/work/shop, for /work/shop-tax on the branch feat/tax."""
    words, start = _slug(branch), directory.rfind("/") + 2
    cuts = (place for place in range(start, len(directory) - 1) if directory[place] in "-_.")
    return next((directory[:cut] for cut in cuts if words.endswith(_slug(directory[cut + 1 :]))), "")


def _slug(text: str) -> str:
    return "-" + re.sub(r"[\W_]+", "-", text).casefold()


def _ancestors(path: str) -> Iterator[str]:
    """The nearest first."""
    while path := path.rpartition("/")[0]:
        yield path
