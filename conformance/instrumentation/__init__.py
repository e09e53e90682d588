"""The three tools of examples/, on libraries and on programs that know their answers."""

import count_blocks
import find_nan
import trace_addresses
from instrumenting import Tool, apply

__all__ = ["TOOLS", "Tool", "apply"]

TOOLS: dict[str, Tool] = {
    "count_blocks": count_blocks.instrument,
    "trace_addresses": trace_addresses.instrument,
    "find_nan": find_nan.instrument,
}
