"""Short kernels and edits of them, for the tests of `prove`.

An edit is written like a diff: a line that starts with "-" is only in the original, and one that
starts with "+" only in the edited kernel. Its lines stand between a start, which loads four words
for each thread, and an end, which stores them:

                 thread   address     the four words
    NVIDIA       R0       R2, R3      R4 to R7
    AMD          v0 / 16  s[2:3], v0  v4 to v7

Directives may stand anywhere in an edit. `// blamed` marks a line that the message must name.
"""

import unkern

from support import Case

NVIDIA = """\
.target {arch}
.kernel k
.param 8
.shared 4096
{directives}
S2R R0, SR_TID.X
LDC.64 R2, c[0x0][0x210]
ULDC.64 UR4, c[0x0][0x208]
IMAD.WIDE.U32 R2, R0, 0x10, R2
LDG.E.128 R4, desc[UR4][R2.64]
{body}
STG.E.128 desc[UR4][R2.64], R4
EXIT
"""

BEFORE_VOLTA = """\
.target {arch}
.kernel k
.param 8
.shared 4096
{directives}
S2R R0, SR_TID.X
MOV R2, c[0x0][0x140]
MOV R3, c[0x0][0x144]
ISCADD R2, R0, R2, 0x4
{load}.E.128 R4, [R2]
{body}
{store}.E.128 [R2], R4
EXIT
"""

AMD = """\
.target {arch}
.kernel k
.amdhsa_kernel k
.amdhsa_user_sgpr_kernarg_segment_ptr 1
.amdhsa_kernarg_size 8
.amdhsa_group_segment_fixed_size 4096
.amdhsa_next_free_vgpr 64
.amdhsa_next_free_sgpr 48
{layout}
{directives}
.end_amdhsa_kernel
s_load_dwordx2 s[2:3], s[0:1], 0x0
v_lshlrev_b32 v0, 4, v0
{wait}
global_load_dwordx4 v[4:7], v0, s[2:3]
{wait}
{body}
s_nop 7
global_store_dwordx4 v0, v[4:7], s[2:3]
s_endpgm
"""

CDNA = {"layout": ".amdhsa_accum_offset 32", "wait": "s_waitcnt vmcnt(0) lgkmcnt(0)"}
RDNA = CDNA | {"layout": ".amdhsa_wavefront_size32 1"}
FRAMES = {
    "sm_35": (BEFORE_VOLTA, {"load": "LD", "store": "ST"}),
    "sm_50": (BEFORE_VOLTA, {"load": "LDG", "store": "STG"}),
    "sm_60": (BEFORE_VOLTA, {"load": "LDG", "store": "STG"}),
    "sm_90": (NVIDIA, {}),
    "sm_90a": (NVIDIA, {}),
    "gfx90a": (AMD, CDNA),
    "gfx942": (AMD, CDNA),
    "gfx1100": (AMD, RDNA),
    "gfx1200": (AMD, RDNA | {"wait": "s_wait_kmcnt 0\ns_wait_loadcnt 0"}),
}


def listing(arch: str, lines: str = "") -> str:
    """A whole kernel around these lines."""
    frame, blanks = FRAMES[arch]
    own = [line.strip() for line in lines.strip().splitlines()]
    directives = [line for line in own if line.startswith(".") and not line.endswith(":")]
    body = [line for line in own if line not in directives]
    return frame.format(arch=arch, directives="\n".join(directives), body="\n".join(body), **blanks)


def versions(arch: str, edit: str) -> tuple[str, str]:
    """The listings before and after an edit."""
    lines = [line.strip() for line in edit.splitlines()]
    before = [line.removeprefix("-") for line in lines if not line.startswith("+")]
    after = [line.removeprefix("+") for line in lines if not line.startswith("-")]
    return listing(arch, "\n".join(before)), listing(arch, "\n".join(after))


def prove(before: str | bytes, after: str | bytes) -> unkern.Proof:
    """The answer for the one kernel of a listing or a binary."""
    old, new = (code.encode() if isinstance(code, str) else code for code in (before, after))
    (proof,) = unkern.prove(old, new).kernels
    return proof


def with_nop(text: str) -> str:
    last = "s_endpgm" if "s_endpgm" in text else "EXIT"
    start, _, end = text.rpartition(last)
    return f"{start}{'NOP' if last == 'EXIT' else 's_nop 0'}\n{last}{end}"


class ProofCase(Case):
    def assert_proved(self, proof: unkern.Proof) -> None:
        self.assertTrue(proof.proved, proof.message)

    def assert_unproved(self, proof: unkern.Proof, pattern: str) -> None:
        self.assertFalse(proof.proved)
        self.assertRegex(proof.message, pattern)

    def assert_harmless(self, arch: str, edit: str) -> None:
        before, after = versions(arch, edit)
        self.assertNotEqual(before, after)
        self.assert_proved(prove(before, after))

    def assert_slip(self, arch: str, edit: str, pattern: str) -> None:
        """That the edit is not proved, and that the edit alone is the cause."""
        before, after = versions(arch, edit)
        self.assert_proved(prove(before, with_nop(before)))
        proof = prove(before, after)
        self.assert_unproved(proof, pattern)
        for number, line in enumerate(after.splitlines(), 1):
            if line.endswith("// blamed"):
                self.assertRegex(proof.message, rf"\bline {number}\b")
