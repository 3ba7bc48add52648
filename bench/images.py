"""`--root`, `--image` and `--lock` beside the plain doctor and plain unpacking, on TensorFlow 2.22."""

from __future__ import annotations

import json
import subprocess
from pathlib import Path

from bench.timing import seconds, usage
from lab import store
from lab.copies import link_copy
from lab.environments import ENVIRONMENTS, QUICK
from lab.scene import staged
from miniature.root import for_real_frameworks, system


def measure(gpuprep: Path) -> list[tuple[str, str, str]]:
    with staged(ENVIRONMENTS[QUICK], whole=True) as scene:
        root = for_real_frameworks(system(scene.folder("root")))
        image, into = scene.folder("image"), scene.folder("into")
        link_copy(scene.prefix, root / "opt/venv", whole=True)
        subprocess.run(["tar", "-cf", image / "layer.tar", "-C", root, "."], check=True)
        (image / "manifest.json").write_text(json.dumps([{"Config": "config.json", "Layers": ["layer.tar"]}]))
        (image / "config.json").write_text(json.dumps({"config": {"Env": ["PATH=/opt/venv/bin"]}}))
        pins = scene.root / "requirements.txt"
        pins.write_bytes(subprocess.check_output([store.tool("uv"), "pip", "freeze", "-q", "--python", scene.program]))
        scene.variables["TMPDIR"] = str(into)
        doctor = [gpuprep, "doctor"]
        commands = [doctor, [*doctor, "--root", root, "/opt/venv"], [*doctor, "--lock", pins]]
        assert all("will get 2 GPUs" in scene.run(command).stdout for command in commands)
        plain, rooted, locked = seconds(scene, commands, 51)
        unpack = ["sh", "-c", f"mkdir {into}/x && tar -xf {image}/layer.tar -C {into}/x && rm -r {into}/x"]
        ours, theirs = seconds(scene, [[*doctor, "--image", image], unpack], 1)
        used = usage(scene, [*doctor, "--image", image])
        assert "will get 2 GPUs" in used.output
    return [
        ("`--root`, against `doctor`", f"{rooted * 1e3:.0f} ms against {plain * 1e3:.0f}: {rooted / plain:.2f}", "2"),
        ("`--lock`, against `doctor`", f"{locked * 1e3:.0f} ms: {locked / plain:.2f}", "2"),
        (
            "`--image`, against unpacking and removing it",
            f"{ours:.1f} s against {theirs:.1f}: {ours / theirs:.2f}",
            "1.5",
        ),
        ("its memory", f"{used.peak_mib:.0f} MiB", "under 200 MiB"),
    ]
