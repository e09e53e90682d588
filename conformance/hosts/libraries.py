"""Grows a kernel of cuBLAS and of cuBLASLt, then strips, patches and runs patchelf on them in turn.

After each step the library must load, and in memory its wrappers must lead to all the fatbins of
its section, byte for byte. At the end cuobjdump must extract the new cubin where the old one was.
The table says what the first patch adds to the file, and how long it takes.
"""

import ctypes
import json
import random
import statistics
import struct
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from conformance.hosts.linked import grown
from conformance.support.script import argument_parser, exit_with
from conformance.support.table import print_table
from conformance.support.tools import UNKERN, Argument, Reference, ToolError, find_library, run

ARCH = "sm_90"
LINES = 3000
STEPS = ["strip", "patch", "strip", "patchelf", "patch", "strip"]


def find_section(library: Path, name: str) -> tuple[int, int, int]:
    """Its address, offset and size."""
    words = run("readelf", "--sections", "--wide", library).decode().split()
    address, offset, size = (int(word, 16) for word in words[words.index(name) + 2 :][:3])
    return address, offset, size


def check_in_memory(library: Path) -> None:
    # The handle is the library's link map, which begins with the address that it was loaded at.
    base = ctypes.c_uint64.from_address(ctypes.CDLL(str(library))._handle).value
    address, _, size = find_section(library, ".nvFatBinSegment")
    wrappers = struct.iter_unpack("<3Q", ctypes.string_at(base + address, size))
    pointers = {pointer for _, pointer, _ in wrappers}
    address, offset, size = find_section(library, ".nv_fatbin")
    with library.open("rb") as file:
        file.seek(offset)
        section = file.read(size)
    starts, at = set(), 0
    while at < size:
        is_fatbin = section.startswith(b"\x50\xed\x55\xba", at)
        starts |= {base + address + at} if is_fatbin else set()
        at += 16 + struct.unpack_from("<Q", section, at + 8)[0] if is_fatbin else 8
    if pointers != starts or ctypes.string_at(base + address, size) != section:
        raise ToolError(f"{library.name}: its wrappers do not lead to its fatbins")


def check_loading(library: Path) -> None:
    """In a new process, since a library is loaded only once."""
    with ProcessPoolExecutor(1) as process:
        process.submit(check_in_memory, library).result()


def median_time(*command: Argument) -> str:
    """The command's last word is its output."""
    seconds = []
    for _ in range(5):
        Path(str(command[-1])).unlink(missing_ok=True)
        start = time.perf_counter()
        run(*command)
        seconds.append(time.perf_counter() - start)
    return f"{statistics.median(seconds) * 1000:,.0f} ms"


class Library:
    def __init__(self, original: Path, folder: Path, unkern: Path) -> None:
        self.original, self.folder, self.unkern = original, folder, unkern
        self.file, self.listing = folder / original.name, folder / "grown.sass"
        listed = json.loads(run(unkern, "ls", original, "--images", "--json"))["images"]
        self.cubins = [i for i in listed if i["section"] == ".nv_fatbin" and i["kind"] == "cubin"]
        self.image = next(i for i in self.cubins if i["arch"] == ARCH and self.has_code(i["index"]))

    def has_code(self, image: int) -> bool:
        return bool(run(self.unkern, "dis", self.original, "--id", f"{image}.1", accept=(0, 2)))

    def patch_command(self, unkern: Path, source: Path) -> list[Argument]:
        kernel = f"{self.image['index']}.1"
        listing = run(unkern, "dis", source, "--id", kernel)
        self.listing.write_bytes(grown(listing, LINES, random.Random(listing.count(b"MOV"))))
        return [unkern, "patch", source, "--id", kernel, self.listing, "-o", self.file]

    def measure(self, unkern: Path) -> list[str]:
        took = median_time(*self.patch_command(unkern, self.original))
        sizes = [find_section(file, ".nv_fatbin")[2] for file in (self.file, self.original)]
        growth = self.file.stat().st_size - self.original.stat().st_size
        return [f"{sizes[0] - sizes[1]:,}", f"{growth:,}", took]

    def take_steps(self) -> None:
        check_loading(self.file)
        for step in STEPS:
            if step == "patch":
                run(*self.patch_command(self.unkern, self.file))
            elif step == "patchelf":
                run("patchelf", "--set-rpath", f"$ORIGIN:{self.original.parent}", self.file)
            else:
                run("strip", self.file)
            check_loading(self.file)

    def check_cuobjdump(self) -> None:
        cuobjdump = Reference().cuobjdump
        names, old = (run(cuobjdump, "-lelf", f).splitlines() for f in (self.file, self.original))
        name = names[self.cubins.index(self.image)].split()[-1].decode()
        run("env", "-C", self.folder, cuobjdump, "-xelf", name, self.file)
        index, place = self.image["index"], self.folder / "ours"
        ours = run(self.unkern, "extract", self.file, "--image", index, "-o", place)
        theirs = (self.folder / name).read_bytes()
        if names != old or theirs != Path(ours.decode().strip()).read_bytes():
            raise ToolError(f"{self.file.name}: cuobjdump finds other cubins")
        if len(theirs) < self.image["size"] + 16 * LINES * (1 + STEPS.count("patch")):
            raise ToolError(f"{self.file.name}: the cubin lacks some of the new code")


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("names", nargs="*", default=["cublas", "cublasLt"], metavar="LIBRARY")
    parser.add_argument("--unkern", type=Path, default=UNKERN)
    parser.add_argument("--earlier", type=Path, help="another build of unkern, to measure beside")
    options = parser.parse_args()
    rows = [["library", "bytes", "cp takes", "section grows", "file grows", "patch takes", "by"]]
    for name in options.names:
        original = find_library(name)
        if original is None:
            raise ToolError(f"lib{name} was not found")
        with tempfile.TemporaryDirectory() as folder:
            library = Library(original, Path(folder), options.unkern)
            row = [name, f"{original.stat().st_size:,}", median_time("cp", original, library.file)]
            if options.earlier:
                rows.append([*row, *library.measure(options.earlier), "earlier"])
            rows.append([*row, *library.measure(options.unkern), "unkern"])
            library.take_steps()
            library.check_cuobjdump()
    print_table(f"A kernel grown by {LINES:,} instructions; then {', '.join(STEPS)}", rows)


if __name__ == "__main__":
    exit_with(main)
