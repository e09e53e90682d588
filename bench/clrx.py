"""Times the clrx style beside clrxdisasm, in one run, as `python3 -m bench` times the rest.

The input is bare code: rocSPARSE's, or that of the code objects that are named. Both must print the
same. Needs `scripts/reference-tools rocm`.
"""

import argparse
import tempfile
from pathlib import Path

from bench import measure
from bench.report import Report
from conformance.amdgpu import rocm
from conformance.compat.clrx_words import OURS, Disassembler, text_section
from conformance.support.tools import ToolError

OPTION_SETS = [[], ["--hexcode", "--floats"]]


def library_code(library: Path, target: str, size: int) -> bytes:
    code = b""
    for index, arch, _ in rocm.images(library):
        if arch.partition(":")[0] == target and len(code) < size:
            with tempfile.TemporaryDirectory() as scratch:
                code += text_section(rocm.extract(library, index, Path(scratch)))
    return code


def time_code(peer: Disassembler, target: str, code: bytes, runs: int) -> None:
    theirs, ours = (one.listing(target, code, OPTION_SETS[-1]) for one in (peer, OURS))
    if theirs != ours:
        raise ToolError(f"{target}: the two listings differ")
    count = theirs.count("\n/*")
    report = Report(f"{target}: {count:,} instructions", count)
    with tempfile.NamedTemporaryFile() as file:
        file.write(code)
        file.flush()
        for options in OPTION_SETS:
            seconds = measure.seconds(*peer.arguments(target, options, file.name), runs=runs)
            against = report.time(" ".join(["clrxdisasm", *options]), seconds)
            seconds = measure.seconds(*OURS.arguments(target, options, file.name), runs=runs)
            report.time("unkern dis --style clrx", seconds, against, at_least=2)
    report.print()


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench.clrx", description=__doc__)
    parser.add_argument("peer", type=Path, help="clrxdisasm")
    parser.add_argument("files", nargs="*", type=Path, help="their code is repeated to --size")
    parser.add_argument("--runs", type=int, default=5, help="the fewest runs of each command")
    parser.add_argument("--size", type=int, default=12_000_000, help="bytes of code")
    parser.add_argument("--library", type=Path, default=rocm.LIBRARY)
    options = parser.parse_args()
    peer = Disassembler((options.peer,))
    for file in options.files:
        code, target = text_section(file), rocm.images(file)[0][1].partition(":")[0]
        time_code(peer, target, code * (options.size // len(code) + 1), options.runs)
    for target in [] if options.files else ["gfx803", "gfx906"]:
        code = library_code(options.library, target, options.size)
        time_code(peer, target, code, options.runs)


if __name__ == "__main__":
    main()
