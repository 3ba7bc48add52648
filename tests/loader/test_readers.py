"""The ELF, ld.so.cache and fatbin readers against binutils, ldconfig and NVIDIA's tools."""

import re
import shutil

import pytest

from loader.tiny import ask_model, tool

LDCONFIG = shutil.which("ldconfig", path="/sbin:/usr/sbin:/usr/bin")
NVCC = shutil.which("nvcc") or shutil.which("nvcc", path="/usr/local/cuda/bin")
CUOBJDUMP = shutil.which("cuobjdump") or shutil.which("cuobjdump", path="/usr/local/cuda/bin")


def column(rows, kind):
    return [" ".join(row[1:]) for row in rows if row[0] == kind]


@pytest.mark.parametrize("name", ["libc.so.6", "libstdc++.so.6", "/bin/bash"])
def test_elf_agrees_with_readelf(name):
    path = name if "/" in name else tool("cc", f"-print-file-name={name}").strip()
    text = tool("readelf", "-W", "--dynamic", "--segments", "--version-info", path)
    symbols = [line.split() for line in tool("readelf", "-W", "--dyn-syms", path).splitlines()[3:]]
    exports = [s[7].replace("@@", "@") for s in symbols if s[6] not in ("UND", "ABS") and s[4] != "LOCAL"]
    imports = [s[7] for s in symbols if s[6] == "UND" and s[4] == "GLOBAL"]

    rows = ask_model("elf", path, *exports, *imports, "malloc@NO_SUCH_VERSION", "no_such_symbol")
    assert column(rows, "needed") == re.findall(r"Shared library: \[(.*)\]", text)
    assert column(rows, "soname") == (re.findall(r"Library soname: \[(.*)\]", text) or [""])
    assert column(rows, "interpreter") == (re.findall(r"program interpreter: (.*)\]", text) or [""])
    assert [row[2] for row in rows if row[0] == "version"] == re.findall(r"Name: (\S+)  Flags: \w+  Version", text)
    assert sorted(column(rows, "import")) == sorted(imports)
    assert [row[1] for row in rows if row[0] == "export"] == exports


def test_imports_are_found_in_a_library_that_exports_nothing(world):
    source = "void wanted(void); __attribute__((constructor)) static void start(void) { wanted(); }"
    tool("cc", "-shared", "-fPIC", "-xc", "-", "-o", world.place("libx.so"), input=source)
    assert column(ask_model("elf", world.root / "libx.so"), "import") == ["wanted"]


def test_a_variables_bytes_are_found(world):
    source = 'const char text[] = "twelve bytes";'
    tool("cc", "-shared", "-fPIC", "-xc", "-", "-o", world.place("libx.so"), input=source)
    assert column(ask_model("elf", world.root / "libx.so", "text"), "export") == ["text 13"]


@pytest.mark.parametrize("layout", ["new", "compat"])
def test_the_cache_agrees_with_ldconfig(world, space, layout):
    for name in ("a/libx.so.1", "b/libx.so.1", "b/libx.so.10", "b/glibc-hwcaps/one/libx.so.1"):
        world.library(name)
    cache, conf = world.root / "cache", world.root / "conf"
    conf.write_text(world.full("~/b\n~/a\n"))
    tool(*space.folder("/var/cache/ldconfig").wrap([LDCONFIG, "-X", "-c", layout, "-C", cache, "-f", conf]))
    listed = re.findall(r"\t(\S+) \(libc6,(?:x86-64|AArch64|64bit)(.*)\) => (.*)", tool(LDCONFIG, "-p", "-C", cache))

    for name in ("libx.so.1", "libx.so.10", "libx.so", "libc.so.6", listed[0][0], listed[-1][0]):
        expected = [[path] for soname, more, path in listed if soname == name and "hwcap" not in more]
        assert ask_model("cache", cache, name) == expected
    best_first = [[world.full(f"~/{folder}/libx.so.1")] for folder in ("b/glibc-hwcaps/one", "b", "a")]
    assert ask_model("cache", cache, "libx.so.1", "two", "one") == best_first


@pytest.mark.skipif(not NVCC, reason="nvcc is not installed")
@pytest.mark.parametrize(
    ("codes", "compress"),
    [(["sm_75", "sm_80", "compute_80"], "false"), (["sm_90a", "sm_100f", "compute_120"], "true")],
)
def test_fatbin_agrees_with_nvcc(world, codes, compress):
    release = re.search(r"release ([\d.]+)", tool(NVCC, "--version"))[1]
    if unknown := {re.sub(r"\D", "", code) for code in codes} - set(re.findall(r"\d+", tool(NVCC, "--list-gpu-code"))):
        pytest.skip(f"nvcc {release} cannot compile for {sorted(unknown)}")
    source = world.place("kernel.cu")
    source.write_text("__global__ void kernel(int* out) { *out = 1; }\n")
    options = [f"-gencode=arch=compute_{code.split('_')[1]},code={code}" for code in codes]
    options += ["-Xfatbin=-compress-all"] if compress == "true" else ["--no-compress"]
    tool(NVCC, "-shared", "-Xcompiler=-fPIC", "-cudart=none", *options, source, "-o", world.root / "libk.so")

    rows = ask_model("fatbin", world.root / "libk.so")
    assert column(rows, "architecture") == codes
    assert column(rows, "cuda")[0] in (release, release.split(".")[0])
    if CUOBJDUMP:
        listed = tool(CUOBJDUMP, "--list-elf", "--list-ptx", world.root / "libk.so")
        numbers = {re.sub(r"\D", "", code) for code in column(rows, "architecture")}
        assert numbers == set(re.findall(r"\.sm_(\d+)", listed))


def test_a_library_without_gpu_code_has_no_architectures(world):
    assert ask_model("fatbin", world.library("libx.so")) == [["cuda", ""]]
