"""Takes GPU binaries apart into editable text, and puts them back.

`load` opens a file for passes over its instructions, and `Kernel.launch` runs one of its kernels;
`disassemble` and `assemble` work on whole listings. Bad input raises `Error`. What the command
prints as notes and warnings goes to the logger "unkern".
"""

from . import _native
from ._native import (
    Binaries,
    Binary,
    Block,
    Control,
    Error,
    Finding,
    Image,
    Instruction,
    Instructions,
    Kernel,
    KernelFault,
    Launch,
    Memory,
    TensorMap,
    assemble,
    assemble_raw,
    disassemble,
    disassemble_raw,
    gpu_architecture,
    load,
    load_all,
)
from ._parts import Modifiers, Operand, Operands, Register

__all__ = [
    "Binaries",
    "Binary",
    "Block",
    "Control",
    "Error",
    "Finding",
    "Image",
    "Instruction",
    "Instructions",
    "Kernel",
    "KernelFault",
    "Launch",
    "Memory",
    "Modifiers",
    "Operand",
    "Operands",
    "Register",
    "TensorMap",
    "assemble",
    "assemble_raw",
    "disassemble",
    "disassemble_raw",
    "gpu_architecture",
    "load",
    "load_all",
]
__version__ = _native.version()
