"""Several machines in one call, and machines that are described by a card and a driver."""

import json
import platform
from pathlib import Path

import pytest
import tomllib

from miniature.images import image
from miniature.layout import write
from sim.machine import A100, K80, T4, Machine

MACHINES = {
    "new": Machine([A100, A100]),
    "old-driver": Machine([T4], driver_version="470.256.02"),
    "small": Machine([T4]),
}


@pytest.fixture
def reports(site):
    for name, site.machine in MACHINES.items():
        write(site.root / f"nodes/{name}.json", site("doctor", "--json").stdout)
    site.machine = Machine([K80], driver=None)
    return write(site.root / "nodes/README", "One report for each partition").parent


def statuses(document):
    return {one["name"]: one["status"] for one in document["machines"]}


def test_each_row_is_what_that_machine_alone_gives(site, reports):
    document = site.doctor("--against", reports)
    assert (statuses(document), document["status"]) == ({"new": 0, "old-driver": 1, "small": 0}, 1)
    for one in document["machines"]:
        assert one["report"] | {"status": one["status"]} == site.doctor("--against", reports / f"{one['name']}.json")


def test_the_table_has_a_row_for_each_and_every_finding_once(site, reports):
    text = site(
        "doctor", "--against", reports, "--against-gpu", "A10", "--against-gpu", "A40", "--against-driver", "470"
    ).stdout
    rows = [line.split() for line in text.splitlines() if line.split()[:1] in (["new"], ["old-driver"], ["A40"])]
    assert [row[-2:] for row in rows] == [["gpu", "0"], ["1", "driver-too-old"], ["1", "driver-too-old"]]
    assert ("On A10 and A40:" in text, text.count("TensorFlow 2.19.1  ")) == (True, 1), text


def test_findings_of_the_same_machines_share_a_heading(site):
    site.env.wheel_file("libcufft.so.11").unlink()
    text = site("doctor", "--against-gpu=A10", "--against-gpu=A40", "--against-driver=470").stdout
    assert (text.count("error["), text.count("On A10 and A40:")) == (2, 1), text


def test_each_card_counts_with_each_driver(site):
    document = site.doctor("--against-gpu=T4", "--against-gpu=5090", "--against-driver=470", "--against-driver=580")
    assert statuses(document) == {"T4 on 470": 1, "T4 on 580": 0, "5090 on 470": 1, "5090 on 580": 3}


@pytest.mark.parametrize("cards, status", [("T4 A100", 0), ("5090 T4", 3), ("K80 5090", 1), ("5090 K80", 1)])
def test_the_worst_status_counts(site, cards, status):
    options = [f"--against-gpu={card}" for card in cards.split()]
    assert site.doctor(*options)["status"] == status
    assert site.doctor(*options, "--ignore=not-checked,gpu-arch-unsupported")["status"] == 0


def test_the_target_is_read_once(site, system):
    asked = site.root / "asked"
    python = write(site.root / "python", f'#!/bin/sh\necho >>{asked}\nexec {site.env.python} "$@"\n', 0o755)
    cards = ["--against-gpu=T4", "--against-gpu=K80", "--against-gpu=H100"]
    assert (site.doctor("--python", python, *cards)["status"], asked.read_text()) == (1, "\n")
    piped = f'cat {image(site, system)[1]} | "$0" "$@"'
    document = site.doctor("--image", "-", *cards, prefix=["sh", "-c", piped])
    assert statuses(document) == {"T4": 0, "K80": 1, "H100": 0}
    lock = site.doctor("--lock", write(site.root / "pins.txt", "torch==2.7.1"), *cards)
    assert statuses(lock) == {"T4": 0, "K80": 1, "H100": 0}


def test_a_node_of_another_processor_has_its_row(site, reports):
    saved = json.loads((reports / "new.json").read_text())
    saved["host"]["platform"]["cpu"] = "ppc64le"
    write(reports / "new.json", json.dumps(saved))
    assert site.doctor("--against", reports)["machines"][0]["report"]["findings"][0]["id"] == "wrong-cpu-type"


def test_bad_input_is_named(site, reports):
    for arguments, words in (
        (["doctor", "--against", site.root / "home"], "holds no report whose name ends in .json"),
        (["doctor", "--against", reports, "--against", write(site.root / "bad.json", "")], "bad.json is empty"),
        (["doctor", "--against", reports, "--against-driver=535"], "goes with --against-gpu"),
        (["fix", "--against", reports], "only `doctor` takes several"),
    ):
        done = site(*arguments)
        assert (done.returncode, words in done.stderr) == (2, True), done.stderr


def gpu_of(report):
    """The described card's name in the report, its architecture, and the machine's processor if that is known."""
    (gpu,) = report["host"]["gpus"] or report["host"]["amd"]["gpus"]
    return gpu["name"], gpu["compute_capability"] or gpu["kfd"]["gfx"], report["host"]["platform"]["cpu"] or None


@pytest.fixture
def lock(site):
    return ["--lock", write(site.root / "pins.txt", "torch==2.8.0")]


def described(site, lock, names):
    document = site.doctor(*lock, *(f"--against-gpu={name}" for name in names))
    return {one["name"]: gpu_of(one["report"]) for one in document["machines"]}


def test_names_as_people_and_tools_write_them(site, lock):
    expected = {
        "AMD Instinct MI250X/MI250": ("Instinct MI250", "gfx90a", None),
        "mi355x": ("Instinct MI355X", "gfx950", None),
        "AMD Instinct MI300X VF": ("Instinct MI300X", "gfx942", None),
        "7900xtx": ("Radeon RX 7900 XTX", "gfx1100", None),
        "AMD Radeon(TM) PRO W7900 Dual Slot": ("Radeon PRO W7900", "gfx1100", None),
        "AMD RYZEN AI MAX+ 395 w/ Radeon 8060S": ("Radeon 8060S", "gfx1151", "x86_64"),
        "gfx90a:sramecc+:xnack-": ("gfx90a", "gfx90a", None),
        "Orin (nvgpu)": ("Jetson Orin", "8.7", "aarch64"),
        "NVIDIA Thor": ("Jetson Thor", "11.0", "aarch64"),
        "Xavier NX 16GB": ("Jetson Xavier NX", "7.2", "aarch64"),
        "DGX Spark": ("DGX Spark", "12.1", "aarch64"),
        "NVIDIA GH200 480GB": ("GH200", "9.0", "aarch64"),
        "sm_87": ("sm_87", "8.7", "aarch64"),
        "sm_121": ("sm_121", "12.1", "aarch64"),
        "sm_90": ("sm_90", "9.0", None),
        "Tesla V100S-PCIE-32GB": ("V100S", "7.0", None),
        "NVIDIA GeForce RTX 2080 Super with Max-Q Design": ("RTX 2080 Super", "7.5", None),
        "4090 Laptop GPU": ("RTX 4090", "8.9", None),
        "NVIDIA RTX PRO 3000 Blackwell Generation Laptop GPU": ("RTX PRO 3000", "12.0", None),
        "GeForce MX 150": ("MX150", "6.1", None),
        "RTX 4090D": ("RTX 4090 D", "8.9", None),
        "NVIDIA H20-3e": ("H20", "9.0", None),
    }
    assert described(site, lock, expected) == expected


def test_a_name_is_not_taken_for_one_that_it_contains(site, lock):
    expected = {
        "Quadro RTX 5000": "7.5",
        "RTX 5000 Ada": "8.9",
        "Quadro RTX 5000 Ada": "8.9",
        "RTX 5000 Blackwell": "12.0",
        "RTX 2050": "8.6",
        "A100": "8.0",
        "A1000": "8.6",
        "3050": "8.6",
        "NVIDIA GeForce RTX 3050 A Laptop GPU": "8.9",
        "GTX 960M": "5.0",
        "GeForce GTX TITAN X": "5.2",
        "NVIDIA TITAN X (Pascal)": "6.1",
        "T400": "7.5",
        "Jetson T4000": "11.0",
        "NVIDIA Jetson Nano Developer Kit": "5.3",
        "NVIDIA Jetson Orin Nano Developer Kit": "8.7",
        "RX 6800": "gfx1030",
        "RX 6800M": "gfx1031",
    }
    assert {name: gpu[1] for name, gpu in described(site, lock, expected).items()} == expected


@pytest.mark.parametrize(
    "name, words",
    [
        ("RTX 5000", "could be Quadro RTX 5000, RTX 5000 Ada or RTX PRO 5000"),
        ("TITAN X", "could be GTX TITAN X or TITAN X Pascal"),
        ("Nano", "could be Jetson Nano or Jetson Orin Nano"),
        ("A100 or H100", "could be A100 or H100"),
        ("RTX A6000 Ada", "the nearest are RTX 6000 Ada"),
        ("MI300", "the nearest are Instinct MI"),
        ("Intel Arc Pro A40", "no card is called"),
        ("GeForce 820M", "no card is called"),
        ("DGX", "no card is called"),
        ("NVIDIA", "no card is called"),
    ],
)
def test_a_name_that_leaves_doubt_is_refused(site, name, words):
    done = site("doctor", "--against-gpu", name)
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr


def test_every_card_is_found_by_its_name_and_has_an_architecture(site, lock):
    data = tomllib.loads((Path(__file__).parents[2] / "knowledge/cards.toml").read_text())
    cards = [
        (name.strip(), architecture, row.get("cpu"))
        for row in data["card"]
        for architecture, names in row["names"].items()
        for name in names.split(",")
    ]
    found = described(site, lock, [f"{'AMD' if card[1][0] == 'g' else 'NVIDIA'} {card[0]}" for card in cards])
    assert list(found.values()) == cards
    capabilities = [one for row in data["architecture"] for one in row["capabilities"]]
    assert len(capabilities) == len(set(capabilities))
    assert {card[1] for card in cards if not card[1].startswith("gfx")} <= set(capabilities)
    jetson_releases = {int(release.split(".")[0]) for release in data["jetson_linux"][0]["cuda"]}
    branches = {int(branch) for branch in data["driver"][0]["first_for"].values()}
    for row in data["architecture"]:
        if "last_driver" in row:
            assert row["last_driver"] in (jetson_releases if row.get("jetson") else branches), row


def test_a_card_brings_its_processor(site, lock):
    assert site.ids(*lock, "--against-gpu=H200") == []
    assert site.ids(*lock, "--against-gpu=GH200") == ["cpu-only-build"]
    other = "Radeon 890M" if platform.machine() == "aarch64" else "GH200"
    assert "wrong-cpu-type" in site.ids("--against-gpu", other)


@pytest.mark.parametrize("card", ["gfx942", "AMD Instinct MI250X", "Radeon 890M"])
def test_a_locked_cuda_build_does_not_suit_an_amd_card(site, lock, card):
    report = site.doctor(*lock, "--against-gpu", card)
    assert (report["status"], [one["id"] for one in report["findings"]]) == (1, ["wrong-vendor-build"])


def test_an_amd_card_among_others_counts_once_and_has_no_driver(site, lock):
    options = ["--against-gpu=MI300X", "--against-driver=535", "--against-driver=570"]
    assert statuses(site.doctor(*lock, *options, "--against-gpu=T4")) == {"MI300X": 1, "T4 on 535": 0, "T4 on 570": 0}
    assert "is for NVIDIA's cards" in site("doctor", *options).stderr


@pytest.mark.parametrize(
    "card, driver, nearest, words",
    [
        ("RTX 5090", "565.77", "570", "branches from 570 on"),
        ("B200", "535", "570", "branches from 570 on"),
        ("sm_120", "535", "570", "branches from 570 on"),
        ("V100", "590", "580.95.05", "branches up to 580"),
        ("sm_70", "900", "580", "branches up to 580"),
        ("K80", "495", "470", "branches up to 470"),
        ("Jetson Nano", "35.4", "R32.7.1", "(L4T) releases up to 32"),
        ("Jetson Thor", "L4T 36.4", "580.00", "(L4T) releases from 38 on"),
    ],
)
def test_the_driver_is_held_against_the_card(site, lock, card, driver, nearest, words):
    for target in [], lock:
        report = site.doctor(*target, "--against-gpu", card, "--against-driver", driver)
        (finding,) = [one for one in report["findings"] if "is served by" in str(one)]
        assert (report["status"], finding["id"], words in str(finding)) == (1, "driver-unsupported-gpu", True), finding
        assert report["frameworks"][0]["verdict"] in ("cpu", "fails")
    assert "is served by" not in site("doctor", *lock, "--against-gpu", card, "--against-driver", nearest).stdout


def test_advice_stops_at_the_last_driver_for_the_card(site, lock):
    def text(card):
        return site("doctor", *lock, "--against-gpu", card, "--against-driver=470").stdout

    assert "or later, but not beyond branch 580, which is the last for the V100" in text("V100")
    assert ("upgrade the driver" in text("T4"), "not beyond" in text("T4")) == (True, False)
    assert "upgrade the driver" not in text("K80")


def test_a_jetsons_driver_is_its_release_of_jetson_linux(site):
    lock = ["--lock", write(site.root / "pins.txt", "torch==2.11.0"), "--against-gpu"]
    for driver in "36.4.3", "540.4.0":
        text = site("doctor", *lock, "Orin", "--against-driver", driver).stdout
        assert ("supports CUDA 12.6" in text, "upgrade the driver" in text) == (True, False), text
    for driver in "535", "6.2":
        done = site("doctor", *lock, "Orin", "--against-driver", driver)
        assert (done.returncode, "/etc/nv_tegra_release" in done.stderr) == (2, True), done.stderr


SITE_CARD = '[[card]]\nsource = "our inventory"\n'


def test_a_site_adds_cards_and_replaces_them(site, lock):
    site.variables["GPUPREP_KNOWLEDGE"] = site.root / "data"
    rows = (
        f'{SITE_CARD}cpu = "aarch64"\nfirst_driver = 550\nnames = {{ "9.0" = "Acme Booster, H100" }}\n'
        f'{SITE_CARD}names = {{ gfx942 = "Acme Red" }}\n'
    )
    write(site.root / "data/cards.toml", rows)
    assert described(site, lock, ["booster", "NVIDIA H100 PCIe", "acme-red", "A100"]) == {
        "booster": ("Acme Booster", "9.0", "aarch64"),
        "NVIDIA H100 PCIe": ("H100", "9.0", "aarch64"),
        "acme-red": ("Acme Red", "gfx942", None),
        "A100": ("A100", "8.0", None),
    }
    assert "from 550 on" in site("doctor", *lock, "--against-gpu=booster", "--against-driver=535").stdout


@pytest.mark.parametrize(
    "row, words",
    [
        ('names = { "90" = "X1" }', "cards.toml:3: `names`: `90` is neither a compute capability"),
        ('names = { "9.0" = "NVIDIA" }', "cards.toml:3: `names`: `NVIDIA` names a maker"),
        ('cpu = "arm"\nnames = { "9.0" = "X1" }', "cards.toml:3: `cpu`: `arm` is not one of x86_64, aarch64"),
        ('first_driver = 570\nnames = { gfx942 = "X1" }', "cards.toml:3: `first_driver`: it is for NVIDIA's cards"),
        ('colour = "green"\nnames = { "9.0" = "X1" }', "colour"),
        ("", "cards.toml:1: `names`: it is required"),
    ],
)
def test_a_sites_bad_card_is_named(site, row, words):
    site.variables["GPUPREP_KNOWLEDGE"] = site.root / "data"
    write(site.root / "data/cards.toml", SITE_CARD + row)
    done = site("doctor", "--against-gpu=T4")
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr
