"""A pass finds the addresses that instructions access, and calls compiled code."""

import ctypes
import itertools
import struct
import sys
from array import array
from collections import Counter

import unkern
from unkern import Site

from support import FIXTURES, ROOT, SAMPLES, Case, command, first

sys.path.append(str(ROOT / "examples"))
import trace_addresses

CALLEES = unkern.load(FIXTURES / "built/callees.fatbin")
CALLERS = FIXTURES / "built/callers.fatbin"
AMD_CALLEES = unkern.load(FIXTURES / "amd/callees.hipfb")
AMD_CALLERS = FIXTURES / "amd/callers.hipfb"
ARCHS = ["sm_75", "sm_80", "sm_90", "sm_120"]
AMD_ARCHS = ["gfx90a", "gfx942", "gfx1100", "gfx1200"]
THREADS, BOUND = 40, 37


def caller(arch, file=CALLERS):
    binary = unkern.load(file)
    return binary, binary.kernel("diverge", arch=arch)


def callee(name, arch):
    file = AMD_CALLEES if arch.startswith("gfx") else CALLEES
    return next(one for one in file.kernels(arch=arch) if one.name == name)


def run(kernel, **options):
    given, out = array("I", (i * 2654435761 % 2**32 for i in range(64))), array("I", [0] * 64)
    return kernel.launch(1, THREADS, [given, out, BOUND], **options), out


def words(launch, name):
    return list(array("Q", launch.globals[name]))


def executed(launch):
    return {one["offset"]: one for one in launch.profile["kernels"][0]["instructions"]}


def by_hand(arch, lines):
    return unkern.load(unkern.assemble(f".target {arch}\n.kernel k\n{lines}\nEXIT")).kernel("k")


def keep(kernel, at, pair):
    """Stores a pair in the global `kept`."""
    kernel.add_global("kept", 8)
    kernel.insert(
        at,
        f""".reg %where, R, 2
        MOV %where[0], 32@lo(kept)
        MOV %where[1], 32@hi(kept)
        STG.E.64.STRONG.GPU [%where], {pair}""",
    )


class Addresses(Case):
    def test_each_form(self):
        r2, ur4 = 0x7_FFFFFFF0, 0x3_80000000
        setup = "MOV R2, 0xfffffff0\nMOV R3, 0x7\nUMOV UR4, 0x80000000\nUMOV UR5, 0x3\nMOV R4, 0x10"
        for arch, text, access, expected in [
            ("sm_75", "LDG.E.SYS R0, [R2]", 0, r2),
            ("sm_75", "STG.E.SYS [R2+0x20], R4", 0, r2 + 0x20),
            ("sm_75", "LDG.E.SYS R0, [UR4+-0x8]", 0, ur4 - 8),
            ("sm_75", "LDG.E.SYS R0, [R2.U32+UR4+0x4]", 0, ur4 + 0xFFFFFFF0 + 4),
            ("sm_75", "LDG.E.SYS R0, [R2.64+UR4+-0x4]", 0, r2 + ur4 - 4),
            ("sm_75", "LDS R0, [R4.X8+UR5+0x100]", 0, 0x183),
            ("sm_80", "LDGSTS.E [R4+0x8], desc[UR4][R2.64+0x10]", 0, r2 + 0x10),
            ("sm_80", "LDGSTS.E [R4+0x8], desc[UR4][R2.64+0x10]", 1, 0x18),
            ("sm_90", "ATOM.E.ADD.STRONG.GPU PT, R0, desc[UR4][R2.64+-0x800], R4", 0, r2 - 0x800),
            ("sm_120", "REDG.E.ADD.STRONG.GPU desc[UR4][R2.64+0x10], R4", 0, r2 + 0x10),
            ("sm_120", "STL [R2+0x14], R4", 0, 4),
        ]:
            with self.subTest(text):
                kernel = by_hand(arch, f".frame 16\n{setup}\n@!PT {text}")
                at, pair = kernel.instructions[5], kernel.new_register("R", 2)
                kernel.insert(at, at.address_lines(pair, access))
                keep(kernel, at, pair)
                self.assertEqual(words(kernel.launch(1, 1, []), "kept"), [expected])

    def test_what_has_none(self):
        kernel = by_hand("sm_90", "NOP\nUTMALDG.2D [UR8], [UR4]\nLDC R0, c[0x0][0x0]")
        pair = kernel.new_register("R", 2)
        self.assertEqual([one.address_lines(pair) for one in kernel.instructions[:3]], [None] * 3)
        with self.assertRaisesRegex(unkern.Error, "a virtual pair"):
            kernel.instructions[0].address_lines(kernel.new_register("R"))

    def test_the_lines_assemble_for_each_generation(self):
        for file in SAMPLES:
            binary, count = unkern.load(file), 0
            for kernel in binary.kernels():
                if kernel.arch in ("sm_35", "gfx1250") or not kernel.is_entry:
                    continue
                pair = kernel.new_register("v" if kernel.arch.startswith("gfx") else "R", 2)
                for one in kernel.instructions:
                    if one.memory and one.memory.space == "global":
                        kernel.insert(one, one.address_lines(pair))
                        count += 1
            self.assertTrue(count or file.stem in ("sm_35", "gfx1250"))
            binary.to_bytes()

    def test_the_trace(self):
        for arch in ARCHS:
            with self.subTest(arch):
                _, kernel = caller(arch)
                before, expected = run(kernel, profile=True)
                store = first(kernel, "STG").offset
                lanes = {
                    offset: one["lanes"]
                    for offset, one in executed(before).items()
                    if "DG.E" in one["text"] or "STG" in one["text"]
                }
                self.assertEqual(trace_addresses.instrument(kernel), len(lanes))
                launch, out = run(kernel, max_registers=kernel.registers)
                self.assertEqual(out, expected)
                records = list(trace_addresses.RECORD.iter_unpack(launch.globals["address_trace"]))
                records = records[: words(launch, "address_count")[0]]
                self.assertEqual(Counter(offset for _, offset, _ in records), +Counter(lanes))
                stored = sorted(address for address, offset, _ in records if offset == store)
                self.assertEqual(stored, list(range(stored[0], stored[0] + 4 * BOUND, 4)))

    def test_the_trace_on_amd(self):
        binary = unkern.load(AMD_CALLERS)
        self.assertTrue(all(trace_addresses.instrument(kernel) for kernel in binary.kernels()))
        binary.save(out := self.scratch() / "out")
        self.assertIn(b'"findings": []', command("check", out, "--json"))


class Calls(Case):
    def test_at_every_instruction(self):
        for arch, after, spills in itertools.product(ARCHS, [False, True], [False, True]):
            with self.subTest(arch=arch, after=after, spills=spills):
                binary, kernel = caller(arch)
                before, expected = run(kernel, profile=True)
                churn = kernel.link(callee("churn", arch))
                if spills:
                    kernel.limit_registers(34)
                for one in kernel.instructions:
                    kernel.call(one, churn, ["SR_TID.X"], after=after)
                launch, out = run(kernel)
                self.assertEqual(out, expected)
                plain = [one for one in executed(before).values() if "@" not in one["text"]]
                self.assertGreater(
                    words(launch, "calls")[0], sum(one["lanes"] for one in plain) / 2
                )
                binary.save(saved := self.scratch() / "out")
                self.assertIn(b'"findings": []', command("check", saved, "--json"))
                self.assertEqual(run(unkern.load(saved).kernel(arch=arch))[1], expected)

    def test_the_guard_counts_the_lanes(self):
        _, kernel = caller("sm_90")
        lanes = sum(one["lanes"] for one in executed(run(kernel, profile=True)[0]).values())
        add_up = kernel.link(callee("add_up", "sm_90"))
        for one in kernel.instructions:
            zero = ctypes.c_uint64(0)
            kernel.call(one, add_up, [Site.GUARD, zero, 0, 0.0, zero, 0])
        self.assertEqual(words(run(kernel)[0], "sums")[0], lanes)

    def test_numbers(self):
        for arch in ARCHS:
            kernel = by_hand(arch, "NOP")
            numbers = [0xFFFFFFFF, ctypes.c_uint64(5 << 40), -2, 2.5, ctypes.c_double(1e4), 6]
            kernel.call(kernel.instructions[0], kernel.link(callee("add_up", arch)), numbers)
            sums = words(kernel.launch(1, 1, []), "sums")
            self.assertEqual(sums[:6], [0xFFFFFFFF, 5 << 40, 2**64 - 2, 10, 12345, 6])

    def test_registers_change_places(self):
        setup = "".join(f"MOV R{n}, {n}\n" for n in range(4, 12)) + "UMOV UR4, 0x63\nNOP"
        kernel = by_hand("sm_90", setup)
        add_up, nop = kernel.link(callee("add_up", "sm_90")), first(kernel, "NOP")
        for _ in range(2):
            kernel.call(nop, add_up, ["R6", "R4.64", "R7", "RZ", ctypes.c_double(0), "UR4"])
        sums = words(kernel.launch(1, 1, []), "sums")
        self.assertEqual(sums[:6], [12, 2 * (5 << 32 | 4), 14, 0, 0, 2 * 0x63])

    def test_after_takes_inputs_before_and_results_after(self):
        kernel = by_hand(
            "sm_90",
            """.shared 2048
            MOV R4, 0x400
            MOV R6, 0x11
            MOV R7, 0x22
            STS.64 [R4+0x8], R6
            ISETP.EQ.AND P0, PT, RZ, RZ, PT
            @P0 IADD3 R6, P0, R6, 0x5, RZ
            LDS.64 R4, [R4+0x8]""",
        )
        add, load = first(kernel, "IADD3"), first(kernel, "LDS")
        add_up, zero = kernel.link(callee("add_up", "sm_90")), ctypes.c_uint64(0)
        result, carry, source, five, _ = add.operands
        kernel.call(add, add_up, [result, zero, source, 0, zero, Site.GUARD], after=True)
        kernel.call(add, add_up, [0, zero, carry, 0, zero, five], after=True)
        kernel.call(load, add_up, [0, load.operands[0], 0, 0, zero, 0], after=True)
        kernel.call(load, add_up, [0, Site.ADDRESS, 0, 0, zero, 0], after=True)
        sums = words(kernel.launch(1, 1, []), "sums")
        self.assertEqual(sums[:6], [0x16, (0x22 << 32 | 0x11) + 0x408, 0x11, 0, 0, 6])

    def test_a_result(self):
        for arch in ARCHS:
            kernel = by_hand(arch, "NOP")
            nop, pair = kernel.instructions[0], kernel.new_register("R", 2)
            kernel.call(nop, kernel.link(callee("churn", arch)), [5], result=pair)
            keep(kernel, nop, pair)
            low, high = struct.unpack("II", kernel.launch(1, 1, []).globals["kept"])
            self.assertEqual((low, high), (5 * 5 + 5 + 13 + 5, 6 * 6 + 7 + 13))

    def test_only_what_is_live_and_destroyed_is_saved(self):
        def executed_with(live):
            lines = [f"MOV R{n}, RZ" for n in live] + ["NOP"] + [f"MOV RZ, R{n}" for n in live]
            kernel = by_hand("sm_90", "\n".join(lines))
            before = kernel.launch(1, 1, []).warp_instructions
            kernel.call(first(kernel, "NOP"), kernel.link(callee("count", "sm_90")))
            return kernel.launch(1, 1, []).warp_instructions - before

        least = executed_with([])
        self.assertEqual(executed_with(range(24, 60)), least)
        self.assertEqual(executed_with([4]), least + 2)

    def test_a_callee_that_is_never_called(self):
        binary, kernel = caller("sm_90")
        churn, count = (kernel.link(callee(name, "sm_90")) for name in ("churn", "count"))
        self.assertRaises(unkern.Error, kernel.call, kernel.instructions[1], churn, ["nonsense"])
        kernel.call(kernel.instructions[1], count)
        self.assertEqual(unkern.load(binary.to_bytes()).kernel(arch="sm_90").frame_size, 0)

    def test_all_of_a_product_s_factors_are_live(self):
        factors = {f"R{n}" for n in [*range(8, 12), 12, 13]}
        for arch in ["sm_80", "sm_86", "sm_120"]:
            setup = "".join(f"MOV {name}, RZ\n" for name in factors)
            kernel = by_hand(arch, f"{setup}IMMA.16832.S8.S8 R4, R8.ROW, R12.COL, RZ")
            self.assertEqual(set(first(kernel, "IMMA").reads), factors)

    def test_amd(self):
        for arch in AMD_ARCHS:
            with self.subTest(arch):
                binary, kernel = caller(arch, AMD_CALLERS)
                kernel.link(callee("mix", arch))
                churn, add_up = (kernel.link(callee(name, arch)) for name in ("churn", "add_up"))
                for one in kernel.instructions:
                    if one.memory and one.memory.space == "global":
                        kernel.call(one, churn, ["v0"], after=True)
                        kernel.call(one, add_up, [1, Site.ADDRESS, "s0", 0.5, "exec", Site.GUARD])
                binary.save(out := self.scratch() / "out")
                self.assertIn(b'"findings": []', command("check", out, "--json"))
                saved = unkern.load(out).kernels(arch=arch)
                linked = [f"$linked${name}" for name in ("mix", "churn", "add_up")]
                self.assertEqual([one.name for one in saved], ["diverge", *linked])
                self.assertIn("private_segment_fixed_size 64", unkern.disassemble(out, arch=arch))

    def test_what_cannot_be_linked(self):
        for arch, file in [("sm_90", CALLERS), ("gfx942", AMD_CALLERS)]:
            _, kernel = caller(arch, file)
            listing = str(kernel)
            for function, message in [
                (callee("recursive", arch), "calls recursive recursively"),
                (callee("by_pointer", arch), "by_pointer: .* through a pointer"),
                (callee("in_shared", arch), "in_shared: it uses shared memory"),
                (callee("count", "sm_80"), f"count is for sm_80, and this kernel for {arch}"),
                (kernel, "diverge: it is a kernel"),
            ]:
                with self.assertRaisesRegex(unkern.Error, message):
                    kernel.link(function)
            self.assertEqual(str(kernel), listing)
        with self.assertRaisesRegex(unkern.Error, "a hidden argument in v31"):
            kernel.link(callee("thread", "gfx942"))

    def test_wrong_calls(self):
        (_, kernel), (_, other) = caller("sm_90"), caller("sm_90")
        count, at = kernel.link(callee("count", "sm_90")), kernel.instructions[0]
        size = len(kernel.instructions)
        for arguments, message in [
            ([0] * 13, "more than 12 registers"),
            ([1 << 32], "ctypes.c_uint64"),
            ([ctypes.c_int16(1)], "4 or 8 bytes"),
            ([Site.ADDRESS], "has no address"),
            (["%nothing"], "not declared"),
            (["R4\nEXIT"], "not one operand"),
            (["nonsense"], "nonsense"),
            ([kernel.instructions[1].operands[0]], "of another instruction"),
        ]:
            with self.assertRaisesRegex(unkern.Error, message):
                kernel.call(at, count, arguments)
        with self.assertRaisesRegex(unkern.Error, "of class R"):
            kernel.call(at, count, result=kernel.new_register("UR"))
        with self.assertRaisesRegex(unkern.Error, "linked into another"):
            other.call(other.instructions[0], count)
        self.assertEqual(len(kernel.instructions), size)
