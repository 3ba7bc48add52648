"""Takes a ROCm build as far as the stand-in allows, and prints a line for each device and then its verdict."""

import os
import sys


def jax():
    import jax

    return [device for device in jax.devices() if device.platform == "gpu"]


def tensorflow():
    import tensorflow

    return tensorflow.config.list_physical_devices("GPU")


def cupy():
    import cupy

    return range(cupy.cuda.runtime.getDeviceCount())  # With no GPU it raises, as any use of CuPy does.


devices = globals()[sys.argv[1]]()
for device in devices:
    print("device", device)
print("verdict", "gpu" if devices else "cpu", flush=True)
os._exit(0)
