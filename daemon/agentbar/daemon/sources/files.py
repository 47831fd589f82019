"""Opens the agents' files: for reading only, and only if they are regular files."""

import errno
import os
import stat
from pathlib import Path
from typing import BinaryIO

MAX_SMALL_BYTES = 4 << 20


class TooLargeError(OSError):
    """The file is past a stated limit."""


def open_regular(path: str | Path, buffering: int = -1) -> BinaryIO:
    """Never blocks on a FIFO."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(errno.EINVAL, "not a regular file")
    return open(descriptor, "rb", buffering=buffering)


def read_whole(path: str | Path, limit: int) -> bytes:
    with open_regular(path) as file:
        size = os.fstat(file.fileno()).st_size
        if size > limit:
            raise TooLargeError(errno.EFBIG, f"larger than the limit of {limit >> 20} MiB")
        return file.read(size)


def read_small(path: str | Path) -> bytes:
    """A pid file or other companion; empty if it is missing or unusable."""
    try:
        return read_whole(path, MAX_SMALL_BYTES)
    except OSError:
        return b""


def stamp(path: str) -> tuple[str, int, float]:
    """A text that changes whenever the file does, its size and its time. The text is empty if it is not there."""
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return "", 0, 0
    except OSError as error:
        return f"error {error.errno};", 0, 0
    return stamp_of(status), status.st_size, status.st_mtime


def stamp_of(status: os.stat_result) -> str:
    # The inode comes first, where the index reads it.
    # The change time also shows a rewrite that kept the size and restored the modification time.
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns};"


def identity(path: str | os.PathLike[str]) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino
