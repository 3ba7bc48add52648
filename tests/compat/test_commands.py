"""The command line accepts what the release accepted, and answers with the same statuses and JSON."""

import json
import re

import pytest

from compat import commands, machines
from compat.commands import COMMAND_LINES, released
from compat.subset import losses
from library.building import ROOT


@pytest.mark.parametrize("command", COMMAND_LINES)
def test_help_lists_the_released_options_and_has_examples(gpuprep, command):
    assert losses(released("options")[command], commands.options_of(gpuprep, command)) == []
    assert f"gpuprep {command}" in gpuprep(command, "--help").stdout.partition("Examples:")[2]


@pytest.mark.parametrize("command", COMMAND_LINES)
def test_command_lines_give_the_released_status_and_json(site, command):
    commands.arrange_for_command_lines(site)
    results = released("results")
    lost = {line: losses(results[line], commands.result_of(site, line)) for line in COMMAND_LINES[command]}
    assert {line: what for line, what in lost.items() if what} == {}


@pytest.mark.parametrize("name", machines.MACHINES)
def test_doctor_reports_all_that_the_release_reported(site, name):
    done = machines.doctor_on(site, name)
    assert losses(released(f"reports/{name}"), json.loads(done.stdout)) == []
    assert done.returncode == released("report_statuses")[name]


def test_each_released_finding_id_has_its_page(gpuprep):
    ids = released("findings")["ids"]
    assert [gpuprep.json("explain", name)["id"] for name in ids] == ids
    assert losses(ids, re.findall(r"^## (\S+)$", (ROOT / "docs/findings.md").read_text(), re.MULTILINE)) == []
