"""The three tools of examples/, on libraries and on programs that know their answers."""

from collections.abc import Callable

import count_blocks
import find_nan
import trace_addresses
import unkern
from instrumenting import FEWEST

Tool = Callable[[unkern.Kernel], int]
TOOLS: dict[str, Tool] = {
    "count_blocks": count_blocks.instrument,
    "trace_addresses": trace_addresses.instrument,
    "find_nan": find_nan.instrument,
}


def apply(tool: Tool, kernel: unkern.Kernel, spill: bool) -> None:
    """With `spill`, the kernel gets no more registers than it has."""
    if spill and kernel.is_entry:
        kernel.limit_registers(max(kernel.registers, FEWEST))
    tool(kernel)
