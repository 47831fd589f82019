"""Runs another reader on the same logs: with a clean environment, a home of its own and no network but loopback."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench.daemon import Figures

AGENT_FOLDERS = (".claude", ".codex", ".gemini", ".qwen")
KNOWN = {"agentsview": "AGENTSVIEW_NO_DAEMON=1 agentsview sync", "ccusage": "ccusage daily --offline --json"}
# The pid namespace ends whatever the peer leaves running.
_ISOLATED = ("unshare", "--map-root-user", "--net", "--pid", "--fork", "sh", "-c")
# A child's peak memory starts at its parent's, so a small process stands between the benchmark and the peer.
_METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss * 1024)
"""


def installed() -> dict[str, str]:
    return {name: command for name, command in KNOWN.items() if shutil.which(name)}


def measure(name: str, command: str, logs: Path) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        for agent in AGENT_FOLDERS:
            if (logs / agent).exists():
                subprocess.run(["cp", "-al", logs / agent, home], check=True)
        for label in ("first run", "second run"):
            started = time.perf_counter()
            meter = subprocess.run(
                [sys.executable, "-Sc", _METER, *_ISOLATED, f"ip link set lo up && {command}"],
                env={"HOME": folder, "PATH": os.environ["PATH"]},
                stdout=subprocess.PIPE,
                check=False,
            )
            if meter.returncode:
                raise SystemExit(f"{name} failed: {command}")
            wall, (cpu, peak) = time.perf_counter() - started, map(float, meter.stdout.split())
            yield f"{name}, {label}", f"{cpu:.1f} s CPU, {wall:.1f} s wall, {peak / 1e6:.0f} MB peak"
        own = [file for top in home.iterdir() if top.name not in AGENT_FOLDERS for file in top.rglob("*")]
        yield f"{name}, on disk", f"{sum(file.stat().st_size for file in own if file.is_file()) / 1e6:.0f} MB"
