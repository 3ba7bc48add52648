"""Cases of the driver, the mask and the layout, which apply to every framework."""

from __future__ import annotations

from lab import changes as c
from lab.cases.case import Case, fatal, harmless, repairable, without_gpu
from lab.environments import Environment


def as_installed(environment: Environment, verdict: str = "cpu") -> Case:
    if environment.reaches_libraries:
        return Case("as-installed", ())
    return Case("as-installed", (c.name_toolkit(),), verdict, "library-not-on-path", "cures")


def layouts() -> list[Case]:
    return [
        harmless("sound"),
        Case("spaces-in-path", (c.rename_prefix("my env (it's $new)"), c.reach_libraries())),
        harmless("entered-by-link", c.enter_by_link()),
        harmless("odd-path-entries", c.odd_path()),
        harmless("stubs-without-soname", c.stubs("libcuda.so")),
        harmless("driver-behind-32-bit", c.shadow("cuda", "32-bit")),
        harmless("oldest-fit-driver", c.oldest_fit_driver()),
        harmless("eight-gpus", c.cards(*["H100"] * 8)),
    ]


def masks(hidden_verdict: str = "cpu") -> list[Case]:
    invalid = "visible-devices-invalid"
    return [
        harmless("mask-one", c.mask("1")),
        harmless("mask-uuid", c.mask("{1}")),
        without_gpu("mask-empty", "gpus-hidden", hidden_verdict, c.mask("")),
        without_gpu("mask-minus-one", "gpus-hidden", hidden_verdict, c.mask("-1")),
        Case("mask-cut-short", (c.reach_libraries(), c.mask("0,7,1")), "gpu", invalid, "any"),
        Case("mask-duplicate", (c.reach_libraries(), c.mask("0,1,0")), hidden_verdict, invalid, "any"),
        Case("mask-all", (c.reach_libraries(), c.mask("all")), hidden_verdict, invalid, "any"),
    ]


def drivers(verdict: str = "cpu", old_driver_verdict: str = "cpu") -> list[Case]:
    return [
        without_gpu("no-gpu", "no-gpu", verdict, c.cards(), c.no_driver()),
        fatal("no-driver", "driver-not-loaded", verdict, c.no_driver()),
        fatal("no-kernel-module", "driver-not-loaded", verdict, c.no_kernel_module()),
        fatal("old-driver", "driver-too-old", old_driver_verdict, c.old_driver()),
        fatal("driver-upgraded", "driver-mismatch", verdict, c.driver_fails(803, 18, "570.86.15")),
        fatal("no-fabric-manager", "fabric-manager", verdict, c.driver_fails(802)),
        repairable("driver-stub", "driver-stub", verdict, c.stubs("libcuda.so", "libcuda.so.1")),
        repairable("driver-behind-text", "library-corrupt", verdict, c.shadow("cuda", "text")),
    ]
