"""Takes GPU binaries apart into editable text, and puts them back."""

from . import _native
from ._native import Binary, Error, assemble, disassemble, load

__all__ = ["Binary", "Error", "assemble", "disassemble", "load"]
__version__ = _native.version()
