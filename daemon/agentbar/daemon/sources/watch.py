"""Collects the system's hints that something changed. The index is right without them, only later."""

import logging
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

from agentbar.daemon.sources import files

log = logging.getLogger(__name__)

_INOTIFY_LOG = logging.getLogger("watchdog.observers.inotify")

MAX_HINTS = 10_000
_EVENTS: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileMovedEvent,
    events.FileDeletedEvent,
    events.DirCreatedEvent,
    events.DirMovedEvent,
    events.DirDeletedEvent,
    events.EventsLostEvent,
]


@dataclass
class Hints:
    files: set[str] = field(default_factory=set)
    folders: set[str] = field(default_factory=set)
    lost: bool = False
    gap: bool = False  # Part of what was watched no longer is.


@dataclass
class _Anchor:
    deep: bool
    identity: tuple[int, int] | None = None
    watch: ObservedWatch | None = None
    failure: str = ""


class _Handler(events.FileSystemEventHandler):
    """Reports paths under the folder's own name, since a watch has to be set on its target."""

    def __init__(self, watcher: "Watcher", folder: str, target: str) -> None:
        self._watcher, self._folder, self._target = watcher, folder, target

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        paths = (os.fsdecode(path) for path in (event.src_path, event.dest_path) if path)
        self._watcher.hint(event, [self._folder + path.removeprefix(self._target) for path in paths])


class _LimitListener(logging.Handler):
    """watchdog only logs that a new folder could not be watched."""

    def __init__(self, watcher: "Watcher") -> None:
        super().__init__(logging.WARNING)
        self._watcher = watcher

    def emit(self, record: logging.LogRecord) -> None:
        if str(record.msg).startswith("Unable to") and isinstance(record.args, tuple):
            self._watcher.note_gap(os.fsdecode(cast(bytes, record.args[0])))


class Watcher:
    def __init__(self, folders: dict[str, bool], enabled: bool, wake: Callable[[], None]) -> None:
        """`folders` says of each whether to watch the folders below it too."""
        self._anchors = {folder: _Anchor(deep) for folder, deep in folders.items()}
        self._wake = wake
        self._hints = Hints()
        self._lock = threading.Lock()
        self._observer = Observer() if enabled else None
        self._listener = _LimitListener(self)
        if self._observer:
            _INOTIFY_LOG.addHandler(self._listener)
            self._observer.start()

    def close(self) -> None:
        _INOTIFY_LOG.removeHandler(self._listener)
        if self._observer:
            self._observer.stop()
            self._observer.join()

    def take(self) -> Hints:
        with self._lock:
            hints, self._hints = self._hints, Hints()
        return hints

    def hint(self, event: events.FileSystemEvent, paths: list[str]) -> None:
        with self._lock:
            hints = self._hints
            if isinstance(event, events.EventsLostEvent) or len(hints.files) + len(hints.folders) >= MAX_HINTS:
                hints.lost = True
            else:
                (hints.folders if event.is_directory else hints.files).update(paths)
            if event.is_directory and isinstance(event, events.DirDeletedEvent) and paths[0] in self._anchors:
                self._anchors[paths[0]].identity = (0, 0)  # A new folder may get the same inode.
        self._wake()

    def note_gap(self, path: str) -> None:
        """A folder below a watched one goes unwatched."""
        for folder, anchor in self._anchors.items():
            if anchor.deep and Path(path).is_relative_to(os.path.realpath(folder)):
                anchor.failure = "inotify watch limit reached"
        with self._lock:
            self._hints.gap = True
        self._wake()

    def arm(self, retry: bool = False) -> list[str]:
        """Watch the folders that have appeared or been replaced, and return those and any that went."""
        changed = []
        for folder, anchor in self._anchors.items():
            identity = files.identity(folder)
            if identity != anchor.identity or (retry and anchor.failure):
                anchor.identity = identity
                self._schedule(folder, anchor)
                changed.append(folder)
        return changed

    def failures(self) -> dict[str, str]:
        return {folder: anchor.failure for folder, anchor in self._anchors.items() if anchor.failure}

    def covers(self, root: str = "") -> bool:
        """Whether every existing folder under a root is watched."""
        below = (anchor for folder, anchor in self._anchors.items() if f"{folder}/".startswith(f"{root}/"))
        return self._observer is not None and all(
            anchor.watch and not anchor.failure for anchor in below if anchor.identity
        )

    def _schedule(self, folder: str, anchor: _Anchor) -> None:
        if not self._observer:
            return
        if anchor.watch:
            try:
                self._observer.unschedule(anchor.watch)
            except (KeyError, OSError):
                log.debug("The watch on %r had already ended", folder)
        anchor.watch, anchor.failure = None, ""
        target = os.path.realpath(folder)
        if anchor.identity and not _is_windows_drive(target):
            handler = _Handler(self, folder, target)
            try:
                anchor.watch = self._observer.schedule(handler, target, recursive=anchor.deep, event_filter=_EVENTS)
            except OSError as error:
                anchor.failure = error.strerror or str(error)


def _is_windows_drive(folder: str) -> bool:
    """Under WSL2 a watch there is accepted, but hears nothing of what Windows programs write."""
    if "microsoft" not in os.uname().release.lower():
        return False
    import psutil

    mounts = [mount for mount in psutil.disk_partitions(all=True) if Path(folder).is_relative_to(mount.mountpoint)]
    return max(mounts, key=lambda mount: len(mount.mountpoint)).fstype in ("9p", "drvfs", "virtiofs")
