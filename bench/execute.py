"""The executor in warp instructions a second, beside scalar C++ and Oclgrind.

Needs nvcc, and Debian's oclgrind.
"""

import os
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from conformance.support.tools import UNKERN, run

HERE = Path(__file__).parent
# Those of execute.cpp. Oclgrind gets a part of the threads.
THREADS, ROUNDS = 1 << 14, 2000
OCLGRIND_THREADS = 256

OPENCL = """
kernel void arithmetic(global float* out, int n) {
  out[get_global_id(0)] = churn(out[get_global_id(0)], get_global_id(0), n);
}
"""


def oclgrind_seconds(folder: Path, rounds: int) -> float:
    (folder / "k.cl").write_text((HERE / "arithmetic.h").read_text() + OPENCL)
    size = f"{OCLGRIND_THREADS} 1 1"
    arguments = f"<size={4 * OCLGRIND_THREADS} fill=0.5 float>\n<size=4 int> {rounds}\n"
    (folder / "k.sim").write_text(f"k.cl\narithmetic\n{size}\n{size}\n{arguments}")
    start = time.perf_counter()
    one_core = os.environ | {"OCLGRIND_NUM_THREADS": "1"}
    subprocess.run(["oclgrind-kernel", "k.sim"], cwd=folder, env=one_core, check=True)
    return time.perf_counter() - start


def main(folder: Path) -> None:
    run("nvcc", "-cubin", "-arch=sm_80", HERE / "execute.cu", "-o", folder / "k.cubin")
    table = run(UNKERN.resolve().parent / "bench/unkern_bench_execute", folder / "k.cubin").decode()
    print(table, end="")
    if shutil.which("oclgrind-kernel") is None:
        print("Oclgrind was skipped: it is not installed.")
        return
    # Its start and its compiler are left out.
    part = oclgrind_seconds(folder, ROUNDS) - oclgrind_seconds(folder, 0)
    whole = part * THREADS / OCLGRIND_THREADS
    ours = float(re.findall(r"arithmetic +(\S+)", table)[0])
    print(
        f"Oclgrind        {whole:8.1f} s, scaled from {part:.1f}: {whole / ours:.0f} times as long"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
