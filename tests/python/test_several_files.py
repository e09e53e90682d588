"""Several files, folders and zip archives, through the command and the module."""

import bz2
import gzip
import io
import json
import lzma
import os
import pty
import resource
import struct
import subprocess
import warnings
import zipfile
from pathlib import Path

import unkern

from support import BUILD, DEMO, FIXTURES, ROOT, Case

CUBIN = (FIXTURES / "built/small.sm_90a.cubin").read_bytes()
# In the order of their paths.
CODE = {
    "a/k.cubin": CUBIN,
    "b/k.cubin": (FIXTURES / "older/sm_50.cubin").read_bytes(),
    "b/k.hsaco": (FIXTURES / "amd/gfx90a.co").read_bytes(),
    "large.fatbin": DEMO.read_bytes() * 60,  # which gets all threads
    "lib.so": (FIXTURES / "built/libsmall.so").read_bytes(),
}
OTHER = {
    "a/k.ptx": (FIXTURES / "built/gpu.ptx").read_bytes(),
    "a/k.json": b'[\n{"name": "k ;"}]',
    "b/k.amdgcn": b'\t.amdgcn_target "amdgcn-amd-amdhsa--gfx90a"\nk:\n\ts_endpgm ; done\n',
    "b/launcher.so": Path("/bin/sh").read_bytes(),
    "empty": b"",
    "thin.a": b"!<thin>\n",
}


def zipped(members, method=zipfile.ZIP_DEFLATED):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", method) as archive, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of a name that is there twice
        for name, content in members:
            archive.writestr(name, content)
    return data.getvalue()


class Several(Case):
    def setUp(self):
        self.folder = self.scratch()
        for name, content in (CODE | OTHER).items():
            self.write(f"d/{name}", content)
        self.write("w.whl", zipped(reversed((CODE | OTHER).items())))

    def write(self, name, content):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(content)

    def unkern(self, *line, status=0, **options):
        """Its output; or if it is to fail, that and its messages."""
        done = subprocess.run(
            [BUILD / "unkern", *line], cwd=self.folder, capture_output=True, text=True, **options
        )
        self.assertEqual(done.returncode, status, done.stderr)
        if status == 2:
            return done.stdout, done.stderr
        self.assertEqual(done.stderr, "")
        return done.stdout

    def files_in(self, *line):
        return self.files_of(self.unkern("ls", "--json", *line))

    def files_of(self, text):
        return list(dict.fromkeys(image["file"] for image in json.loads(text)["images"]))

    def test_text_is_that_of_each_file(self):
        for name, heading in {"ls": "{}:\n", "cfg": "{}:\n", "dis": "// file {}\n"}.items():
            parts = [heading.format(f"d/{file}") + self.unkern(name, f"d/{file}") for file in CODE]
            for jobs in ("1", "3"):
                self.assertEqual(self.unkern(name, "d", "-j", jobs), "\n".join(parts))
            self.assertEqual(self.unkern(name, "w.whl").replace("w.whl/", "d/"), "\n".join(parts))
            named = [f"d/{file}" for file in sorted(CODE | OTHER) if file != "b/k.amdgcn"]
            self.assertEqual(self.unkern(name, *named), "\n".join(parts))
        self.assertIn("d/b/k.amdgcn:\n", self.unkern("cfg", "d/b/k.amdgcn", "d/a"))

    def test_json_is_that_of_each_file(self):
        for line, key in [(("ls", "--json"), "images"), (("cfg", "--format", "json"), "kernels")]:
            items = [
                {"file": f"d/{file}", **item}
                for file in CODE
                for item in json.loads(self.unkern(*line, f"d/{file}"))[key]
            ]
            self.assertEqual(json.loads(self.unkern(*line, "d")), {key: items})

    def test_verify_adds_up(self):
        each = [json.loads(self.unkern("verify", "--json", f"d/{file}")) for file in CODE]
        files = [{"file": f"d/{file}", **counts} for file, counts in zip(CODE, each, strict=True)]
        totals = {key: sum(counts[key] for counts in each) for key in each[0]}
        self.assertEqual(
            json.loads(self.unkern("verify", "d", "--json")), totals | {"files": files}
        )
        *lines, last = self.unkern("verify", "d").splitlines()
        self.assertEqual([line.split(": ")[0] for line in lines], [f"d/{file}" for file in CODE])
        self.assertTrue(last.startswith(f"5 files, {totals['images']} images"), last)

    def test_check_finds_hazards_in_listings_too(self):
        load = "[B------:R-:W0:-:S02] S2R R0, SR_TID.X ;\n[B------:R-:W-:-:S05] MOV R1, R0 ;\n"
        for name in "12":
            self.write(f"d/{name}.sass", f".target sm_90\n.kernel k\n{load}EXIT ;\n".encode())
        found = json.loads(self.unkern("check", "d", "--json", status=1))["findings"]
        self.assertEqual([finding["file"] for finding in found], ["d/1.sass", "d/2.sass"])
        self.assertTrue(self.unkern("check", "d", status=1).startswith("d/1.sass:\n0.1 k\n"))

    def test_listings_of_several_files_are_read_again(self):
        self.write("odd\n.kernel /* x", CUBIN)
        self.unkern("dis", "d/a", "odd\n.kernel /* x", "d/b/k.cubin", "-o", "all.sass")
        again = json.loads(self.unkern("check", "all.sass", "--json"))
        whole = json.loads(self.unkern("check", "d/a", "d/a", "d/b/k.cubin", "--json"))
        self.assertEqual(again["instructions"], whole["instructions"])

    def test_a_listing_may_mix_targets_and_vendors(self):
        amd, other = "d/b/k.hsaco", FIXTURES / "amd/gfx1100.co"

        def graphs(*files):
            kernels = json.loads(self.unkern("cfg", "--format", "json", *files))["kernels"]
            return [(kernel["name"], kernel["arch"], len(kernel["blocks"])) for kernel in kernels]

        for files in [(amd, other), (amd, amd), ("d/a", amd), (amd, "d/a", other, "d/b/k.cubin")]:
            self.unkern("dis", *files, "-o", "all.s")
            self.assertEqual(graphs("all.s"), graphs(*files))
            self.unkern("check", "all.s")
        ends = {"gfx90a": "s_endpgm", "sm_90": "EXIT ;", "gfx1100": "s_endpgm"}
        self.write("3.s", "".join(f".target {a}\n.kernel k\n{ends[a]}\n" for a in ends).encode())
        self.assertEqual(self.unkern("dis", "3.s").count("\n.kernel k"), 3)

    def test_a_zip_is_known_by_its_end(self):
        for start in (b"#!/usr/bin/python3\n", zipped([]), OTHER["b/launcher.so"]):
            for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                self.write("z", start + zipped([("k", CUBIN)], method))
                self.assertEqual(self.files_in("z"), ["z/k"])
                self.assertEqual(self.files_in("z", "d/a", "z/k"), ["z/k", "d/a/k.cubin"])
        self.write("z", CODE["lib.so"] + zipped([("k", CUBIN)]))
        self.write("empty.zip", zipped([]))
        self.assertEqual(self.files_in("z", "empty.zip", "z/k"), ["z", "z/k"])

    def test_a_compressed_file_that_is_named_is_to_be_unpacked(self):
        for name, module in {"gzip": gzip, "bzip2": bz2, "xz": lzma}.items():
            self.write("d/z", module.compress(CUBIN))
            message = f"d/z: is compressed with {name}; unpack it first"
            for line in (("dis", "d/z"), ("verify", "d/z", "d/a"), ("report", "d/z", "-o", "r")):
                self.assertIn(message, self.unkern(*line, status=2)[1])
            self.assertEqual(len(self.files_in("d")), len(CODE))

    def test_a_name_that_is_there_twice_is_no_one_file(self):
        self.write("z", zipped([("k", CUBIN)] * 2))
        self.write("y", zipped([("z", zipped([("k", CUBIN)]))] * 2))
        for path in ("z/k", "y/z/k"):
            self.assertIn("2 members", self.unkern("patch", path, "s", "-o", "o", status=2)[1])
        self.assertEqual(self.unkern("patch", "z", "s", "-o", "o", status=2)[1].count("z/k"), 1)

    def test_a_selection_must_match_somewhere(self):
        self.assertEqual(self.files_in("d", "--arch", "gfx90a"), ["d/b/k.hsaco"])
        self.assertEqual(self.files_in("d", "--image", "50"), ["d/large.fatbin"])
        self.assertEqual(self.files_in("d", "--id", "49.1"), ["d/large.fatbin"])
        self.assertEqual(self.files_in("d", "--uses", "s_endpgm"), ["d/b/k.hsaco"])
        name = unkern.load(CODE["b/k.hsaco"]).kernels()[0].name
        self.assertIn("d/b/k.hsaco", self.files_in("d", "-k", name))
        self.assertEqual(self.unkern("dis", "d", "--style", "llvm").count("// file"), 1)
        self.assertEqual(self.unkern("dis", "d", "--style", "cuobjdump").count("// file"), 4)
        table = ROOT / "tables/sm_90.table"
        self.assertEqual(self.unkern("dis", "d", "--table", table), self.unkern("dis", "d"))
        for line, message in [
            (("ls", "d", "--arch", "sm_1"), "no image matches the selection for sm_1; the files"),
            (("ls", "d", "-k", name, "-k", "none"), "no kernel in any file matches 'none'"),
            (("ls", "d", "--id", "0.99"), "has the id 0.99"),
            (("ls", "d", "--image", "0", "--image", "999"), "no file has an image 999"),
            (("ls", "d", "--uses", "NONE"), "in any file holds NONE"),
            (("dis", "d/b", "--table", table), "the table is for sm_90"),
            (("ls", "d/empty", "d/a/k.ptx"), "no GPU code in 2 files"),
        ]:
            self.assertIn(message, self.unkern(*line, status=2)[1])

    def test_a_damaged_file_does_not_hide_the_rest(self):
        self.write("d/a/cut.cubin", CUBIN[:500])
        self.write("d/a/cut.whl", zipped(CODE.items())[:500])
        out, messages = self.unkern("ls", "--json", "missing", "d", status=2)
        self.assertEqual(self.files_of(out), [f"d/{file}" for file in CODE])
        places = [line.split(": ")[2] for line in messages.splitlines()]
        self.assertEqual(places, ["missing", "d/a/cut.cubin", "d/a/cut.whl"])

    def test_links_are_followed_once(self):
        self.write("elsewhere/k.cubin", CUBIN)
        links = {"a/loop": "..", "up": "..", "0.so": "lib.so", "z": "../elsewhere", "self": "self"}
        for name, target in links.items():
            (self.folder / "d" / name).symlink_to(target)
        os.mkfifo(self.folder / "d/pipe")
        self.assertEqual(self.files_in("d"), [f"d/{file}" for file in [*CODE, "z/k.cubin"]])

    def test_members_have_paths(self):
        self.write("outer.zip", zipped([("in/w.whl", zipped(CODE.items()))], zipfile.ZIP_STORED))
        member = "outer.zip/in/w.whl/lib.so"
        self.assertEqual(self.files_in("outer.zip")[-1], member)
        self.assertEqual(self.unkern("dis", member), self.unkern("dis", "d/lib.so"))
        self.assertEqual(self.files_in("w.whl/b"), ["w.whl/b/k.cubin", "w.whl/b/k.hsaco"])
        self.assertIn("no such member", self.unkern("ls", "w.whl/none", status=2)[1])
        self.unkern("diff", member, "d/lib.so")
        self.assertEqual(unkern.load(self.folder / member).to_bytes(), CODE["lib.so"])

    def test_what_takes_one_file_names_the_choices(self):
        for name in ("d", "w.whl"):
            choices = "".join(f"\n  {name}/{file}" for file in CODE)
            for line in (("patch", name, "s"), ("diff", "d/lib.so", name), ("report", name)):
                self.assertIn(choices, self.unkern(*line, "-o", "out", status=2)[1])
            self.assertIn("b/launcher.so", self.unkern("prototypes", name, status=2)[1])
            with self.assertRaisesRegex(unkern.Error, "takes one file(?s:.*)b/k.hsaco"):
                unkern.load(self.folder / name)

    def test_load_all(self):
        self.write("d/0.cubin", CUBIN[:500])
        walk = unkern.load_all(self.folder / "d")
        with self.assertRaisesRegex(unkern.Error, "0.cubin"):
            next(walk)
        binaries = list(walk)
        self.write("d/large.fatbin", b"")
        self.assertEqual([binary.to_bytes() for binary in binaries], list(CODE.values()))
        self.assertEqual(len(list(unkern.load_all(self.folder / "w.whl"))), len(CODE))

    def test_extract_gives_every_image_a_file_of_its_own(self):
        names = ["../../up", "/root", "a/k", "a_k", "A/K", "a/k", "\x1b[0m\n", "-", "x" * 400]
        self.write("odd.zip", zipped((name, CUBIN) for name in names))
        before = set(self.folder.rglob("*"))
        lines = self.unkern("extract", "odd.zip", "-o", "out").splitlines()
        paths = {self.folder / line for line in lines}
        self.assertEqual(len({line.lower() for line in lines}), len(names))
        self.assertEqual(set(self.folder.rglob("*")) - before, paths | {self.folder / "out"})
        self.assertEqual({(p.parent.name, p.read_bytes()) for p in paths}, {("out", CUBIN)})
        self.assertNotIn("\x1b", self.unkern("ls", "odd.zip"))

        (self.folder / lines[0]).unlink()
        (self.folder / lines[0]).symlink_to("../d/empty")
        self.unkern("extract", "odd.zip", "-o", "out")
        self.assertEqual((self.folder / "d/empty").read_bytes(), b"")

    def test_extract_does_not_read_its_own_folder(self):
        line = [BUILD / "unkern", "extract", "d", "-o", "d/out"]
        runs = [subprocess.run(line, cwd=self.folder, capture_output=True) for _ in range(2)]
        self.assertEqual((runs[1].returncode, runs[1].stdout), (0, runs[0].stdout))

    def test_archives_past_the_limits(self):
        nested = CUBIN
        for _ in range(5):
            nested = zipped([("z", nested)])
        one = zipped([("k", CUBIN)])
        start, end = one.index(b"PK\1\2"), one.index(b"PK\5\6")
        tail = struct.pack("<4s4xHHIIH", b"PK\5\6", 9, 9, 9 * (end - start), start, 0)
        size = struct.pack("<I", len(CUBIN))
        for content, message in [
            (nested, "at most 4 zip archives"),
            (one[:start] + one[start:end] * 9 + tail, "overlap"),
            (one.replace(size, struct.pack("<I", 1 << 31)), "cannot hold the declared"),
            (one.replace(size, struct.pack("<I", 100)), "does not hold the declared"),
            (zipped([("k", CUBIN)], zipfile.ZIP_STORED).replace(b".text", b".txet"), "CRC"),
            (zipped([("k", CUBIN)], zipfile.ZIP_BZIP2), "method 12"),
        ]:
            self.write("bad.zip", content)
            self.assertIn(message, self.unkern("ls", "bad.zip", status=2)[1])

    def test_a_bomb_gets_one_error(self):
        # Each of these claims 2 GB, which deflate could pack into its 2 MB.
        inner = bytearray(zipped([("k", bytes(2 << 20))], zipfile.ZIP_STORED))
        for method in (8, inner.rindex(b"PK\1\2") + 10):
            struct.pack_into("<H", inner, method, zipfile.ZIP_DEFLATED)
            struct.pack_into("<I", inner, method + 14, 2 * 10**9)
        self.write("bomb.zip", zipped((name, inner) for name in "abc"))
        out, messages = self.unkern("ls", "--json", "bomb.zip", "d/a", status=2)
        self.assertRegex(messages, r"\Aunkern: error: bomb.zip: it unpacks to more than.*\n\Z")
        self.assertEqual(self.files_of(out), ["d/a/k.cubin"])

    def test_a_large_member_without_code_is_not_held(self):
        with zipfile.ZipFile(self.folder / "z", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as z:
            z.writestr("k", CUBIN)
            z.writestr("late", bytes((64 << 20) - 2) + DEMO.read_bytes())
            z.writestr("weights", bytes(128 << 20))

        def limit():
            resource.setrlimit(resource.RLIMIT_DATA, (120 << 20, 120 << 20))

        text = self.unkern("ls", "z", "--json", "-j", "1", preexec_fn=limit)
        self.assertEqual(self.files_of(text), ["z/k", "z/late"])

    def test_progress_is_shown_on_a_terminal(self):
        ours, theirs = pty.openpty()
        line = [BUILD / "unkern", "verify", "d", "-o", "out"]
        subprocess.run(line, cwd=self.folder, stderr=theirs, env={}, check=True)
        shown = os.read(ours, 1 << 16)
        os.close(ours)
        os.close(theirs)
        self.assertIn(b"0 of 11 files", shown)
