"""Holds cubins that unkern has grown or cut against those that ptxas and nvlink make.

One source is compiled with and without a part: variables, a kernel, or a kernel with the function
that it calls. `patch` then adds the part to the one cubin and removes it from the other. The result
must have the vendor's sections, segments, symbols, call graph and resources, and nvdisasm and
cuobjdump must read it without a word more on standard error. Before sm_100, an
object must also link.
Needs `scripts/reference-tools ptxas programs`.
"""

import re
import struct
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from conformance.support import elf
from conformance.support.script import argument_parser, exit_with
from conformance.support.table import print_table
from conformance.support.tools import REFERENCE, UNKERN, Reference, run, sm_number

ARCHS = [f"sm_{sm}" for sm in (50, 61, 70, 75, 80, 86, 89, 90, 100, 120)]
BASE = """
.version 8.8
.target sm_50
.address_size 64
.visible .entry first(.param .u64 p) {
  .reg .b64 d; ld.param.u64 d, [p]; st.global.u32 [d], 1; ret;
}
"""
VARIABLES = """
.visible .global .align 16 .b8 zeros[64];
.visible .global .align 8 .b8 data[8] = {1, 2};
.visible .const .align 4 .b8 table[4] = {3};
"""
DECLARATIONS = """
.variable zeros, global, 64
.variable data, global, 8 = .byte 1, 2
.variable table, constant, 4 = .byte 3
"""
KERNEL = """
.visible .entry second(.param .u64 p, .param .u32 n) {
  .reg .b64 d; .reg .b32 r; .shared .align 16 .b8 s[64];
  ld.param.u64 d, [p]; ld.param.u32 r, [n];
  st.volatile.shared.u32 [s], r; bar.sync 0; ld.volatile.shared.u32 r, [s + 4];
  st.global.u32 [d], r; ret;
}
"""
CALL = """
.visible .func (.param .u32 y) callee(.param .u32 x) {
  .reg .b32 r, a; .local .align 4 .b8 l[256];
  ld.param.u32 r, [x]; mov.u32 a, l; add.u32 a, a, r; st.local.u32 [a], r; ld.local.u32 r, [l];
  st.param.u32 [y], r; ret;
}
.visible .entry second(.param .u64 p) {
  .reg .b64 d; .reg .b32 r; .param .u32 x; .param .u32 y;
  st.param.u32 [x], 5; call (y), callee, (x); ld.param.u32 r, [y];
  ld.param.u64 d, [p]; st.global.u32 [d], r; ret;
}
"""
SECTION = struct.Struct("<IIQ8xQQIIQ8x")
SEGMENT = struct.Struct("<IIQ16xQQ8x")
SYMBOL = struct.Struct("<IBBHQQ")
# unkern drops the first, since a driver could make the old code again from them, and gives new code
# no debug information or prototype. Its addresses are relocations in the code, and not in bank 4.
# The last three are symbols that no code or relocation of these kernels names.
IGNORED = re.compile(r"merc|debug|\.nv\.prototype|constant4|^_param$|reservedSmem\.cap|^$")


def facts(cubin: Path) -> Counter[str]:
    """What a driver may go by, free of indices and offsets."""
    data = cubin.read_bytes()
    programs, table, program_count, count = struct.unpack_from("<32xQQ8xH2xH", data)
    headers = list(SECTION.iter_unpack(data[table : table + count * SECTION.size]))

    def name(strings: int, offset: int) -> str:
        return data[headers[strings][3] + offset :].split(b"\0", 1)[0].decode()

    names = [name(1, header[0]) for header in headers]
    symbols = list(SYMBOL.iter_unpack(elf.sections(cubin, ".symtab")[0]))
    segments = list(SEGMENT.iter_unpack(data[programs : programs + program_count * SEGMENT.size]))
    found = [f"segments {[segment[:2] for segment in segments]}"]
    for own, (_, kind, flags, offset, size, _, info, _) in zip(names, headers, strict=True):
        if IGNORED.search(own) or (own.startswith(".rel") and size == 0):
            continue
        owner = names[info] if flags & 0x40 else ""
        found.append(f"section {own} {kind:#x} {flags:#x} {owner} {size if flags & 2 else ''}")
        if flags & 2 and kind == 1 and segments:
            access = [s[1] for s in segments if s[2] <= offset < s[2] + s[3]]
            found.append(f"section {own} is loaded with {access}")
    for start, info, other, section, value, size in symbols:
        if not IGNORED.search(name(2, start)):
            found.append(f"symbol {name(2, start)} {info} {other} {names[section]} {value} {size}")
    graph = list(struct.iter_unpack("<ii", b"".join(elf.sections(cubin, ".nv.callgraph"))))
    for pair in graph[1 : graph.index((0, -2))] if graph else []:
        found.append(f"call {[name(2, symbols[symbol][0]) for symbol in pair]}")
    lines = run(UNKERN, "ls", cubin).decode().splitlines()
    return Counter(found + [line.split(maxsplit=1)[1] for line in lines])


def complaints(arch: str, cubin: Path) -> bytes:
    tools = Reference.of(arch if sm_number(arch) >= 75 else "sm_75")
    commands: list[list[str | Path]] = [[tools.cuobjdump, "-elf", cubin]]
    if sm_number(arch) >= 75:
        commands.append([tools.nvdisasm, cubin])
    done = [subprocess.run(command, capture_output=True) for command in commands]
    return b"".join(one.stderr + bytes(one.returncode != 0) for one in done)


class Bench:
    def __init__(self, arch: str, way: str, folder: Path) -> None:
        self.arch, self.way, self.folder = arch, way, folder
        old = sm_number(arch) < 75
        self.ptxas = REFERENCE / ("ptxas-old" if old else "ptxas-new") / "bin/ptxas"
        self.nvlink = REFERENCE / ("nvcc-12" if old else "ptxas-new") / "bin/nvlink"

    def link(self, cubin: Path) -> Path:
        run(self.nvlink, "-arch", self.arch, cubin, "-o", cubin.with_suffix(".cubin"))
        return cubin.with_suffix(".cubin")

    def compile(self, name: str, part: str) -> Path:
        source, cubin = self.folder / "source.ptx", self.folder / f"{name}.o"
        source.write_text(BASE + part)
        options = [] if self.way == "whole" else ["-c"]
        run(self.ptxas, "-arch", self.arch, *options, source, "-o", cubin)
        return self.link(cubin) if self.way == "linked" else cubin

    def differences(self, old: Path, listing: str, wanted: Path) -> list[str]:
        got = self.folder / "got.o"
        run(UNKERN, "patch", old, "-", "-o", got, stdin=listing.encode())
        ours, theirs = facts(got), facts(wanted)
        found = [f"+ {one}" for one in ours - theirs] + [f"- {one}" for one in theirs - ours]
        if complaints(self.arch, got) != complaints(self.arch, wanted):
            found.append(complaints(self.arch, got).decode())
        # From sm_100, nvlink needs the sections that any edit drops.
        if self.way == "object" and sm_number(self.arch) < 100:
            self.link(got)
        return found

    def cases(self) -> Iterator[tuple[str, list[str]]]:
        base = self.compile("base", "")
        listing = run(UNKERN, "dis", base).decode().replace("\n.kernel", DECLARATIONS + ".kernel")
        yield "variables", self.differences(base, listing, self.compile("more", VARIABLES))
        # In a whole program, the callee lies within its caller.
        inner = ("call", CALL.replace(".visible .func", ".func"), ["second"])
        outer = ("call", CALL, ["second", "callee"])
        for title, part, functions in [
            ("kernel", KERNEL, ["second"]),
            inner if self.way == "whole" else outer,
        ]:
            more = self.compile("more", part)
            listing = "".join(run(UNKERN, "dis", more, "-k", one).decode() for one in functions)
            listing = listing.replace(".kernel second\n", ".kernel second\n.new\n")
            listing = listing.replace(".kernel callee\n", ".kernel callee\n.new\n.device\n")
            if (self.way, title) != ("object", "kernel"):  # which names a shared variable
                yield f"add {title}", self.differences(base, listing, more)
            listing = f".target {self.arch}\n" + "".join(f".remove {one}\n" for one in functions)
            yield f"remove {title}", self.differences(more, listing, base)
        empty = self.folder / "empty.o"
        run(UNKERN, "patch", base, "-", "--arch", self.arch, "-o", empty, stdin=b".remove first\n")
        said = complaints(self.arch, empty).replace(complaints(self.arch, base), b"")
        yield "remove all", said.decode().splitlines()


def main() -> bool:
    parser = argument_parser(__doc__)
    parser.add_argument("--arch", metavar="A", action="append")
    rows = [["arch", "cases", "as the vendor's"]]
    for arch in parser.parse_args().arch or ARCHS:
        verdicts = []
        for way in ("whole", "object", "linked"):
            with tempfile.TemporaryDirectory() as folder:
                for title, differences in Bench(arch, way, Path(folder)).cases():
                    verdicts.append(not differences)
                    for difference in differences:
                        print(f"{arch}, {way}, {title}: {difference}")
        rows.append([arch, str(len(verdicts)), str(sum(verdicts))])
    print_table("Grown and cut cubins", rows)
    return all(row[1] == row[2] for row in rows[1:])


if __name__ == "__main__":
    exit_with(main)
