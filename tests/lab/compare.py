"""Compares what gpuprep said and did with the real framework's answer. These functions run nothing."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from lab import limits, product
from lab.judge import Answer
from lab.product import Report

REFUSED = 125
_COMPILE_FINDINGS = ("xla-toolchain-missing", "ptxas-shadowed")


@dataclass
class Judgement:
    disagreements: list[str] = field(default_factory=list)
    not_run: list[str] = field(default_factory=list)  # Steps that could change the framework's verdict: see limits.py.

    @property
    def outcome(self) -> str:
        return "disagreed" if self.disagreements else "unjudged" if self.not_run else "agreed"

    def __add__(self, other: Judgement) -> Judgement:
        return Judgement(self.disagreements + other.disagreements, sorted({*self.not_run, *other.not_run}))


def _stem(path: str) -> str:
    return os.path.basename(path).split(".so")[0]


def _files(entry: Report, answer: Answer, resolve: Callable[[str], str]) -> Iterator[str]:
    for library in entry["libraries"]:
        predicted = library["path"] and resolve(library["path"])
        mapped = [path for path in answer.mapped if predicted and _stem(path) == _stem(predicted)]
        if mapped and predicted not in mapped:
            yield f"doctor says {library['soname']} is {predicted}, but {mapped[0]} was loaded"


def _compile_step(entry: Report, answer: Answer, report: Report) -> Iterator[str]:
    own = [finding["id"] for finding in report["findings"] if finding["framework"] in (entry["name"], None)]
    warnings = [name for name in own if name in _COMPILE_FINDINGS]
    if warnings and answer.compiled:
        yield f"doctor reports {warnings[0]}, but XLA compiles for {entry['name']}"
    if not warnings and answer.compiled is False:
        yield f"doctor reports no fault of XLA's toolchain, but {entry['name']} gives {answer}"


def _verdict(entry: Report, answer: Answer, not_run: Sequence[str]) -> Iterator[str]:
    name, verdict, count = entry["name"], entry["verdict"], entry["gpu_count"]
    possible = (answer.verdict, "fails") if not_run else (answer.verdict,)
    # Doctor may leave open only what the stand-in leaves open too.
    ran_only_ptx = any(step.startswith(limits.PTX_COMPILATION) for step in not_run)
    if verdict == "unknown" and entry["open_points"] == ["code"] and ran_only_ptx:
        possible = ("unknown",)
    # ONNX Runtime has no list of GPUs, so one whose session raises has given no count.
    countable = count is not None and name != "onnxruntime"
    counts = [answer.gpu_count] if answer.nvml_count is None else [answer.gpu_count, answer.nvml_count]
    if verdict not in possible:
        yield f"doctor says {verdict}, but {name} gives {answer}"
    elif count not in counts and (countable or answer.finished):
        yield f"doctor counts {count} GPUs, but {name} gives {answer}"


def prediction(
    status: int,
    report: Report,
    answers: Mapping[str, Answer],
    not_run: Mapping[str, Sequence[str]],
    resolve: Callable[[str], str],
) -> Judgement:
    """Judges doctor's report. `answers` and `not_run` are by framework; `resolve` gives a reported path's real one."""
    entries = {"native" if "native" in answers else entry["name"]: entry for entry in report["frameworks"]}
    if set(entries) != set(answers):
        return Judgement([f"doctor finds {sorted(entries)}, but {sorted(answers)} is installed"])
    found: list[str] = []
    for name, answer in answers.items():
        found += _verdict(entries[name], answer, not_run[name])
        if answer.verdict == "gpu":
            found += [*_files(entries[name], answer, resolve), *_compile_step(entries[name], answer, report)]
    errors = product.errors(report)
    all_work = all(answer.verdict == "gpu" for answer in answers.values())
    may_fail = any(not_run[name] and entry["verdict"] == "fails" for name, entry in entries.items())
    if all_work and errors and not may_fail:
        found.append(f"false alarm: {product.summary(report)}")
    if not all_work and not report["findings"]:
        found.append("there is no GPU for the program, and no finding says why")
    undecided = any(entry["verdict"] == "unknown" for entry in entries.values())
    if status != (1 if errors else 3 if undecided else 0):
        found.append(f"doctor exits {status} with {len(errors)} errors")
    return Judgement(found, sorted({step for steps in not_run.values() for step in steps}))


def required_gpu(before: Answer, after: Answer, not_run: Sequence[str]) -> Judgement:
    """Judges `run --backend gpu`: it stops no program that works, and lets none run on the CPU."""
    if after.verdict == "cpu":
        return Judgement(["it ran on the CPU although a GPU was required"])
    if before.verdict != "gpu" or after.verdict == "gpu":
        return Judgement()
    if after.modules and not after.step:  # Only a trial can have loaded them.
        not_run = [*not_run, "the trial's computation, whose result would refute the prediction"]
    if not_run and not after.step:
        return Judgement([], list(not_run))
    return Judgement([f"it works without gpuprep, but under run it gives {after}"])


def repair(
    report: Report,
    before: Answer,
    done: subprocess.CompletedProcess[str],
    after: Answer,
    not_run: Sequence[str],
    curable: bool,
) -> Judgement:
    """Judges `run` in any scene with one framework. `not_run` is of the last answer in which the framework worked."""
    errors, said, refused = product.errors(report), done.stderr.strip(), done.returncode == REFUSED
    outcome = f"run refuses: {said}" if refused else f"under run it gives {after}"
    found = ["run exits 125, but started the command"] if refused and after.step else []
    if after.verdict == "gpu":
        fewer_gpus = before.verdict == "gpu" and after.gpu_count != before.gpu_count
        if fewer_gpus or (before.compiled and not after.compiled):
            found.append(f"{before} without gpuprep, but {outcome}")
    elif before.verdict == "gpu":
        if not (not_run and errors and refused):
            found.append(f"it works without gpuprep, but {outcome}")
    elif curable:
        found.append(f"every file is where gpuprep looks, but {outcome}")
    elif refused and errors and all(error["repairable"] for error in errors):
        found.append(f"doctor calls every error repairable, but {outcome}")
    elif not said:
        found.append(f"run says nothing, and {outcome}")
    return Judgement(found, list(not_run))
