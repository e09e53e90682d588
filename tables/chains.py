"""Prints PTX in which everyday operations wait for each other in every order.

Libraries mostly have other work to put between a result and its reader, and lack some operations.
Here the compiler has nothing to put there, so it leaves just the latency.
"""

import random
import sys

# By the first architecture. D is the result, A to C are sources, and P is a predicate.
OPERATIONS = {
    75: [
        "add.s32 D, A, B",
        "mad.lo.s32 D, A, B, C",
        "mul.hi.u32 D, A, B",
        "lop3.b32 D, A, B, C, 0x6a",
        "shf.r.wrap.b32 D, A, B, C",
        "shr.s32 D, A, B",
        "prmt.b32 D, A, B, C",
        "abs.s32 D, A",
        "min.s32 D, A, B",
        "{.reg .b32 t; max.s32 t, A, B; max.s32 D, t, C;}",
        "{.reg .b32 t; add.s32 t, A, B; max.s32 D, t, C;}",
        "{.reg .b32 t; shl.b32 t, A, 3; add.s32 D, t, B;}",
        "add.s32 D, A, 77",
        "dp4a.s32.s32 D, A, B, C",
        "vabsdiff4.u32.u32.u32 D, A, B, C",
        "popc.b32 D, A",
        "bfind.u32 D, A",
        "add.rn.f32 D, A, B",
        "mul.rn.f32 D, A, B",
        "fma.rn.f32 D, A, B, C",
        "max.f32 D, A, B",
        "{.reg .b32 t; max.f32 t, A, B; max.f32 D, t, C;}",
        "ex2.approx.ftz.f32 D, A",
        "cvt.rn.f32.s32 D, A",
        "cvt.rzi.ftz.s32.f32 D, A",
        "add.rn.f16x2 D, A, B",
        "mul.rn.f16x2 D, A, B",
        "fma.rn.f16x2 D, A, B, C",
        "{.reg .b16 l, h; mov.b32 {l, h}, A; cvt.f32.f16 D, h;}",
        "{setp.lt.s32 P, A, B; selp.b32 D, C, A, P;}",
        "{setp.lt.f32 P, A, B; selp.f32 D, C, B, P;}",
        "{setp.lt.u32 P, A, B; vote.sync.ballot.b32 D, P, -1;}",
        "{shfl.sync.down.b32 D|P, A, 1, 31, -1; @P add.f32 D, D, A;}",
        "shfl.sync.bfly.b32 D, A, B, 31, -1",
        "ld.volatile.shared.b32 D, [A]",
        "{.reg .b32 t; ld.volatile.shared.v2.b32 {t, D}, [A]; st.volatile.shared.b32 [B], t;}",
        "{st.volatile.shared.b32 [A], B; xor.b32 D, A, B;}",
    ],
    80: [
        "fma.rn.bf16x2 D, A, B, C",
        "max.bf16x2 D, A, B",
        "{.reg .b32 t; max.f16x2 t, A, B; max.f16x2 D, t, C;}",
        "cvt.rn.bf16x2.f32 D, A, B",
        "cvt.pack.sat.s8.s32.b32 D, A, B, C",
        "redux.sync.add.s32 D, A, -1",
    ],
    89: [
        "{.reg .b16 t; cvt.rn.satfinite.e4m3x2.f32 t, A, B; cvt.u32.u16 D, t;}",
        "{.reg .b16 l, h; mov.b32 {l, h}, A; cvt.rn.f16x2.e4m3x2 D, l;}",
    ],
}

# These are rare in the libraries, and need many examples before their followers count.
RARE = {
    75: [
        "{setp.lt.s32 P, A, B; @P bra L; shfl.sync.up.b32 A, A, 1, 0, B; L: mov.b32 D, A;}",
        "{.param .b64 q; st.param.b64 [q], 0; setp.eq.s32 P, A, B; @!P bra L; call free, (q);"
        " L: add.s32 D, A, C;}",
        "{setp.eq.s32 P, A, B; @P trap; add.s32 D, A, C;}",
        "{nanosleep.u32 A; st.volatile.shared.b32 [B], C; mov.b32 D, A;}",
    ],
    90: [
        "{griddepcontrol.wait; ld.volatile.shared.b32 D, [A];}",
        "{griddepcontrol.launch_dependents; ld.volatile.shared.b32 D, [A];}",
    ],
}


def kernel(name: str, operations: list[str], length: int, chains: int) -> str:
    """With several chains, registers are taken again soon after they were read."""
    shuffler = random.Random(name)
    lines = [f".visible .entry {name}() {{ .reg .b32 r<{length + 8}>; .reg .pred p;"]
    lines += [f"ld.volatile.shared.b32 r{i}, [staged + {4 * i}];" for i in range(8)]
    for result in range(8, length + 8):
        text = shuffler.choice(operations)
        sources = [slot for slot in "ABC" if slot in text]
        names = {slot: f"r{result - shuffler.randint(chains, 8)}" for slot in sources}
        names |= {shuffler.choice(sources): f"r{result - chains}", "D": f"r{result}", "P": "p"}
        lines.append("".join(names.get(c, c) for c in text) + ("" if text[0] == "{" else ";"))
    lines += [f"st.volatile.shared.b32 [staged + {4 * i}], r{length + i};" for i in range(8)]
    return "\n".join([*lines, "ret; }"])


def main(sm: int) -> None:
    def upto(table: dict[int, list[str]]) -> list[str]:
        return [text for first, texts in table.items() if first <= sm for text in texts]

    print(f".version 9.0\n.target sm_{sm}\n.address_size 64")
    print(".extern .func free(.param .b64 pointer);\n.shared .b32 staged[8];")
    for number in range(48):
        print(kernel(f"chain{number}", upto(OPERATIONS), 500, 1 + number % 4))
    for number in range(8):
        print(kernel(f"rare{number}", upto(RARE) * 4 + upto(OPERATIONS)[:8], 100, 1))


if __name__ == "__main__":
    main(int(sys.argv[1]))
