"""Opens pages of `unkern report` in Chromium, and uses them as a reader would.

The exit status is 1 if a check fails.
"""

import html
import json
import re
import tempfile
from pathlib import Path
from typing import Any

from conformance.support.script import argument_parser, exit_with
from conformance.support.table import print_table
from conformance.support.tools import ROOT, UNKERN, run

CHROMIUM = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--window-size=1400,820"]
HOSTILE = "</script><img src=x onerror=alert(1)>"
LOOP = """.L{0}:
LDS R4, [R2]
IADD3 R5, R4, R5, RZ
ISETP.NE.AND P0, PT, R5, RZ, PT
FFMA R6, R6, R4, R5
FMUL R7, R6, R6
STS [R2], R7
IADD3 R2, R2, 0x4, RZ
LOP3.LUT R8, R2, R5, RZ, 0x3c, !PT
MOV R9, R8
@P0 BRA .L{0}
"""
HELPERS = """const all = (selector) => [...document.querySelectorAll(selector)];
const click = (word) => all("#rows .name").find((node) => node.textContent === word).click();
const search = (text) => { $("input").value = text; $("input").oninput(); };"""


def visit(page: Path, script: str, *options: str) -> Any:
    """What the script returns, once the page has started."""
    driven = page.with_suffix(".driven.html")
    driver = f"{HELPERS} document.title = JSON.stringify((() => {{ {script} }})());"
    driven.write_text(f"{page.read_text()}<script>{driver}</script>")
    dom = run(*CHROMIUM, *(options or ["--dump-dom"]), driven.as_uri()).decode()
    title = re.search("<title>(.*?)</title>", dom)
    return json.loads(html.unescape(title[1])) if title else None


def page_of(listing: str, path: Path) -> Path:
    run(UNKERN, "report", "-", "-o", path, stdin=listing.encode())
    return path


def screenshot(folder: Path, picture: Path) -> None:
    """Our own kernels, with their source lines and with one wait removed."""
    cubin, patched = folder / "program.cubin", folder / "kernels.cubin"
    run("nvcc", "-cubin", "-lineinfo", "-arch=sm_90", ROOT / "conformance/program.cu", "-o", cubin)
    head, kernel = run(UNKERN, "dis", cubin, "-k", "groups").decode().split(".kernel")
    text = head + ".kernel" + kernel.replace("[B--2---:", "[B------:", 1)
    run(UNKERN, "patch", cubin, "-", "--allow-hazards", "-o", patched, stdin=text.encode())
    run(UNKERN, "report", patched, "-o", folder / "shown.html")
    script = """all("tbody tr").find((row) => row.lastChild.textContent !== "0").click();
        $("#notes .row").click(); click($("#notes .row").textContent.match(/R\\d+/)[0]);"""
    visit(folder / "shown.html", script, f"--screenshot={picture.resolve()}")


def main(folder: Path) -> bool:
    parser = argument_parser(__doc__)
    parser.add_argument("screenshot", nargs="?", type=Path, help="a PNG file to write")
    options = parser.parse_args()
    listing = (
        f'.target sm_90\n.kernel "{HOSTILE}"\n{LOOP.format(0)}EXIT\n.kernel hazard\n'
        "[B------:R-:W0:-:S02] LDS R0, [R2]\n[B------:R-:W-:-:S01] MOV R3, R0\n"
    )
    small = page_of(listing, folder / "small.html")
    loops = "".join(LOOP.format(number) for number in range(10_000))
    large = page_of(f".target sm_90\n.kernel large\n{loops}EXIT\n", folder / "large.html")
    seen = visit(
        small,
        """const name = all("tbody td")[1].textContent, blocks = all("#graph g").length;
        click("R4"); const register = $("#notes-title").textContent;
        click("0"); const barrier = $("#notes-title").textContent;
        search("haz"); const rows = all("tbody tr"); rows[0].click();
        const findings = all("#rows .finding").length;
        return [name, all("img").length, blocks, register, barrier, rows.length, findings];""",
    )
    text = run(UNKERN, "dis", "-", "--id", "0.1", stdin=listing.encode()).decode()
    barrier = f"Barrier 0: {len(re.findall(':[RW]0', text))} signals, {text.count('[B0')} waits"
    checks = zip(
        ["name", "images", "blocks", "register", "barrier", "found by search", "findings in place"],
        seen,
        [HOSTILE, 0, 2, "R4: 1 writer, 2 readers", barrier, 1, 1],
        strict=True,
    )
    rows = [[name, str(got), "" if got == wanted else "FAILED"] for name, got, wanted in checks]
    milliseconds = visit(large, 'return all("#graph g").length && performance.now();')
    is_quick = 0 < milliseconds < 2000
    rows.append(
        ["100,000 instructions open in", f"{milliseconds:.0f} ms", "" if is_quick else "MISSED"]
    )
    print_table("In Chromium", [["check", "shows", ""], *rows])
    if options.screenshot:
        screenshot(folder, options.screenshot)
    return not any(row[-1] for row in rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        exit_with(lambda: main(Path(scratch)))
