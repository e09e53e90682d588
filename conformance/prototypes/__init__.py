"""What `unkern prototypes` recovers from x86-64 code.

Checks:
    declared    functions that a header declares, against clang (`truth`) and beside `angr`
    undeclared  cuBLASLt's other exports, against its logger and its callers
"""
