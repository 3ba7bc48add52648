"""--devices, --per-rank and --tf-config. The stand-in driver, asked by the command itself, judges each mask."""

import json
import sys

import pytest

from contention.evidence import WITNESS, Evidence
from miniature.layout import write
from sim.machine import A100, GIB, H100, MIB, NO_PERMISSION, T4, Machine, MigInstance

FOUR = Machine([A100] * 4)
MIXED = Machine([T4, A100, H100, A100])
FENCED = A100.but(nvml_only=True, errors={"handle": NO_PERMISSION})  # As another job's GPU is under a cgroup.
SPLIT = A100.but(mig=[MigInstance()] * 2)
STEP = "SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_NODEID=1 SLURM_STEP_NODELIST=n[09-10] SLURM_STEP_TASKS_PER_NODE=3,2"


def environment(machine, variables):
    return machine.environment() | dict(entry.split("=", 1) for entry in variables.split())


class Seen(Evidence):
    """What a command under `gpuprep run` finds."""

    def __init__(self, gpuprep, machine, options, variables=""):
        command = ["--no-check", "--", sys.executable, "-S", WITNESS]
        done = gpuprep("run", *options.split(), *command, env=environment(machine, variables))
        assert done.returncode == 0, done.stderr
        super().__init__(done.stdout, machine)
        self.said = done.stderr


@pytest.mark.parametrize(
    "machine, variables, devices, plain",
    [
        (FOUR, "", "2,0", True),
        (FOUR, "CUDA_VISIBLE_DEVICES=3,1", "1", True),
        (FOUR, f"CUDA_VISIBLE_DEVICES={FOUR.gpus[3].uuid},{FOUR.gpus[1].uuid}", "3", True),
        (FOUR, "CUDA_MPS_PIPE_DIRECTORY=/mps", "1", False),
        (MIXED, "", "0,2", True),
        (MIXED, "CUDA_VISIBLE_DEVICES=0,3", "2,0", True),  # Fastest first, those are the H100 and the T4.
        (MIXED, "CUDA_VISIBLE_DEVICES=0,3 CUDA_DEVICE_ORDER=PCI_BUS_ID", "3", True),
        (MIXED, "CUDA_DEVICE_ORDER=FASTEST_FIRST", "0", True),
        (Machine([FENCED, FENCED, A100, A100]), "CUDA_VISIBLE_DEVICES=0,1", "3", False),
        (Machine([T4.but(nvml_only=True), A100, H100]), "", "1", False),
        (Machine([T4.but(nvml_only=True), A100, H100]), "CUDA_VISIBLE_DEVICES=1", "1", False),
        (Machine([A100.but(bus_id="0000:90:00.0"), A100.but(bus_id="0000:10:00.0")]), "", "0", False),
        (Machine([SPLIT, A100]), "", "0:1,1", False),
        (Machine([SPLIT, A100], driver_version="535.183.01"), "", "0:1", False),
        (Machine([SPLIT, A100], driver_version="535.183.01"), "", "1", False),
    ],
)
def test_the_mask_means_to_cuda_what_the_numbers_mean_to_list(gpuprep, machine, variables, devices, plain):
    seen = Seen(gpuprep, machine, f"--devices {devices}", variables)
    assert seen.cards == devices
    assert (seen.mask == devices) == plain


def test_uuids_their_starts_and_whole_mig_cards_name_devices(gpuprep):
    assert Seen(gpuprep, FOUR, f"--devices {FOUR.gpus[2].uuid},{FOUR.gpus[1].uuid[:9].upper()}").cards == "2,1"
    assert Seen(gpuprep, Machine([A100, SPLIT]), "--devices 1").cards == "1:0,1:1"
    old = Seen(gpuprep, Machine([A100, SPLIT], driver_version="535.183.01"), "--devices 1")
    assert old.cards == "1:0" and "one MIG instance at a time" in old.said


def test_a_plain_run_leaves_the_mask_alone(gpuprep):
    assert Seen(gpuprep, MIXED, "").mask is None
    seen = Seen(gpuprep, MIXED, "", "CUDA_VISIBLE_DEVICES=1,0")
    assert seen.mask == "1,0" and "CUDA_DEVICE_ORDER" not in seen.variables


@pytest.mark.parametrize(
    "options, variables, cause",
    [
        ("--devices 0", "CUDA_VISIBLE_DEVICES=2,3", "GPU 0 is outside the grant; this process is granted GPUs 2 and 3"),
        ("--devices 0", "CUDA_VISIBLE_DEVICES=", "outside the grant"),
        ("--devices 0", f"{STEP} SLURM_LOCALID=0 SLURM_JOB_GPUS=0,1", "outside the grant"),
        ("--devices 0", "SLURM_JOB_ID=7 SLURM_JOB_GPUS=2,3", "outside the grant"),
        ("--devices 4", "", "there is no GPU 4"),
        ("--devices 1:0", "", "there is no GPU 1:0"),
        (f"--devices 1,{FOUR.gpus[1].uuid}", "", "names GPU 1 twice"),
        ("--devices 0,,1", "", "`` is neither"),
        ("--devices -1", "", "`-1` is neither"),
        ("--devices 0 --backend cpu", "", "does not go with --devices"),
        ("--rank 4/4", "", "`4/4` is not I/N"),
        ("--rank 1", "", "`1` is not I/N"),
        ("--per-rank", "LOCAL_RANK=0 LOCAL_WORLD_SIZE=4", "`gpuprep run -n 4 -- torchrun"),
        ("--tf-config", "", "start it with `srun`"),
        ("--tf-config=0", "", "not a port"),
        ("--tf-config=65533", f"{STEP} SLURM_LOCALID=0", "5 workers need more ports"),
        ("-n 0", "", "neither a count"),
        ("-n 1 --per-rank", "", "can deadlock"),
        ("-n 1 --backend cpu", "", "does not go with -n"),
        ("--memory 8", "", "not a size"),
        ("--memory 0G", "", "less than 1 MiB"),
        ("--memory 101%", "", "not a percentage"),
        ("--memory nan%", "", "not a percentage"),
        ("--wait", "", "needs -n or --memory"),
        ("-n 1 --wait=soon", "", "not a duration"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(gpuprep, options, variables, cause):
    done = gpuprep("run", *options.split(), "--", "echo", "started", env=environment(FOUR, variables))
    assert (done.returncode, done.stdout) == (125, "")
    assert cause in done.stderr


@pytest.mark.parametrize(
    "ranks, cards, share",
    [
        (1, ["0,1,2,3"], None),
        (2, ["0,1", "2,3"], None),
        (3, ["0", "1", "2"], None),
        (6, ["0", "1", "2", "3", "0", "1"], 18 * GIB),
    ],
)
def test_ranks_get_blocks_or_shares(gpuprep, ranks, cards, share):
    seen = [Seen(gpuprep, FOUR, f"--rank {rank}/{ranks}") for rank in range(ranks)]
    assert [one.cards for one in seen] == cards
    assert all(one.shares == ([share] if share else []) for one in seen)
    assert ("leaves 1 unused" in seen[0].said) == (ranks == 3)


def test_ranks_split_only_what_was_granted_and_chosen(gpuprep):
    assert Seen(gpuprep, FOUR, "--rank 1/2", "CUDA_VISIBLE_DEVICES=3,1").cards == "1"
    assert Seen(gpuprep, FOUR, "--rank 1/2 --devices 0,2").cards == "2"
    assert Seen(gpuprep, FOUR, "--rank 0/2", "SLURM_JOB_ID=7 SLURM_JOB_GPUS=2,3").cards == "2"
    assert Seen(gpuprep, FOUR, "--rank 1/2", "CUDA_VISIBLE_DEVICES=").cards == ""


@pytest.mark.parametrize(
    "config, managed",
    [
        ("GresTypes=gpu\nNodeName=n[01-04] CPUs=8 Gres=gpu:4", True),
        ('nodename=n01,n02 \\\n  gres="mps:400,gpu:a100:4"  # The new ones.', True),
        ("NodeName=DEFAULT Gres=gpu:4\nNodeName=DEFAULT CPUs=8\nNodeName=n02", True),
        ("ClusterName=lab\nInclude %c-nodes.conf", True),
        ("NodeName=n[01-04] CPUs=8", False),
        ("NodeName=n02 CPUs=8  # Gres=gpu:4", False),
        ("GresTypes=gpu\nNodeName=n01 Gres=gpu:4\nNodeName=n02", False),
        ("NodeName=DEFAULT Gres=gpu:4\nNodeName=n02 Gres=bandwidth:4G", False),
        ("Include slurm.conf", False),
        (None, False),
    ],
)
def test_a_job_without_a_grant_loses_only_gpus_that_slurm_manages(gpuprep, tmp_path, config, managed):
    write(tmp_path / "lab-nodes.conf", "NodeName=n02 Gres=gpu:4\n")
    if config is not None:
        write(tmp_path / "slurm.conf", config + "\n")
    job = f"SLURM_JOB_ID=7 SLURM_JOB_NODELIST=n02 SLURMD_NODENAME=n02 SLURM_CONF={tmp_path}/slurm.conf"
    assert Seen(gpuprep, FOUR, "", job).cards == ("" if managed else "0,1,2,3")
    chosen = gpuprep("run", "--no-check", "--devices", "1", "--", "true", env=environment(FOUR, job))
    assert (chosen.returncode, "outside the grant" in chosen.stderr) == ((125, True) if managed else (0, False))


def test_a_shell_that_ssh_added_to_a_job_keeps_what_the_driver_shows(gpuprep):
    machine = Machine([FENCED, A100])
    for options in ("", "--devices 1"):
        assert Seen(gpuprep, machine, options, "SLURM_JOB_ID=7 SLURM_CONF=/etc/slurm.conf").cards == "1"


@pytest.mark.parametrize(
    "job, mask, advice",
    [
        ("PBS_JOBID=7.pbs", "", "qsub"),
        ("LSB_JOBID=7", "", "bsub"),
        ("_CONDOR_SCRATCH_DIR=/x", "10000", "request_gpus"),
        ("FLUX_JOB_ID=f7", "-1", "flux run"),
    ],
)
def test_a_job_with_its_schedulers_mask_for_no_gpu_runs_on_the_cpu(gpuprep, job, mask, advice):
    env = environment(FOUR, f"{job} CUDA_VISIBLE_DEVICES={mask}")
    (finding,) = (one for one in gpuprep.json("doctor", env=env)["findings"] if one["severity"] == "error")
    assert finding["id"] == "gpus-hidden" and advice in finding["help"][0] and "unset" not in str(finding)
    done = gpuprep("run", "--", "echo", "started", env=env)
    assert (done.stdout, done.stderr) == ("started\n", "gpuprep: this job was granted no GPU; running on the CPU\n")


def test_that_mask_is_a_mistake_outside_a_job(gpuprep):
    assert gpuprep("run", "--", "true", env=environment(FOUR, "CUDA_VISIBLE_DEVICES=10000")).returncode == 125


def test_srun_on_a_cray_gives_a_lone_task_every_gpu(gpuprep):
    step = STEP.replace("3,2", "1,1") + " SLURM_LOCALID=0 SLURM_STEP_GPUS=0,1,2,3 PALS_LOCAL_RANKID=0 PALS_APID=7.0"
    seen = Seen(gpuprep, FOUR, "--tf-config", step)
    assert seen.cards == "0,1,2,3" and "TF_CONFIG" in seen.variables


@pytest.mark.parametrize("mask, ranks, cards", [("2", 6, "2"), ("2,3", 4, "3"), ("0,1,2,3", 2, "2,3")])
def test_a_jsrun_rank_is_not_capped_for_ranks_of_other_resource_sets(gpuprep, mask, ranks, cards):
    variables = f"JSM_NAMESPACE_LOCAL_RANK=1 JSM_NAMESPACE_LOCAL_SIZE={ranks} CUDA_VISIBLE_DEVICES={mask}"
    seen = Seen(gpuprep, FOUR, "--per-rank", variables)
    assert (seen.cards, seen.shares) == (cards, [])


@pytest.mark.parametrize(
    "options, command, warns",
    [
        ("--devices 0", "torchrun --nproc-per-node 4 train.py", True),
        ("--devices 0,1", "env A=b python3 -m torch.distributed.run --nproc_per_node=3 train.py", True),
        ("", "torchrun --nproc-per-node 4 train.py", False),
        ("--devices 0", "torchrun --nproc-per-node gpu train.py", False),
        ("--devices 0", "torchrun train.py --nproc-per-node 4", False),
    ],
)
def test_more_workers_than_gpus_get_a_warning(gpuprep, tmp_path, options, command, warns):
    write(tmp_path / "torchrun", "#!/bin/sh\n", 0o755)
    env = environment(FOUR, f"PATH={tmp_path}:/usr/bin:/bin")
    done = gpuprep("run", "--dry-run", *options.split(), "--", *command.split(), env=env)
    assert (done.returncode, "warning: torchrun is to start" in done.stderr) == (0, warns)


@pytest.mark.parametrize("options, ids", [("--rank 1/2", "0,1"), ("--rank 5/8", "0"), ("--devices 1", None)])
def test_jax_is_told_that_all_of_a_ranks_gpus_are_its_own(gpuprep, options, ids):
    done = gpuprep("run", *options.split(), "--", "printenv", "JAX_LOCAL_DEVICE_IDS", env=environment(FOUR, ""))
    assert (done.stdout.strip() or None) == ids


def test_a_launchers_rank_is_not_split_twice(gpuprep):
    twice = f"--per-rank --no-check -- {gpuprep.path} run --per-rank"
    assert Seen(gpuprep, FOUR, twice, "MPI_LOCALRANKID=1 MPI_LOCALNRANKS=2").cards == "2,3"
    assert Seen(gpuprep, FOUR, twice, "MPI_LOCALRANKID=5 MPI_LOCALNRANKS=8").shares == [18 * GIB]


def test_a_rank_may_have_a_pool_of_its_own(gpuprep):
    assert Seen(gpuprep, FOUR, f"--rank 1/2 --no-check -- sh -c $*;true sh {gpuprep.path} run --rank 0/2").cards == "2"
    pool = Seen(gpuprep, FOUR, f"--rank 0/8 --no-check -- {gpuprep.path} run --rank 1/2")
    assert pool.shares == [int(18 * 1024 * 0.45) * MIB]


def test_without_a_launcher_or_its_count_it_says_what_it_assumed(gpuprep):
    alone = Seen(gpuprep, FOUR, "--per-rank")
    assert alone.cards == "0,1,2,3" and "the only rank" in alone.said
    assert "Flux does not say" in Seen(gpuprep, FOUR, "--per-rank", "FLUX_TASK_LOCAL_ID=0").said
    assert Seen(gpuprep, FOUR, "--per-rank", "FLUX_TASK_LOCAL_ID=5").cards == "1"


@pytest.mark.parametrize("backend, cards", [("auto", "3"), ("cpu", "")])
def test_tf_config_names_every_task_of_the_step(gpuprep, backend, cards):
    variables = f"{STEP} SLURM_LOCALID=1 CUDA_VISIBLE_DEVICES=2,3"
    seen = Seen(gpuprep, FOUR, f"--tf-config=2000 --backend {backend}", variables)
    assert seen.cards == cards
    assert json.loads(seen.variables["TF_CONFIG"]) == {
        "cluster": {"worker": ["n09:2000", "n09:2001", "n09:2002", "n10:2003", "n10:2004"]},
        "task": {"type": "worker", "index": 4},
    }
