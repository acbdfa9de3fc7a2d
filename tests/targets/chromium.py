"""Drives headless Chromium by its DevTools protocol, over pipes."""

import base64
import json
import os
import select
import subprocess
from pathlib import Path
from typing import Any

PATIENCE_SECONDS = 60
FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    # Containers seldom allow the sandbox, and the browser can reach no host but this one.
    "--no-sandbox",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-dev-shm-usage",
    "--disable-gpu",
]


class Chromium:
    """One tab."""

    def __init__(self, profile: Path) -> None:
        # The protocol's pipes must be the descriptors 3 and 4.
        shell = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh"]
        command = [*shell, "chromium", *FLAGS, f"--user-data-dir={profile}"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.process.stdin
        assert self.process.stdout
        self.writing, self.reading = self.process.stdin.fileno(), self.process.stdout.fileno()
        self.unread = b""
        self.events: list[dict[str, Any]] = []
        self.address: dict[str, str] = {}
        tab = self.send("Target.createTarget", url="about:blank")
        self.address = self.send("Target.attachToTarget", **tab, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.send(f"{domain}.enable")

    def close(self) -> None:
        """Chromium ends when its pipe does."""
        try:
            self.process.communicate(timeout=PATIENCE_SECONDS)
        finally:
            self.process.kill()

    def receive(self) -> Any:
        while b"\0" not in self.unread:
            assert select.select([self.reading], [], [], PATIENCE_SECONDS)[0], "Chromium does not answer"
            more = os.read(self.reading, 1 << 16)
            assert more, "Chromium has ended"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def send(self, method: str, **parameters: object) -> Any:
        os.write(
            self.writing, json.dumps({"id": 1, "method": method, "params": parameters, **self.address}).encode() + b"\0"
        )
        while "id" not in (reply := self.receive()):
            pass
        assert "result" in reply, reply
        return reply["result"]

    def evaluate(self, expression: str) -> Any:
        reply = self.send("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def visit(self, url: str) -> None:
        self.events.clear()
        self.send("Page.navigate", url=url)
        while not self.reported("Page.loadEventFired"):
            self.receive()

    def reported(self, *methods: str) -> list[Any]:
        return [event["params"] for event in self.events if event["method"] in methods]

    def console(self) -> list[Any]:
        return self.reported("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded")

    def drag_mouse(self, points: list[tuple[float, float]]) -> None:
        steps = [("mousePressed", points[0]), *(("mouseMoved", each) for each in points), ("mouseReleased", points[-1])]
        for kind, (x, y) in steps:
            self.send("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def drag_finger(self, points: list[tuple[float, float]]) -> None:
        for i, (x, y) in enumerate(points):
            self.send(
                "Input.dispatchTouchEvent", type="touchMove" if i else "touchStart", touchPoints=[{"x": x, "y": y}]
            )
        self.send("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])

    def save_screenshot(self, file: Path) -> None:
        file.write_bytes(base64.b64decode(self.send("Page.captureScreenshot")["data"]))
