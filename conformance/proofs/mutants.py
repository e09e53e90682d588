"""Looks for false proofs among seeded mutants of NVIDIA kernels, which run on the CPU.

A mutant that is proved must give the original's results, with no fault, race or hang. A sample of
the others is run too, to show that the judge can tell. The exit status is 1 after a false proof.
"""

import re
from functools import partial
from pathlib import Path

import unkern

from conformance.execute.random_kernels import ARCHITECTURES, TWINS, nvcc
from conformance.execute.random_source import Writer
from conformance.proofs.mutations import NVIDIA
from conformance.proofs.trials import INPUTS, THREADS, Trials, trial_parser
from conformance.support.cache import cached, identity
from conformance.support.script import exit_with
from conformance.support.tools import run

SOURCE = Path(__file__).with_name("kernels.cu")
RANDOM_KERNELS = 2  # for each architecture
AS_SUBJECT = """
#undef KERNEL
#define KERNEL(name) SUBJECT(name) { name##_thread(AS(u64, in) + 16 * T, AS(u64, out) + 16 * T); }
"""


def compile_each(source: str, arch: str, folder: Path) -> None:
    folder.mkdir()
    cuda, ptx = folder / "kernels.cu", folder / "kernels.ptx"
    cuda.write_text(source)
    run(nvcc(), "-w", f"-arch={arch}", "-ptx", cuda, "-o", ptx)
    for name in re.findall(r"\.entry (\w+)", ptx.read_text()):
        cubin = folder / f"{name}-{arch}.cubin"
        run(nvcc().with_name("ptxas"), "-w", f"-arch={arch}", "-e", name, ptx, "-o", cubin)


def cubins(arch: str) -> list[Path]:
    """There is one for each kernel."""
    first = ARCHITECTURES.index(arch) * RANDOM_KERNELS
    written = [Writer(first + i).kernel() for i in range(RANDOM_KERNELS)]
    source = "".join([TWINS.read_text(), SOURCE.read_text(), AS_SUBJECT, *written])
    folder = cached(
        "mutants", [source, arch, identity(nvcc())], partial(compile_each, source, arch)
    )
    return sorted(folder.glob("*.cubin"))


def execute(cubin: bytes) -> list[bytes] | str:
    kernel, results = unkern.load(cubin).kernel(), []
    for given in INPUTS:
        arrays = given.arrays()
        try:
            kernel.launch(1, THREADS, [*arrays, given.n], races=True, threads=1)
        except unkern.KernelFault as fault:
            return str(fault)
        results += [one.tobytes() for one in arrays]
    return results


def main() -> bool:
    options = trial_parser(__doc__, 20_000).parse_args()
    images = [cubin for arch in ARCHITECTURES for cubin in cubins(arch)]
    return Trials(NVIDIA, execute, options).run("Mutants for NVIDIA", images)


if __name__ == "__main__":
    exit_with(main)
