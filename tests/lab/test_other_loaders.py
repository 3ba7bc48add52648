"""The loader's tests, against glibc 2.17, 2.28 and 2.41, and against aarch64's under qemu."""

import pytest

from lab import store
from lab.systems import SYSTEMS, RootedWorld
from loader.test_files import *  # noqa: F403
from loader.test_random import *  # noqa: F403
from loader.test_search import *  # noqa: F403

# These are of the process that asks, which is this system's.
del test_a_live_process_keeps_its_libraries_and_its_first_library_path, test_an_unreadable_file_is_passed_over  # noqa: F821


@pytest.fixture(scope="module", params=SYSTEMS)
def prepared(request, tmp_path_factory):
    system = SYSTEMS[request.param]
    try:
        with system.files() as files:
            parts = system.parts(files, tmp_path_factory.mktemp("parts"))
            yield system, parts, system.make_root(files, tmp_path_factory.mktemp("template"))
    except store.Unavailable as reason:
        pytest.skip(str(reason))


@pytest.fixture
def world(prepared, tmp_path):
    return RootedWorld(*prepared, tmp_path.resolve())


@pytest.fixture
def space(world):
    return world
