"""Each rule of the search. `World.find` holds the model's files and rule against glibc's before it answers."""

import os

import pytest

from loader.tiny import Open, ask_model


def copies(world, *folders, name="libx.so"):
    for folder in folders:
        world.library(f"{folder}/{name}")


def test_a_name_that_is_nowhere_is_missing(world):
    copies(world, "a")
    assert world.find("libx.so") == ("missing", "")


@pytest.mark.parametrize(
    ("path", "folder"),
    [("~/a:~/b", "a"), ("~/b;~/a", "b"), ("~/none:~/b//", "b"), ("~/a/libx.so:~/b", "b"), ("b:a", "b")],
)
def test_library_path_is_searched_in_order(world, path, folder):
    copies(world, "a", "b")
    assert world.find("libx.so", path=path) == (f"{folder}/libx.so", "LD_LIBRARY_PATH")


def test_an_empty_entry_is_the_current_folder_but_an_empty_list_is_not(world):
    copies(world, ".", "a")
    assert world.find("libx.so", path=":~/a")[0] == "libx.so"
    assert world.find("libx.so", path="~/none:")[0] == "libx.so"
    assert world.find("libx.so", path="")[0] == "missing"


def test_rpath_beats_library_path_which_beats_runpath(world):
    copies(world, "own", "path")
    world.library("libr.so", ["libx.so"], rpath="~/own")
    world.library("librun.so", ["libx.so"], runpath="~/own")
    assert world.find("~/libr.so", path="~/path") == ("own/libx.so", "DT_RPATH of libr.so")
    assert world.find("~/librun.so", path="~/path") == ("path/libx.so", "LD_LIBRARY_PATH")
    assert world.find("~/librun.so") == ("own/libx.so", "DT_RUNPATH of librun.so")


def test_rpath_is_inherited_along_the_chain_and_runpath_is_not(world):
    copies(world, "a")
    world.library("libmid.so", ["libx.so"])
    world.library("libr.so", ["~/libmid.so"], rpath="~/a")
    world.library("librun.so", ["~/libmid.so"], runpath="~/a")
    assert world.find("~/libr.so") == ("a/libx.so", "DT_RPATH of libr.so")
    assert world.find("~/librun.so")[0] == "missing"


def test_the_nearest_rpath_wins_and_the_programs_comes_last(world):
    copies(world, "near", "far")
    copies(world, "far", "program", name="liby.so")
    copies(world, "program", "path", name="libw.so")
    world.program(rpath="~/program")
    world.library("libmid.so", ["libx.so", "liby.so", "libw.so"], rpath="~/near")
    world.library("libtop.so", ["~/libmid.so"], rpath="~/far")
    assert world.find("~/libtop.so", name="libx.so") == ("near/libx.so", "DT_RPATH of libmid.so")
    assert world.find("~/libtop.so", name="liby.so") == ("far/liby.so", "DT_RPATH of libtop.so")
    assert world.find("~/libtop.so", path="~/path") == ("program/libw.so", "DT_RPATH of program")


def test_a_runpath_turns_off_every_rpath_for_its_own_needs_alone(world):
    copies(world, "a")
    world.program(rpath="~/a")
    world.library("libleaf.so", ["libx.so"])
    world.library("libdirect.so", ["libx.so"], runpath="~/none")
    world.library("libabove.so", ["~/libleaf.so"], runpath="~/none")
    assert world.find("~/libdirect.so")[0] == "missing"
    assert world.find("~/libabove.so") == ("a/libx.so", "DT_RPATH of program")


def test_the_programs_runpath_serves_only_the_program(world):
    copies(world, "a")
    world.program(runpath="~/a")
    world.library("libtop.so", ["libx.so"])
    assert world.find("libx.so") == ("a/libx.so", "DT_RUNPATH of program")
    assert world.find("~/libtop.so")[0] == "missing"


def test_dlopen_searches_the_callers_paths_and_those_that_led_to_it(world):
    copies(world, "a")
    world.library("libmid.so")
    world.library("libtop.so", ["~/libmid.so"], rpath="~/a")
    world.library("librun.so", runpath="~/a")
    assert world.find("~/libtop.so", Open("libmid.so", "libx.so")) == ("a/libx.so", "DT_RPATH of libtop.so")
    assert world.find("~/librun.so", Open("librun.so", "libx.so")) == ("a/libx.so", "DT_RUNPATH of librun.so")
    assert world.find("~/libtop.so", "libx.so")[0] == "missing"


@pytest.mark.parametrize("name", ["libplugin.so", "~/a/libplugin.so", "$ORIGIN/a/libplugin.so"])
def test_what_a_library_opens_inherits_its_rpath_as_glibc_has_it(world, name):
    copies(world, "a")
    world.library("a/libplugin.so", ["libx.so"])
    world.library("libtop.so", rpath="~/a")
    world.compare("~/libtop.so", Open("libtop.so", name))


@pytest.mark.parametrize("rpath", ["$ORIGIN/../a", "${ORIGIN}/../a", "$ORIGIN.d", "/none:$ORIGIN/../a/"])
def test_origin_is_the_librarys_folder(world, rpath):
    copies(world, "a", "top.d")
    world.library("top/libtop.so", ["libx.so"], runpath=rpath)
    assert world.find("~/top/libtop.so")[1] == "DT_RUNPATH of libtop.so"


def test_a_longer_word_is_not_origin(world):
    copies(world, "topAL", "$ORIGINAL")
    world.library("top/libtop.so", ["libx.so"], runpath="$ORIGINAL")
    assert world.find("~/top/libtop.so")[0] == "$ORIGINAL/libx.so"


def test_origin_of_a_linked_library_is_the_links_folder(world):
    copies(world, "real", "links")
    world.library("real/libtop.so", ["libx.so"], runpath="$ORIGIN")
    world.link("links/libtop.so", "~/real/libtop.so")
    assert world.find("libtop.so", name="libx.so", path="~/links")[0] == "links/libx.so"
    assert world.find("~/links/libtop.so")[0] == "links/libx.so"


def test_origin_of_a_linked_program_is_the_targets_folder(world):
    copies(world, "real/lib", "venv/lib")
    world.program("real/bin/program", ["libx.so"], runpath="$ORIGIN/../lib")
    world.link("venv/bin/program", "~/real/bin/program")
    world.executable = world.root / "venv/bin/program"
    assert world.find(name="libx.so") == ("real/lib/libx.so", "DT_RUNPATH of program")


def test_origin_in_library_path_and_in_a_needed_name(world):
    copies(world, "bin/a", "top/a")
    world.program()
    world.library("top/libtop.so", ["$ORIGIN/a/libx.so"])
    assert world.find("libx.so", path="$ORIGIN/a")[0] == "bin/a/libx.so"
    assert world.find("~/top/libtop.so") == ("top/a/libx.so", "full path")


def test_one_needed_name_with_origin_means_a_file_for_each_folder(world):
    for folder in "ab":
        world.library(f"{folder}/libx.so", soname="")
        world.library(f"{folder}/lib{folder}.so", ["$ORIGIN/libx.so"])
    assert world.find("~/a/liba.so", "~/b/libb.so")[0] == "b/libx.so"


def test_lib_token(world):
    copies(world, "lib", "lib64", f"lib/{world.cpu}-linux-gnu")
    assert world.find("libx.so", path="~/$LIB")[1] == "LD_LIBRARY_PATH"


@pytest.mark.parametrize("subfolder", ["glibc-hwcaps/x86-64-v2", "glibc-hwcaps/other", "tls", "x86_64", "tls/x86_64"])
def test_subfolders_for_the_processor(world, subfolder):
    copies(world, "a", f"a/{subfolder}")
    assert world.find("libx.so", path="~/a")[1] == "LD_LIBRARY_PATH"


def test_dependencies_are_taken_breadth_first(world):
    copies(world, "deep", "shallow")
    world.library("libdeep.so", ["libx.so"], runpath="~/deep")
    world.library("libfirst.so", ["~/libdeep.so"])
    world.library("libsecond.so", ["libx.so"], runpath="~/shallow")
    world.library("libtop.so", ["~/libfirst.so", "~/libsecond.so"])
    assert world.find("~/libtop.so")[0] == "shallow/libx.so"


def test_a_cycle_of_needs_ends(world):
    world.library("a/libx.so", ["liby.so"])
    world.library("a/liby.so", ["libx.so"])
    assert world.find("libx.so", path="~/a")[0] == "a/libx.so"


def test_every_missing_dependency_is_listed_with_who_needs_it(world):
    mid = world.library("libmid.so", ["liby.so"])
    top = world.library("libtop.so", ["libx.so", "~/libmid.so"])
    missing = [(one.name, one.needed_by) for one in world.compare("~/libtop.so")[-1] if one.state == "missing"]
    assert missing == [("libx.so", str(top)), ("liby.so", str(mid))]


def test_a_program_does_not_start_without_its_needs(world):
    world.program(needs=["libx.so"])
    assert world.find(name="libx.so")[0] == "missing"


def test_a_loaded_soname_beats_every_path(world):
    world.library("a/libother.so", soname="libx.so")
    copies(world, "b")
    world.library("libtop.so", ["libx.so"], rpath="~/b")
    assert world.find("~/a/libother.so", "~/libtop.so")[0] == "a/libother.so"


def test_a_file_loaded_by_path_without_a_soname_does_not_answer_to_its_name(world):
    world.library("a/libx.so", soname="")
    assert world.find("~/a/libx.so", "libx.so")[0] == "missing"


def test_a_file_under_a_second_name_is_loaded_once(world):
    copies(world, "a")
    world.link("b/liby.so", "~/a/libx.so")
    assert world.compare("~/a/libx.so", "liby.so", path="~/b")[-1][0].path == f"{world.root}/a/libx.so"


def test_a_failed_dlopen_leaves_nothing_loaded(world):
    copies(world, "a", "b")
    world.library("libtop.so", ["libx.so", "libnone.so"], rpath="~/a")
    assert world.find("~/libtop.so", "libx.so", path="~/b")[0] == "b/libx.so"


@pytest.mark.parametrize("preload", ["~/a/libx.so", "libnone.so ~/a/libx.so", "~/text:~/a/libx.so:~/b/libx.so"])
def test_a_preload_beats_rpath_and_a_bad_one_is_passed_over(world, preload):
    copies(world, "a", "b")
    world.place("text").write_text("not a library\n" * 9)
    world.library("libtop.so", ["libx.so"], rpath="~/b")
    assert world.find("~/libtop.so", preload=preload) == ("a/libx.so", "LD_PRELOAD")


def test_a_preload_whose_need_is_missing_stops_the_program(world):
    world.library("a/libx.so", ["libnone.so"])
    assert world.find(name="libnone.so", preload="libx.so", path="~/a")[0] == "missing"


def test_the_systems_preload_file(world, space):
    copies(world, "a", "b")
    world.prefix = space.file("/etc/ld.so.preload", f"# {world.root}/b/libx.so\n{world.root}/a/libx.so\n").wrap([])
    world.prefix += ["/usr/bin/env", "ASAN_OPTIONS=verify_asan_link_order=0"]
    assert world.find("libx.so", path="~/b") == ("a/libx.so", "LD_PRELOAD")


def test_the_cache_comes_after_runpath_and_before_default_folders(world, space):
    copies(world, "cached", "later", "own", "default")
    copies(world, "default", name="liby.so")
    world.library("libtop.so", ["libx.so"], runpath="~/own")
    space.library_cache([world.root / "cached", world.root / "later"])
    for name in ("libx.so", "liby.so"):
        space.bind(world.root / "default" / name, f"{world.default_folder}/{name}")
    world.prefix = space.wrap([])
    assert world.find("libx.so") == ("cached/libx.so", "ld.so.cache")
    assert world.find("~/libtop.so")[0] == "own/libx.so"
    assert world.find("liby.so")[1] == "default folder"


def test_a_stale_cache_entry_hides_the_later_ones(world, space):
    copies(world, "gone", "later")
    world.prefix = space.library_cache([world.root / "gone", world.root / "later"]).wrap([])
    (world.root / "gone/libx.so").unlink()
    assert world.find("libx.so")[0] == "missing"


@pytest.mark.parametrize("subfolder", ["glibc-hwcaps/x86-64-v2", "glibc-hwcaps/other", "tls", "x86_64", "i686", "sse2"])
def test_cache_entries_for_the_processor(world, space, subfolder):
    copies(world, "a", f"a/{subfolder}")
    world.prefix = space.library_cache([world.root / "a"]).wrap([])
    assert world.find("libx.so")[1] == "ld.so.cache"


@pytest.mark.parametrize("text", ["", "glibc-ld.so.cache1.1" + "\x7f" * 99])
def test_a_broken_cache_leaves_the_default_folders(world, space, text):
    if text and world.version < (2, 28):
        pytest.skip("such a cache crashes every program under glibc 2.17, which the model does not foresee")
    world.prefix = space.file("/etc/ld.so.cache", text).wrap([])
    assert world.find("libm.so.6", name="libm.so.6")[1] == "default folder"


def test_nodefaultlib_bars_default_folders_even_through_the_cache(world, space):
    copies(world, "cached")
    world.prefix = space.library_cache([world.root / "cached"]).wrap([])
    world.library("libtop.so", ["libx.so", "libm.so.6"], more=["-z", "nodefaultlib"])
    assert [one.state for one in world.compare("~/libtop.so")[-1]] == ["found", "found", "missing"]


def test_planned_links_act_as_the_real_ones_then_do(world):
    world.library("real/libtop.so", ["libx.so", "liby.so"], rpath="$ORIGIN")
    copies(world, "real", "path")
    copies(world, "other", "path", name="liby.so")
    links = {"libtop.so": "~/real/libtop.so", "liby.so": "~/other/liby.so"}
    planned = ("~/links", ",".join(f"{name}={target}" for name, target in links.items()))
    predicted = world.model("libtop.so", path="~/links:~/path", planned=planned)[-1]
    for name, target in links.items():
        world.link(f"links/{name}", target)
    made = world.compare("libtop.so", path="~/links:~/path")[-1]
    assert [(one.path, one.rule) for one in predicted] == [(os.path.realpath(one.path), one.rule) for one in made]
    assert predicted[1].path == f"{world.root}/path/libx.so"


@pytest.mark.parametrize(
    ("name", "folder", "rule"), [("libx.so", "a", "resident"), ("liby.so", "b", "LD_LIBRARY_PATH"), ("libw.so", "", "")]
)
def test_a_live_process_keeps_its_libraries_and_its_first_library_path(world, name, folder, rule):
    copies(world, "a", "b")
    copies(world, "b", name="liby.so")
    rows = ask_model("live", world.root / "a/libx.so", name, env={"LD_LIBRARY_PATH": f"/none:{world.root}/b"})
    path = f"{world.root}/{folder}/{name}" if folder else ""
    assert rows == [["model", path, rule], ["glibc", path]]
