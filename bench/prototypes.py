"""Times `prototypes` on cuBLASLt: all of its exports, beside angr on a few of them."""

from bench import measure
from bench.report import Report
from conformance.prototypes.declared import Library, by_angr, shuffled
from conformance.prototypes.truth import exports
from conformance.support.tools import UNKERN, toolkit

ANGR_SECONDS = 30


def main() -> None:
    library = Library("cublasLt", ()).path
    command = [
        str(UNKERN),
        "prototypes",
        str(library),
        "--header",
        f"{toolkit()}/include/cublasLt.h",
    ]
    names = shuffled(exports(library))
    done, theirs = by_angr(library, names, ANGR_SECONDS)

    report = Report("prototypes, on cuBLASLt")
    report.time(f"angr, {len(done)} of {len(names)} exports", theirs)
    ours = measure.seconds(*command, runs=3)
    report.time("unkern, all of them", ours, theirs, at_least=20)
    report.time("the same, against 5 s", ours, 5, at_least=1)
    report.memory("memory", measure.peak_anonymous_bytes(*command), under=10**9)
    report.print()


if __name__ == "__main__":
    main()
