"""AMD code objects grow: variables, functions, a kernel's room, and branches that reach."""

import re
import struct
import unittest

import unkern

from support import FIXTURES, Case, command

AMD = FIXTURES / "amd"
LINKED = ["gfx803.co", "gfx90a.co", "gfx1201.co", "stripped.co", "dwarf5.co"]
VARIABLES = """.variable zeros, global, 5000, 256
.variable words, global, 8 = .word 1, 2
.variable table, constant, 4 = .word 7
"""
CALLEE = ".kernel callee\n.new\n    s_waitcnt 0\n    v_mov_b32 v50, 0\n    s_setpc_b64 s[30:31]\n"
DESCRIPTOR = """.amdhsa_kernel fresh
    .amdhsa_next_free_vgpr 1
    .amdhsa_next_free_sgpr 8
.end_amdhsa_kernel
"""
FILLER = "    v_mov_b32 v0, 0x12345\n"  # 8 bytes


def address(name):
    return (
        "    s_getpc_b64 s[40:41]\n"
        f"    s_add_u32 s40, s40, {name}@rel32@lo+pc\n"
        f"    s_addc_u32 s41, s41, {name}@rel32@hi+pc\n"
    )


def call(name):
    return address(name) + "    s_swappc_b64 s[30:31], s[40:41]\n"


def fresh(body):
    return f".kernel fresh\n.new\n{DESCRIPTOR}{body}    s_endpgm\n"


class Loaded:
    """A linked file as a loader sees it, by its program headers alone."""

    def __init__(self, data):
        (count,) = struct.unpack_from("H", data, 56)
        self.segments = list(struct.iter_unpack("2I6Q", data[64:][: 56 * count]))
        self.memory = bytearray()
        for kind, _, offset, start, _, stored, size, _ in self.segments:
            if kind == 1:
                self.memory += bytes(start - len(self.memory))
                self.memory += data[offset:][:stored].ljust(size, b"\0")
            elif kind == 2:
                self.tags = dict(struct.iter_unpack("2Q", data[offset:][:stored]))

    def word(self, at):
        return struct.unpack_from("I", self.memory, at)[0]

    def find(self, name):
        """By the GNU hash table."""
        code = 5381
        for byte in name.encode():
            code = (33 * code + byte) % 2**32
        table = self.tags[0x6FFFFEF5]
        count, first, filters, _ = struct.unpack_from("4I", self.memory, table)
        buckets = table + 16 + 8 * filters
        index = self.word(buckets + 4 * (code % count))
        while index:
            text, value = struct.unpack_from("I4xQ", self.memory, self.tags[6] + 24 * index)
            if self.memory[self.tags[5] + text :].startswith(name.encode() + b"\0"):
                return value
            index = 0 if self.word(buckets + 4 * (count + index - first)) & 1 else index + 1
        return None

    def is_writable(self, at):
        return any(s[0] == 1 and s[1] & 2 and 0 <= at - s[3] < s[6] for s in self.segments)


class Growth(Case):
    def patched(self, file, listing, *options):
        output = self.scratch() / "out"
        message = command("patch", file, "-", *options, "-o", output, stdin=listing)
        self.assertTrue(output.exists(), message)
        return output

    def refusal(self, file, listing, *options):
        output = self.scratch() / "out"
        message = command("patch", file, "-", *options, "-o", output, stdin=listing)
        self.assertFalse(output.exists())
        return message.decode()

    def edited(self, file, lines, more=""):
        """The listing of `scale`, with lines before its last `s_endpgm`."""
        head, end, tail = self.listing(file, "-k", "scale").rpartition("    s_endpgm\n")
        return head + lines + end + tail.removesuffix(".end\n") + more + ".end\n"

    def listing(self, file, *options):
        return command("dis", file, *options).decode()

    def removal(self, file, name):
        return f".target {unkern.load(file).kernels()[0].arch}\n.remove {name}\n"

    def names(self, file):
        return [kernel.name for kernel in unkern.load(file).kernels()]


class Variables(Growth):
    def test_a_loader_finds_them_and_the_code_leads_there(self):
        for name in LINKED:
            with self.subTest(name):
                file = self.patched(
                    AMD / name, self.edited(AMD / name, VARIABLES + address("words"))
                )
                image = Loaded(file.read_bytes())
                zeros, words, table = map(image.find, ("zeros", "words", "table"))
                self.assertEqual(image.memory[zeros:], bytes(5000))
                self.assertEqual(zeros % 256, 0)
                self.assertEqual([image.word(at) for at in (words, words + 4, table)], [1, 2, 7])
                self.assertEqual(list(map(image.is_writable, (zeros, words, table))), [1, 1, 0])
                descriptor = image.find("scale.kd")
                self.assertEqual(descriptor + image.word(descriptor + 16), image.find("scale"))
                self.assertIn("words@rel32@lo+pc\n", self.listing(file, "-k", "scale"))
                self.assertEqual(
                    command("asm", "-", "-o", "-", stdin=self.listing(file, "--module")),
                    file.read_bytes(),
                )

    def test_a_relocatable_object_gets_relocations(self):
        old = AMD / "relocatable.o"
        file = self.patched(old, self.edited(old, VARIABLES + address("zeros")))
        self.assertIn(address("zeros"), self.listing(file, "-k", "scale"))

    def test_a_new_code_object_has_them(self):
        file = self.scratch() / "out"
        command(
            "asm", "-", "-o", file, stdin=".target gfx900\n" + fresh(VARIABLES + address("table"))
        )
        self.assertIn(address("table"), self.listing(file))

    def test_declaring_one_again_changes_nothing(self):
        once = self.patched(AMD / "gfx803.co", self.edited(AMD / "gfx803.co", VARIABLES))
        twice = self.patched(once, self.edited(once, VARIABLES))
        self.assertEqual(once.read_bytes(), twice.read_bytes())

    def test_code_that_cannot_move_is_no_obstacle(self):
        lost = "s_getpc_b64 s[40:41]\ns_add_u32 s40, s40, s2\ns_load_dword s42, s[40:41], 0x0\n"
        fixed = self.patched(AMD / "gfx803.co", self.edited(AMD / "gfx803.co", lost))
        self.assertIn(".fixed", self.listing(fixed))
        self.patched(fixed, ".target gfx803\n" + fresh(VARIABLES + address("zeros")))

    def test_refusals(self):
        for line, message in [
            (".variable scale, global, 4", "something else of the name scale"),
            (".variable counter, global, 8", "something else of the name counter"),
            (".variable x.kd, global, 64", "for a kernel's"),
            (".variable x, global, 0x90000000", "at most"),
        ]:
            file = AMD / "gfx803.co"
            self.assertIn(message, self.refusal(file, self.edited(file, line + "\n")))


class Functions(Growth):
    def test_a_caller_gets_the_registers_of_a_new_function(self):
        for name in ["gfx803.co", "gfx90a.co", "relocatable.o"]:
            with self.subTest(name):
                file = self.patched(AMD / name, self.edited(AMD / name, call("callee"), CALLEE))
                text = self.listing(file, "-k", "scale")
                self.assertIn(call("callee"), text)
                self.assertIn(".vgpr_count: 51", text)
                self.assertIn("still refers to", self.refusal(file, self.removal(file, "callee")))

    def test_a_kernel_comes_and_goes(self):
        for name, target in [("gfx803.co", "gfx803"), ("relocatable.o", "gfx900")]:
            with self.subTest(name):
                old = AMD / name
                grown = self.patched(old, f".target {target}\n" + fresh(call("_Z5twicef")))
                self.assertEqual(self.names(grown), [*self.names(old), "fresh"])
                self.assertIn(".symbol: fresh.kd", self.listing(grown, "-k", "fresh"))
                shrunk = self.patched(grown, self.removal(grown, "scale"))
                self.assertEqual(self.names(shrunk), [n for n in self.names(grown) if n != "scale"])
                self.assertIn(call("_Z5twicef"), self.listing(shrunk, "-k", "fresh"))
                self.assertNotIn(".symbol: scale.kd", self.listing(shrunk, "--module"))

    def test_a_pass_brings_a_compiled_function_with_its_constant(self):
        text = self.listing(AMD / "gfx90a.co", "-k", "twice")
        text = text.replace("_Z5twicef", "copy").replace("coefficients", "factors")
        binary = unkern.load(AMD / "gfx90a.co")
        binary.add_kernel(text.replace("\n.end\n", "\n.variable factors, constant, 16\n.end\n"))
        kernel = binary.kernel("scale")
        kernel.insert(len(kernel.instructions) - 1, call("copy"))
        binary.save(file := self.scratch() / "out")
        self.assertIn(call("copy"), self.listing(file, "-k", "scale"))
        self.assertIn("factors@rel32@lo+pc\n", self.listing(file, "-k", "copy"))

    def test_a_variable_that_is_there_must_be_declared_alike(self):
        grown = self.patched(AMD / "gfx803.co", ".target gfx803\n" + fresh(VARIABLES))
        self.patched(grown, self.edited(grown, VARIABLES))
        for line, message in [
            (".variable words, global, 8 = .word 1", "starts with other data"),
            (".variable zeros, global, 5000 = .word 1", "starts with other data"),
            (".variable table, constant, 4, 256", "is aligned to only"),
        ]:
            self.assertIn(message, self.refusal(grown, self.edited(grown, line + "\n")))

    def test_a_module_listing_gains_and_loses_a_kernel(self):
        head, *kernels = self.listing(AMD / "gfx803.co", "--module").split("\n.kernel ")
        text = "\n.kernel ".join([head, *(k for k in kernels if not k.startswith("scale"))])
        more = ".remove scale\n" + fresh(VARIABLES + address("zeros") + call("_Z5twicef"))
        file = self.scratch() / "out"
        message = command(
            "asm", "-", "-o", file, stdin=text.removesuffix(".end\n") + more + ".end\n"
        )
        self.assertTrue(file.exists(), message)
        self.assertEqual(self.names(file), ["_Z5twicef", "_Z6thricef", "_Z5callsPfi", "fresh"])
        self.assertIn(address("zeros") + call("_Z5twicef"), self.listing(file, "-k", "fresh"))

    def test_a_loader_finds_what_stays(self):
        grown = self.patched(AMD / "gfx803.co", ".target gfx803\n" + fresh(""))
        image = Loaded(self.patched(grown, self.removal(grown, "scale")).read_bytes())
        self.assertIsNone(image.find("scale.kd"))
        descriptor = image.find("fresh.kd")
        self.assertEqual(image.word(descriptor + image.word(descriptor + 16)), 0xBF810000)


class Room(Growth):
    def test_each_kind_goes_behind_what_is_there(self):
        binary = unkern.load(AMD / "gfx1100.co")
        kernel = binary.kernel("scale")
        had = int(
            re.search(
                r"\.kernarg_segment_size: (\d+)", self.listing(AMD / "gfx1100.co", "-k", "scale")
            )[1]
        )
        parameter = kernel.add_parameter(8)
        self.assertIn(parameter - had, range(8))
        self.assertEqual([kernel.add_shared(4), kernel.add_shared(32)], [0, 16])
        self.assertEqual([kernel.add_frame(16), kernel.add_frame(16)], [0, 16])
        binary.save(file := self.scratch() / "out")
        text = self.listing(file, "-k", "scale")
        for line in [
            f".offset: {parameter}",
            f".kernarg_segment_size: {parameter + 8}",
            ".amdhsa_group_segment_fixed_size 48",
            ".private_segment_fixed_size: 32",
            ".amdhsa_enable_private_segment 1",
        ]:
            self.assertIn(line, text)

    def test_what_has_no_known_end_cannot_grow(self):
        with self.assertRaisesRegex(unkern.Error, "stack is dynamic"):
            unkern.load(AMD / "gfx90a.co").kernel("calls").add_frame(4)
        old = AMD / "gfx1100.co"
        for size, line in [(0, "ds_store_b32 v0, v0"), (512, "v_add_nc_u32 v0, 0x200, v0")]:
            text = re.sub(
                r"(group_segment_fixed_size:?) 0", rf"\1 {size}", self.edited(old, line + "\n")
            )
            with self.assertRaisesRegex(unkern.Error, "dynamic LDS"):
                unkern.load(self.patched(old, text)).kernel("scale").add_shared(4)


class FarBranches(Growth):
    def assembled(self, body, arch="gfx1100"):
        """The words of the code, or else the message."""
        text = f".target {arch}\n.kernel k\n{body}    s_endpgm\n"
        output = self.scratch() / "out"
        message = command("asm", "--raw", "-", "-o", output, stdin=text)
        if not output.exists():
            return message.decode()
        return [word for (word,) in struct.iter_unpack("I", output.read_bytes())]

    def follow(self, words, index):
        """Where the branch there leads, by way of any `s_branch`."""
        while True:
            index += 1 + (words[index] + 0x8000 & 0xFFFF) - 0x8000
            if words[index] >> 16 != 0xBFA0:
                return index

    def test_every_branch_arrives_and_no_code_falls_into_an_island(self):
        count = 5000  # so many that the islands outgrow the first margin
        body = "".join(
            f".L{i}:\n    s_nop {i}\n    s_cbranch_scc1 .L{(1237 * i + 3) % count}\n"
            f"    s_cbranch_scc1 .L0\n{8 * FILLER}"
            for i in range(count)
        )
        words, index, arrivals, fillers = self.assembled(body), 0, [], 0
        while words[index] != 0xBFB00000:
            if words[index] >> 16 == 0xBFA2:
                arrivals.append(words[self.follow(words, index)] - 0xBF800000)
            fillers += words[index] == 0x12345
            index = self.follow(words, index) if words[index] >> 16 == 0xBFA0 else index + 1
        self.assertEqual(arrivals, [to for i in range(count) for to in ((1237 * i + 3) % count, 0)])
        self.assertEqual(fillers, 8 * count)

    def test_a_branch_that_just_reaches_gets_no_hop(self):
        for filler, added in ((32767, 0), (32768, 2)):
            words = self.assembled("    s_cbranch_scc1 .L0\n" + filler * "    s_nop 0\n" + ".L0:\n")
            self.assertEqual(len(words), filler + 2 + added)

    def test_branches_share_a_hop_and_it_needs_no_jump_behind_an_exit(self):
        body = 3 * "    s_cbranch_scc1 .L0\n" + 170 * (100 * FILLER + "    s_endpgm\n") + ".L0:\n"
        words = self.assembled(body)
        self.assertEqual(sum(word >> 16 == 0xBFA0 for word in words), 1)
        self.assertEqual({self.follow(words, i) for i in range(3)}, {len(words) - 1})

    def test_a_clause_stays_whole(self):
        clause = "    s_clause 0x3e\n" + 63 * "    s_load_b32 s4, s[0:1], 0x0\n"
        words = self.assembled("    s_cbranch_scc1 .L0\n" + 300 * clause + ".L0:\n")
        self.assertEqual(self.follow(words, 0), len(words) - 1)
        for start in (i for i, word in enumerate(words) if word == 0xBF85003E):
            self.assertEqual(len(set(words[start + 1 : start + 127])), 2)

    def test_a_number_is_not_led_astray(self):
        far = "    s_cbranch_scc1 .L0\n" + 2000 * FILLER
        for line in ("    s_cbranch_scc0 32000\n", ".L1:\n    s_cbranch_scc0 .L1+128000\n"):
            message = self.assembled(far + line + 17000 * FILLER + ".L0:\n")
            self.assertIn("a number would not follow", message)

    def test_a_stretched_kernel_is_proved_to_be_the_same(self):
        text = self.listing(AMD / "gfx90a.co", "-k", "scale")
        text = re.sub(
            r"    s_cbranch\w+ \.L\d+\n", r"\g<0>" + 33000 * "    s_nop 0\n", text, count=1
        )
        file = self.patched(AMD / "gfx90a.co", text, "--same")
        self.assertIn("s_branch", self.listing(file, "-k", "scale"))

    def test_a_pass_sees_the_target_behind_the_hops(self):
        kernel = unkern.load(AMD / "gfx90a.co").kernel("scale")
        branch = next(ins for ins in kernel.instructions if ins.mnemonic.startswith("s_cbranch"))
        target = branch.target
        kernel.insert_after(branch, 17000 * FILLER)
        self.assertEqual(branch.target, target)


if __name__ == "__main__":
    unittest.main()
