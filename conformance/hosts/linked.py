"""Checks that patched programs and libraries outlive strip, objcopy and patchelf, in any order.

Each trial links tests/helpers/host.cpp in a random way, with fatbins or with offload bundles, and
takes random steps: a patch, or one of the tools. After each step the host must run, hand over the
code that the same patches make of loose files, and find its notes in memory; unkern must number its
images as before, and cuobjdump must extract the new cubins and no others. A twin takes the same
steps but for the patches. A step that breaks the twin is the tool's fault: it is counted, and taken
back. The exit status is 1 if any other step fails.
"""

import argparse
import contextlib
import json
import random
import re
import shutil
import struct
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from conformance.amdgpu.rocm import llvm
from conformance.support.script import argument_parser, exit_with
from conformance.support.table import print_table
from conformance.support.tools import ROOT, UNKERN, Argument, Reference, ToolError, run

FIXTURES = ROOT / "tests" / "fixtures" / "built"
FATBINS = ("plain.fatbin", "kernels.fatbin")
BUNDLES = ("../amd/plain.hipfb", "../amd/v3.hipfb")
# The options that host.cpp is compiled with, and the files that it then holds.
OBJECTS = {
    "wrapped.o": ([], FATBINS),
    "direct.o": (["-DREADS_DIRECTLY", "-DFEW_ZEROS"], FATBINS),
    "bundles.o": (["-DBUNDLES"], BUNDLES),
}
LINKERS = {"bfd": "ld.bfd", "gold": "ld.gold", "lld": "ld.lld", "mold": "mold"}
KINDS = {"library": "-shared", "pie": "-pie", "fixed": "-no-pie", "static": "-static"}
LINK_OPTIONS = [
    "-Wl,-z,max-page-size=0x200000,-z,noseparate-code",
    "-Wl,--hash-style=both",
    "-Wl,-z,now",
    "-Wl,-z,shstk",
    "-Wl,-z,pack-relative-relocs",
    "-rdynamic",
    "-Wl,--export-dynamic," + ",".join(f"--defsym=f{i}=run_host" for i in range(200)),
]
# What a patch may add besides the growth of the fatbins: three pages that are not worth cutting
# out, the padding of two segments, and the small tables that make way for their headers.
ALLOWANCE = 7 * 4096

# Only these two are known to cope with program headers that have moved.
BINUTILS = ("strip", "objcopy")

EARLIER_PATCH = "an earlier release's patch"

Command = tuple[str, ...]


def find_tools(patchelfs: list[str]) -> list[Command]:
    """The file comes last. A word with `{}` gets a text of random length."""
    commands: list[Command] = [
        ("strip",),
        ("strip", "--strip-unneeded"),
        ("strip", "--strip-debug"),
        ("objcopy",),
        ("objcopy", "--remove-section=.comment"),
        ("objcopy", "--add-section", ".extra{}=" + __file__),
        ("objcopy", "--only-keep-debug"),
        (llvm("strip"),),
        (llvm("objcopy"), "--add-section", ".extra{}=" + __file__),
        (llvm("objcopy"), "--only-keep-debug"),
        ("eu-strip",),
    ]
    for patchelf in patchelfs:
        commands += [
            (patchelf, "--set-rpath", "$ORIGIN/{}"),
            (patchelf, "--add-needed", "libm.so.6"),
        ]
    for missing in sorted({c[0] for c in commands if not shutil.which(c[0])}):
        print(f"{missing} is not installed, and is left out")
    return [command for command in commands if shutil.which(command[0])]


def apply_tool(command: Command, text: str, file: Path) -> None:
    words = [word.replace("{}", text) for word in command]
    if "patchelf" in words[0]:
        # Early versions crash at random on what mold links, patched or not, before they write.
        for _ in range(20):
            with contextlib.suppress(ToolError):
                run(*words, file)
                return
    if "--only-keep-debug" not in words:
        run(*words, file)
        return
    # As a distribution splits a file.
    debug = file.with_name("debug")
    run(*words, file, debug)
    run(words[0], "--strip-debug", "--remove-section=.gnu_debuglink", file)
    run(words[0], f"--add-gnu-debuglink={debug}", file)


def grown(listing: bytes, lines: int, chance: random.Random) -> bytes:
    """With lines before the first instruction that no packing makes small."""
    if b"\n    [B" in listing:
        first, line = b"\n    [B", b"\n    [B------:R-:W-:-:S01] MOV RZ, %d"
    else:
        first, line = b"\n    s_", b"\n    s_cmp_eq_u32 0, %d"
    noise = b"".join(line % chance.getrandbits(31) for _ in range(lines))
    return listing.replace(first, noise + first, 1)


def headers_lead(file: Path) -> bool:
    """Whether the program headers follow the ELF header, as Linux before 5.18 needs."""
    return struct.unpack_from("<Q", file.read_bytes(), 32) == (64,)


def has_empty_segment(file: Path) -> bool:
    """Whether it loads a segment with no section in it, other than for the headers."""
    table, contents = run("readelf", "--segments", "--wide", file).split(b"Segment Sections...")
    segments = re.findall(rb"^  (\S+) +(0x\w+) ", table, re.MULTILINE)
    return any(
        kind == b"LOAD" and int(offset, 16) != 0 and len(line.split()) == 1
        for (kind, offset), line in zip(segments, contents.strip().splitlines(), strict=True)
    )


def splits_quietly(file: Path) -> bool:
    """Whether objcopy makes a debug file of it without a warning."""
    script = 'objcopy --only-keep-debug "$0" "$0.debug" 2>&1'
    return not run("sh", "-c", script, file, accept=(0, 1))


def split_notes(data: bytes) -> list[bytes]:
    notes = []
    while data := data[4:] if data[:4] == bytes(4) else data:
        name_size, size = struct.unpack_from("<II", data) if data[:4] != bytes(4) else (0, 0)
        if name_size:
            end = 12 + -(-name_size // 4) * 4 + -(-size // 4) * 4
            notes.append(data[:end])
            data = data[end:]
    return sorted(notes)


def split_code(data: bytes) -> Iterator[bytes]:
    """Each fatbin whole, and each entry of a bundle, which need not be packed the same way."""
    while data:
        (end,) = struct.unpack_from("<Q", data, 8)
        if data.startswith(b"CCOB"):
            yield from split_code(run("zstd", "--decompress", stdin=data[32:end]))
        elif data.startswith(b"__CLANG"):
            record = 32
            for _ in range(struct.unpack_from("<Q", data, 24)[0]):
                offset, size, name_size = struct.unpack_from("<3Q", data, record)
                record, end = record + 24 + name_size, offset + size
                yield data[offset:end]
        else:
            end += 16
            yield data[:end]
        data = data[end:]


def extract(file: Path) -> list[bytes]:
    """The cubins, as cuobjdump finds them."""
    with tempfile.TemporaryDirectory() as folder:
        run("env", "-C", folder, Reference().cuobjdump, "-xelf", "all", file, accept=(0, 255))
        return sorted(cubin.read_bytes() for cubin in Path(folder).iterdir())


@dataclass(frozen=True)
class Parts:
    """What all trials share."""

    unkern: Path
    earlier: Path | None
    folder: Path
    tools: list[Command]
    options: dict[str, list[str]] = field(default_factory=dict)  # that work, by linker

    def compile(self) -> None:
        source = ROOT / "tests" / "helpers" / "host.cpp"
        names = [f'-DFIXTURES="{FIXTURES}"', '-DPADDING="100000"']
        for name, (extra, _) in OBJECTS.items():
            run("c++", "-c", "-g", "-O1", "-fPIC", *names, *extra, source, "-o", self.folder / name)
        loader = b"""#include <dlfcn.h>
            int main(int n, char** words) {
              return ((int (*)(int))dlsym(dlopen(words[1], RTLD_NOW), "run_host"))(n - 1);
            }"""
        run("cc", "-xc", "-", "-ldl", "-o", self.folder / "loader", stdin=loader)

    def try_options(self, linker: str) -> None:
        """Not every linker knows each, or makes a program that runs."""
        self.options[linker] = []
        program = self.folder / "probe"
        for option in LINK_OPTIONS:
            with contextlib.suppress(ToolError):
                run("c++", f"-fuse-ld={linker}", option, self.folder / "wrapped.o", "-o", program)
                run(program)
                self.options[linker].append(option)

    def images(self, file: Path) -> list[tuple[str, int]]:
        images = json.loads(run(self.unkern, "ls", file, "--images", "--json"))["images"]
        return [(image["arch"], image["size"]) for image in images]


class Trial:
    def __init__(self, parts: Parts, seed: int, linker: str, kind: str) -> None:
        self.parts, self.kind, self.chance = parts, kind, random.Random(seed)
        self.host, self.twin = parts.folder / "host", parts.folder / "twin"
        (name,) = self.chance.choices(list(OBJECTS), weights=(2, 1, 2))
        self.files = OBJECTS[name][1]
        self.loose = [Path(shutil.copy(FIXTURES / file, parts.folder)) for file in self.files]
        options = [f"-fuse-ld={linker}", KINDS[kind]]
        options += [f"-Wl,--build-id={self.chance.choice(['sha1', 'none'])}"]
        options += [option for option in parts.options[linker] if self.chance.random() < 0.25]
        run("c++", *options, parts.folder / name, "-o", self.host)
        shutil.copy(self.host, self.twin)
        self.steps = [" ".join([name, *(option[:60] for option in options)])]
        self.fatbins = self.start(self.host)
        self.notes = split_notes(self.start(self.host, "notes"))
        self.first_image = self.find_first_image()
        self.may_use_earlier = name != "direct.o" and self.chance.random() < 0.3

    def find_first_image(self) -> int:
        """A fatbin with no wrapper, for another architecture, comes before or after the two."""
        return int(self.parts.images(self.host)[0][0] != self.parts.images(self.loose[0])[0][0])

    def start(self, file: Path, *arguments: Argument) -> bytes:
        loader = [self.parts.folder / "loader"] if self.kind == "library" else []
        return run(*loader, file, *arguments)

    def patch(self) -> None:
        which, lines = self.chance.randrange(2), self.chance.choice([0, 8, 300, 3000])
        unkern, loose = self.parts.unkern, self.loose[which]
        # Only as a first step, since the earlier release did not outlive the tools.
        if self.parts.earlier and self.may_use_earlier and len(self.steps) == 1:
            self.steps.append(EARLIER_PATCH)
            listing = run(self.parts.earlier, "dis", loose, "--id", "0.1")
            self.patch_with(self.parts.earlier, grown(listing, 300, self.chance), which)
            lines = 3000
        self.steps.append(f"patch {which} by {lines} lines")
        listing = run(unkern, "dis", FIXTURES / self.files[which], "--id", "0.1")
        before = self.host.stat().st_size, loose.stat().st_size
        had_empty_segment = has_empty_segment(self.host)
        was_quiet = splits_quietly(self.host)
        # A static program has room for one more header if two of its notes make way.
        can_lead = self.kind != "static" or len(self.notes) >= 2
        must_lead = can_lead and headers_lead(self.host)
        self.patch_with(unkern, grown(listing, lines, self.chance), which)
        extra = self.host.stat().st_size - before[0] - max(loose.stat().st_size - before[1], 0)
        # It may have none for the header that cutting out the old place takes.
        if extra > ALLOWANCE and self.kind != "static":
            raise ToolError(f"the file has grown by {extra} bytes more than the fatbin")
        if must_lead and not headers_lead(self.host):
            raise ToolError("its program headers have moved")
        if has_empty_segment(self.host) and not had_empty_segment:
            raise ToolError("it has an empty segment")
        if was_quiet and must_lead and not splits_quietly(self.host):
            raise ToolError("objcopy warns about its debug file")

    def patch_with(self, unkern: Path, listing: bytes, which: int) -> None:
        skipped = sum(len(self.parts.images(file)) for file in self.loose[:which])
        for file, image in ((self.loose[which], 0), (self.host, self.first_image + skipped)):
            run(unkern, "patch", file, "--id", f"{image}.1", "-", "-o", file, stdin=listing)

    def use_tool(self, command: Command) -> bool:
        """Returns false if it would break an unpatched file too."""
        if self.kind == "static" and command[0] not in BINUTILS and not headers_lead(self.host):
            return False
        # patchelf leaves these behind, and BFD misaligns them. The twin may be spared by luck.
        if command[0] in BINUTILS and has_empty_segment(self.host):
            return False
        text = "x" * self.chance.choice([1, 40, 5000 if "--set-rpath" in command else 2])
        text += str(len(self.steps))
        draft = Path(shutil.copy(self.twin, self.parts.folder / "draft"))
        try:
            apply_tool(command, text, draft)
            if self.start(draft) != self.fatbins:
                return False
            if split_notes(self.start(draft, "notes")) != self.notes:
                return False
        except (ToolError, struct.error):
            return False
        draft.replace(self.twin)
        self.steps.append(" ".join(command).replace("{}", f"[{len(text)} letters]"))
        apply_tool(command, text, self.host)
        # patchelf sorts the sections, and the earlier release kept no trace of their first order.
        if EARLIER_PATCH in self.steps:
            self.first_image = self.find_first_image()
        return True

    def check(self) -> None:
        parts = self.parts
        code = b"".join(file.read_bytes() for file in self.loose)
        if list(split_code(self.start(self.host))) != list(split_code(code)):
            raise ToolError("it hands over other code")
        if split_notes(self.start(self.host, "notes")) != self.notes:
            raise ToolError("its notes have changed")
        expected = [image for file in self.loose for image in parts.images(file)]
        if parts.images(self.host)[self.first_image :][: len(expected)] != expected:
            raise ToolError("its images have other numbers")
        if self.files == BUNDLES:
            return
        # It finds nothing in some static programs.
        cubins = sorted(cubin for file in self.loose for cubin in extract(file))
        if extract(self.host) != cubins and extract(self.twin):
            raise ToolError("cuobjdump finds other cubins")

    def walk(self, length: int, counts: Counter[str], faulty: Counter[str]) -> None:
        for _ in range(length):
            if self.chance.random() < 0.4:
                self.patch()
                counts["patches"] += 1
            elif self.use_tool(command := self.chance.choice(self.parts.tools)):
                counts["tools"] += 1
            else:
                counts["taken back"] += 1
                faulty[" ".join(command[:2])] += 1
                continue
            self.check()


def parse_options() -> argparse.Namespace:
    parser = argument_parser(__doc__)
    add = partial(parser.add_argument, type=int, metavar="N")
    add("--trials", default=160, help="over all linkers and kinds of file")
    add("--steps", default=8, help="in each trial")
    add("--seed", default=random.randrange(10**9), help="of the first trial; fresh if not given")
    add = partial(parser.add_argument, metavar="PROGRAM")
    add("--patchelf", action="append", help="may be given for several versions")
    add("--unkern", type=Path, default=UNKERN)
    add("--earlier", type=Path, help="an earlier release of unkern, to make some first patches")
    return parser.parse_args()


def main() -> bool:
    options = parse_options()
    print(f"To repeat this run: --seed {options.seed}", flush=True)
    linkers = [linker for linker, program in LINKERS.items() if shutil.which(program)]
    ways = [(linker, kind) for linker in linkers for kind in KINDS]
    counts: dict[str, Counter[str]] = {linker: Counter() for linker in linkers}
    faulty: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        tools = find_tools(options.patchelf or ["patchelf"])
        parts = Parts(options.unkern, options.earlier, Path(folder), tools)
        parts.compile()
        for linker in linkers:
            parts.try_options(linker)
        for seed in range(options.seed, options.seed + options.trials):
            linker, kind = ways[seed % len(ways)]
            try:
                trial = Trial(parts, seed, linker, kind)
            except ToolError:  # The linker's own output does not work.
                counts[linker]["not linked"] += 1
                continue
            counts[linker]["trials"] += 1
            try:
                trial.walk(options.steps, counts[linker], faulty)
            except (ToolError, struct.error) as error:
                counts[linker]["failed"] += 1
                print(f"--seed {seed}: {error}", *trial.steps, sep="\n    ", flush=True)

    columns = ["not linked", "trials", "patches", "tools", "taken back", "failed"]
    rows = [[linker, *(f"{c[column]:,}" for column in columns)] for linker, c in counts.items()]
    print_table("Patched hosts", [["linker", *columns], *rows])
    for command, count in faulty.most_common():
        print(f"{command} was taken back {count} times")
    return not any(c["failed"] for c in counts.values())


if __name__ == "__main__":
    exit_with(main)
