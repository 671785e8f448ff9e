"""Firefox, for use inside a `Network`. Playwright drives only a build of its own.

This speaks Marionette, which is built in: WebDriver's commands as `LENGTH:JSON` over a socket.
"""

import json
import socket
import subprocess
from contextlib import contextmanager

from tests.service.harness import need, until

PORT = 2828


class Firefox:
    def __init__(self, stream):
        self._stream = stream
        self._read()  # its greeting
        self.call("NewSession", timeouts={"implicit": 60_000})

    def _read(self):
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))

    def call(self, command, **parameters):
        message = json.dumps([0, 0, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._read()
        assert not error, error
        return result.get("value")

    def run(self, script):
        return self.call("ExecuteScript", script=script, args=[])

    def find(self, selector):
        """The element's id, once it is there."""
        (found,) = self.call("FindElement", using="css selector", value=selector).values()
        return found

    def click(self, selector):
        self.call("ElementClick", id=self.find(selector))


@contextmanager
def firefox(profile):
    profile.mkdir()
    command = [need("firefox-esr"), "--headless", "--marionette", "--profile", profile]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process, socket.socket() as link:
        try:
            until(lambda: not link.connect_ex(("127.0.0.1", PORT)), 120)
            yield Firefox(link.makefile("rwb"))
        finally:
            process.terminate()
