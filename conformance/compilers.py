"""Cubins of the kernels in this folder, which reach what the libraries do not hold."""

import re
import sys
from pathlib import Path

from conformance import listing, oracle
from conformance.cache import cached, identity
from conformance.tools import REFERENCE, ToolError, run, toolkit

HERE = Path(__file__).resolve().parent

# For targets that nvcc may lack: a near one to make PTX for, a ptxas, and the PTX version it reads.
DETOURS = {
    "sm_101": ("sm_100", "ptxas-old", "8.8"),
    "sm_107": ("sm_100", "ptxas-new", "9.5"),
}

TMA = ["UTMALDG", "UTMASTG"]
TCGEN05 = ["UTCHMMA", "UTCIMMA", "UTCQMMA", "LDTM", "STTM"]

# The targets that Triton compiles for, and the mnemonics that its kernels are there to show.
TRITON = {
    "sm_80": ["HMMA", "LDGSTS"],
    "sm_89": ["QMMA"],
    "sm_90a": ["HGMMA", "IGMMA", "QGMMA", *TMA],
    "sm_100a": [*TCGEN05, *TMA],
    "sm_103a": ["UTCHMMA", *TMA],
    "sm_120a": ["QMMA", *TMA],
}


def cuda(arch: str) -> list[Path]:
    """kernels.cu, optimised and as plain relocatable code; nothing if no compiler knows it."""
    home = toolkit()
    if home is None or not (nvcc := home / "bin" / "nvcc").exists():
        return []
    source = HERE / "kernels.cu"
    base = arch.rstrip("af")
    if f"'{arch}'".encode() in run(nvcc, "--help"):
        near, ptxas, version = arch, nvcc.with_name("ptxas"), None
    elif base in DETOURS:
        near, folder, version = DETOURS[base]
        ptxas = REFERENCE / folder / "bin" / "ptxas"
    else:
        return []

    def make(draft: Path) -> None:
        draft.mkdir()
        ptx = run(nvcc, "-ptx", "-arch", near, source, "-o", "-").decode()
        if version:
            ptx = re.sub(r"\.version \S+\n\.target \w+", f".version {version}\n.target {arch}", ptx)
        (draft / "kernels.ptx").write_text(ptx)
        for name, options in {"kernels": [], "kernels.O0": ["-O0", "--compile-only"]}.items():
            run(
                ptxas, "-arch", arch, *options, draft / "kernels.ptx", "-o", draft / f"{name}.cubin"
            )

    inputs = (arch, identity(nvcc), identity(ptxas), source.read_bytes())
    return sorted(cached("cuda", inputs, make).glob("*.cubin"))


def triton(arch: str) -> list[Path]:
    if arch not in TRITON:
        return []
    source, package = HERE / "triton_kernels.py", REFERENCE / "triton"

    def make(draft: Path) -> None:
        draft.mkdir()
        env = {"PYTHONPATH": str(package), "TRITON_CACHE_DIR": str(draft.with_name("scratch"))}
        run(sys.executable, source, arch.strip("sm_a"), draft, env=env)

    inputs = (arch, identity(package / "installed"), source.read_bytes())
    cubins = sorted(cached("triton", inputs, make).glob("*.cubin"))
    seen = {
        listing.mnemonic(instruction.text)
        for cubin in cubins
        for instruction in listing.instructions(oracle.cuobjdump(arch, cubin))
    }
    if missing := set(TRITON[arch]) - seen:
        raise ToolError(f"Triton's kernels for {arch} lack {', '.join(sorted(missing))}")
    return cubins
