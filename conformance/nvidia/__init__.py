"""SASS and cubins, against cuobjdump and nvdisasm.

Checks:
    compiled, mutated  the two halves of `python3 -m conformance`
    edits              edited programs, from sm_75 on
    legacy_edits       edited cubins of sm_35 to sm_72
    growth             cubins with parts added or removed, against ptxas and nvlink
    learning           tables that are learned from listings and probes
    shipped            a NOP in each kernel of cuBLASLt, sgl-kernel and Triton
    sm_30              sm_30, against the same kernels for sm_35

`cases` records tests/target/nvidia/sass/cases. The other modules find code and run the tools.
"""
