"""A smoke test in Firefox, through its Marionette protocol: Playwright drives only its own patched build."""

import json
import socket
import subprocess
from itertools import takewhile

import pytest

from tests.support.tools import require
from tests.support.world import wait_for
from tests.web.driving import long_session

PREFERENCES = {"marionette.port": 0, "network.dns.disabled": True, "network.captive-portal-service.enabled": False}


class Firefox:
    def __init__(self, stream):
        self._stream = stream
        self._receive()
        self.ask("NewSession")

    def ask(self, command, **arguments):
        message = json.dumps([0, 1, f"WebDriver:{command}", arguments]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert not error, error
        return result.get("value")

    def click(self, selector):
        self.expect(selector)
        [element] = self.ask("FindElement", using="css selector", value=selector).values()
        self.ask("ElementClick", id=element)

    def expect(self, selector, text=""):
        script = """const found = document.querySelector(arguments[0]);
            return found?.checkVisibility() && found.textContent.includes(arguments[1])"""
        wait_for(lambda: self.ask("ExecuteScript", script=script, args=[selector, text]), f"{text!r} in {selector}")

    def _receive(self):
        length = b"".join(takewhile(bytes.isdigit, iter(lambda: self._stream.read(1), b"")))
        return json.loads(self._stream.read(int(length)))


@pytest.fixture
def firefox(tmp_path):
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in PREFERENCES.items())
    (tmp_path / "user.js").write_text("".join(lines))
    command = [require("firefox-esr", "firefox"), "--headless", "--marionette", "--no-remote", "--profile", tmp_path]
    with subprocess.Popen(command, env={"HOME": str(tmp_path), "PATH": "/usr/bin:/bin"}) as process:
        try:
            record = tmp_path / "MarionetteActivePort"
            port = wait_for(lambda: record.exists() and record.read_text(), "Firefox to listen", timeout=120)
            with socket.create_connection(("127.0.0.1", int(port))) as connection, connection.makefile("rwb") as stream:
                yield Firefox(stream)
        finally:
            process.terminate()


def test_the_window_and_a_saved_page_work_in_firefox(world, bridge, firefox):
    session = long_session(world, 30, failing=(9,)).edit("/work/shop/cart.py").answer("Done.")
    world.start(session.now)
    world.ctl("graph", session.id, "-o", world.folder / "graph.html")
    for address in ((world.folder / "graph.html").as_uri(), bridge.url):
        firefox.ask("Navigate", url=address)
        firefox.click("#failed-next")
        firefox.expect("#details", "output 9")
        firefox.click("#canvas .fold .label")
        firefox.expect("#canvas", "step 2")
        for tab, text in (("timeline", "tools"), ("changes", "+b"), ("analysis", "Costs are estimates")):
            firefox.click(f"#tab-{tab}")
            firefox.expect(f"#{tab}", text)
    session.prompt("And again")
    firefox.expect("#requests", "And again")
    firefox.click("#tab-history")
    firefox.expect("#requests", "2 prompts")
    firefox.click("#tab-usage")
    firefox.expect("#charts", "claude-sonnet-4-5")
