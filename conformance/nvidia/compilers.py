"""Cubins of our own kernels, which reach what the libraries do not hold."""

import os
import re
import subprocess
from pathlib import Path

from conformance.nvidia import listing, oracle
from conformance.support.cache import cached, identity
from conformance.support.tools import REFERENCE, ROOT, ToolError, run, toolkit
from conformance.triton_kernels import from_triton

SOURCE = ROOT / "conformance" / "kernels.cu"

# For targets that nvcc may lack: a near one to make PTX for, a ptxas, and the PTX version it reads.
DETOURS = {
    **dict.fromkeys(["sm_35", "sm_37"], ("sm_75", "11.8", "7.8")),
    **dict.fromkeys(
        [f"sm_{sm}" for sm in (50, 52, 53, 60, 61, 62, 70, 72)], ("sm_75", "ptxas-old", "8.8")
    ),
    "sm_101": ("sm_100", "ptxas-old", "8.8"),
    "sm_107": ("sm_100", "ptxas-new", "9.5"),
}

KERNEL_END = re.compile(r"\n\n}\n")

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


def make_ptx(arch: str, source: Path, draft: Path, *options: str) -> tuple[Path, Path]:
    """The ptxas that knows the architecture, and PTX without the kernels too new for it."""
    nvcc, ptx = find_nvcc(), draft / "kernels.ptx"
    if f"'{arch}'".encode() in run(nvcc, "--help"):
        run(nvcc, "-ptx", "-arch", arch, *options, source, "-o", ptx)
        return nvcc.with_name("ptxas"), ptx

    near, folder, version = DETOURS[arch.rstrip("af")]
    ptxas = REFERENCE / folder / "bin" / "ptxas"
    text = run(nvcc, "-ptx", "-arch", near, *options, source, "-o", "-").decode()
    text = re.sub(r"\.version \S+\n\.target \w+", f".version {version}\n.target {arch}", text)
    while True:
        ptx.write_text(text)
        command: list[str | Path] = [ptxas, "-arch", arch, "-O0", "-c", ptx, "-o", os.devnull]
        complaints = subprocess.run(command, capture_output=True, text=True).stderr
        lines = text.split("\n")
        refused = re.findall(r"line (\d+); error", complaints)
        if not refused:
            return ptxas, ptx
        start = text.rfind(".entry ", 0, len("\n".join(lines[: int(refused[0])])))
        end = KERNEL_END.search(text, start)
        if start < 0 or end is None:
            raise ToolError(complaints)
        text = text[: text.rfind("\n", 0, start) + 1] + text[end.end() :]


def find_nvcc() -> Path:
    home = toolkit()
    if home is None or not (home / "bin" / "nvcc").exists():
        raise ToolError("there is no CUDA toolkit: set CUDA_HOME")
    return home / "bin" / "nvcc"


def cuda(arch: str) -> list[Path]:
    """kernels.cu, optimised and as plain relocatable code; nothing if no compiler knows it."""
    nvcc = find_nvcc()
    if f"'{arch}'".encode() not in run(nvcc, "--help") and arch.rstrip("af") not in DETOURS:
        return []

    def make(draft: Path) -> None:
        draft.mkdir()
        ptxas, ptx = make_ptx(arch, SOURCE, draft)
        for name, options in {"kernels": [], "kernels.O0": ["-O0", "--compile-only"]}.items():
            run(ptxas, "-arch", arch, *options, ptx, "-o", draft / f"{name}.cubin")

    inputs = (arch, identity(nvcc), repr(DETOURS.get(arch.rstrip("af"))), SOURCE.read_bytes())
    return sorted(cached("cuda", inputs, make).glob("*.cubin"))


def triton(arch: str) -> list[Path]:
    if arch not in TRITON:
        return []
    cubins = from_triton("tensor_cores", arch)
    seen = {
        listing.mnemonic(instruction.text)
        for cubin in cubins
        for instruction in listing.instructions(oracle.cuobjdump(arch, cubin))
    }
    if missing := set(TRITON[arch]) - seen:
        raise ToolError(f"Triton's kernels for {arch} lack {', '.join(sorted(missing))}")
    return cubins
