"""The time and the memory that a whole process takes."""

import os
import re
import shlex
import statistics
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from conformance.support.tools import Argument, ToolError

FINDINGS = 1  # the exit status of a diff that finds a change
CORES = sorted(os.sched_getaffinity(0))


@contextmanager
def pinned(cores: int) -> Iterator[None]:
    """Children inherit this, which spares them the start-up of a taskset."""
    os.sched_setaffinity(0, CORES[-cores:])
    try:
        yield
    finally:
        os.sched_setaffinity(0, CORES)


def seconds(
    *command: Argument,
    runs: int,
    cores: int = 1,
    env: Mapping[str, str] | None = None,
    piped: bool = False,
    enough: float = 3.0,
) -> float:
    """The median of at least `runs` runs, which together take at least `enough` seconds."""
    argv, environment = list(map(str, command)), {**os.environ, **(env or {})}
    times: list[float] = []
    with pinned(cores):
        while len(times) < runs or sum(times) < enough:
            start = time.perf_counter()
            process = subprocess.Popen(
                argv,
                env=environment,
                stdout=subprocess.PIPE if piped else subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            if process.stdout:
                with process.stdout:
                    subprocess.run("cat", stdin=process.stdout, stdout=subprocess.DEVNULL)
            process.wait()
            times.append(time.perf_counter() - start)
            _check(argv, process.returncode)
    return statistics.median(times)


def peak_anonymous_bytes(*command: Argument) -> int:
    """Samples every millisecond: the kernel's own peak includes the pages of mapped files."""
    argv, peak = list(map(str, command)), 0
    process = subprocess.Popen(argv, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        status = Path(f"/proc/{process.pid}/status").read_text()
        sizes = re.findall(r"^(?:RssAnon|RssShmem|VmSwap):\s+(\d+) kB", status, re.MULTILINE)
        peak = max(peak, 1024 * sum(map(int, sizes)))
        time.sleep(0.001)
    _check(argv, process.returncode)
    return peak


def _check(argv: list[str], status: int) -> None:
    if status != 0 and (status != FINDINGS or argv[1] != "diff"):
        raise ToolError(f"{shlex.join(argv)}: exit status {status}")
