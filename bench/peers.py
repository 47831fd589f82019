"""Runs another reader on the same logs: with a clean environment, a home of its own and no network but loopback."""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from bench.daemon import Figures

AGENT_FOLDERS = (".claude", ".codex", ".gemini", ".qwen")
KNOWN = {"agentsview": "AGENTSVIEW_NO_DAEMON=1 agentsview sync", "ccusage": "ccusage daily --offline --json"}
# The pid namespace ends whatever the peer leaves running.
_ISOLATED = ("unshare", "--map-root-user", "--net", "--pid", "--fork", "sh", "-c")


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
            peer = subprocess.Popen(
                [*_ISOLATED, f"ip link set lo up && {command}"],
                env={"HOME": folder, "PATH": os.environ["PATH"]},
                stdout=subprocess.DEVNULL,
            )
            _, status, usage = os.wait4(peer.pid, 0)
            if status:
                raise SystemExit(f"{name} failed: {command}")
            cpu, wall, peak = usage.ru_utime + usage.ru_stime, time.perf_counter() - started, usage.ru_maxrss * 1024
            yield f"{name}, {label}", f"{cpu:.1f} s CPU, {wall:.1f} s wall, {peak / 1e6:.0f} MB peak"
        own = [file for top in home.iterdir() if top.name not in AGENT_FOLDERS for file in top.rglob("*")]
        yield f"{name}, on disk", f"{sum(file.stat().st_size for file in own if file.is_file()) / 1e6:.0f} MB"
