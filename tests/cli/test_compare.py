import json

import pytest

from sim.machine import A100, T4, Fault, Machine

FOUR = Machine([A100] * 4)


@pytest.fixture
def report(gpuprep):
    """Makes the line that `doctor --json` prints on a machine, under a host's name."""
    made = {}

    def make(name, machine=FOUR, **variables):
        env = machine.environment() | variables
        if repr(env) not in made:
            made[repr(env)] = gpuprep.json("doctor", env=env)
        document = made[repr(env)]
        return json.dumps(document | {"host": document["host"] | {"name": name}}) + "\n"

    return make


def test_an_array_on_one_line_may_be_longer_than_any_report(gpuprep, report):
    document = json.loads(report("n1")) | {"padding": "x" * 100_000}
    done = gpuprep.json("compare", "-", input=json.dumps([document] * 90) + "\nnext\n")
    assert [group["count"] for group in done["groups"]] == [90]
    assert [entry["line"] for entry in done["unread"]] == [2]


def test_like_nodes_pass_whichever_of_their_cards_were_granted(gpuprep, report):
    lines = report("n1", CUDA_VISIBLE_DEVICES="0,1") + report("n2", CUDA_VISIBLE_DEVICES="2,3")
    done = gpuprep("compare", "--expect", 2, "-", input=lines)
    assert done.returncode == 0, done.stdout
    assert "2 reports, all alike and sound" in done.stdout and "n[1-2]" in done.stdout


def test_odd_nodes_are_grouped_and_silent_ones_counted(gpuprep, report):
    lines = [report(f"n{i:02}") for i in range(1, 9)]
    lines[2] = report("n03", FOUR.but(driver_version="535.183.01"))
    lines[6] = report("n07", Machine([A100] * 3))
    done = gpuprep("compare", "--expect", 10, "-", input="".join(lines))
    text = " ".join(done.stdout.split())
    assert done.returncode == 1
    assert "8 reports, of 3 kinds 2 of 10 did not answer n[01-02], n[04-06] and n08 (6 reports)" in text
    assert "n03 (1 report): sound driver: 535.183.01 instead of 580.65.06" in text
    assert "GPUs shown to CUDA: 3 instead of 4" in text


@pytest.mark.parametrize("expected, complaint", [(3, "1 of 3 did not answer"), (1, "1 more than the 1 expected")])
def test_a_wrong_count_alone_fails(gpuprep, report, expected, complaint):
    done = gpuprep("compare", "--expect", expected, "-", input=report("n1") + report("n2"))
    assert done.returncode == 1 and complaint in done.stdout


def test_nodes_that_are_alike_and_broken_fail(gpuprep, report):
    broken = FOUR.but(cuda_fault=Fault(error=803))
    done = gpuprep("compare", "--json", "-", input=report("n1", broken) + report("n2", broken))
    assert (done.returncode, *map(json.loads(done.stdout).get, ("alike", "sound"))) == (1, True, False)


def test_two_files_show_why_it_works_there_and_not_here(gpuprep, report, tmp_path):
    (tmp_path / "here.json").write_text(report("box", Machine([T4], cuda_fault=Fault(error=803))))
    (tmp_path / "there.json").write_text(json.dumps(json.loads(report("box", Machine([T4]))), indent=2))
    done = gpuprep("compare", "here.json", "there.json", cwd=tmp_path)
    sound, broken = done.stdout.split("here.json (box) (1 report): has errors")
    assert done.returncode == 1 and "there.json (box) (1 report): sound" in sound
    assert "driver error: 803 instead of none" in broken and "error[" in broken


@pytest.mark.parametrize(
    "line, problem",
    [
        ("srun: error: n3: task 2: Killed", "is not a report: srun: error: n3"),
        ('{"schema": 1, "host": {"name": "n3", "gp', "cut short"),
        ('{"schema": 1, "frameworks": [,]}', "is damaged"),
        ('{"level": "info"}', "not from `gpuprep doctor --json`"),
        ('{"schema": 2, "frameworks": []}', "has schema 2"),
        ('{"schema": 1, "frameworks": [], "findings": [], "host": 3}', "whose `host` is damaged"),
        ('{"a":' * 100 + "1" + "}" * 100, "nested more than"),
        ("\udcff\x00\x1b[2J", "is not a report"),
    ],
    ids=["foreign", "cut", "syntax", "other-json", "later-schema", "shape", "deep", "binary"],
)
def test_a_damaged_or_foreign_line_is_named_and_the_rest_are_read(gpuprep, report, line, problem):
    lines = f"{report('n1')}{line}\n{report('n2')}"
    done = gpuprep("compare", "-", input=lines)
    assert done.returncode == 1 and "2 reports" in done.stdout and "\x1b" not in done.stdout
    (named,) = [row for row in done.stdout.splitlines() if row.startswith("  line 2 ")]
    assert problem in named


@pytest.mark.parametrize("label", ["{}: ", "n{}: ", "[{}] ", "[1,{}]<stdout>:"])
def test_launchers_labels_are_read_through(gpuprep, report, label):
    lines = "".join(label.format(rank) + report(f"n{rank}") for rank in range(2))
    assert gpuprep("compare", "--expect", 2, "-", input=lines).returncode == 0


@pytest.mark.parametrize("indent", [None, 2])
def test_reports_that_another_tool_has_rewritten_are_the_same(gpuprep, report, indent):
    array = json.dumps([json.loads(report("n1"), parse_int=float), json.loads(report("n2"))], indent=indent)
    done = gpuprep("compare", "--expect", 3, "-", input=f"\ufeff{array}\n{report('n3')}".replace("\n", "\r\n"))
    assert done.returncode == 0, done.stdout


def test_a_thousand_reports_lose_no_odd_one(gpuprep, report):
    usual = report("NAME")
    lines = [usual.replace("NAME", f"n{i}") for i in range(1000)]
    lines[777], lines[888] = report("odd", Machine([T4])), usual[:200] + "\n"
    comparison = gpuprep.json("compare", "--expect", 1000, "-", input="".join(lines))
    assert [group["count"] for group in comparison["groups"]] == [998, 1]
    assert comparison["groups"][1]["reports"] == [{"host": "odd", "source": "-", "line": 778}]
    assert (comparison["missing"], [entry["line"] for entry in comparison["unread"]]) == (1, [889])


def test_an_input_without_a_report_is_bad_unless_reports_are_counted(gpuprep, tmp_path):
    empty = gpuprep("compare", "-", input="")
    assert empty.returncode == 2 and "no report in standard input" in empty.stderr
    assert gpuprep("compare", "--expect", 4, "-", input="").returncode == 1
    absent = gpuprep("compare", tmp_path / "absent.json")
    assert absent.returncode == 2 and "absent.json" in absent.stderr
