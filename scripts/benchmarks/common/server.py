"""`inforeg serve` on loopback, and a client of it."""

import http.client
import json
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Thread
from typing import Any
from urllib.parse import urlencode

from .measure import THREADS, Bench, started

# The server closes a connection that has been idle for 10 seconds.
IDLE_SECONDS = 5

Point = dict[str, Any]


@dataclass
class Client:
    connection: http.client.HTTPConnection
    token: str
    process: int
    last_used: float = 0

    def fetch(self, route: str, body: object = None, **query: object) -> bytes:
        if time.monotonic() - self.last_used > IDLE_SECONDS:
            self.connection.close()
        path = f"/api/{route}?{urlencode(query)}"
        headers = {"Authorization": f"Bearer {self.token}"}
        self.connection.request("POST" if body else "GET", path, json.dumps(body).encode() if body else None, headers)
        response = self.connection.getresponse()
        answer = response.read()
        self.last_used = time.monotonic()
        if response.status >= 300:
            raise RuntimeError(f"{path}: {answer.decode()}")
        return answer

    def ask(self, route: str, body: object = None, **query: object) -> Any:
        return json.loads(self.fetch(route, body, **query))

    def label(self, point: Point) -> None:
        self.ask("labels", [{"id": point["id"], "label": point["label"]}])

    def settle(self) -> None:
        while (status := self.ask("status"))["solving"]:
            if status["problem"]:
                raise RuntimeError(status["problem"])
            time.sleep(0.02)

    def heap(self) -> int:
        return int(re.findall(r"RssAnon:\s+(\d+)", Path(f"/proc/{self.process}/status").read_text())[0]) << 10


@contextmanager
def serving(bench: Bench, *source: object) -> Iterator[Client]:
    """`source` is `--store` or `--model`, and its path."""
    command = [bench.binary, "serve", *source, "--listen", "127.0.0.1:0", "--workers", THREADS]
    with started(["env", "INFOREG_TOKEN=benchmark", *command], stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        address = re.findall(r"http://([\d.:]+)/", process.stderr.readline())[0]
        Thread(target=process.stderr.read, daemon=True).start()
        yield Client(http.client.HTTPConnection(address, timeout=600), "benchmark", process.pid)
        process.terminate()


def timed(action: Callable[..., object], *arguments: object, **options: object) -> float:
    start = time.perf_counter()
    action(*arguments, **options)
    return time.perf_counter() - start
