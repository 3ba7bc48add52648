"""Which Linux wheels the index has."""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from packaging.requirements import Requirement
from packaging.tags import Tag
from packaging.utils import parse_wheel_filename
from packaging.version import Version
from pypi_simple import NoSuchProjectError, PyPISimple

CPUS = ("x86_64", "aarch64")
_OLD_PLATFORMS = {"manylinux1": "2.5", "manylinux2010": "2.12", "manylinux2014": "2.17"}


@dataclass(frozen=True)
class Build:
    """The wheels of one release for one type of CPU."""

    name: str
    version: Version
    cpu: str
    url: str  # Of the one for the newest Python.
    uploaded: datetime
    python: str
    abis: tuple[str, ...]  # Such as "311", "313t" and "abi3". Empty where any will do.
    glibc: str
    size_bytes: int | None  # Of the one at `url`.


def _glibc(tag: Tag) -> Version:
    numbers = re.match(r"manylinux_(\d+)_(\d+)", tag.platform)
    return Version(".".join(numbers.groups()) if numbers else _OLD_PLATFORMS.get(tag.platform.partition("_")[0], "0"))


def _abi(tag: Tag) -> str:
    """Some wheels name their Python only as the interpreter."""
    return tag.interpreter if tag.abi == "none" and tag.interpreter.startswith("cp") else tag.abi


def _serves(tag: Tag, cpu: str) -> bool:
    platform = tag.platform == "any" or (tag.platform.startswith("manylinux") and tag.platform.endswith(cpu))
    return platform and re.fullmatch(r"none|abi3|cp3(9|\d\dt?)", _abi(tag)) is not None


@functools.cache
def builds(name: str) -> list[Build]:
    """The oldest first, without pre-releases and what is yanked."""
    try:
        with PyPISimple() as client:
            page = client.get_project_page(name)
    except NoSuchProjectError:
        return []
    groups = defaultdict(list)
    for wheel in page.packages:
        if (
            wheel.package_type != "wheel"
            or wheel.is_yanked
            or not re.fullmatch(r"[\d.]+(post\d+)?", wheel.version or "")
        ):
            continue
        _, version, _, tags = parse_wheel_filename(wheel.filename)
        for cpu in CPUS:
            if fitting := [tag for tag in tags if _serves(tag, cpu)]:
                groups[version, cpu].append((min(fitting, key=_glibc), wheel))
    found = []
    for (version, cpu), wheels in sorted(groups.items(), key=lambda group: (group[0][0], CPUS.index(group[0][1]))):
        wheels.sort(key=lambda entry: (len(entry[0].abi.rstrip("t")), entry[0].abi))
        tag, wheel = wheels[-1]
        least = f">=3.{tag.interpreter[3:]}" if tag.abi == "abi3" else ""
        python = ",".join(
            dict.fromkeys(filter(None, [least, *(wheel.requires_python or "").replace(" ", "").split(",")]))
        )
        abis = tuple(dict.fromkeys(_abi(tag).removeprefix("cp") for tag, _ in wheels))
        glibc = str(max(_glibc(tag) for tag, _ in wheels))
        assert wheel.upload_time, f"the index does not say when {wheel.filename} came"
        abis = () if "none" in abis else abis
        found.append(Build(name, version, cpu, wheel.url, wheel.upload_time, python, abis, glibc, wheel.size))
    return found


def newest(requirement: Requirement, beside: Build) -> Build | None:
    """The newest that meets a requirement, and has wheels for every Python that another build is for."""
    fitting = [
        build
        for build in builds(requirement.name)
        if build.cpu == beside.cpu
        and build.version in requirement.specifier
        and (build.abis in ((), ("abi3",)) or set(beside.abis) <= set(build.abis))
    ]
    return fitting[-1] if fitting else None
