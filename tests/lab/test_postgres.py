"""examples/postgres in Debian's PostgreSQL, whose backends embed Python and outlive their queries."""

import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from contention.evidence import WITNESS, Evidence
from lab import product, store
from lab.sandbox import sandbox
from sim.machine import A100, GIB, Machine, build_dir, sim_path

EXAMPLE = Path(__file__).parents[2] / "examples/postgres/gpus.sql"
PROGRAMS = Path("/usr/lib/postgresql/15/bin")
AS_SERVER = ("setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups")  # It refuses to run as root.
MACHINE = Machine([A100] * 4)

PROBES = """
CREATE TABLE arrivals (pid integer);
CREATE PROCEDURE await_arrivals(expected integer) LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO arrivals VALUES (pg_backend_pid());
    COMMIT;
    WHILE (SELECT count(*) FROM arrivals) < expected LOOP PERFORM pg_sleep(0.02); END LOOP;
END $$;
CREATE FUNCTION evidence() RETURNS text LANGUAGE plpython3u AS $$
    import json, os, witness
    return json.dumps([witness.shown_uuids(), dict(os.environ)])
$$;
-- As the C library has them, which is what CUDA reads, and as Python does.
CREATE FUNCTION variables() RETURNS text LANGUAGE plpython3u AS $$
    import json, os, subprocess
    native = subprocess.check_output(["env", "-0"], text=True).split("\\0")
    return json.dumps([sorted(native), sorted(os.environ.items())])
$$;
CREATE PROCEDURE inherit_mask(mask text) LANGUAGE plpython3u AS $$
    import os
    if mask is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = mask
$$;
CREATE FUNCTION fail_with_gpus_hidden() RETURNS text LANGUAGE plpython3u AS $$
    import gpuprep
    try:
        with gpuprep.visible_devices([]):
            plpy.execute("SELECT 1 / 0")
    except plpy.SPIError as error:
        return error.sqlstate
$$;
"""


def start_server(box):
    # The server's user may be unable to reach the checkout.
    shutil.copytree(build_dir() / "python", box.folder / "python")
    shutil.copy(product.executable(), box.folder / "python/gpuprep/gpuprep")
    shutil.copy(WITNESS, box.folder / "python")
    shutil.copytree(sim_path("driver"), box.folder / "driver")
    subprocess.run(["chmod", "-R", "a+rX", box.folder], check=True)
    home = box.folder / "server"
    home.mkdir()
    shutil.chown(home, "nobody")
    box.variables |= {"PGHOST": str(home), "PGUSER": "nobody", "PGDATABASE": "postgres", "PGDATA": str(home / "data")}
    box.run([*AS_SERVER, PROGRAMS / "initdb", "--no-sync", "--auth=trust"]).check_returncode()
    variables = {"HOME": home, "PYTHONPATH": box.folder / "python", "LD_LIBRARY_PATH": box.folder / "driver"}
    server = [*AS_SERVER, PROGRAMS / "postgres", "-k", home, "-h", "", "-F"]
    box.serve("postgres", server, MACHINE.variables() | {name: str(path) for name, path in variables.items()})
    box.wait_until(lambda: box.run([PROGRAMS / "pg_isready"]).returncode == 0)


@pytest.fixture(scope="module")
def backend():
    """Runs statements in one new backend, and returns the rows as lines."""

    def run(*statements):
        done = box.run([PROGRAMS / "psql", "-XqAt", "-vON_ERROR_STOP=1", *(f"--command={one}" for one in statements)])
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    try:
        with sandbox(["postgresql-15", "postgresql-plpython3-15"]) as box:
            start_server(box)
            run(EXAMPLE.read_text(), PROBES)
            yield run
    except store.Unavailable as reason:
        pytest.skip(str(reason))


def test_six_backends_at_once_each_get_their_card_and_share(backend):
    def work(worker):
        take = f"SELECT * FROM take_gpu({worker}, 6)"
        return backend(take, "CALL await_arrivals(6)", "SELECT evidence()", take)

    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(work, range(6)))
    for card, (row, evidence, again) in zip("012301", answers, strict=True):
        assert row == again == f"/gpu:0|{card}|{18 * GIB}"
        assert Evidence(evidence, MACHINE).cards == card
    assert Evidence(*backend("SELECT evidence()"), MACHINE).cards == "0,1,2,3"  # The server itself is unchanged.


def test_a_backend_without_gpus_is_told_to_use_the_cpu(backend):
    assert backend("CALL inherit_mask('')", "SELECT * FROM take_gpu(1, 6)") == ["/cpu:0||"]


@pytest.mark.parametrize("mask, gpus", [("NULL", "1,3"), ("'3,2'", "2"), ("''", ""), ("'-1'", "")])
def test_visible_devices_leaves_a_backends_variables_as_they_were(backend, mask, gpus):
    calls = ["variables()", f"mask_of_child('{{{gpus}}}')", "variables()", "fail_with_gpus_hidden()", "variables()"]
    before, inside, after, error, after_error = backend(f"CALL inherit_mask({mask})", *(f"SELECT {c}" for c in calls))
    assert (inside, error) == (gpus, "22012")
    assert json.loads(before) == json.loads(after) == json.loads(after_error)
