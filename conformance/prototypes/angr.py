"""Usage: LIBRARY SECONDS NAME...  Prints angr's prototypes, in the JSON of `unkern prototypes`.

Its analysis of a whole GPU library would take hours, so it gets each function with its callees to
a depth of two. It stops once it has used so many seconds of CPU time, not counting the loading;
the function that it was at is left out.
"""

import bisect
import json
import logging
import re
import signal
import sys
import time
from pathlib import Path
from typing import Any

import angr  # type: ignore[import-not-found]

from conformance.support.tools import run

DEPTH = 2


class OutOfTime(BaseException):
    """No handler of angr's catches this."""


def stop(*_: object) -> None:
    raise OutOfTime


def function_bounds(library: Path, base: int) -> list[tuple[int, int]]:
    frames = run("readelf", "--debug-dump=frames,no-follow-links", library).decode()
    found = re.findall(r"pc=(\w+)\.\.(\w+)", frames)
    return sorted((base + int(start, 16), base + int(end, 16)) for start, end in found)


def reached(project: Any, bounds: list[tuple[int, int]], entry: int) -> set[tuple[int, int]]:
    found: set[tuple[int, int]] = set()
    targets = {entry}
    for _ in range(DEPTH + 1):
        new = {bounds[bisect.bisect(bounds, (target + 1,)) - 1] for target in targets} - found
        found |= new
        targets = {
            int(operand, 16)
            for start, end in new
            for _, _, mnemonic, operand in project.arch.capstone.disasm_lite(
                project.loader.memory.load(start, end - start), start
            )
            if mnemonic in ("call", "jmp") and operand.startswith("0x")
        }
    return found


def class_of(kind: Any) -> str:
    types = angr.sim_type
    if kind is None or isinstance(kind, types.SimTypeBottom):
        return "void"
    if isinstance(kind, types.SimTypePointer):
        return "pointer"
    return "float" if isinstance(kind, types.SimTypeFloat) else "int"


def location_of(place: Any) -> str:
    if isinstance(place, angr.calling_conventions.SimRegArg):
        return str(place.reg_name)
    return f"stack+{place.stack_offset - 8}"


def recover(project: Any, bounds: list[tuple[int, int]], name: str) -> dict[str, Any]:
    entry = project.loader.main_object.get_symbol(name).rebased_addr
    regions = sorted(reached(project, bounds, entry))
    known = angr.KnowledgeBase(project)
    graph = project.analyses[angr.analyses.CFGFast].prep(kb=known)(
        regions=regions,
        function_starts=[start for start, _ in regions],
        normalize=True,
        start_at_entry=False,
        symbols=False,
        eh_frame=False,
        exceptions=False,
        function_prologues=False,
        force_smart_scan=False,
        force_complete_scan=False,
    )
    project.analyses[angr.analyses.CompleteCallingConventionsAnalysis].prep(kb=known)(
        recover_variables=True, cfg=graph.model
    )
    function = known.functions[entry]
    prototype, convention = function.prototype, function.calling_convention
    if prototype is None or convention is None:
        return {"name": name, "returns": {"class": "unknown"}, "params": []}
    parameters = [
        {"class": class_of(kind), "size": 8, "location": location_of(place)}
        for kind, place in zip(prototype.args, convention.arg_locs(prototype), strict=True)
    ]
    return {"name": name, "returns": {"class": class_of(prototype.returnty)}, "params": parameters}


def main() -> None:
    library, seconds, *names = sys.argv[1:]
    logging.disable()
    project = angr.Project(library, auto_load_libs=False)
    bounds = function_bounds(Path(library), project.loader.main_object.mapped_base)
    functions = []
    start = done = time.process_time()
    signal.signal(signal.SIGPROF, stop)
    # Again every second, since an exception that lands in a finalizer is lost.
    signal.setitimer(signal.ITIMER_PROF, float(seconds), 1)
    try:
        for name in names:
            functions.append(recover(project, bounds, name))
            done = time.process_time()
    except OutOfTime:
        pass
    signal.setitimer(signal.ITIMER_PROF, 0)
    print(json.dumps({"functions": functions, "seconds": done - start}))


if __name__ == "__main__":
    main()
