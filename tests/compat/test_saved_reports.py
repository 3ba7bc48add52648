"""Reports that the release wrote open in `doctor --against` and `compare`.

real-h200.json is from a real card, with its paths, host name and UUID replaced. The rest are from the stand-in driver.
"""

import itertools
import json

import pytest

from compat import commands
from compat.commands import RELEASED, released
from compat.record import NODE
from compat.subset import losses
from sim.machine import build_dir

# For these the release's --against said `no-gpu`, which was wrong. The node's own findings are a right answer too.
MISJUDGED = ("container-without-gpu", "no-driver", "wsl-driver-not-on-path")


@pytest.mark.parametrize("report", commands.saved_reports())
def test_report_gives_the_released_results(site, report):
    commands.copy_reports(site)
    results = released("results")
    against, compared = commands.against(report), commands.compared(report)
    assert losses(results[compared], commands.result_of(site, compared)) == []

    expected, today = results[against], commands.result_of(site, against)
    if report in MISJUDGED and today["status"] == 1:
        expected["status"] = 1
        expected["output"]["findings"] = [{"id": found["id"]} for found in released(f"reports/{report}")["findings"]]
    assert losses(expected, today) == []


def test_compare_joins_reports_that_srun_has_cut_and_interleaved(gpuprep):
    reports = [(RELEASED / f"reports/slurm-task-{task}.json").read_text() for task in (0, 1)]
    chunks = [[report[start : start + 1024] for start in range(0, len(report), 1024)] for report in reports]
    assert min(map(len, chunks)) > 2
    mixed = "".join(itertools.chain(*itertools.zip_longest(*chunks, fillvalue="")))
    done = gpuprep("compare", "--json", "--expect", "2", "-", input=mixed)
    assert losses({"reports": 2, "unread_count": 0, "alike": True, "sound": True}, json.loads(done.stdout)) == []


def test_compare_finds_a_released_report_like_todays_from_the_same_machine(site):
    """As on a cluster that is half upgraded. The saved report is given today's paths."""
    site.space.host(site.machine)
    today = site("doctor", "--json").stdout
    saved = (RELEASED / "reports/healthy.json").read_text()
    saved = saved.replace(f"{NODE}/job", str(site.root)).replace(str(NODE), str(build_dir()))
    done = site("compare", "--expect", "2", "-", input=saved + today)
    assert done.returncode == 0, done.stdout
