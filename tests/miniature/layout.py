"""A synthetic TensorFlow of a few kilobytes, laid out as the wheels are, in a real virtual environment.

Its libraries are real ELF files that the real loader opens, so tests can hold a repair against glibc in milliseconds.
What TensorFlow itself does is the lab's business.
"""

import functools
import shutil
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

WHEELS = {
    "libcudart.so.12": ("cuda_runtime", "nvidia_cuda_runtime_cu12-12.5.82"),
    "libcublas.so.12": ("cublas", "nvidia_cublas_cu12-12.5.3.2"),
    "libcublasLt.so.12": ("cublas", "nvidia_cublas_cu12-12.5.3.2"),
    "libcufft.so.11": ("cufft", "nvidia_cufft_cu12-11.2.3.61"),
    "libcusolver.so.11": ("cusolver", "nvidia_cusolver_cu12-11.6.3.83"),
    "libcusparse.so.12": ("cusparse", "nvidia_cusparse_cu12-12.5.1.3"),
    "libcudnn.so.9": ("cudnn", "nvidia_cudnn_cu12-9.3.0.75"),
}
_OPENER = "#include <dlfcn.h>\nint opens(const char* name) { return dlopen(name, RTLD_NOW) != 0; }"
_scratch = tempfile.TemporaryDirectory(prefix="miniature-")


@functools.cache
def compiled(source="", *options):
    """The bytes of what `cc` makes of the source."""
    output = Path(_scratch.name, "built")
    subprocess.run(["cc", "-fPIC", "-xc", "-", "-xnone", *options, "-o", output], input=source.encode(), check=True)
    return output.read_bytes()


def write(path, content, mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    path.chmod(mode)
    return path


def library(path, source="", *options, soname=None, needs=(), versions=None):
    """A shared library that needs the files in `needs`, and defines the symbol `versions`."""
    options = [*options, "-shared", f"-Wl,-soname,{soname or path.name}", "-Wl,--no-as-needed", *map(str, needs)]
    if versions:
        options.append(f"-Wl,--version-script={write(Path(_scratch.name, str(hash(versions))), versions)}")
    return write(path, compiled(source, *options))


def gpu_code(*containers):
    """C for a `.nv_fatbin` section. Each container is a text such as "sm_80 compute_90"."""
    section = b""
    for container in containers:
        entries = b""
        for name in container.split():
            number, flags = int(name.partition("_")[2].rstrip("a")), 0x100000 * name.endswith("a")
            entries += struct.pack("<HHIQ8xHHI8xQ16x", 2 - name.startswith("c"), 0x101, 64, 8, 4, 8, number, flags)
            entries += bytes(8)
        section += struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries
    numbers = ",".join(map(str, section))
    return f'__attribute__((used, section(".nv_fatbin"))) const unsigned char code[] = {{{numbers}}};\n'


def cudnn(path, number=90300, cuda=12050):
    return library(path, f"long cudnnGetVersion(){{return {number};}} long cudnnGetCudartVersion(){{return {cuda};}}")


def ptxas(path, version):
    return write(path, f"#!/bin/sh\necho 'Cuda compilation tools, release 0, V{version}'\n", 0o755)


class Miniature:
    def __init__(self, prefix):
        self.prefix = prefix
        self.python = prefix / "bin/python"
        self.site = prefix / "lib/python{}.{}/site-packages".format(*sys.version_info)
        self.package = self.site / "tensorflow"
        base = Path(sys.executable).resolve()
        write(prefix / "pyvenv.cfg", f"home = {base.parent}\ninclude-system-site-packages = false\n")
        self.python.parent.mkdir()
        self.python.symlink_to(base)
        self.site.mkdir(parents=True)

    def wheel_file(self, soname):
        return self.site / "nvidia" / WHEELS[soname][0] / "lib" / soname

    def record(self, name, *requirements):
        write(self.site / f"{name}.dist-info/METADATA", "".join(f"Requires-Dist: {line}\n" for line in requirements))

    def release(self, version):
        """Gives TensorFlow another version, and a RECORD of the files that it has now."""
        (old,) = self.site.glob("tensorflow-*.dist-info")
        files = [path.relative_to(self.site) for path in self.package.rglob("*") if path.is_file()]
        record = old.rename(self.site / f"tensorflow-{version}.dist-info") / "RECORD"
        write(record, "".join(f"{path},,\n" for path in files))

    def edit_module(self, old, new):
        """Changes what `import tensorflow` does. An empty `old` appends."""
        source = (self.package / "__init__.py").read_text()
        assert old in source
        write(self.package / "__init__.py", source.replace(old, new) if old else f"{source}\n{new}\n")

    def build_info(self, **values):
        values = {"cuda_compute_capabilities": ["sm_70", "sm_80", "compute_90"], "cuda_version": "12.5.1"} | values
        values = {"cudnn_version": "9", "is_cuda_build": True, "is_rocm_build": False} | values
        write(self.package / "python/platform/build_info.py", f"build_info = dict({sorted(values.items())})\n")

    def link_core(self, unreached=(), rpath=False, source="", needs=()):
        """Its search path leads to every wheel but the `unreached`, by DT_RUNPATH or else DT_RPATH."""
        folders = sorted({f"$ORIGIN/../nvidia/{WHEELS[name][0]}/lib" for name in WHEELS if name not in unreached})
        tag = "-Wl,--disable-new-dtags" if rpath else "-Wl,--enable-new-dtags"
        core = self.package / "libtensorflow_framework.so.2"
        library(core, _OPENER + source, tag, f"-Wl,-rpath,{':'.join(folders)}", needs=needs)
        return core

    def with_tensorflow(self):
        for soname, (_, record) in WHEELS.items():
            (cudnn if "cudnn" in soname else library)(self.wheel_file(soname))
            self.record(record)
        ptxas(self.site / "nvidia/cuda_nvcc/bin/ptxas", "12.5.82")
        write(self.site / "nvidia/cuda_nvcc/nvvm/libdevice/libdevice.10.bc", "BC")
        self.record("tensorflow-2.19.1", *("=".join(r.replace("-", "= ").split()) for _, r in WHEELS.values()))
        self.build_info()
        self.link_core()
        core = library(Path(_scratch.name, "libtensorflow_framework.so.2"))
        library(self.package / "python/_pywrap_tensorflow_internal.so", "", "-Wl,-rpath,$ORIGIN/..", needs=[core])
        shutil.copy(Path(__file__).with_name("tensorflow.py"), self.package / "__init__.py")
        return self

    def with_pytorch(self, cuda="12.8", hip=None, search="$ORIGIN/../../nvidia/cuda_runtime/lib"):
        """Only the files that say what it is, one library that links the CUDA runtime, and one with its kernels."""
        package = self.site / "torch"
        write(package / "__init__.py", "")
        write(package / "version.py", f"__version__ = '2.10.0'\ncuda = {cuda!r}\nhip = {hip!r}\n")
        needs = [library(Path(_scratch.name, "libcudart.so.12"))] if cuda else []
        library(package / "lib/libtorch_global_deps.so", "", f"-Wl,--disable-new-dtags,-rpath,{search}", needs=needs)
        if cuda:
            library(package / "lib/libtorch_cuda.so", gpu_code("sm_70 sm_75 sm_80 sm_90 sm_100 sm_120"))
        library(package / "_C.cpython.so")
        self.record("torch-2.10.0")
        return self
