"""Asks the driver which GPUs this process has. Prints them, with its variables, or adds that line to the named file."""

import ctypes
import json
import os
import sys
import uuid


def shown_uuids() -> list[str]:
    """Without their "GPU-" or "MIG-"."""
    cuda, count, found = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), []
    if cuda.cuInit(0) == 0:
        cuda.cuDeviceGetCount(ctypes.byref(count))
    for ordinal in range(count.value):
        cuda.cuDeviceGetUuid_v2(digits := ctypes.create_string_buffer(16), ordinal)
        found.append(str(uuid.UUID(bytes=digits.raw)))
    return found


if __name__ == "__main__":
    output = os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT | os.O_APPEND) if sys.argv[1:] else 1
    os.write(output, json.dumps([shown_uuids(), dict(os.environ)]).encode() + b"\n")
