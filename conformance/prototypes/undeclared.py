"""Checks the prototypes of cuBLASLt's undeclared exports against two witnesses.

Each function is called, with a marked value in every parameter, and what its logger prints must be
those values. And objdump shows what libcublas sets up for each call, which must all be declared.
"""

import ctypes
import json
import os
import re
import signal
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from conformance.prototypes.declared import Library, as_signature
from conformance.prototypes.truth import INTEGER_REGISTERS, Signature
from conformance.support.script import argument_parser, exit_with
from conformance.support.table import print_table
from conformance.support.tools import UNKERN, run, toolkit

Function = dict[str, Any]
ZEROS = ctypes.create_string_buffer(1 << 22)
SPELLINGS = ("di", "si", "dx", "cx", "8", "9")


def marks(function: Function) -> list[int]:
    """Pointers lead to zeros, each to its own."""
    return [
        ctypes.addressof(ZEROS) + (i << 16) if parameter["class"] == "pointer" else 1000 + i
        for i, parameter in enumerate(function["params"])
    ]


def log_of(library: ctypes.CDLL, function: Function) -> str:
    """The call is made in a child, which may well crash once it has logged."""
    with TemporaryFile("w+") as log:
        if (child := os.fork()) == 0:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
            signal.alarm(10)
            library[function["name"]](*map(ctypes.c_uint64, marks(function)))
            os._exit(0)
        os.waitpid(child, 0)
        log.seek(0)
        found = re.search(rf"\[Api\]\[{function['name']}\] (\w+=.*)", log.read())
    return found[1] if found else ""


def against_log(function: Function, log: str) -> Iterator[str]:
    while (shorter := re.sub(r"\[[^][]*\]", "?", log)) != log:
        log = shorter
    logged = dict(re.findall(r"(\w+)=(\S*)", log))
    by_mark = dict(zip(marks(function), function["params"], strict=True))
    for name, text in logged.items():
        # Zero is what a pointer leads to, and words stand for enumerators and descriptors.
        if not re.fullmatch(r"0X[0-9A-F]+|\d+", text) or int(text, 0) == 0:
            continue
        parameter = by_mark.get(int(text, 0))
        if parameter is None:
            yield f"{name}={text} is no parameter"
        elif parameter["name"] != name and not parameter["name"].startswith("arg"):
            yield f"{parameter['name']} is logged as {name}"
        elif (parameter["class"] == "pointer") != text.startswith("0X"):
            yield f"{name} is logged as {text}, but is a {parameter['class']}"
    for parameter in function["params"]:
        if not parameter["name"].startswith("arg") and parameter["name"] not in logged:
            yield f"{parameter['name']} is not logged"


def call_sites(caller: Path) -> Iterator[tuple[str, int, int]]:
    """The callee, and the integer registers and stack bytes that the last straight code sets up."""
    text = run("objdump", "--disassemble", "--no-show-raw-insn", "--no-addresses", caller).decode()
    for call in re.finditer(r"\t(?:call|jmp) +<(\w+)@plt>", text):
        before = text[max(call.start() - 4000, 0) : call.start()]
        block = re.split(
            r"\t(?:call|j\w+|ret|nop\w*|mov +%rsp,%rbp|sub +\$0x\w\w+,%rsp)\b", before
        )[-1]
        # A register that is read after it is written was only a means to something else.
        last_uses = [re.findall(rf"%[re]{name}d?\b(\n?)", block)[-1:] for name in SPELLINGS]
        integers = max((i + 1 for i, use in enumerate(last_uses) if use == ["\n"]), default=0)
        pushed = 8 * block.count("\tpush") if integers == len(INTEGER_REGISTERS) else 0
        yield call[1], integers, pushed


def against_call(ours: Signature, integers: int, pushed: int) -> Iterator[str]:
    # One push may be padding.
    if integers > ours.integers or pushed > ours.stack + ours.stack % 16:
        yield f"a caller sets {integers} registers and {pushed} bytes, for {ours.counts}"


def main() -> bool:
    argument_parser(__doc__).parse_args()
    path, header = Library("cublasLt", ()).path, f"{toolkit()}/include/cublasLt.h"
    found = json.loads(run(UNKERN, "prototypes", path, "--header", header, "--json"))["functions"]
    functions = {function["name"]: function for function in found}
    faults = [(name, "unknown") for name in functions if functions[name]["confidence"] == "unknown"]

    os.environ["CUBLASLT_LOG_LEVEL"] = "5"
    library = ctypes.CDLL(str(path))
    logs = {name: log for name in functions if (log := log_of(library, functions[name]))}
    for name, log in logs.items():
        faults += [(name, fault) for fault in against_log(functions[name], log)]

    sites = [site for site in call_sites(Library("cublas", ()).path) if site[0] in functions]
    for name, *set_up in sites:
        faults += [(name, fault) for fault in against_call(as_signature(functions[name]), *set_up)]

    rows = [
        ["undeclared exports", str(len(functions)), ""],
        ["that log their parameters", str(len(logs)), ""],
        ["that libcublas calls", str(len({site[0] for site in sites})), f"at {len(sites)} places"],
        ["disagreements", str(len(faults)), ""],
        *([name, "", fault] for name, fault in faults),
    ]
    print_table("cuBLASLt", rows)
    return bool(logs and sites) and not faults


if __name__ == "__main__":
    exit_with(main)
