"""Holds matrix products on the CPU to those that were recorded on GPUs, and to NumPy's.

VECTORS is the folder `model_validation` of
https://github.com/north-numerical-computing/MATLAB-tensor-core. Each dot product in it runs as PTX
that ptxas compiles for that GPU, and must give the same bits.

Each shape of `mma` also multiplies small integers on each architecture that has it. The result is
then exact, so that checks where each element lies.
"""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import unkern
from numpy.typing import NDArray

from conformance.support.script import argument_parser, exit_with
from conformance.support.table import print_table
from conformance.support.tools import ToolError, run, sm_number

Floats = NDArray[np.float64]
Words = NDArray[np.uint32]

ARCHITECTURES = ["sm_75", "sm_80", "sm_86", "sm_89", "sm_90a", "sm_100a", "sm_120a"]
# No architecture from sm_75 is Volta's, but Turing has kept its m8n8k4.
GPUS = {"V100": "sm_75", "A100": "sm_80", "A2": "sm_86", "Ada": "sm_89", "L40S": "sm_89"}
GPUS |= {"H100": "sm_90a", "H200": "sm_90a", "B200": "sm_100a"}
BITS = {"f64": 64, "f32": 32, "s32": 32, "tf32": 32, "f16": 16, "bf16": 16}
BITS |= {"e4m3": 8, "e5m2": 8, "s8": 8, "s4": 4, "b1": 1}


def encode(values: Floats, kind: str) -> NDArray[np.uint64]:
    """All but halves must be exact."""
    if kind == "f64":
        return np.ascontiguousarray(values).view(np.uint64)
    if kind[0] == "s" or kind == "b1":
        return (values.astype(np.int64) % (1 << BITS[kind])).astype(np.uint64)
    if kind in ("f32", "tf32", "bf16"):
        bits = values.astype(np.float32).view(np.uint32) >> (32 - BITS[kind])
        return bits.astype(np.uint64)
    halves = (values / 256 if kind == "e4m3" else values).astype(np.float16).view(np.uint16)
    if kind == "e4m3":
        halves = (halves & 0x8000 | (halves & 0x3FFF) << 1).astype(np.uint16)
    return (halves >> (16 - BITS[kind])).astype(np.uint64)


def pack(values: Floats, kind: str) -> Words:
    """The last axis becomes words."""
    codes = np.ascontiguousarray(encode(values, kind))
    if kind == "f64":
        return codes.view(np.uint32)
    shifts = np.arange(0, 32, BITS[kind], dtype=np.uint64)
    runs = codes.reshape(*codes.shape[:-1], -1, len(shifts))
    return np.asarray((runs << shifts).sum(axis=-1), np.uint32)


def fragments(matrices: Floats, kind: str, run: int | None = None) -> Words:
    """Each lane's registers. Four lanes share a row, and take turns at `run` elements of it."""
    count, rows, depth = matrices.shape
    run = run or max(32 // BITS[kind], 1)
    parts = matrices.reshape(count, rows // 8, 8, depth // run // 4, 4, run)
    return pack(parts.transpose(0, 2, 4, 3, 1, 5).reshape(count, 32, -1), kind)


def launch(arch: str, body: str, inputs: list[Words], wide: bool = False) -> Words:
    """`body` finds a thread's words of each input in {0}, {1} and so on. The last is the result."""
    words = np.ascontiguousarray(np.concatenate(inputs, axis=2))
    blocks, threads, size = words.shape
    step = 2 if wide else 1
    ends = np.cumsum([one.shape[2] for one in inputs])
    names = [range(end - one.shape[2], end, step) for end, one in zip(ends, inputs, strict=True)]
    bits = 32 * step
    ptx = f""".version 8.8
        .target {arch}
        .address_size 64
        .visible .entry k(.param .u64 words) {{
        .reg .b{bits} r<{size}>; .reg .b32 t, i; .reg .b64 p, q;
        ld.param.u64 p, [words]; cvta.to.global.u64 p, p; mov.u32 t, %tid.x; mov.u32 i, %ctaid.x;
        mad.lo.u32 i, i, {threads}, t; mad.wide.u32 p, i, {4 * size}, p;
        {"".join(f"ld.global.b{bits} r{i}, [p+{4 * i}];" for i in range(0, size, step))}
        {body.format(*("{" + ", ".join(f"r{i}" for i in own) + "}" for own in names))}
        {"".join(f"st.global.b{bits} [p+{4 * i}], r{i};" for i in names[-1])}
        }}"""
    with tempfile.TemporaryDirectory() as folder:
        source, cubin = Path(folder, "k.ptx"), Path(folder, "k.cubin")
        source.write_text(ptx)
        run("ptxas", f"-arch={arch}", source, "-o", cubin)
        unkern.load(cubin.read_bytes()).kernel("k").launch(blocks, threads, [words])
    return words[:, :, names[-1].start :]


@dataclass(frozen=True)
class Form:
    """Its methods take batches of A, of B transposed, and of C. They return D's registers."""

    rows: int
    depth: int
    kind: str
    sums: str
    least_sm: int = 80
    is_sparse: bool = False

    def __str__(self) -> str:
        types = f"{self.sums}.{self.kind}.{self.kind}.{self.sums}"
        bits = "" if self.kind != "b1" else ".xor.popc" if self.rows == 8 else ".and.popc"
        start = "mma.sp::ordered_metadata" if self.is_sparse else "mma"
        return f"{start}.sync.aligned.m{self.rows}n8k{self.depth}.row.col.{types}{bits}"

    def of_warp(self, arch: str, a: Floats, b: Floats, c: Floats) -> Words:
        inputs = [fragments(a, self.kind), fragments(b, self.kind), fragments(c, self.sums, 2)]
        body = f"{self} {{2}}, {{0}}, {{1}}, {{2}};"
        return launch(arch, body, inputs, self.kind == "f64")

    def of_sparse(self, arch: str, a: Floats, b: Floats, c: Floats) -> tuple[Words, Floats]:
        """Also returns A with its gaps. The metadata is in the last of a row's four lanes."""
        random = np.random.default_rng(2)
        unit = min(max(BITS[self.kind], 8), 16)
        groups = self.depth * BITS[self.kind] // unit // 4
        pairs = [(0, 1), (2, 3)] + ([] if self.kind == "tf32" else [(0, 2), (0, 3), (1, 2), (1, 3)])
        places = random.choice(np.array(pairs), (len(a), 16, groups))
        kept = (places[..., None] == np.arange(4)).any(axis=-2).reshape(len(a), 16, -1)
        kept = kept[..., np.arange(self.depth) * BITS[self.kind] // unit]
        nibbles = (places[..., 0] + 4 * places[..., 1]).reshape(len(a), 2, 8, -1, 64 // unit)
        used = pack(nibbles.transpose(0, 2, 3, 1, 4).reshape(len(a), 8, -1).astype(float), "s4")
        metadata = np.pad(used, ((0, 0), (0, 0), (4 - used.shape[2], 0))).reshape(-1, 32, 1)
        inputs = [fragments(a[kept].reshape(len(a), 16, -1), self.kind), fragments(b, self.kind)]
        register = sum(one.shape[2] for one in inputs)
        body = f"{self} {{3}}, {{0}}, {{1}}, {{3}}, r{register}, {4 // used.shape[2] - 1};"
        return launch(arch, body, [*inputs, metadata, fragments(c, self.sums, 2)]), a * kept

    def of_warpgroup(self, a: Floats, b: Floats, c: Floats) -> Words:
        """All four warps get the same. B goes to shared memory, with no swizzle."""
        inputs = [fragments(a, self.kind), fragments(b, self.kind), fragments(c, self.sums, 2)]
        body = f""".shared .align 128 .b8 s[256]; and.b32 t, t, 31; mov.u32 i, s;
            mad.lo.u32 t, t, 4, i; st.shared.b32 [t], r4; st.shared.b32 [t+128], r5;
            fence.proxy.async; bar.sync 0;
            shr.u32 i, i, 4; or.b32 i, i, 0x80000; cvt.u64.u32 q, i; wgmma.fence.sync.aligned;
            wgmma.mma_async.sync.aligned.m64n8k32.{self.sums}.{self.kind}.{self.kind}
                {{2}}, {{0}}, q, 1, 1, 1;
            wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"""
        return launch("sm_90a", body, [np.tile(one, (1, 4, 1)) for one in inputs])[:, 96:]


FORMS = [
    *(Form(16, 8, "f16", sums, 75) for sums in ("f16", "f32")),
    *(Form(16, 16, "f16", sums) for sums in ("f16", "f32")),
    *(Form(16, depth, "bf16", "f32") for depth in (8, 16)),
    *(Form(16, depth, "tf32", "f32") for depth in (4, 8)),
    *(Form(16, k, kind, "f32", 89) for k in (16, 32) for kind in ("e4m3", "e5m2")),
    Form(16, 32, "e4m3", "f16", 89),
    Form(8, 4, "f64", "f64"),
    *(Form(16, depth, "f64", "f64", 90) for depth in (4, 8, 16)),
    *(Form(8, 128 // BITS[kind], kind, "s32", 75) for kind in ("s8", "s4", "b1")),
    *(Form(16, n // BITS[kind], kind, "s32") for kind in ("s8", "s4", "b1") for n in (128, 256)),
    *(
        Form(16, n // BITS[kind], kind, "s32" if kind[0] == "s" else "f32", is_sparse=True)
        for kind in ("f16", "bf16", "tf32", "s8", "s4")
        for n in (256, 512)
    ),
    Form(16, 64, "e4m3", "f32", 89, is_sparse=True),
]


def in_octets(arch: str, orders: str, sums: str, a: Floats, b: Floats, c: Floats) -> Words:
    """Volta's m8n8k4, from the elements of each lane."""
    body = f"mma.sync.aligned.m8n8k4.{orders}.{sums}.f16.f16.{sums} {{2}}, {{0}}, {{1}}, {{2}};"
    return launch(arch, body, [pack(a, "f16"), pack(b, "f16"), pack(c, sums)])


def check_octets() -> bool:
    """From sm_80 ptxas makes shuffles and plain arithmetic of them, to which sm_75's are held."""
    random = np.random.default_rng(1)
    a, b, c = (random.integers(1, 9, (2, 32, size)).astype(np.float64) for size in (4, 4, 8))
    rows = []
    for orders in ("row.col", "row.row", "col.row", "col.col"):
        for sums in ("f16", "f32"):
            own, plain = (in_octets(arch, orders, sums, a, b, c) for arch in ("sm_75", "sm_80"))
            rows.append([f"{orders}.{sums}", "ok" if np.array_equal(own, plain) else "WRONG"])
    print_table("mma.m8n8k4 on sm_75, against what stands for it on sm_80", rows)
    return not any("WRONG" in row for row in rows)


def is_scaled_rightly(kind: str, count: int, scale: str) -> bool:
    """Four-bit floats, with scales in the last bytes of a row's last lanes."""
    random = np.random.default_rng(1)
    depth, values = 32 if count == 1 else 64, np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])
    factors, scales, exact = [], [], []
    for rows in (16, 8):
        codes = random.integers(0, 16, (4, rows, depth))
        powers = random.integers(-1, 3, (4, rows, count))
        sizes = np.concatenate([values, -values])[codes]
        exact.append(sizes * (2.0**powers).repeat(depth // count, axis=2))
        numbers = codes.astype(np.float64)
        factors.append(fragments(4 * numbers, "s8") if count == 1 else fragments(numbers, "s4"))
        lanes = np.zeros((4, 8, 4, 4))
        own = powers + 127 if scale == "ue8m0" else (powers + 7) * 8
        lanes[:, :, -rows // 8 :, -count:] = own.reshape(4, -1, 8, count).transpose(0, 2, 1, 3)
        scales.append(pack(lanes.reshape(4, 32, 4), "s8"))
    c = random.integers(1, 100, (4, 16, 8)).astype(np.float64)
    body = f"""mma.sync.aligned.m16n8k{depth}.row.col.kind::{kind}.block_scale.scale_vec::{count}X
        .f32.e2m1.e2m1.f32.{scale} {{4}}, {{0}}, {{1}}, {{4}},
        r6, {{{{{4 - count}, 1}}}}, r7, {{{{{4 - count}, 3}}}};"""
    found = launch("sm_120a", body, [*factors, *scales, fragments(c, "f32", 2)])
    return np.array_equal(found, fragments(c + exact[0] @ exact[1].transpose(0, 2, 1), "f32", 2))


def check_scales() -> bool:
    forms = [("mxf8f6f4", 1, "ue8m0"), ("mxf4", 2, "ue8m0"), ("mxf4nvf4", 4, "ue4m3")]
    rows = [[form[0], "ok" if is_scaled_rightly(*form) else "WRONG"] for form in forms]
    print_table("Block-scaled products on sm_120a, against NumPy", rows)
    return not any("WRONG" in row for row in rows)


def check_shape(form: Form, arch: str) -> bool:
    random = np.random.default_rng(1)
    low, high = (0, 2) if form.kind == "b1" else (-4, 5)
    a = random.integers(low, high, (4, form.rows, form.depth)).astype(np.float64)
    b = random.integers(low, high, (4, 8, form.depth)).astype(np.float64)
    c = random.integers(1, 100, (4, form.rows, 8)).astype(np.float64)
    if form.is_sparse:
        found, a = form.of_sparse(arch, a, b, c)
    else:
        found = form.of_warp(arch, a, b, c)
    terms = abs(a[:, :, None] - b[:, None]) if ".xor" in str(form) else a[:, :, None] * b[:, None]
    expected = fragments(c + terms.sum(axis=-1), form.sums, 2)
    return bool(np.array_equal(found, expected))


def check_shapes() -> bool:
    rows = [["", *ARCHITECTURES, ""]]
    for form in FORMS:
        cells = []
        for arch in ARCHITECTURES:
            try:
                is_absent = sm_number(arch) < form.least_sm
                cells.append("" if is_absent else "ok" if check_shape(form, arch) else "WRONG")
            except unkern.KernelFault as fault:
                if "not implemented" not in str(fault):
                    raise
                cells.append("lacking")
        rows.append([str(form).replace(".sync.aligned", "").replace(".row.col", ""), *cells, ""])
    print_table("Each shape against NumPy", rows)
    return not any("WRONG" in row for row in rows)


def read(path: Path, base: int) -> Floats:
    lines = [[int(word, base) for word in line.split()] for line in path.read_text().splitlines()]
    return np.array(lines, np.uint32).view(np.float32).astype(np.float64)


def count_equal(folder: Path, results: Path) -> tuple[int, int]:
    """Eight dot products share a matrix product, along its diagonal."""
    arch = GPUS[folder.parent.name]
    kind = folder.name.lower().replace("fp", "f")
    form = Form(16, 256 // BITS[kind], kind, results.stem[-4:].replace("fp", "f"))
    a, b, c = (read(next(folder.glob(f"{name}_*")), 2 if name == "c" else 16) for name in "abc")
    d = read(results, 2)
    count, depth = a.shape
    if arch == "sm_75":
        everywhere = (np.repeat(one[:, None], 32, axis=1) for one in (a, b, c.repeat(8, axis=1)))
        first = in_octets(arch, "row.col", form.sums, *everywhere)[:, 0, 0]
        return int((first == pack(d.repeat(2, axis=1), form.sums)[:, 0]).sum()), count

    def lines(values: Floats, rows: int) -> Floats:
        return np.pad(
            values.reshape(-1, 8, depth), ((0, 0), (0, rows - 8), (0, form.depth - depth))
        )

    def diagonal(values: Floats) -> Floats:
        return np.asarray(np.where(np.eye(16, 8), values.reshape(-1, 1, 8), 0), np.float64)

    # Hopper's float sums of small floats were recorded from `wgmma`, with no C.
    if arch == "sm_90a" and BITS[kind] == 8 and form.sums == "f32":
        found = form.of_warpgroup(lines(a, 16), lines(b, 8), diagonal(np.zeros_like(c)))
    else:
        found = form.of_warp(arch, lines(a, 16), lines(b, 8), diagonal(c))
    sums = np.ascontiguousarray(found).view(np.uint16 if form.sums == "f16" else np.uint32)
    places = np.arange(8)
    own = sums[:, 4 * places + places // 2, places % 2]
    return int((own == encode(d.reshape(-1, 8), form.sums)).sum()), count


def check_vectors(vectors: Path) -> bool:
    rows = [["", "equal", "of", ""]]
    for gpu in GPUS:
        if not (vectors / gpu).is_dir():
            raise ToolError(f"{vectors} has no folder {gpu}")
        for results in sorted((vectors / gpu).glob("*/d_*.txt")):
            equal, count = count_equal(results.parent, results)
            name = f"{gpu} {results.parent.name} to {results.stem[-4:]}"
            rows.append([name, f"{equal:,}", f"{count:,}", "" if equal == count else "WRONG"])
    print_table("Dot products that were recorded on GPUs", rows)
    return not any("WRONG" in row for row in rows)


def main() -> bool:
    parser = argument_parser(__doc__)
    parser.add_argument("vectors", metavar="VECTORS", type=Path, nargs="?")
    vectors = parser.parse_args().vectors
    results = [check_shapes(), check_scales(), check_octets()]
    return all([*results, vectors is None or check_vectors(vectors)])


if __name__ == "__main__":
    exit_with(main)
