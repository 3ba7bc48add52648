"""Fuzzes the readers with libFuzzer, under ASan and UBSan."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from fuzz.seeds import READERS, dictionary


def fuzz(name: str, build: Path, scratch: Path, seed: int, seconds: int) -> bool:
    make_seeds, sources = READERS[name]
    (scratch / "corpus").mkdir()
    for number, data in enumerate(make_seeds(scratch, build / "bin/gpuprep")):
        assert data, f"a seed of {name} is empty"
        (scratch / f"corpus/{number}").write_bytes(data.encode() if isinstance(data, str) else data)
    (scratch / "words").write_text(dictionary(sources))
    command = [build / "tests/fuzz_readers", f"--reader={name}"]
    options = [f"-seed={seed}", f"-max_total_time={seconds}", "-max_len=8192", "-timeout=30", "-rss_limit_mb=1024"]
    options += [f"-dict={scratch}/words", f"-artifact_prefix={build}/{name}-"]
    log = subprocess.run(
        [*command, *options, scratch / "corpus"], stderr=subprocess.PIPE, errors="replace", check=False
    )
    if done := re.search(r"#(\d+)\s+DONE\s+cov: (\d+)", log.stderr) if log.returncode == 0 else None:
        print(f"{name}: {done[1]} inputs, {done[2]} edges, no fault", flush=True)
        return True
    print(*(line for line in log.stderr.splitlines() if not re.match(r"#\d", line)), sep="\n")
    print(f"{name}: FAILED; to see it again, give the saved input to", *command, flush=True)
    return False


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seconds", type=int, default=4, help="for each reader")
    parser.add_argument("readers", nargs="*", help=f"default: {' '.join(READERS)}")
    options = parser.parse_args()
    if unknown := set(options.readers) - set(READERS):
        parser.error(f"no such reader: {' '.join(sorted(unknown))}")
    outcomes = []
    for name in options.readers or READERS:
        with tempfile.TemporaryDirectory() as scratch:
            outcomes.append(fuzz(name, Path(os.environ["GPUPREP_BUILD"]), Path(scratch), options.seed, options.seconds))
    print(f"fuzz: {outcomes.count(True)} passed, {outcomes.count(False)} failed")
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
