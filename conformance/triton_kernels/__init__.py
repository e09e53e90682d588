"""Our own Triton kernels. Each module compiles its kernels when it is run as a program.

Triton is installed beside the reference tools, so `from_triton` runs a module in its own process.
"""

import os
import sys
from pathlib import Path

from conformance.support.cache import cached, identity
from conformance.support.tools import REFERENCE, ROOT, run


def from_triton(module: str, arch: str, assembly: bool = False) -> list[Path]:
    """The cubins or code objects that a module of this package makes, or their `.amdgcn` files."""
    package = REFERENCE / "triton"

    def make(draft: Path) -> None:
        draft.mkdir()
        env = {
            "PYTHONPATH": f"{package}{os.pathsep}{ROOT}",
            "TRITON_CACHE_DIR": str(draft.with_name("scratch")),
        }
        target = arch.strip("sm_a") if arch.startswith("sm_") else arch
        run(sys.executable, "-m", f"{__name__}.{module}", target, draft, env=env)
        for text in draft.with_name("scratch").glob("*/*.amdgcn") if assembly else []:
            text.rename(draft / f"{text.stem}.{text.parent.name[:6]}.amdgcn")

    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.glob("[!_]*.py")))
    inputs: list[str | bytes] = [arch, module, identity(package / "installed"), *sources]
    if assembly:
        return sorted(cached("triton-assembly", inputs, make).glob("*.amdgcn"))
    return sorted(cached("triton", inputs, make).iterdir())
