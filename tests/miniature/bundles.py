"""Clang's offload bundles, as its documentation describes them, and ELF files that hold them."""

from __future__ import annotations

import hashlib
import struct
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
PAGE = 4096


def padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % PAGE)


def bundle(code: Mapping[str, bytes] | Sequence[str]) -> bytes:
    """Of code objects by target, or of bare targets."""
    objects = code if isinstance(code, Mapping) else dict.fromkeys(code, b"\x7fELF")
    entries = {"host-x86_64-unknown-linux--": b""}
    entries |= {f"hipv4-amdgcn-amd-amdhsa--{target}": data for target, data in objects.items()}
    header, body = MAGIC + struct.pack("<Q", len(entries)), b""
    for name, data in entries.items():
        body = padded(body)
        header += struct.pack("<QQQ", PAGE + len(body), len(data), len(name)) + name.encode()
        body += data
    return padded(header) + body


def compressed(plain: bytes, version: int = 2, *options: str) -> bytes:
    command = ["zstd", "-q", "-c", "--no-check", *(options or [f"--stream-size={len(plain)}"])]
    frame = subprocess.run(command, input=plain, capture_output=True, check=True).stdout
    sizes = {
        1: struct.pack("<I", len(plain)),
        2: struct.pack("<II", 24 + len(frame), len(plain)),
        3: struct.pack("<QQ", 32 + len(frame), len(plain)),
    }
    return b"CCOB" + struct.pack("<HH", version, 1) + sizes[version] + hashlib.md5(plain).digest()[:8] + frame


def section_source(path: Path, section: bytes) -> str:
    """C that has these bytes as its .hip_fatbin, under the name `fatbin`. They are kept in `path`."""
    path.write_bytes(section)
    lines = ['.section .hip_fatbin,\\"a\\"', ".p2align 12", f'fatbin: .incbin \\"{path}\\"', ".text"]
    return '__asm__("' + "\\n".join(lines) + '");\n'
