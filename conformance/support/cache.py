"""Keeps what is slow to make, under a digest of all that it was made from."""

import hashlib
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from conformance.support.tools import REFERENCE


def identity(path: Path) -> str:
    """Stands for a program or library, which is too large to read for every digest."""
    status = path.stat()
    return f"{path} {status.st_size} {status.st_mtime_ns}"


def cached(kind: str, inputs: Iterable[str | bytes], make: Callable[[Path], object]) -> Path:
    """Returns a file or folder that `make` has made, now or earlier. It is never half made."""
    digest = hashlib.sha256()
    for item in inputs:
        digest.update(hashlib.sha256(item.encode() if isinstance(item, str) else item).digest())
    path = REFERENCE / "cache" / kind / digest.hexdigest()[:16]
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            draft = Path(scratch) / "draft"
            make(draft)
            draft.replace(path)
    return path
