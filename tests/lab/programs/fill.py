"""Puts tensors on a framework's first GPU until it refuses one, so that the driver's record shows its limit.

fill.py tensorflow|pytorch [SIZE]      # with a size, `gpuprep.setup(memory=SIZE)` comes first

FILL_NEIGHBOUR_BYTES is what other processes use on that GPU from then on. FILL_IN_WORKER leaves the rest to a child.
"""

import os
import re
import subprocess
import sys

BLOCK_BYTES = 256 << 20  # Left uninitialised, since the stand-in runs no kernel.


def tensorflow():
    import tensorflow as tf

    def block():
        with tf.device("/gpu:0"):
            return tf.raw_ops.Empty(shape=[BLOCK_BYTES // 4], dtype=tf.float32)

    return block, tf.errors.ResourceExhaustedError


def pytorch():
    import torch

    # Wider than OutOfMemoryError, since to word that it needs driver calls that the stand-in lacks.
    return lambda: torch.empty(BLOCK_BYTES, dtype=torch.uint8, device="cuda"), RuntimeError


if sys.argv[2:]:
    import gpuprep

    gpuprep.setup(memory=sys.argv[2])

if used := os.environ.get("FILL_NEIGHBOUR_BYTES"):
    os.environ["SIM_GPU_0"] = re.sub(r"\bused=\d+", f"used={used}", os.environ["SIM_GPU_0"])
if os.environ.pop("FILL_IN_WORKER", None):
    sys.exit(subprocess.call([sys.executable, *sys.argv[:2]]))

allocate, refusal = {"tensorflow": tensorflow, "pytorch": pytorch}[sys.argv[1]]()
held = []
try:
    while True:
        held.append(allocate())
except refusal:
    os._exit(0)  # Tearing a framework down takes a while.
