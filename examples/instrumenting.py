"""What the three tools share: their command line, and a few lines in each vendor's words."""

import argparse
import logging
import re
from collections.abc import Callable

import unkern

FEWEST = 16  # registers in which any line of the tools fits
Tool = Callable[[unkern.Kernel], int]


def is_amd(kernel: unkern.Kernel) -> bool:
    return kernel.arch.startswith("gfx")


def generation(kernel: unkern.Kernel) -> int:
    """90 for sm_90a; 9 for gfx90a and gfx942, and 11 for gfx1100."""
    name = re.split("[:-]", kernel.arch)[0]
    if not is_amd(kernel):
        return int(name.removeprefix("sm_").rstrip("af"))
    return int(name[3:] if "generic" in kernel.arch else name[3:-2])


def own_name(stem: str, kernel: unkern.Kernel) -> str:
    """A name for a global that no other kernel of the file has: `stem_12_3` for kernel 12.3."""
    return f"{stem}_{kernel.id.replace('.', '_')}"


def load_address(kernel: unkern.Kernel, pair: str, variable: str) -> str:
    """Lines that put a global's address into a pair: of class R, or on AMD of class s."""
    if not is_amd(kernel):
        return f"MOV {pair}[0], 32@lo({variable})\nMOV {pair}[1], 32@hi({variable})\n"
    name, _, offset = variable.partition("+")
    extend = f"s_sext_i32_i16 {pair}[1], {pair}[1]\n" if kernel.arch.startswith("gfx120") else ""
    return f"""s_getpc_b64 {pair}
        {extend}s_add_u32 {pair}[0], {pair}[0], {name}@rel32@lo+pc+{offset or 0}
        s_addc_u32 {pair}[1], {pair}[1], {name}@rel32@hi+pc+{offset or 0}
    """


def global_memory(kernel: unkern.Kernel) -> tuple[str, str]:
    """From sm_80, an access names a descriptor. These are a line that loads it, and its operand."""
    if generation(kernel) < 80:
        return "", ""
    pair = kernel.new_register("UR", 2)
    load = "LDCU" if generation(kernel) >= 100 else "ULDC"
    return f"{load}.64 {pair}, c[0x0][globalDescriptor]\n", f"desc[{pair}]"


def apply(instrument: Tool, kernel: unkern.Kernel, spill: bool) -> int:
    """With `spill`, the kernel gets no more registers than it has."""
    if spill and kernel.is_entry:
        kernel.limit_registers(max(kernel.registers, FEWEST))
    return instrument(kernel)


def run(instrument: Tool, noun: str, description: str | None) -> None:
    """Instruments the selected kernels of a file. `instrument` returns how many sites it had."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("file")
    parser.add_argument("out")
    parser.add_argument("--arch")
    parser.add_argument("-k", "--kernel", dest="name")
    parser.add_argument(
        "--spill", action="store_true", help="spill rather than take more registers"
    )
    parser.add_argument("--notes", action="store_true", help="tell what each kernel has needed")
    options = parser.parse_args()
    logging.getLogger("unkern").setLevel(logging.NOTSET if options.notes else logging.ERROR)

    binary = unkern.load(options.file)
    count = 0
    # An image stays unpacked while its kernels live, so they are taken one image at a time.
    chosen = binary.kernels(options.name, arch=options.arch) if options.name else []
    for image in binary.images:
        if not image.is_machine_code or (options.arch or "").rstrip("af") not in image.arch:
            continue
        for kernel in binary.kernels(image=image.index):
            if options.name and kernel not in chosen:
                continue
            count += apply(instrument, kernel, options.spill)
    binary.save(options.out)
    print(f"instrumented {count} {noun}")
