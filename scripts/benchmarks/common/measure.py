"""Runs programs, and measures their time, memory and disk from outside."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
PEERS = HERE.parent / "peers"
POLL_SECONDS = 0.1
# The targets are for two cores.
THREADS = 2

Command = Sequence[object]


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_memory: int
    # The fall in the file system's free space, so that temporary files without a name count too.
    peak_disk: int
    summary: dict[str, Any] = field(default_factory=dict)


def words(command: Command) -> list[str]:
    return [str(word) for word in command]


def output_of(*command: object) -> str:
    return subprocess.run(words(command), check=True, stdout=subprocess.PIPE, text=True).stdout


@contextmanager
def started(command: Command, **options: Any) -> Iterator["subprocess.Popen[Any]"]:
    """A process that does not outlive the block."""
    with subprocess.Popen(words(command), **options) as process:
        try:
            yield process
        except BaseException:
            process.terminate()
            raise


@dataclass(frozen=True)
class Bench:
    binary: Path
    scratch: Path
    scale: float

    def scaled(self, size: int, least: int = 1000) -> int:
        return max(round(size * self.scale), least)

    def require_disk(self, needed: float) -> None:
        free = shutil.disk_usage(self.scratch).free
        if free < needed:
            raise RuntimeError(f"this needs {needed / 1e9:.0f} GB of free disk, and there are {free / 1e9:.0f} GB")

    def shared_folder(self) -> Path:
        """A new folder that lasts as long as the scratch folder."""
        return Path(tempfile.mkdtemp(dir=self.scratch))

    @contextmanager
    def folder(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.scratch) as name:
            yield Path(name)

    def timed(self, *command: object, feed: Command = ()) -> Cost:
        """`feed` is a command that writes the standard input. Its memory and CPU time are not counted."""
        with ExitStack() as stack:
            folder = stack.enter_context(self.folder())
            source = stack.enter_context(started(feed, stdout=subprocess.PIPE)) if feed else None
            stopwatch = [sys.executable, "-SI", HERE / "stopwatch.py", folder / "cost", *command]
            log = stack.enter_context((folder / "log").open("w"))
            free = least_free = shutil.disk_usage(self.scratch).free
            stdin = source.stdout if source else subprocess.DEVNULL
            process = stack.enter_context(started(stopwatch, stdin=stdin, stdout=subprocess.DEVNULL, stderr=log))
            while process.returncode is None:
                try:
                    process.wait(POLL_SECONDS)
                except subprocess.TimeoutExpired:
                    pass
                least_free = min(least_free, shutil.disk_usage(self.scratch).free)
            if process.returncode != 0 or (source and source.wait() != 0):
                raise RuntimeError(f"`{' '.join(words(command))}`: {(folder / 'log').read_text()[-2000:].strip()}")
            seconds, cpu_seconds, peak = (folder / "cost").read_text().split()
        return Cost(float(seconds), float(cpu_seconds), int(peak), free - least_free)

    def inforeg(self, *arguments: object, workers: int = THREADS, feed: Command = ()) -> Cost:
        """Times a whole command, and keeps its summary."""
        with self.folder() as folder:
            summary = folder / "summary.json"
            cost = self.timed(self.binary, *arguments, "--workers", workers, "--summary", summary, feed=feed)
            return replace(cost, summary=json.loads(summary.read_text()))

    def sweeps(self, store: Path, labels: Path, count: int, *options: object, workers: int = THREADS) -> dict[str, Any]:
        """The summary of a fixed number of sweeps."""
        solve = ["solve", "--store", store, "--labels", labels, "--tolerance", 0, "--max-iterations", count]
        return self.inforeg(*solve, *options, workers=workers).summary

    def export(self, store: Path, results: Path) -> Path:
        self.inforeg("export", "--store", store, "-o", results)
        return results

    def compiled(self, name: str) -> Path:
        """One of the peers that are written in Rust."""
        program = self.shared_folder() / name
        output_of("rustc", "-O", "--edition", 2021, "-o", program, PEERS / f"{name}.rs")
        return program


def copy_store(store: Path, to: Path) -> Path:
    """A store's large files never change, so links to them are as good as copies."""

    def copy(source: str, target: str) -> None:
        (os.link if os.path.getsize(source) > 1 << 20 else shutil.copy)(source, target)

    shutil.copytree(store, to, copy_function=copy)
    return to
