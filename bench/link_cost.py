"""Times the indexing of a crowd of background launches with one prompt, the hardest case for linking.

Run it as `python -m bench.link_cost [LAUNCHES...]`.
"""

import resource
import sys
import tempfile
import time
from contextlib import closing
from itertools import product

from tests.support.claude import ClaudeSession
from tests.support.codex import Rollout
from tests.support.local import LocalIndex
from tests.support.world import World

PROMPT = "Review the latest commit."


KINDS = {
    "plain": 'codex exec "{prompt}"',
    "worktrees": 'codex exec -C {cwd} "{prompt}"',
    "scripts": './ask.sh "{prompt}"',
}


def write_crowd(world: World, launches: int, kind: str) -> None:
    """One launch every two seconds, and none of them over before the last. A script has no child until it ends."""
    parent, calls = ClaudeSession(world.home).prompt("Get many opinions."), []
    for number in range(launches):
        cwd = f"/work/tree-{number}" if kind == "worktrees" else "/work/shop"
        parent.bash(KINDS[kind].format(prompt=PROMPT, cwd=cwd), run_in_background=True).started()
        Rollout(parent.clock, cwd, headless=True).wait(1.5).prompt(PROMPT).wait(30).answer("OK").save(world)
        parent.result("Running in the background.", backgroundTaskId=parent.last_call)
        calls.append(parent.last_call)
    parent.wait(40)
    for call in calls if kind == "scripts" else ():
        parent.notify(call, call)


def main(sizes: list[int]) -> None:
    for launches, kind in product(sizes, KINDS):
        with tempfile.TemporaryDirectory(prefix="ab", dir="/tmp") as folder, closing(World(folder)) as world:
            write_crowd(world, launches, kind)
            with closing(LocalIndex(world.home, world.state)) as index:
                before = time.process_time()
                index.indexer.sync()
                seconds = time.process_time() - before
                (edges,) = index.indexer.db.execute("SELECT count(*) FROM edges").fetchone()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> (20 if sys.platform == "darwin" else 10)
        print(f"{launches} launches, {kind}: {edges} edges, {seconds:.2f} s of CPU, {peak} MB at most")


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [50, 500, 2000])
