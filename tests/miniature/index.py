"""Real wheels of made-up packages, and an index on loopback that serves them to the real installers."""

import contextlib
import functools
import hashlib
import http.server
import os
import threading
import zipfile
from pathlib import Path


def wheel(directory, name, version, files, requires=(), python=None):
    stem = f"{name.replace('-', '_')}-{version}"
    record = f"{stem}.dist-info"
    extras = {line.split("'")[-2] for line in requires if "extra ==" in line}
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    lines += [*(f"Provides-Extra: {extra}" for extra in extras), *(f"Requires-Dist: {line}" for line in requires)]
    lines += [f"Requires-Python: {python}"] if python else []
    files = files | {
        f"{record}/METADATA": "\n".join([*lines, ""]).encode(),
        f"{record}/WHEEL": b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    rows = "".join(f"{path},,{len(content)}\n" for path, content in files.items())
    files[f"{record}/RECORD"] = f"{rows}{record}/RECORD,,\n".encode()
    directory.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(directory / f"{stem}-py3-none-any.whl", "w") as archive:
        for path, content in files.items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = 0o100755 << 16
            archive.writestr(entry, content)
    return Path(archive.filename)


def files_of(folder, site):
    return {str(path.relative_to(site)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class _Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextlib.contextmanager
def served(directory):
    """The address of a directory, whose listings are the pages of an index."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(_Quiet, directory=directory)) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def contents(*folders):
    """Every path below the folders, with its mode and its bytes or its target."""
    found = {}
    for folder in folders:
        for parent, directories, files in os.walk(folder):
            for path in (Path(parent, name) for name in directories + files):
                held = os.readlink(path) if path.is_symlink() else None
                if held is None and path.is_file():
                    with path.open("rb") as file:
                        held = hashlib.file_digest(file, "sha1").hexdigest()
                found[str(path)] = (path.lstat().st_mode, held)
    return found
