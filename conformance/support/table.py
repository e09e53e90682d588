"""Prints a table."""

from collections.abc import Sequence


def print_table(title: str, rows: Sequence[Sequence[str]]) -> None:
    """The first and last columns are words, aligned left; those between are figures."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print(f"\n{title}")
    for first, *figures, last in rows:
        aligned = map(str.rjust, figures, widths[1:])
        print("  ".join([first.ljust(widths[0]), *aligned, last]).rstrip())
