"""Compares unkern with NVIDIA's disassemblers. `python3 -m conformance --help` says how."""
