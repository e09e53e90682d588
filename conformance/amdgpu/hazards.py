"""The waits and workarounds that unkern asks for, against those that llc inserts.

llc completes random sequences from sequences.txt, with branches, loops and calls. What it has added
is taken out again. unkern asks for less if the first difference after `--reschedule` is
a weaker wait. It asks for more if `check` finds anything in llc's code, or if the first
difference is a stronger wait. Those in which it is the same, and `check` only leaves the bare code
unchecked, are counted apart. So are those with a finding left after `--reschedule`.

Where paths join, llc searches each block only once, and so misses some hazards that unkern finds.
The exit status is 1 if unkern ever asks for less, or for more in over 1% of the other sequences.
"""

import json
import random
import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from conformance.support.script import argument_parser, exit_with
from conformance.support.table import print_counts
from conformance.support.tools import UNKERN, run

TARGETS = ["gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201", "gfx1250"]
# These get a tenth as many sequences.
OTHERS = ["gfx600", "gfx700", "gfx803", "gfx900", "gfx90c", "gfx942:xnack-", "gfx1010", "gfx1150"]
OTHERS += ["gfx1010/64", "gfx1100/64", "gfx1201/64"]
BATCH = 1000

ADDED = re.compile(
    r"s_nop|v_nop|s_wait(?!_(async|tensor)cnt)|s_dcache_wb|s_mov_b32 null|s_mov_b64 vcc, vcc"
    r"|v_mov_b32_e32|v_cmp_eq_u32_e64 null"
)
# Whether a wait stands before or behind one of these makes no difference.
TRANSPARENT = re.compile(r"s_clause|s_delay_alu|s_set_vgpr_msb|s_setreg_imm32|\.")
ALU_FIELDS = {"va_vdst": 0xF000, "va_sdst": 0xE00, "vm_vsrc": 0x1C, "va_vcc": 2, "sa_sdst": 1}
FILES = {"v": "vgpr", "a": "agpr", "s": "sgpr"}


@dataclass(frozen=True)
class Target:
    name: str  # such as gfx942:xnack- or gfx1100/64

    @property
    def arch(self) -> str:
        return self.name.removesuffix("/64")

    @property
    def version(self) -> int:
        digits = self.arch.split(":")[0].removeprefix("gfx")
        return int(digits[:-1]) * 10 + int(digits[-1], 16)

    @property
    def wave(self) -> int:
        return 64 if self.version < 1000 or self.name.endswith("/64") else 32

    def is_among(self, versions: str) -> bool:
        if "wave32" in versions and self.wave != 32:
            return False
        spans = re.findall(r"(\d+)(-?)(\d*)", versions.replace("mfma", "908 910 940-950"))
        return any(
            int(a) <= self.version <= int(b or (9999 if dash else a)) for a, dash, b in spans
        )

    def templates(self) -> list[str]:
        text = Path(__file__).with_name("sequences.txt").read_text()
        rows = re.findall(r"^(\w.*?) : (.*)", text, re.MULTILINE)
        return [template for versions, template in rows if self.is_among(versions)]


class Generator:
    """Each sequence keeps to a few instructions and registers, so that they meet."""

    def __init__(self, target: Target, seed: str) -> None:
        self.target = target
        self.random = random.Random(seed)
        self.templates = target.templates()
        self.spread = 4
        self.banks = [0]

    def registers(self, file: str, count: int) -> str:
        step = min(count, 4 if file == "s" else 2)
        first = self.random.randrange(0, self.spread, step)
        first += 256 * self.random.choice(self.banks) if file == "v" else 0
        return "$" + "_".join(f"{FILES[file]}{first + i}" for i in range(count))

    def instruction(self, template: str) -> str:
        is_wide = self.target.wave == 64
        text, _, memory = template.partition(" :: ")
        text = re.sub(r"\((.*?)\)", lambda m: self.random.choice(m[1].split("|")), text)
        text = re.sub(r"%(vcc|exec)", r"$\1" if is_wide else r"$\1_lo", text)
        text = text.replace("%m", "%s2" if is_wide else "%s1").replace("%w", str(self.target.wave))
        chosen: dict[str, str] = {}

        def choose(found: re.Match[str]) -> str:
            fresh = self.registers(found[1], int(found[2]))
            return chosen.setdefault(found[0], fresh) if found[3] else fresh

        text = re.sub(r"%([vas])(\d+)([a-z]?)", choose, text)
        opcode = re.findall(r"\b[A-Z]\w+", text)[0]
        if not re.match("S_|V_(READ|WRITE)LANE", opcode):
            text += " +mode +exec" if opcode.startswith("V_") else " +exec"
        text = re.sub(r" \+([a-z])", r", implicit $\1", text)
        text = re.sub(r" -([a-z])", r", implicit-def $\1", text).replace(opcode + ",", opcode)
        # Without this, llc takes it that LDS is not where a copy goes.
        if re.match("DS_(READ|WRITE|ADD)|FLAT", opcode):
            kinds = {"LOAD": "load", "READ": "load", "STORE": "store", "WRITE": "store"}
            kind = kinds.get(opcode.split("_")[1], "load store")
            is_gds = re.search(r"DS_READ_B32 \S+, 0, 1", text)
            space = "" if opcode.startswith("FLAT") else f", addrspace {2 if is_gds else 3}"
            memory = f"({kind} (s32){space})"
        return f"{text} :: {memory}" if memory else text

    def run_of(self, templates: list[str], most: int) -> list[str]:
        drawn = self.random.choices(templates, k=self.random.randint(1, most))
        return [self.instruction(part) for template in drawn for part in template.split(" ; ")]

    def branch(self, to: int) -> str:
        kind, register = self.random.choice([("SCC1", "scc"), ("VCCNZ", "vcc"), ("EXECNZ", "exec")])
        return f"S_CBRANCH_{kind} %bb.{to}, implicit ${register}"

    def blocks(self, is_callee: bool) -> list[list[str]]:
        self.spread = self.random.choice([4, 8, 16])
        own = self.random.sample(self.templates, self.random.randint(2, 8))
        # llc 22 moves a change of bank up past s_barrier_wait, and one instruction too far.
        has_banks = self.target.version >= 1250 and "S_BARRIER_WAIT -1" not in own
        self.banks = [0, 1] if has_banks and self.random.random() < 0.2 else [0]
        shape = self.random.choice(["line", "line", "skip", "either", "loop"])
        if shape == "line":
            blocks = [self.run_of(own, 12)]
        else:
            blocks = [self.run_of(own, 4) for _ in range(4 if shape == "either" else 3)]
            # A loop too may be skipped, or llc would move its waits to the block before it.
            blocks[0].append(self.branch(2))
            blocks[1] += {"either": ["S_BRANCH %bb.3"], "loop": [self.branch(1)]}.get(shape, [])
        if self.random.random() < 0.03:
            blocks[-1] += [f"$sgpr30_sgpr31 = SI_CALL {self.registers('s', 2)}, 0, csr_amdgpu"]
            blocks[-1] += self.run_of(own, 3)
        blocks[-1].append("S_SETPC_B64_return $sgpr30_sgpr31" if is_callee else "S_ENDPGM 0")
        return blocks

    def module(self, count: int) -> str:
        heads, bodies = [], []
        for number in range(count):
            is_callee = self.random.random() < 0.1
            heads.append(
                f"  define {'' if is_callee else 'amdgpu_cs'} void @k{number}() {{ ret void }}"
            )
            bodies += ["---", f"name: k{number}", "machineFunctionInfo:"]
            bodies += [f"  isEntryFunction: {str(not is_callee).lower()}", "body: |"]
            for index, block in enumerate(self.blocks(is_callee)):
                bodies += [f"  bb.{index}:", *(f"    {line}" for line in block)]
            bodies.append("...")
        return "\n".join(["--- |", *heads, "...", *bodies, ""])


def complete(target: Target, module: str) -> list[list[str]]:
    """The lines of each function, as llc prints them."""
    processor, *features = target.arch.split(":")
    attributes = [f[-1] + f[:-1] for f in features] + [f"+wavefrontsize{target.wave}"]
    command = ["llc-22", "-mtriple=amdgcn-amd-amdpal", f"-mcpu={processor}", "-x=mir"]
    command += [f"-mattr={','.join(attributes)}", "-start-before=si-insert-waitcnts"]
    text = re.sub(r";.*| /\*.*?\*/", "", run(*command, stdin=module.encode()).decode())
    bodies = re.findall(r"^k\d+:(.*?)^\.Lfunc_end", text, re.MULTILINE | re.DOTALL)
    return [re.findall(r"^\t?([a-z].*?|\.LBB\w+:) *$", body, re.MULTILINE) for body in bodies]


def listing(target: Target, functions: list[list[str]]) -> bytes:
    settings = [".amdhsa_next_free_vgpr 32", ".amdhsa_next_free_sgpr 32"]
    settings += [".amdhsa_accum_offset 32"] * target.is_among("910 940-950")
    settings += [f".amdhsa_wavefront_size32 {int(target.wave == 32)}"] * target.is_among(
        "1000-1201"
    )
    lines = [f".target {target.arch}"]
    for number, body in enumerate(functions):
        lines.append(f".kernel k{number}")
        if body[-1] == "s_endpgm":
            lines += [f".amdhsa_kernel k{number}", *settings, ".end_amdhsa_kernel"]
        else:
            lines += [f".wave {target.wave}"] * target.is_among("1000-1201")
        lines += body
    return "\n".join([*lines, ""]).encode()


def strength_of(line: str) -> Iterator[tuple[str, int]]:
    """What an added line waits for. More is stronger."""
    name, _, operands = line.partition(" ")
    if name == "s_nop":
        yield "s_nop", int(operands, 0) + 1
    elif name in ("s_wait_alu", "s_waitcnt_depctr"):
        for field, mask in ALU_FIELDS.items():
            if f"{field}(0)" in operands or (operands[0].isdigit() and not int(operands, 0) & mask):
                yield field, 1
    elif name == "s_waitcnt":
        yield from (
            (counter, 64 - int(n)) for counter, n in re.findall(r"(\w+)\((\d+)\)", operands)
        )
    elif name.startswith("s_wait"):
        number = int(operands.split()[-1], 0)
        for i, counter in enumerate(reversed(name.split("_")[2:])):
            yield counter, 64 - (number >> 8 * i & 63)
    else:
        yield "v_mov" if name.startswith(("v_mov", "v_cmp")) else name, 1


def demands_of(lines: list[str]) -> list[Counter[str]]:
    """What stands before each instruction that was not added."""
    demands = [Counter[str]()]
    for line in lines:
        if ADDED.match(line):
            for key, strength in strength_of(line):
                old = demands[-1][key]
                demands[-1][key] = old + strength if "nop" in key else max(old, strength)
        elif not TRANSPARENT.match(line):
            demands.append(Counter())
    return demands


def with_waits_behind_modes(lines: list[str]) -> list[str]:
    """llc changes the mode between an instruction and its wait. unkern puts the wait behind the
    change, where it is also the second wait state that the next s_setreg or s_getreg needs."""
    mode, other, user = r"s_setreg_imm32.*\n", r"v_.*\n", r"s_[gs]etreg_b32"
    pattern = rf"(s_waitcnt .*\n)({mode})({other})s_nop 0\n(?={user})"
    return re.sub(pattern, r"\2\1\3", "\n".join(lines)).split("\n")


def first_difference(theirs: list[str], ours: list[str]) -> str:
    demands = (demands_of(with_waits_behind_modes(lines)) for lines in (theirs, ours))
    for wanted, given in zip(*demands, strict=False):
        # Any line is a wait state.
        if wanted != given:
            lacks = wanted - given
            if set(lacks) == {"s_nop"} and lacks["s_nop"] == 1 and given - wanted:
                return "more"
            return "less" if lacks else "more"
    return "same"


def findings_in(code: Path) -> dict[int, list[str]]:
    found = defaultdict(list)
    for one in json.loads(run(UNKERN, "check", "--json", code, accept=(0, 1)))["findings"]:
        found[int(one["kernel"][1:])].append(f"{one['instruction']}: {one['message']}")
    return found


def compare(batch: tuple[Target, str, int]) -> tuple[str, Counter[str], list[str]]:
    target, seed, count = batch
    theirs = complete(target, Generator(target, seed).module(count))
    bare = [[line for line in lines if not ADDED.match(line)] for lines in theirs]
    with tempfile.TemporaryDirectory() as folder:
        code = Path(folder) / "code.co"

        def assemble(functions: list[list[str]], *options: str) -> dict[int, list[str]]:
            text = listing(target, functions)
            run(UNKERN, "asm", "-", "-o", code, "--allow-hazards", *options, stdin=text)
            return findings_in(code)

        in_theirs, in_bare, in_ours = (
            assemble(theirs),
            assemble(bare),
            assemble(bare, "--reschedule"),
        )
        kernels = re.findall(
            r"^\.kernel k(\d+)\n((?:.+\n|\n(?!\.kernel))*)",
            run(UNKERN, "dis", code).decode(),
            re.MULTILINE,
        )
    ours = {
        int(n): re.findall(r"^ +([a-z]\w+(?: .*)?|\.L\w+:)$", text, re.MULTILINE)
        for n, text in kernels
    }

    counts, log = Counter(sequences=count), []
    for number, lines in enumerate(theirs):
        verdict = first_difference(lines, ours[number])
        needs_waits = lines != bare[number]
        if needs_waits and number not in in_bare:
            verdict = "unchecked" if verdict == "same" else verdict
        if verdict == "same" and number in in_theirs:
            verdict = "more"
        verdict = "left" if number in in_ours else verdict
        has_joins = any(line.endswith(":") for line in lines)
        counts.update([verdict + " at joins" * (has_joins and verdict == "more")])
        counts.update({"with waits": needs_waits, "with joins": has_joins})
        if verdict != "same":
            log += [f"\n{target.name}: {verdict}", *in_theirs[number], *in_ours[number], "  llc:"]
            log += [
                *(f"    {line}" for line in lines),
                "  unkern:",
                *(f"    {line}" for line in ours[number]),
            ]
    return target.name, counts, log


def main() -> bool:
    parser = argument_parser(__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help="such as gfx1100/64")
    parser.add_argument("--count", type=int, default=10_000, help="of sequences for each")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    batches = []
    for name in options.targets or TARGETS + OTHERS:
        count = options.count if options.targets or name in TARGETS else options.count // 10
        batches += [
            (Target(name), f"{options.seed} {name} {at}", min(BATCH, count - at))
            for at in range(0, count, BATCH)
        ]
    totals: defaultdict[str, Counter[str]] = defaultdict(Counter)
    with ProcessPoolExecutor() as pool, (UNKERN.parent / "amd-hazards.txt").open("w") as log:
        for name, counts, lines in pool.map(compare, batches):
            totals[name] += counts
            log.writelines(line + "\n" for line in lines)
    columns = ["sequences", "with waits", "with joins", "same", "unchecked"]
    columns += ["more", "more at joins", "less", "left"]
    total = print_counts("Against llc; details are in build/amd-hazards.txt", totals, columns)
    return not (total["less"] or total["left"]) and all(
        own["more"] <= 0.01 * (own["sequences"] - own["with joins"])
        for name, own in totals.items()
        if name in TARGETS
    )


if __name__ == "__main__":
    exit_with(main)
