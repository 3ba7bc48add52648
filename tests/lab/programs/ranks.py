"""One rank of a real multi-process job. It says which cards it took, in a file named by its rank.

ranks.py jax|torchrun|lightning FOLDER
"""

import ctypes
import json
import os
import sys
import uuid


def card(ordinal):
    ctypes.CDLL("libcuda.so.1").cuDeviceGetUuid_v2(digits := ctypes.create_string_buffer(16), ordinal)
    return f"GPU-{uuid.UUID(bytes=digits.raw)}"


def under_jax():
    import jax

    jax.distributed.initialize(initialization_timeout=120)
    devices = jax.local_devices(backend="gpu")
    return jax.process_index(), jax.device_count(), [card(device.local_hardware_id) for device in devices]


def _on_current_gpu(rank):
    """The ranks meet over Gloo, since the stand-in runs no kernel of NCCL's."""
    import torch

    torch.empty(1, device="cuda")
    torch.distributed.all_reduce(total := torch.ones(1))
    return rank, int(total), [card(torch.cuda.current_device())]


def under_torchrun():
    import torch

    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    torch.distributed.init_process_group("gloo")
    return _on_current_gpu(torch.distributed.get_rank())


def under_lightning():
    import lightning

    strategy = lightning.pytorch.strategies.DDPStrategy(process_group_backend="gloo")
    trainer = lightning.Trainer(accelerator="cuda", devices=2, strategy=strategy, logger=False)
    trainer.strategy.setup_environment()
    return _on_current_gpu(trainer.global_rank)


rank, world, cards = globals()[f"under_{sys.argv[1]}"]()
with open(os.path.join(sys.argv[2], str(rank)), "w") as file:
    json.dump([world, cards], file)
