"""Unpacks packages of another Debian release into a folder. Only the experimental suite, beside sid, has ROCm 7."""

from __future__ import annotations

import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path


def _archive() -> str:
    """The mirror that this machine's apt uses for Debian itself."""
    ask = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"]
    return next(uri for uri in subprocess.check_output(ask, text=True).split() if uri.endswith("/debian/"))


def unpack(packages: Sequence[str], prefix: Path, suite: str, architecture: str) -> None:
    """The packages with all that they depend on, down to their own glibc. Nothing is installed."""
    with tempfile.TemporaryDirectory(dir=prefix.parent) as name:
        scratch = Path(name)
        for part in ("lists/partial", "archives/partial", "none"):
            (scratch / part).mkdir(parents=True)
        (scratch / "status").touch()
        key = "[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]"
        suites = [suite, *["experimental"] * (suite == "sid")]
        (scratch / "sources.list").write_text("".join(f"deb {key} {_archive()} {one} main\n" for one in suites))
        (scratch / "pins").write_text(
            "Package: *roc* *hip* *hsa* *comgr*\nPin: release a=experimental\nPin-Priority: 900\n"
        )
        settings = {
            "Dir::Etc::SourceList": scratch / "sources.list",
            "Dir::Etc::SourceParts": scratch / "none",
            "Dir::Etc::Preferences": scratch / "pins",
            "Dir::State::Lists": scratch / "lists",
            "Dir::State::status": scratch / "status",
            "Dir::Cache": scratch,
            "APT::Architecture": architecture,
            "APT::Architectures": architecture,
            "Debug::NoLocking": 1,
            "Acquire::Check-Valid-Until": 0,
            "APT::Sandbox::User": "root",
        }
        apt = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items())]
        subprocess.run([*apt, "update"], check=True)
        subprocess.run([*apt, "install", "--yes", "--download-only", "--no-install-recommends", *packages], check=True)
        prefix.mkdir(parents=True, exist_ok=True)
        for package in scratch.glob("archives/*.deb"):
            subprocess.run(["dpkg-deb", "--extract", package, prefix], check=True)
