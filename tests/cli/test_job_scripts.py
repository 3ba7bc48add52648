"""What a batch script asks of Slurm, and the launchers in it. The lab has real Slurm, Lmod and Environment Modules."""

import pytest

from miniature.fixtures import COUNT
from miniature.layout import compiled, gpu_code, write
from sim.machine import A100, Machine

NODES = "NodeName=login\nNodeName=gpu[1-2] Gres=gpu:4\n"


@pytest.fixture
def cluster(site):
    site.machine = Machine([A100] * 4)
    site.variables["SLURM_CONF"] = write(site.root / "slurm.conf", NODES)
    write(site.root / "train.py", COUNT)
    return site


def examine(site, directives, *options, body="srun python train.py"):
    write(site.root / "job.sbatch", f"#!/bin/bash\n#SBATCH -J test\n{directives}\n{body}\n")
    return site.doctor(*(options or ["./job.sbatch"]), cwd=site.root)


@pytest.mark.parametrize(
    "directives, count",
    [
        ("#SBATCH --gres=gpu:2", 2),
        ("#SBATCH --gres gpu:a100:3,nvme:100  # Three", 3),
        ("#SBATCH -p short --gres=gpu", 1),
        ("#SBATCH -G2", 2),
        ("#SBATCH --gpus=a100:1", 1),
        ("#SBATCH --gpus-per-node=2\n\n# A comment\n#SBATCH --nodes=8", 2),
        ("#SBATCH --gpus-per-task=1", 4),
        ("#SBATCH --exclusive", 4),
        ("", 0),
        ("##SBATCH --gres=gpu:1", 0),
        ("#SBATCH --gres=gpu:0", 0),
        ("#SBATCH --gres=gpu:a100:0", 0),
        ("#SBATCH -G 0", 0),
        ("#SBATCH --gpus-per-node=0", 0),
        ("#SBATCH --comment=gpu:0,x", 0),
        ("#SBATCH -p gpu  # --gres=gpu:1", 0),
        ("echo Starting\n#SBATCH --gres=gpu:1", 0),
    ],
)
def test_the_job_gets_the_gpus_that_it_asks_for(cluster, directives, count):
    report = examine(cluster, directives)
    assert report["frameworks"][0]["gpu_count"] == count
    line = 3 if directives.endswith("0") else 2
    assert [one["message"] for one in report["findings"]] == [f"the job at job.sbatch:{line} asks for no GPU"] * (
        count == 0
    )


def test_sbatchs_own_options_and_variables_count(cluster):
    assert examine(cluster, "", "--", "sbatch", "--gres=gpu:3", "job.sbatch")["frameworks"][0]["gpu_count"] == 3
    cluster.variables["SBATCH_GRES"] = "gpu:2"
    assert examine(cluster, "#SBATCH --gres=gpu:1")["frameworks"][0]["gpu_count"] == 2


@pytest.mark.parametrize(
    "configuration, status",
    [
        (None, 3),
        (f"{NODES}JobSubmitPlugins=lua", 3),
        (f"{NODES}PartitionName=a OverSubscribe=EXCLUSIVE", 3),
        ("NodeName=gpu[1-2]", 0),
    ],
)
def test_no_request_is_an_error_only_where_slurm_is_known_to_withhold_gpus(cluster, configuration, status):
    cluster.variables["SLURM_CONF"] = write(cluster.root / "other.conf", configuration) if configuration else "/absent"
    report = examine(cluster, "")
    assert (report["status"], "asks for no GPU" in str(report["findings"])) == (status, status == 3)


def test_the_line_that_ends_the_directives_is_named(cluster):
    assert "takes line 3 for the first command" in str(examine(cluster, "time=1:00\n#SBATCH -G1")["findings"])


def test_each_job_that_a_script_submits_has_its_own_request(cluster):
    write(cluster.root / "gpu.sh", "#!/bin/bash\n#SBATCH -G1\npython train.py")
    write(cluster.root / "all.sh", "id=$(sbatch --parsable gpu.sh)\nsbatch -d afterok:$id job.sbatch")
    assert examine(cluster, "", "all.sh")["findings"][0]["id"] == "gpus-hidden"
    assert examine(cluster, "#SBATCH -G1", "all.sh")["status"] == 0


def test_a_framework_that_counts_by_nvml_gets_the_same_number(cluster):
    cluster.env.with_pytorch()
    report = examine(cluster, "#SBATCH -G3", body="python -c 'import torch'")
    assert [(one["name"], one["gpu_count"]) for one in report["frameworks"]] == [("pytorch", 3)]


def test_a_mask_may_leave_what_the_job_asks_for(cluster):
    report = examine(cluster, "#SBATCH --gres=gpu:2", body="export CUDA_VISIBLE_DEVICES=0,3\npython train.py")
    assert [(one["id"], one["severity"]) for one in report["findings"]] == [("gpu-outside-reservation", "error")]


def test_a_job_does_not_inherit_the_grant_under_which_a_report_was_saved(cluster):
    cluster.variables |= {"SLURM_JOB_ID": "7", "SLURM_JOB_GPUS": "0", "CUDA_VISIBLE_DEVICES": "0"}
    saved = write(cluster.root / "node.json", cluster("doctor", "--json").stdout)
    del (
        cluster.variables["SLURM_JOB_ID"],
        cluster.variables["SLURM_JOB_GPUS"],
        cluster.variables["CUDA_VISIBLE_DEVICES"],
    )
    for count in (1, 2):
        report = examine(cluster, f"#SBATCH --gres=gpu:{count}", "./job.sbatch", "--against", saved)
        assert (report["frameworks"][0]["gpu_count"], report["status"]) == (count, 0)


def test_on_a_login_node_the_build_is_checked(cluster):
    cluster.machine = Machine([], driver=None)
    report = examine(cluster, "#SBATCH -G1")
    assert (report["scope"], report["status"], "--against" in str(report["findings"])) == ("build-only", 0, True)
    assert examine(cluster, "")["status"] == 1
    cluster.env.wheel_file("libcufft.so.11").unlink()
    assert examine(cluster, "#SBATCH -G1")["findings"][0]["id"] == "library-missing"


@pytest.mark.parametrize(
    "directive, body, is_a_guess",
    [
        ("", 'cd "$SLURM_SUBMIT_DIR"\npython train.py --job $SLURM_JOB_ID', False),
        ("#SBATCH --chdir=env", "bin/python ../train.py", False),
        ("", "cd $SLURM_TMPDIR\npython train.py", True),
        ("", "CUDA_VISIBLE_DEVICES=$SLURM_LOCALID python train.py", True),
        ("", 'cd "$(dirname "$0")"\npython train.py', True),
        ("#SBATCH --export=NONE", "python train.py", True),
    ],
)
def test_slurms_own_variables_are_known_only_in_part(cluster, directive, body, is_a_guess):
    assert examine(cluster, f"#SBATCH -G1\n{directive}", body=body)["guess"] == is_a_guess


@pytest.mark.parametrize(
    "launcher",
    [
        "srun",
        "srun -n 4 -p test --gres gpu:1 -u",
        "mpirun -np 2 --mca btl self,vader -x PATH",
        "nsys profile -o report",
        "srun -G1 bash -c",
    ],
)
def test_a_native_program_is_found_behind_its_launcher(cluster, launcher):
    del cluster.variables["SLURM_CONF"]
    write(cluster.root / "solver", compiled(gpu_code("sm_90") + "int main(){}"), 0o755)
    assert cluster.ids("--", *launcher.split(), "./solver", cwd=cluster.root) == ["gpu-arch-unsupported"]


def test_a_container_in_a_job_is_pointed_to_its_image(cluster):
    report = examine(cluster, "#SBATCH -G1", body="srun apptainer exec --nv work.sif python train.py")
    assert (report["status"], "--image work.sif" in report["findings"][0]["help"][0]) == (3, True)


@pytest.mark.parametrize("node, ids", [("gpu1", ["gpu-outside-reservation"]), ("login", [])])
def test_doctor_in_a_job_that_was_granted_no_gpu(cluster, node, ids):
    cluster.variables |= {"SLURM_JOB_ID": "7", "SLURMD_NODENAME": node, "SLURM_JOB_NODELIST": node}
    assert cluster.ids() == ids
