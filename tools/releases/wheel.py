"""Reads parts of a wheel by range requests."""

from __future__ import annotations

import email
import fnmatch
import re
import struct
from collections.abc import Iterator

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from remotezip import RemoteZip

from releases.index import Build

_FATBIN = struct.pack("<IHH", 0xBA55ED50, 1, 16)
_CONTAINERS_WANTED = 8
_CHUNK_BYTES = 1 << 20


def architecture_names(names: set[str]) -> str:
    return " ".join(sorted(names, key=lambda name: (name[0] != "s", int(re.sub(r"\D", "", name)), name)))


class Wheel(RemoteZip):  # type: ignore[misc]
    def __init__(self, build: Build) -> None:
        super().__init__(build.url, timeout=180)
        self.build = build

    def named(self, *patterns: str) -> list[str]:
        return [name for pattern in patterns for name in fnmatch.filter(self.namelist(), pattern)]

    def text(self, pattern: str) -> str:
        """Empty if there is no such file."""
        return "".join(self.read(name).decode() for name in self.named(pattern)[:1])

    def requirements(self, extra: str = "") -> list[Requirement]:
        """Those that hold with that extra on Linux. A marker is kept only where it depends on the Python."""
        name = self.build.name.replace("-", "[-_]")
        found = []
        for line in email.message_from_string(self.text(f"{name}-*.dist-info/METADATA")).get_all("Requires-Dist", []):
            one = Requirement(line)
            one.name = canonicalize_name(one.name)
            system = {"platform_machine": self.build.cpu, "extra": extra}
            pythons = [{"python_version": f"3.{n}", "python_full_version": f"3.{n}.0"} for n in range(9, 20)]
            holds = [not one.marker or one.marker.evaluate(system | python) for python in pythons]
            if any(holds):
                one.marker = None if all(holds) else one.marker
                found.append(one)
        return found

    def _chunks(self, name: str) -> Iterator[bytes]:
        with self.open(name) as file:
            while chunk := file.read(_CHUNK_BYTES):
                yield chunk

    def search(self, name: str, pattern: bytes) -> str:
        """The first match in a file, which is read no further. It must be shorter than 1,000 bytes."""
        last = b""
        for chunk in self._chunks(name):
            if found := re.search(pattern, last + chunk):
                return found[1].decode()
            last = chunk[-1000:]
        return ""

    def architectures(self, name: str) -> str:
        """Those of a library's first containers of GPU code, laid out as src/vendors/nvidia/fatbin.cpp says."""
        names, containers, data = set(), 0, bytearray()
        for chunk in self._chunks(name):
            data += chunk
            while (start := data.find(_FATBIN)) >= 0 and len(data) >= start + 16:
                end = start + 16 + struct.unpack_from("<Q", data, start + 8)[0]
                if end - start > 1 << 30:  # Other data that has these bytes.
                    del data[: start + 1]
                    continue
                if end > len(data):
                    break
                at = start + 16
                while at + 48 <= end:
                    kind, header, size, number, flags = struct.unpack_from("<H2xIQ12xI8xQ", data, at)
                    content = data[at + header : at + header + min(size, 8192)]
                    empty = content.startswith(b"\177ELF") and b".symtab" in content and b".text." not in content
                    suffix = "a" if flags & 0x100000 else "f" if flags & 0x200000 else ""
                    if kind in (1, 2) and not empty:
                        names.add(f"{'compute' if kind == 1 else 'sm'}_{number}{suffix}")
                    at += max(header + size, 48)
                containers += 1
                del data[:end]
            if containers >= _CONTAINERS_WANTED:
                break
            if start < 0:
                del data[:-16]
        return architecture_names(names)
