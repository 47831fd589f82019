"""Scores recorded states through the daemon's macOS side: `python score_as_macos.py ../shared/score CASES...`.

The scorer revives each recording's agents as Linux processes. This rewrites their pid files as they are on a Mac, and
starts the daemon under `as_macos.py`, with the clock stepped by four seconds.
"""

import json
import runpy
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

AS_MACOS = Path(__file__).with_name("as_macos.py")


def to_darwin(home):
    starts = {}
    for path in [*home.glob(".claude/sessions/*.json"), *home.glob(".qwen/sessions/*.json")]:
        entry = json.loads(path.read_text())
        starts[entry["pid"]] = started = entry["startedAt"] / 1000 - 1
        if "pidNs" in entry:
            entry |= {"procStart": None, "pidNs": None}
        else:
            entry |= {"procStart": time.asctime(time.gmtime(started)), "pidDomain": "darwin"}
        path.write_text(json.dumps(entry))
    (home / "mac.json").write_text(json.dumps({"starts": starts, "step": 4}))


def adapt(scorer):
    revived = scorer["revived"]

    @contextmanager
    def revived_on_a_mac(home, truth):
        with revived(home, truth):
            to_darwin(home)
            yield

    def start(product):
        command = [product.bin / "python", AS_MACOS, product.bin / "agentbard", "--now", product.now]
        with product.log.open("a") as log:
            product.daemon = subprocess.Popen(command, env=product.env, stdout=log, stderr=log)

    scorer["revived"], scorer["Product"].start = revived_on_a_mac, start


if __name__ == "__main__":
    main = runpy.run_path(sys.argv.pop(1))["main"]
    adapt(main.__globals__)
    sys.exit(main())
