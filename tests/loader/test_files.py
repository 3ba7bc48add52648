"""What lies where a library should be, and what it fails to export."""

import os
import shutil
import struct
import subprocess

import pytest

from loader.tiny import Open

GOOD = ("good/libx.so", "LD_LIBRARY_PATH")


@pytest.fixture
def first(world):
    """A library that is searched before a sound one."""
    world.library("good/libx.so")
    return world.library("first/libx.so")


def outcome(world):
    return world.find("libx.so", name="libx.so", path="~/first:~/good")


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


@pytest.mark.parametrize(("offset", "byte", "why"), [(4, 1, "not a 64-bit file"), (18, 8, "for another processor")])
def test_another_class_or_machine_is_passed_over(world, first, offset, byte, why):
    overwrite(first, offset, bytes([byte]))
    assert outcome(world) == GOOD
    assert world.find("libx.so", path="~/first") == ("missing", f"first/libx.so is passed over: it is {why}")


@pytest.mark.parametrize("machine", [None, b"\x00\x16"])
@pytest.mark.parametrize("offset", [*range(24), 54, 55])
def test_each_byte_of_the_header_counts_as_it_does_for_glibc(world, first, offset, machine):
    if machine:
        overwrite(first, 18, machine)
    overwrite(first, offset, b"\x21")
    assert outcome(world)[0] in ("corrupt", GOOD[0])


@pytest.mark.parametrize("text", ["", "INPUT(libx.so.1)\n", "version https://git-lfs.github.com/spec/v1\n" * 3])
def test_what_is_not_elf_stops_the_search(world, first, text):
    first.write_text(text)
    assert outcome(world)[0] == "corrupt"


@pytest.mark.parametrize(("size", "state"), [(63, "corrupt"), (100, "corrupt"), (1000, "fatal"), (4096, "fatal")])
def test_a_file_cut_short(world, first, size, state):
    os.truncate(first, size)
    assert outcome(world)[0] == ("corrupt" if world.is_red_hats else state)


def test_a_file_that_lacks_only_its_sections_loads(world, first):
    os.truncate(first, struct.unpack_from("Q", first.read_bytes(), 40)[0])
    assert outcome(world)[0] == "first/libx.so"


def test_a_folder_a_program_an_object_and_debug_information_stop_the_search(world, first):
    subprocess.run([world.parts.ld[0].removesuffix("ld") + "objcopy", "--only-keep-debug", first], check=True)
    assert outcome(world) == ("corrupt", "it has no dynamic section")
    shutil.copy(world.executable, first)
    opened = ("first/libx.so", "LD_LIBRARY_PATH")
    assert outcome(world) == (opened if world.version < (2, 28) else ("corrupt", "it is a program, not a library"))
    shutil.copy(world.parts.folder / "library.o", first)
    assert outcome(world)[0] == "corrupt"
    first.unlink()
    first.mkdir()
    assert outcome(world) == ("corrupt", "it is not a regular file")


def test_a_library_marked_nodlopen_can_only_be_needed_at_the_start(world):
    world.library("a/libx.so", more=["-z", "nodlopen"])
    assert world.find("libx.so", path="~/a")[0] == "corrupt"
    world.program(needs=["libx.so"])
    assert world.find("libx.so", path="~/a")[0] == "a/libx.so"


@pytest.mark.parametrize("how", ["opened", "needed by what is opened"])
def test_a_library_that_asks_for_an_executable_stack(world, how):
    world.library("a/libx.so", more=["-z", "execstack"])
    world.library("a/libtop.so", ["libx.so"])
    name = "libx.so" if how == "opened" else "libtop.so"

    def loads(**options):
        return world.find(name, name="libx.so", path="~/a", **options)[0] == "a/libx.so"

    assert loads() == (world.version < (2, 41))
    assert loads(tunables="glibc.malloc.check=0:glibc.rtld.execstack=2")
    assert loads(tunables="glibc.rtld.execstack=2:glibc.rtld.execstack=1") == loads()
    assert loads(preload=world.full(f"{world.library('libother.so', more=['-z', 'execstack'])}"))
    world.program(needs=["libx.so"])
    assert loads()


def test_a_library_that_says_nothing_of_its_stack(world):
    path = world.library("a/libx.so")
    overwrite(path, path.read_bytes().index(struct.pack("I", 0x6474E551)), bytes(4))  # PT_GNU_STACK becomes PT_NULL.
    refused = world.version >= (2, 41) and world.cpu == "x86_64"
    assert world.find("libx.so", path="~/a")[0] == ("refused" if refused else "a/libx.so")


def test_a_dangling_link_is_passed_over(world, first):
    first.unlink()
    first.symlink_to("nowhere")
    assert outcome(world) == GOOD


def test_a_link_loop_ends_its_own_list_but_not_the_next(world, first):
    first.unlink()
    first.symlink_to(first.name)
    assert outcome(world) == ("missing", "cannot open first/libx.so: Too many levels of symbolic links")
    world.program(runpath="~/good")
    assert world.find("libx.so", path="~/first") == ("good/libx.so", "DT_RUNPATH of program")


def test_an_unreadable_file_is_passed_over(world, first):
    if os.geteuid() == 0:
        world.prefix = [shutil.which("setpriv"), "--bounding-set=-dac_override,-dac_read_search"]
    first.chmod(0)
    assert outcome(world) == GOOD
    assert world.find("libx.so", path="~/first") == ("unreadable", "cannot open first/libx.so: Permission denied")


def test_a_fifo_hangs_glibc_and_not_the_model(world, first):
    first.unlink()
    os.mkfifo(first)
    assert world.model("libx.so", path="~/first:~/good")[-1][0].state == "fatal"
    with pytest.raises(subprocess.TimeoutExpired):
        world.glibc("libx.so", path="~/first:~/good", timeout=0.5)


def test_a_missing_version_is_named_with_the_newest_there_is(world):
    new = world.library("new/libx.so", exports=["one@X_1.9", "two@X_1.10", "three@X_2"])
    world.library("old/libx.so", exports=["one@X_1.9", "two@X_1.10"])
    world.library("libtop.so", [new], imports=["one", "three"])
    assert world.find("~/libtop.so", name="libx.so", path="~/new")[0] == "new/libx.so"
    problem = "version `X_2` not found; its newest is X_1.10"
    assert world.find("~/libtop.so", name="libx.so", path="~/old") == ("incompatible", problem)


@pytest.mark.parametrize("style", ["gnu", "sysv"])
@pytest.mark.parametrize(
    ("wanted", "there", "binds"),
    [
        (["one@V", "two@W"], ["one@V", "two@W"], True),
        (["one@V", "two@W"], ["one@W", "two@V"], False),
        (["one@V", "two@W"], ["one@V", "other@W"], False),
        (["one@V", "two@W"], ["one", "two"], True),
        (["one", "two"], ["one@V", "two@W"], True),
        (["one", "two"], ["one"], False),
    ],
)
def test_imports_bind_by_name_and_version(world, style, wanted, there, binds):
    more = [f"--hash-style={style}"]
    world.library("libtop.so", [world.library("built/libx.so", exports=wanted)], imports=["one", "two"], more=more)
    world.library("a/libx.so", exports=there, more=more)
    assert (world.compare("~/libtop.so", path="~/a")[-1][-1].state == "found") == binds


def test_a_weak_import_may_be_absent(world):
    world.library("libtop.so", ["libc.so.6"], imports=["weak one"])
    assert world.find("~/libtop.so", name=f"{world.root}/libtop.so")[0] == "libtop.so"


def test_an_import_binds_in_a_global_library_and_not_in_a_local_one(world):
    world.library("libx.so", exports=["one"])
    world.library("libtop.so", imports=["one"])
    assert world.find("~/libx.so", "~/libtop.so") == ("incompatible", "undefined symbol: one")
    assert world.compare(Open("", "~/libx.so", "global"), "~/libtop.so")[-1][-1].state == "found"
    assert world.compare("~/libtop.so", preload="~/libx.so")[-1][-1].state == "found"
