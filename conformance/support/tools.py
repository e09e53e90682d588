"""Finds and runs the programs and libraries that unkern is measured with."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Container, Mapping
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
REFERENCE = ROOT / "build" / "reference"
UNKERN = ROOT / "build" / "unkern"

Argument = str | int | Path


class ToolError(Exception):
    """A program is missing or has failed, so there is nothing to measure."""


def run(
    *command: Argument,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    accept: Container[int] = (0,),
) -> bytes:
    """Returns the standard output. `env` adds to the environment."""
    argv = [str(argument) for argument in command]
    try:
        done = subprocess.run(
            argv, input=stdin, env={**os.environ, **(env or {})}, capture_output=True
        )
    except OSError as error:
        raise ToolError(f"{argv[0]}: {error.strerror}") from None
    if done.returncode not in accept:
        complaint = done.stderr.decode(errors="replace").strip()
        raise ToolError(f"{shlex.join(argv)}: exit status {done.returncode}\n{complaint}")
    return done.stdout


def sm_number(arch: str) -> int:
    return int(arch.removeprefix("sm_").rstrip("af"))


@dataclass(frozen=True)
class Reference:
    """One release of NVIDIA's disassemblers, as scripts/reference-tools installs it."""

    folder: Path = REFERENCE / "13.2" / "bin"

    @staticmethod
    def of(arch: str) -> "Reference":
        sm = sm_number(arch)
        release = "11.8" if sm < 50 else "12.9" if sm < 75 else "latest" if sm == 107 else "13.2"
        return Reference(REFERENCE / release / "bin")

    @property
    def nvdisasm(self) -> Path:
        return self.folder / "nvdisasm"

    @property
    def cuobjdump(self) -> Path:
        return self.folder / "cuobjdump"

    @property
    def env(self) -> dict[str, str]:
        """cuobjdump runs the nvdisasm that these lead it to."""
        path = f"{self.folder}{os.pathsep}{os.environ['PATH']}"
        return {"PATH": path, "NVDISASM_PATH": str(self.folder)}


def toolkit() -> Path | None:
    """The CUDA toolkit that CUDA_HOME names, or else the one whose nvcc is on the PATH."""
    if home := os.environ.get("CUDA_HOME"):
        return Path(home)
    nvcc = shutil.which("nvcc")
    return Path(nvcc).resolve().parent.parent if nvcc else None


def find_library(name: str, arch: str = "sm_75") -> Path | None:
    """Finds libNAME.so in the toolkit, or in an earlier one that still has the architecture."""
    sm = sm_number(arch)
    if home := toolkit() if sm >= 75 else REFERENCE / ("cuda-11.8" if sm >= 35 else "cuda-10.2"):
        for folder in ("lib64", "lib", "lib/*-linux-gnu", "targets/*/lib"):
            for path in sorted(home.glob(f"{folder}/lib{name}.so*")):
                return path.resolve()
    return None
