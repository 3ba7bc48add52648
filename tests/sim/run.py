"""Runs a command on a pretend machine with NVIDIA GPUs."""

from __future__ import annotations

import argparse
import os
import signal
import sys
from pathlib import Path

if not __package__:
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from sim import namespace
from sim.machine import A100, PRESETS, Fault, Gpu, Machine, build_dir


def parse_gpus(text: str) -> list[Gpu]:
    """Reads "2", "H100" or "4xA100,T4"."""
    if text.isdigit():
        return [A100] * int(text)
    gpus = []
    for entry in text.upper().split(","):
        count, _, name = entry.partition("X") if entry[:1].isdigit() else ("1", "", entry)
        if name not in PRESETS or not count.isdigit():
            raise argparse.ArgumentTypeError(f"no card `{entry}`; there are {', '.join(PRESETS)}")
        gpus += [PRESETS[name]] * int(count)
    return gpus


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, epilog="example: run.py --gpus 2xH100,T4 -- gpuprep list")
    parser.add_argument("--gpus", type=parse_gpus, default="2", help="a number of A100s (default 2), or 4xA100,T4")
    parser.add_argument("--driver", default=Machine.driver_version, help="the driver's version (default %(default)s)")
    parser.add_argument("--cuda-error", type=int, default=0, metavar="CODE", help="make cuInit fail")
    parser.add_argument("--nvml-error", type=int, default=0, metavar="CODE", help="make nvmlInit fail")
    parser.add_argument("--record", type=Path, metavar="FILE", help="note contexts and allocations in this file")
    parser.add_argument("--no-runtime", action="store_true", help="do not preload the stand-in libcudart")
    parser.add_argument("--no-namespace", action="store_true", help="stage no /dev/nvidia* nodes, which JAX needs")
    parser.add_argument("command", nargs="+")
    return parser.parse_args()


def main() -> None:
    options = parse_arguments()
    machine = Machine(
        options.gpus, options.driver, cuda_fault=Fault(options.cuda_error), nvml_fault=Fault(options.nvml_error)
    )
    record = options.record and options.record.absolute()
    env = machine.environment(os.environ, runtime=not options.no_runtime, record=record)
    command = options.command
    if not options.no_namespace:
        if reason := namespace.unavailable():
            print(f"sim: going on without /dev/nvidia*: {reason}", file=sys.stderr)
        else:
            # Device nodes stage no files, so the command can take this process's place with nothing to clean up.
            command = namespace.Namespace(build_dir()).device_nodes(machine).wrap(command)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores these two, and exec would pass that on.
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execvpe(command[0], command, env)


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError) as error:
        sys.exit(f"sim: {error}")
