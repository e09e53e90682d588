"""Code objects grow, and LLVM's tools and glibc's loader look at the result.

Modules: each gets two globals, a constant, a kernel, and a device function that the kernel calls.
llvm-objdump must find every new address at its symbol, and every old branch, address, symbol and
relocation where it led before. llvm-readelf and llvm-dwarfdump may have no new complaint. glibc
then loads the file as data, once by each hash table, and must find every dynamic symbol, with the
new variables' content. The same holds once the new functions are removed again.

Far branches: seven no-ops go before every instruction of Tensile's largest kernels, and each kernel
gets a global. Apart from no-ops and `s_branch`, llvm-objdump must show the same instructions, each
with the same successors. The exit status is 1 if anything is astray or refused.
Needs `scripts/reference-tools llvm`.
"""

import ctypes
import json
import re
import struct
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from conformance.amdgpu import rocm
from conformance.amdgpu.edits import INSTRUCTION, NOP, CodeObject
from conformance.amdgpu.hand_written import Code, Kernel, patch, read_code
from conformance.amdgpu.rocm import llvm
from conformance.support.script import argument_parser, draw, exit_with
from conformance.support.table import print_counts
from conformance.support.tools import UNKERN, run

VARIABLES = {"new_zeros": bytes(5000), "new_words": b"\1\0\0\0\0\0\0\0", "new_table": b"\7\0\0\0"}
ADDRESSED = [*VARIABLES, "new_function"]
ADDITIONS = """.target {target}
.kernel new_kernel
.new
.variable new_zeros, global, 5000, 256
.variable new_words, global, 8 = .word 1
.variable new_table, constant, 4 = .word 7
.amdhsa_kernel new_kernel
    .amdhsa_next_free_vgpr 1
    .amdhsa_next_free_sgpr 8
    {accumulators}
.end_amdhsa_kernel
{addresses}
    s_swappc_b64 s[30:31], s[4:5]
    s_endpgm
.kernel new_function
.new
    v_mov_b32 v20, 0
    s_setpc_b64 s[30:31]
"""
ADDRESS = """    s_getpc_b64 s[4:5]
    s_add_u32 s4, s4, {0}@rel32@lo+pc
    s_addc_u32 s5, s5, {0}@rel32@hi+pc
"""
PT_DYNAMIC, DT_HASH, DT_DEBUG, DT_GNU_HASH = 2, 4, 21, 0x6FFFFEF5
SYMBOL_TAGS = {0, 5, 6, 10, 11}  # the end, and the symbols with their names


def load_with_glibc(file: Path, hash_tag: int) -> ctypes.CDLL:
    """A copy that claims to be the host's, with one hash table and nothing to relocate or run."""
    data = bytearray(file.read_bytes())
    with Path(sys.executable).open("rb") as host:
        data[18:20] = host.read(20)[18:]
    data[7:9], data[48:52] = bytes(2), bytes(4)
    (table,), (count,) = struct.unpack_from("Q", data, 32), struct.unpack_from("H", data, 56)
    for kind, _, offset, _, _, size, _, _ in struct.iter_unpack("2I6Q", data[table:][: 56 * count]):
        for at in range(offset, offset + size, 16) if kind == PT_DYNAMIC else []:
            if struct.unpack_from("Q", data, at)[0] not in {*SYMBOL_TAGS, hash_tag}:
                struct.pack_into("Q", data, at, DT_DEBUG)
    with tempfile.NamedTemporaryFile() as copy:
        copy.write(data)
        copy.flush()
        return ctypes.CDLL(copy.name)


def look_up(file: Path) -> Counter[str]:
    table = run(llvm("readelf"), "--dyn-symbols", "--wide", file).decode()
    symbols = re.findall(r"^ *\d+: (\w+) +\d+ (?:FUNC|OBJECT) .* \d+ (\S+)$", table, re.M)
    counts = Counter[str]()
    for tag in (DT_HASH, DT_GNU_HASH):
        library = load_with_glibc(file, tag)
        found = {name: ctypes.addressof(ctypes.c_char.in_dll(library, name)) for _, name in symbols}
        counts["look-ups"] += len(found)
        counts["astray"] += len({found[name] - int(value, 16) for value, name in symbols}) != 1
        for name, content in VARIABLES.items():
            counts["astray"] += ctypes.string_at(found[name], len(content)) != content
        ctypes.memset(found["new_zeros"], 1, 5000)
    return counts


def keeps_the_old(old: CodeObject, new: CodeObject) -> bool:
    """Sections that a linker has merged hold the old content first."""
    finders = [CodeObject.branches, CodeObject.made_addresses, CodeObject.symbol_places]
    return new.complaints <= old.complaints and all(
        Counter(find(old)) <= Counter(find(new)) for find in [*finders, CodeObject.relocations]
    )


def grow_module(file: Path, target: str) -> Counter[str]:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)

        def load(path: Path) -> CodeObject:
            if file.suffix == ".o":
                run("ld.lld-22", "-shared", path, "-o", path := scratch / f"{path.name}.co")
            return CodeObject(path, has_nops=False)

        listing = ADDITIONS.format(
            target=target,
            accumulators=".amdhsa_accum_offset 4" if re.match("gfx9(0a|4|5)", target) else "",
            addresses="".join(map(ADDRESS.format, ADDRESSED)),
        )
        patching = ["patch", "--reschedule", str(file), "-", "-o"]
        run(UNKERN, *patching, scratch / "grown", stdin=listing.encode())
        removals = f".target {target}\n.remove new_kernel\n.remove new_function\n".encode()
        run(UNKERN, "patch", scratch / "grown", "-", "-o", scratch / "shrunk", stdin=removals)
        old, grown, shrunk = map(load, (file, scratch / "grown", scratch / "shrunk"))

        counts = Counter(modules=1) + look_up(grown.file) + look_up(shrunk.file)
        places = {symbol["Name"]["Name"]: grown.place(symbol["Value"]) for symbol in grown.symbols}
        made = Counter(grown.made_addresses()) - Counter(old.made_addresses())
        counts["astray"] += made != Counter(places[name] for name in ADDRESSED)
        counts["astray"] += not keeps_the_old(old, grown) or not keeps_the_old(old, shrunk)
        # In both tables, the kernel's symbol and its descriptor lead there.
        counts["astray"] += list(grown.symbol_places()).count(("new_kernel", 0)) != 4
        for image, count in ((grown, 1), (shrunk, 0)):
            notes = run(llvm("readelf"), "--notes", image.file)
            counts["astray"] += notes.count(b"new_kernel.kd") != count
            run(UNKERN, "verify", image.file)
        return counts


def graph_of(code: Code) -> list[tuple[str, list[int | None]]]:
    """Each instruction but `s_branch`, with the numbers of those that may come next."""
    texts, near, far = code.meaning()
    kept = [index for index, text in enumerate(texts) if text != "s_branch"]
    numbers = {index: number for number, index in enumerate(kept)}

    def follow(index: int | None) -> int | None:
        while index is not None and index < len(texts) and texts[index] == "s_branch":
            index = near[index]
        return None if index is None else numbers.get(index, -1)

    def successors(index: int) -> list[int | None]:
        ends = texts[index].startswith(("s_endpgm", "s_setpc"))
        return [None if ends else index + 1, near.get(index), far.get(index)]

    return [(texts[index], list(map(follow, successors(index)))) for index in kept]


def stretch_kernels(file: Path, sample: int) -> Counter[str]:
    def kernels_of(path: Path) -> list[Kernel]:
        listed = json.loads(run(UNKERN, "ls", path, "--json"))["images"][0]["kernels"]
        return [Kernel(one["id"], one["name"], one["code_size"], "") for one in listed]

    chosen = sorted(kernels_of(file), key=lambda kernel: -kernel.size)[:sample]
    chosen.sort(key=lambda kernel: int(kernel.id.split(".")[1]))
    text = run(UNKERN, "dis", file, *(f"--id={kernel.id}" for kernel in chosen)).decode()
    head, *bodies = text.removesuffix(".end\n").split("\n.kernel ")
    listings = {}
    for number, (kernel, body) in enumerate(zip(chosen, bodies, strict=True)):
        body = INSTRUCTION.sub(7 * f"    {NOP}\n" + r"\g<0>", body)
        listings[kernel] = f"{head}\n.kernel {body}\n.variable counts{number}, global, 64\n.end\n"
    with tempfile.TemporaryDirectory() as name:
        output = Path(name) / "patched.co"
        taken = patch(UNKERN, file, listings, output)
        counts = Counter(kernels=len(chosen), refused=len(chosen) - len(taken))
        grown = {kernel.id: kernel for kernel in kernels_of(output)}
        pairs = read_code(file, taken), read_code(output, [grown[kernel.id] for kernel in taken])
        for old, new in zip(*pairs, strict=True):
            counts["hops"] += len(new.lines) - len(old.lines)
            counts["astray"] += graph_of(old) != graph_of(new)
    return counts


def main() -> bool:
    parser = argument_parser(__doc__)
    parser.add_argument("--tensile", type=Path, help="the folder of rocBLAS's TensileLibrary_*.co")
    parser.add_argument("--builds", type=int, metavar="N", help="draw N of the compiled builds")
    parser.add_argument("--sample", type=int, default=10, metavar="N", help="kernels of each file")
    parser.add_argument("--only", default="", metavar="TEXT", help="Tensile's files that have it")
    options = parser.parse_args()

    results: dict[str, Counter[str]] = defaultdict(Counter)
    for build in draw(rocm.BUILDS, options.builds, 1):
        for file in rocm.compiled(build):
            results[build].update(grow_module(file, build.split()[0]))
    for file in sorted(options.tensile.glob("TensileLibrary_gfx*.co")) if options.tensile else []:
        if options.only in file.name:
            results[file.stem].update(stretch_kernels(file, options.sample))
    columns = ["modules", "look-ups", "kernels", "hops", "refused", "astray"]
    total = print_counts("Growing code objects", results, columns)
    if not options.tensile:
        print("--tensile takes the path of a sample that was skipped.")
    return total["modules"] + total["kernels"] > 0 and total["astray"] + total["refused"] == 0


if __name__ == "__main__":
    exit_with(main)
