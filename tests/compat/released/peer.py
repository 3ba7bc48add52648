"""`gpuprep run` and `list --json` of the release, cut down to reservations by protocol 1. Never update its numbers.

docs/reservations.md describes the protocol. Shares are in whole GiB, and devices are CUDA's ordinals.
"""

import argparse
import ctypes
import fcntl
import json
import os
import struct
import sys
import time
import uuid

MEMBERS, CLAIMS, TICKETS, WANTS, TABLES_END = (1 << 59 | table << 56 for table in range(5))
STAMP, USER, PROCESS, BEAT, REQUEST, FIELDS_END = 0, 1, 2, 3, 4, 16
FLOCK = struct.Struct("hhqqi4x")
SHM = os.open("/dev/shm", os.O_RDONLY)


def refuse(reason):
    print(f"error: {reason}", file=sys.stderr)
    sys.exit(125)


def low(number, bits):
    return number & ((1 << bits) - 1)


def lock(call, kind, first, end):
    return FLOCK.unpack(fcntl.fcntl(SHM, call, FLOCK.pack(kind, os.SEEK_SET, 2 * first, 2 * (end - first) - 1, 0)))


def add(mark):
    lock(fcntl.F_OFD_SETLK, fcntl.F_RDLCK, mark, mark + 1)


def remove(first, end):
    if first < end:
        lock(fcntl.F_OFD_SETLK, fcntl.F_UNLCK, first, end)


def marks(first, end):
    """Those of other processes, in order."""
    if first >= end:
        return []
    kind, _, start, length, _ = lock(fcntl.F_OFD_GETLK, fcntl.F_WRLCK, first, end)
    if kind == fcntl.F_UNLCK:
        return []
    if length != 1 or start % 2:
        refuse("another program has locked /dev/shm")
    return [*marks(first, start // 2), start // 2, *marks(start // 2 + 1, end)]


def member(slot, name):
    return MEMBERS + (slot << 44) + (name << 40)


def field(slot, name):
    return next((low(mark, 40) for mark in marks(member(slot, name), member(slot, name + 1))), None)


def set_field(slot, name, value):
    add(mark := member(slot, name) + low(value, 40))
    remove(member(slot, name), mark)
    remove(mark + 1, member(slot, name + 1))


def key_of(text):
    digest = 2166136261
    for byte in text.encode():
        digest = low((digest ^ byte) * 16777619, 32)
    return low(digest ^ digest >> 24, 24)


def unix_ms():
    return low(time.time_ns() // 10**6, 40)


def monotonic_ms():
    return time.monotonic_ns() // 10**6


def pid_namespace():
    return low(os.stat("/proc/self/ns/pid").st_ino, 18)


def claims(key):
    """Each as (slot, MiB), with 0 for the whole device."""
    return [(low(mark >> 20, 12), low(mark, 20)) for mark in marks(CLAIMS + (key << 32), CLAIMS + (key + 1 << 32))]


def wants(slot):
    return [low(mark, 24) for mark in marks(WANTS + (slot << 24), WANTS + (slot + 1 << 24))]


def is_stopped(slot):
    return ((field(slot, BEAT) or 0) >> 1) + 5000 < monotonic_ms()


def devices():
    """Each as (UUID without its prefix, MiB), whatever the mask."""
    os.environ.pop("CUDA_VISIBLE_DEVICES", None)
    cuda, count, size = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), ctypes.c_size_t()
    cuda.cuInit(0)
    cuda.cuDeviceGetCount(ctypes.byref(count))
    for ordinal in range(count.value):
        cuda.cuDeviceGetUuid_v2(digits := ctypes.create_string_buffer(16), ordinal)
        cuda.cuDeviceTotalMem_v2(ctypes.byref(size), ordinal)
        yield str(uuid.UUID(bytes=digits.raw)), size.value >> 20


def describe(slot, amount):
    process, age_ms = field(slot, PROCESS), low(unix_ms() - field(slot, STAMP), 40)
    pid = low(process, 22) if process >> 22 == pid_namespace() else None
    return {"pid": pid, "uid": field(slot, USER), "age_seconds": age_ms // 1000, "memory_bytes": amount << 20 or None}


def listing():
    uuids = {key_of(digits): f"GPU-{digits}" for digits, _ in devices()}
    waiters = []
    for slot in (low(ticket, 12) for ticket in marks(TICKETS, WANTS)):
        request, among = field(slot, REQUEST), [uuids[key] for key in uuids if key in wants(slot)]
        more = {"gpu_count": request >> 20, "among": among, "stopped": is_stopped(slot)}
        waiters.append(describe(slot, low(request, 20)) | more)
    gpus = [{"holders": [describe(*claim) for claim in claims(key)]} for key in uuids]
    return {"host": {"gpus": gpus}, "waiters": waiters}


def copy_marks_of(token):
    """Gives whether that reservation still stands."""
    version, slot, stamp = map(int, token.split("."))
    if version != 1 or field(slot, STAMP) != stamp:
        return False
    its_claims = [mark for mark in marks(CLAIMS, TICKETS) if low(mark >> 20, 12) == slot]
    for mark in marks(member(slot, 0), member(slot, FIELDS_END)) + its_claims:
        add(mark)
    return True


def enqueue(keys, count, amount):
    slot = low(os.getpid(), 12)
    while marks(member(slot, 0), member(slot, FIELDS_END)):
        slot = low(slot + 1, 12)
    set_field(slot, STAMP, unix_ms())
    set_field(slot, USER, os.getuid())
    set_field(slot, PROCESS, pid_namespace() << 22 | os.getpid())
    set_field(slot, REQUEST, count << 20 | amount)
    set_field(slot, BEAT, monotonic_ms() << 1)
    for key in keys:
        add(WANTS + (slot << 24) + key)
    add(ticket := TICKETS + (low(time.monotonic_ns() // 10**5, 44) << 12) + slot)
    if marks(2 << 59, 1 << 62):
        refuse("a newer gpuprep holds reservations here: upgrade")
    return slot, ticket


def reserve(sizes, count, amount, wait):
    """`sizes` gives the MiB of each key that may be taken. Returns the keys that were, and the token."""

    def has_room(key):
        return sum(held or sizes[key] for _, held in claims(key)) + (amount or sizes[key]) <= sizes[key]

    slot, ticket = enqueue(sizes, count, amount)
    said = False
    while True:
        earlier = [low(mark, 12) for mark in marks(TICKETS, ticket)]
        wanted = {key for other in earlier if not is_stopped(other) for key in wants(other)}
        chosen = [key for key in sizes if key not in wanted and has_room(key)][:count]
        if len(chosen) == count:
            for key in chosen:
                add(CLAIMS + (key << 32) + (slot << 20) + amount)
            if all(map(has_room, chosen)):
                break
            for key in chosen:
                remove(CLAIMS + (key << 32) + (slot << 20), CLAIMS + (key << 32) + (slot + 1 << 20))
        elif not wait and all(field(other, BEAT) is None or field(other, BEAT) & 1 for other in earlier):
            refuse("the GPUs are busy")
        set_field(slot, BEAT, monotonic_ms() << 1 | wait)
        if wait and not said:
            print("waiting for GPUs", file=sys.stderr, flush=True)
            said = True
        time.sleep(0.02)
    set_field(slot, STAMP, stamp := unix_ms())
    remove(TICKETS, TABLES_END)
    remove(member(slot, BEAT), member(slot, FIELDS_END))
    return chosen, f"1.{slot}.{stamp}"


def run(arguments):
    parser = argparse.ArgumentParser()
    parser.add_argument("-n", type=int, default=1)
    parser.add_argument("--memory", type=lambda size: int(size.removesuffix("G")) << 10, default=0)
    parser.add_argument("--devices", default=os.environ.get("CUDA_VISIBLE_DEVICES"))
    parser.add_argument("--wait", action="store_true")
    parser.add_argument("command", nargs="+")
    options = parser.parse_args(arguments)
    outer = [token for token in os.environ.get("GPUPREP_RESERVATION", "").split(",") if token and copy_marks_of(token)]
    ordinals, sizes = {}, {}
    for ordinal, (digits, size) in enumerate(devices()):
        if options.devices is None or str(ordinal) in options.devices.split(","):
            key = key_of("".join(outer[-1:]) + digits)
            ordinals[key], sizes[key] = str(ordinal), size
    chosen, token = reserve(sizes, options.n, options.memory, options.wait)
    os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(ordinals[key] for key in chosen)
    os.environ["GPUPREP_RESERVATION"] = ",".join([*outer, token])
    os.set_inheritable(SHM, True)
    os.execvp(options.command[0], options.command)


if __name__ == "__main__":
    print(json.dumps(listing())) if sys.argv[1] == "list" else run(sys.argv[2:])
