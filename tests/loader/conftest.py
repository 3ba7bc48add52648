import pytest

from loader.tiny import Parts, World
from sim.namespace import Namespace, unavailable


@pytest.fixture(scope="session")
def parts(tmp_path_factory):
    return Parts(tmp_path_factory.mktemp("parts"))


@pytest.fixture
def world(parts, tmp_path):
    return World(parts, tmp_path.resolve())


@pytest.fixture
def space(tmp_path):
    if reason := unavailable():
        pytest.skip(f"no mount namespace: {reason}")
    return Namespace(tmp_path / "stage")
