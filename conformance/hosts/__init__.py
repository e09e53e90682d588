"""Patched programs and libraries must still load, also after strip, objcopy and patchelf.

Checks:
    linked     small hosts that each linker makes
    libraries  cuBLAS and cuBLASLt
"""
