"""Holds gpuprep against the real framework. Each function returns its disagreements in words."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping

from lab import judge, product
from lab.judge import Answer
from lab.product import Report
from lab.scene import Scene

REFUSED = 125


def _stem(path: str) -> str:
    return os.path.basename(path).split(".so")[0]


def _files(scene: Scene, entry: Report, answer: Answer) -> Iterator[str]:
    for library in entry["libraries"]:
        predicted = library["path"] and scene.outside(library["path"])
        mapped = [path for path in answer.mapped if predicted and _stem(path) == _stem(predicted)]
        if mapped and predicted not in mapped:
            yield f"doctor says {library['soname']} is {predicted}, but {mapped[0]} was loaded"


def _framework(scene: Scene, entry: Report, answer: Answer) -> Iterator[str]:
    name, verdict, count = entry["name"], entry["verdict"], entry["gpu_count"]
    foresees_more = scene.beyond_stand_in and (answer.verdict, verdict) == ("gpu", "fails")
    # ONNX Runtime has no list of GPUs, so one whose session raises has given no count.
    countable = count is not None and name != "onnxruntime"
    counts = [answer.gpu_count] if answer.nvml_count is None else [answer.gpu_count, answer.nvml_count]
    if verdict != answer.verdict and not foresees_more:
        yield f"doctor says {verdict}, but {name} gives {answer}"
    elif count not in counts and (countable or answer.finished):
        yield f"doctor counts {count} GPUs, but {name} gives {answer}"
    if answer.verdict == "gpu":
        yield from _files(scene, entry, answer)


def prediction(scene: Scene, status: int, report: Report, answers: Mapping[str, Answer]) -> list[str]:
    found: list[str] = []
    entries = {"native" if scene.native else entry["name"]: entry for entry in report["frameworks"]}
    if set(entries) != set(answers):
        return [f"doctor finds {sorted(entries)}, but {sorted(answers)} is installed"]
    for name, answer in answers.items():
        found += _framework(scene, entries[name], answer)
    errors = product.errors(report)
    all_work = all(answer.verdict == "gpu" for answer in answers.values())
    if all_work and errors and not scene.beyond_stand_in:
        found.append(f"false alarm: {product.summary(report)}")
    if not all_work and not report["findings"]:
        found.append("there is no GPU for the program, and no finding says why")
    if status != (1 if errors else 0):
        found.append(f"doctor exits {status} with {len(errors)} errors")
    return found


def repair(scene: Scene, report: Report, framework: str, before: Answer) -> list[str]:
    """What must hold of `run` in any scene with one framework, whatever is wrong with it."""
    done = product.run(scene, framework)
    after = judge.read_answer(scene, done, framework)
    errors = product.errors(report)
    said = done.stderr.strip()
    if after.verdict == "gpu":
        fewer = before.verdict == "gpu" and after.gpu_count != before.gpu_count
        return [f"{before} without gpuprep, but {after} under run"] if fewer else []
    outcome = f"run refuses: {said}" if done.returncode == REFUSED else f"under run it gives {after}"
    if before.verdict == "gpu" and not (scene.beyond_stand_in and errors and done.returncode == REFUSED):
        return [f"{framework} works without gpuprep, but {outcome}"]
    if scene.curable and not scene.beyond_stand_in:
        return [f"every file is where gpuprep looks, but {outcome}"]
    if done.returncode == REFUSED:
        found = ["run exits 125, but started the command"] if after.started else []
        promised = errors and all(error["repairable"] for error in errors)
        return [*found, f"doctor calls every error repairable, but {outcome}"] if promised else found
    return [] if said else [f"run says nothing, and {outcome}"]
