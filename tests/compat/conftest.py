from cli.conftest import gpuprep  # noqa: F401
from contention.fixtures import host_fixture  # noqa: F401
from library.host import host_with_fixture, plugin_fixture  # noqa: F401
from miniature.fixtures import bare_steps, site  # noqa: F401
