"""`stopwatch.py REPORT COMMAND...` writes the command's seconds, CPU seconds and peak resident bytes to REPORT.

A process starts with its parent's peak of memory, so this small one stands between it and the benchmark.
"""

import os
import signal
import sys
import time


def main(report: str, command: list[str]) -> int:
    start = time.perf_counter()
    child = os.posix_spawnp(command[0], command, os.environ)
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: os.kill(child, signal.SIGTERM))
    _, status, used = os.wait4(child, 0)
    seconds, peak = time.perf_counter() - start, used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    with open(report, "w") as file:
        print(seconds, used.ru_utime + used.ru_stime, peak, file=file)
    return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
