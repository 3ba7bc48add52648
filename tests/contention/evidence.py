"""Reads what witness.py wrote."""

import json
from pathlib import Path

from sim.machine import Machine

WITNESS = Path(__file__).with_name("witness.py")


class Evidence:
    """A process's cards, by the numbers of `list`, and its variables."""

    def __init__(self, line: str, machine: Machine) -> None:
        labels = {}
        for index, gpu in enumerate(machine.gpus):
            labels[gpu.uuid[4:]] = str(index)
            labels |= {part.uuid[4:]: f"{index}:{k}" for k, part in enumerate(gpu.mig or ())}
        found, self.variables = json.loads(line)
        self.cards = ",".join(labels[digits] for digits in found)
        self.mask = self.variables.get("CUDA_VISIBLE_DEVICES")
        shares = self.variables.get("GPUPREP_SHARES", "").split(",")
        self.shares = [int(entry.split("=")[1]) for entry in shares if entry]
