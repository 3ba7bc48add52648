"""Calls `gpuprep.setup()` in the workers of a local Ray cluster with four GPUs, and prints what each was given."""

import ctypes
import json
import os
import uuid

import ray

import gpuprep


def cards():
    cuda, count = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
    cuda.cuInit(0)
    cuda.cuDeviceGetCount(ctypes.byref(count))
    found = []
    for ordinal in range(count.value):
        cuda.cuDeviceGetUuid_v2(digits := ctypes.create_string_buffer(16), ordinal)
        found.append(f"GPU-{uuid.UUID(bytes=digits.raw)}")
    return found


def set_up(**options):
    setup = gpuprep.setup(**options)
    return {
        "granted": [int(number) for number in ray.get_gpu_ids()],
        "given": [device.index for device in setup.devices],
        "shares": [device.share_bytes for device in setup.devices],
        "cards": cards(),
        "pid": os.getpid(),
    }


@ray.remote
class Worker:
    def set_up(self, **options):
        return set_up(**options)


ray.init(num_cpus=4, num_gpus=4, include_dashboard=False, object_store_memory=100 << 20, _node_ip_address="127.0.0.1")
whole = Worker.options(num_gpus=2).remote()
answers = {"whole": ray.get(whole.set_up.remote(gpus="all")), "again": ray.get(whole.set_up.remote(gpus="all"))}
halves = [Worker.options(num_gpus=0.5).remote() for _ in range(2)]
answers["halves"] = [ray.get(half.set_up.remote(memory="45%")) for half in halves]
answers["task"] = ray.get(ray.remote(set_up).options(num_gpus=1).remote())
try:
    ray.get(ray.remote(set_up).options(num_gpus=1).remote(gpus=2))
except gpuprep.ImpossibleRequestError as error:
    answers["refusal"] = str(error)
print(json.dumps(answers))
