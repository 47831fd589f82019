"""Plays systemctl or launchctl: `stand_in.py FOLDER PROGRAM ARGUMENT...`.

It runs the real daemon as the installed file says, and with nothing of the caller's environment but HOME.
"""

import os
import plistlib
import shlex
import socket
import subprocess
import sys
from pathlib import Path

folder = Path(sys.argv[1])
pid_file, enabled = folder / "pid", folder / "enabled"


def daemon():
    import psutil  # Most calls do without it.

    try:
        process = psutil.Process(int(pid_file.read_text()))
        return None if process.status() == psutil.STATUS_ZOMBIE else process
    except (FileNotFoundError, psutil.NoSuchProcess):
        return None


def launch(command, environment):
    environment = {"HOME": os.environ["HOME"]} | environment
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(command, env=environment, cwd="/", stdout=quiet, stderr=quiet)
    pid_file.write_text(str(process.pid))
    return process


def start_unit():
    lines = Path(enabled.read_text()).read_text().replace("%%", "%").splitlines()
    unit = dict(line.split("=", 1) for line in lines if "=" in line)
    environment = dict(word.split("=", 1) for word in shlex.split(unit["Environment"]))
    address = folder / "notify"
    address.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify:
        notify.bind(str(address))
        notify.settimeout(0.05)
        process = launch(
            shlex.split(unit["ExecStart"].replace("$$", "$")), environment | {"NOTIFY_SOCKET": str(address)}
        )
        while process.poll() is None:
            try:
                if b"READY=1" in notify.recv(1024):
                    return
            except TimeoutError:
                continue
    sys.exit("Job for agentbar.service failed.")


def systemctl(arguments):
    match arguments:
        case ["--user", verb, *_, unit] if unit.endswith("agentbar-notify.service"):
            if verb == "restart":
                (folder / "agentbar.notify").touch()
            elif verb == "stop":
                (folder / "agentbar.notify").unlink()
        case ["--user", "enable", "--force", path]:
            enabled.write_text(path)
        case ["--user", "disable", "agentbar.service"]:
            enabled.unlink()
        case ["--user", "start", "agentbar.service"]:
            start_unit()
        case ["--user", "stop", "agentbar.service"]:
            if running := daemon():
                running.terminate()
        case ["--user", "is-active", "agentbar.service"]:
            sys.exit(0 if daemon() else 3)
        case ["--user", "show" | "reset-failed" | "daemon-reload", *_]:
            pass
        case _:
            sys.exit(f"Unknown command {arguments}")


def launchctl(arguments):
    """As in launchd, a job stays loaded for a moment after bootout, and cannot be loaded twice."""
    domain = f"gui/{os.getuid()}"
    loaded = folder / arguments[-1].removeprefix(f"{domain}/")
    match arguments:
        case ["bootstrap", target, path] if target == domain:
            job = plistlib.loads(Path(path).read_bytes())
            if (folder / job["Label"]).exists():
                sys.exit("Bootstrap failed: 5: Input/output error")
            (folder / job["Label"]).write_text("loaded")
            if job["Label"] == "agentbar.daemon":
                launch(job["ProgramArguments"], job["EnvironmentVariables"])
        case ["bootout", _] if loaded.exists():
            loaded.write_text("leaving")
            if loaded.name == "agentbar.daemon" and (running := daemon()):
                running.terminate()
        case ["print", _] if loaded.exists():
            if loaded.read_text() == "leaving":
                loaded.unlink()
        case ["list"]:
            running = daemon()
            print(f"PID\tStatus\tLabel\n7\t0\tother\n{running.pid if running else '-'}\t0\tagentbar.daemon")
        case ["print" | "enable", target] if arguments[0] == "enable" or target == domain:
            pass
        case _:
            sys.exit(f"Could not find service: {arguments}")


if (folder / "unreachable").exists():
    sys.exit("Failed to connect")
{"systemctl": systemctl, "launchctl": launchctl}[sys.argv[2]](sys.argv[3:])
