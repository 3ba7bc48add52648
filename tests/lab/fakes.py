"""Tiny real libraries, for the cases where only a name or a version matters."""

from __future__ import annotations

import hashlib
import os
import re
import subprocess
import tempfile
from pathlib import Path

from lab import store


def library(soname: str, source: str = "") -> Path:
    """A cached shared library built from C `source`."""
    path = store.folder("fakes") / hashlib.sha256(repr((soname, source)).encode()).hexdigest()[:16]
    if not path.exists():
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            command = ["cc", "-shared", "-fPIC", f"-Wl,-soname,{soname}", "-xc", "-", "-o", "built"]
            subprocess.run(command, input=source, text=True, cwd=scratch, check=True)
            os.replace(Path(scratch, "built"), path)
    return path


def cudnn(major: int, minor: int) -> Path:
    """A libcudnn that can only make a handle and tell its version. The encoding changed with cuDNN 9."""
    number = major * (10000 if major >= 9 else 1000) + minor * 100
    source = f"""
        unsigned long cudnnGetVersion(void) {{ return {number}; }}
        int cudnnCreate(void** handle) {{ *handle = handle; return 0; }}
        int cudnnDestroy(void* handle) {{ return 0; }}
        int cudnnGetProperty(int part, int* out) {{ *out = (int[]){{{major}, {minor}, 0}}[part]; return 0; }}
    """
    return library(f"libcudnn.so.{major}", source)


def old_libstdcxx() -> bytes:
    """The compiler's libstdc++ with only the version names of GCC 4.4's, which is older than any framework needs."""
    real = subprocess.run(["cc", "-print-file-name=libstdc++.so.6"], check=True, capture_output=True, text=True)
    later = rb"(?<=\0)(GLIBCXX_3\.4\.(1[4-9]|[2-9]\d)|CXXABI_1\.3\.([2-9]|\d\d))(?=\0)"
    return re.sub(later, lambda name: name[0].lower(), Path(real.stdout.strip()).read_bytes())


def other_class(soname: str) -> bytes:
    """A library marked as 32-bit, which a 64-bit loader skips."""
    data = bytearray(library(soname).read_bytes())
    data[4] = 1  # EI_CLASS
    return bytes(data)


def other_machine(soname: str) -> bytes:
    """A library marked as built for POWER, which the loader skips too."""
    data = bytearray(library(soname).read_bytes())
    data[18:20] = (21).to_bytes(2, "little")  # e_machine
    return bytes(data)
