"""`make bench`: measures the daemon on a generated history."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

import click

from bench import floor as own_floor
from bench import peers
from bench.daemon import Bench, Figures
from bench.history import History
from tests.support.world import World


@click.command()
@click.option("--gigabytes", default=1.0, show_default=True, help="The size of the history to generate.")
@click.option("--files", type=int, help="Generate this many one-prompt sessions instead.")
@click.option("--home", type=click.Path(exists=True, path_type=Path), help="Use a copy of this generated home instead.")
@click.option(
    "--floor",
    type=click.Path(exists=True),
    help="Another floor: a script that decodes HOME and prints its CPU seconds.",
)
@click.option(
    "--peer",
    "commands",
    multiple=True,
    metavar="NAME=COMMAND",
    help="Another reader to run (Linux). agentsview and ccusage run if they are on PATH.",
)
@click.option("--seconds", default=60.0, show_default=True, help="How long agents write. Idling takes twice that.")
@click.option("--soak", default=0.0, metavar="MINUTES", help="Then follow memory under steady appends and subscribers.")
def main(
    gigabytes: float,
    files: int | None,
    home: Path | None,
    floor: str | None,
    commands: list[str],
    seconds: float,
    soak: float,
) -> None:
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, closing(World(folder)) as world:
        history = History(world.home)
        if home:
            shutil.copytree(home, world.home, dirs_exist_ok=True)
        elif files:
            history.scatter(files)
        else:
            history.fill(gigabytes * 1e9)
        os.sync()  # Or the daemon's checkpoints queue behind the writing of this history.
        bench = Bench(world, seconds)
        show(bench.cold_while_used())
        shutil.rmtree(world.state)
        middle = statistics.median(_floor(floor, world.home) for _ in range(3))
        show(bench.cold())
        show(iter([("Cold CPU over the decoding floor", f"{bench.cold_cpu / middle:.1f}x of {middle:.2f} s")]))
        show(_totals(world, history.truth))
        show(bench.queries(history.words))
        for figures in (bench.command_line, bench.idle, bench.live, bench.restart):
            show(figures())
        if soak:
            show(bench.soak(soak * 60))
        world.stop()
        for name, command in (peers.installed() | dict(peer.split("=", 1) for peer in commands)).items():
            show(peers.measure(name, command, world.home))


def show(figures: Figures) -> None:
    for name, value in figures:
        click.echo(f"{name:<56}{value}")


def _floor(script: str | None, home: Path) -> float:
    if script is None:
        return own_floor.cpu_seconds(home)
    return float(subprocess.run([sys.executable, script, home], capture_output=True, check=True).stdout)


def _totals(world: World, truth: Counter[str]) -> Figures:
    analysis, work = world.client.analyze(), world.client.status().work
    totals, tokens = analysis.totals, analysis.totals.tokens
    found = {"runs": totals.run_count, "edges": analysis.health.edge_count, "output": tokens.output}
    if truth and found != {name: truth[name] for name in found}:
        raise SystemExit(f"The index holds {found}, but {dict(truth)} was written.")
    yield "Read", f"{work.bytes_read / 1e6:,.0f} MB, {work.lines_read:,} records"
    yield "Found", f"{found['runs']:,} runs, {found['edges']:,} edges{', all as written' * bool(truth)}"
    yield (
        "Tokens: input, cache read, cache write, output",
        f"{tokens.input}, {tokens.cache_read}, {tokens.cache_write}, {tokens.output}",
    )


if __name__ == "__main__":
    main(prog_name="python -m bench")
