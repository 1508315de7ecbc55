"""Keeps compiled stencils on disk. It only saves time, so none of its failures is an error."""

import contextlib
import hashlib
import os
import tempfile
from pathlib import Path

_CHECKSUM_SIZE = hashlib.sha256().digest_size


class Entry:
    """The file for one key: the code, and then a digest of the file's name and the code.

    The dynamic loader ignores the trailing digest. `read` checks it, because the loader would crash
    on a truncated file.
    """

    def __init__(self, key: object, suffix: str) -> None:
        home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        name = hashlib.sha256(repr(key).encode()).hexdigest() + suffix
        self.path = None if home.startswith("~") else Path(home, "gridwright", name)
        self._name = name.encode()

    def read(self) -> bytes | None:
        """None unless the file is just what `write` left for this key."""
        try:
            content = self.path.read_bytes() if self.path and self.path.is_file() else b""
        except OSError:
            return None
        code = content[:-_CHECKSUM_SIZE]
        return code if content[-_CHECKSUM_SIZE:] == self._checksum(code) else None

    def write(self, code: bytes) -> None:
        """The file appears whole, so processes may race for it."""
        if self.path is None:
            return
        with contextlib.suppress(OSError):
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.path.parent) as scratch:
                made = Path(scratch, self.path.name)
                made.write_bytes(code + self._checksum(code))
                made.replace(self.path)

    def _checksum(self, code: bytes) -> bytes:
        return hashlib.sha256(self._name + code).digest()
