"""Times the indexing of a crowd of background launches with one prompt, the hardest case for linking.

Run it as `python -m bench.link_cost [LAUNCHES...]`.
"""

import resource
import sys
import tempfile
import time
from contextlib import closing

from tests.support.claude import ClaudeSession
from tests.support.codex import Rollout
from tests.support.local import LocalIndex
from tests.support.world import World

PROMPT = "Review the latest commit."


def write_crowd(world: World, launches: int) -> None:
    """One launch every two seconds, and none of them over."""
    parent = ClaudeSession(world.home).prompt("Get many opinions.")
    for _ in range(launches):
        parent.bash(f'codex exec "{PROMPT}"', run_in_background=True).started()
        Rollout(parent.clock, headless=True).wait(1.5).prompt(PROMPT).wait(30).answer("OK").save(world)
        parent.result("Running in the background.", backgroundTaskId=parent.last_call)


def main(sizes: list[int]) -> None:
    for launches in sizes:
        with tempfile.TemporaryDirectory(prefix="ab", dir="/tmp") as folder, closing(World(folder)) as world:
            write_crowd(world, launches)
            with closing(LocalIndex(world.home, world.state)) as index:
                before = time.process_time()
                index.indexer.sync()
                seconds = time.process_time() - before
                (edges,) = index.indexer.db.execute("SELECT count(*) FROM edges").fetchone()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> (20 if sys.platform == "darwin" else 10)
        print(f"{launches} launches: {edges} edges, {seconds:.2f} s of CPU, {peak} MB at most")


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [50, 500, 2000])
