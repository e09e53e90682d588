"""The drop-in for triton.tools.disasm. conformance/compat/triton.py compares it with Triton."""

import unkern
from unkern.triton import extract, get_sass

from support import DEMO, FIXTURES, ROOT, Case

KERNELS = FIXTURES / "built/kernels.fatbin"


class Triton(Case):
    def test_the_first_function_is_what_triton_returns(self):
        recorded = (FIXTURES / "triton_style/demo.txt").read_text()
        self.assertEqual(get_sass(DEMO.read_bytes()), recorded)
        self.assertEqual(extract(str(DEMO), None), recorded)

    def test_fun_chooses_the_first_that_it_names(self):
        for fun, id in [("_Z5scalePff", "0.6"), ("carry,greet", "0.2"), ("absent,carry", "0.5")]:
            expected = unkern.disassemble(KERNELS, "triton", id=id)
            self.assertEqual(extract(KERNELS, fun), expected)
            self.assertEqual(get_sass(cubin_asm=KERNELS.read_bytes(), fun=fun), expected)

    def test_only_a_whole_mangled_name_matches(self):
        for fun in ("scale", "scale(float*, float)", "_Z5*", ""):
            self.assertIsNone(extract(KERNELS, fun))

    def test_code_for_amd_has_no_sass(self):
        self.assertIsNone(extract(FIXTURES / "amd/gfx90a.co"))

    def test_bad_input_is_an_error(self):
        with self.assertRaisesRegex(unkern.Error, "README.md: "):
            extract(ROOT / "README.md", None)
        with self.assertRaisesRegex(unkern.Error, "sm_70 and later"):
            extract(FIXTURES / "older/sm_50.cubin", None)

    def test_damage_is_not_taken_for_an_absent_function(self):
        data = KERNELS.read_bytes()
        with self.assertRaises(unkern.Error):
            get_sass(data + data[:100], "absent")
