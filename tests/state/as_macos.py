"""Makes Linux answer as macOS does, by the sources of XNU (`lf_getlock`) and psutil 7.2 (`_psosx.py`).

Run as a script, it starts the program that follows it: `python as_macos.py agentbard`. `mac.json` in the home can
then hold `step`, the seconds by which the clock has been set, and `starts`, the start times of some pids.
"""

import fcntl
import json
import os
import runpy
import struct
import sys
from pathlib import Path

import psutil

from agentbar.daemon.sources import processes
from agentbar.daemon.sources.system import macos

DARWIN_FLOCK = "qqihh"


def pretend(replace, settings):
    real_fcntl, real_create_time, booted = fcntl.fcntl, psutil.Process.create_time, psutil.boot_time()

    def setting(name, default):
        return json.loads(settings.read_text()).get(name, default) if settings.exists() else default

    def create_time(process):
        start = setting("starts", {}).get(str(process.pid)) or real_create_time(process)
        return start + abs(setting("step", 0))

    def darwin_fcntl(file, command, argument=0):
        if command != fcntl.F_GETLK:
            return real_fcntl(file, command, argument)
        assert real_fcntl(file, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY
        assert struct.unpack(DARWIN_FLOCK, argument) == (0, 0, 0, fcntl.F_WRLCK, os.SEEK_SET)
        inode = os.fstat(file.fileno()).st_ino
        for _, kind, _, _, pid, place, *_ in map(str.split, Path("/proc/locks").read_text().splitlines()):
            if place.endswith(f":{inode}") and (kind, int(pid)) != ("POSIX", os.getpid()):
                return struct.pack(DARWIN_FLOCK, 0, 0, int(pid) if kind == "POSIX" else -1, fcntl.F_WRLCK, 0)
        return struct.pack(DARWIN_FLOCK, 0, 0, 0, fcntl.F_UNLCK, 0)

    replace(processes, "PROC", Path("/no/proc"))
    replace(macos, "PLATFORM", "darwin")
    replace(fcntl, "fcntl", darwin_fcntl)
    replace(psutil, "boot_time", lambda: booted + setting("step", 0))
    replace(psutil.Process, "create_time", create_time)


if __name__ == "__main__":
    if sys.platform != "darwin":
        pretend(setattr, Path.home() / "mac.json")
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
