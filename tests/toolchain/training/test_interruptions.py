import signal
import subprocess

import pytest
import torch

from edgegastro import InputError
from edgegastro.models.bundle import open_bundle
from edgegastro.training import train
from edgegastro.training.data.batches import EpochShuffle
from edgegastro.training.processes import make_trainer
from tests.support.commands import COMMAND
from tests.support.recipes import variation


def slurm_job(monkeypatch, tasks, task=0):
    values = {"NTASKS": tasks, "NTASKS_PER_NODE": tasks, "PROCID": task, "LOCALID": task}
    for name, value in (values | {"NODEID": 0, "JOB_NAME": "train"}).items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))


def signal_at(step, number):
    return lambda done, _total: done == step and signal.raise_signal(number)


@pytest.mark.parametrize(("tasks", "is_started_by_slurm"), [(1, False), (2, True)])
def test_a_slurm_job_gets_a_process_for_each_device(monkeypatch, tasks, is_started_by_slurm):
    slurm_job(monkeypatch, tasks)
    trainer = make_trainer(1, devices=2, nodes=1)
    assert trainer.world_size == 2
    assert trainer.strategy.cluster_environment.creates_processes_externally == is_started_by_slurm


@pytest.mark.parametrize(("task", "devices"), [(0, 2), (1, 1)])
def test_a_slurm_job_with_another_number_of_tasks_is_refused(monkeypatch, task, devices):
    slurm_job(monkeypatch, 3, task)
    with pytest.raises(InputError, match="the job has 3 tasks"):
        make_trainer(1, devices, nodes=1)


def test_a_signal_leaves_a_model_and_says_so(tiny, caplog):
    recipe, handler = variation(tiny, epochs=3, validate_every=1), signal.getsignal(signal.SIGINT)
    for step, number, message, epoch in [
        (2, signal.SIGTERM, "SIGTERM stopped training in epoch 1 of 3. run holds the latest", None),
        (5, signal.SIGINT, "SIGINT stopped training in epoch 2 of 3. run holds the model", 1),
    ]:
        with pytest.raises(SystemExit) as stop:
            train(recipe, tiny / "set", "run", progress=signal_at(step, number))
        assert stop.value.code == 128 + number and message in caplog.text
        assert open_bundle("run").manifest.provenance["validation"].get("epoch") == epoch
    assert signal.getsignal(signal.SIGINT) is handler


def test_a_signal_after_the_last_step_is_not_swallowed(tiny):
    def signal_at_the_end(_row):
        signal.raise_signal(signal.SIGTERM)

    with pytest.raises(SystemExit) as stop:
        train(variation(tiny, epochs=1), tiny / "set", "run", report=signal_at_the_end)
    assert stop.value.code == 143
    resumed = train(variation(tiny, epochs=1, name="'renamed'"), tiny / "set", "run").manifest
    assert (resumed.name, resumed.provenance["validation"]["epoch"]) == ("renamed", 1)


@pytest.mark.parametrize(("first", "second"), [(1, 2), (2, 1)])
def test_resuming_with_other_devices_keeps_to_the_schedule(tiny, monkeypatch, first, second):
    def as_one_of(processes):
        def shuffle(length, seed, *_):
            return EpochShuffle(length, seed, 0, processes)

        monkeypatch.setattr("edgegastro.training.trainer.EpochShuffle", shuffle)
        return 4 // processes

    recipe, seen = variation(tiny, epochs=3, batch_size=10), []
    with pytest.raises(SystemExit):
        train(recipe, tiny / "set", "run", progress=signal_at(as_one_of(first), signal.SIGTERM))
    steps = as_one_of(second)
    train(recipe, tiny / "set", "run", progress=lambda *place: seen.append(place))
    assert seen == [(done + 1, 3 * steps) for done in range(steps, 3 * steps)]
    groups = torch.load("run/last.ckpt")["optimizer_states"][0]["param_groups"]
    assert [group["lr"] for group in groups] == pytest.approx([0] * len(groups))


@pytest.mark.slow
def test_two_processes_of_a_one_task_slurm_job_stop_together(tiny, monkeypatch):
    slurm_job(monkeypatch, 1)
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    recipe = variation(tiny, epochs=500, validate_every=500)
    arguments = ["train", recipe, "--data", str(tiny / "set"), "--out", "run", "--devices", "2"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, *arguments], **pipes) as process:
        assert process.stdout.readline().startswith("epoch 1,")

        process.terminate()
        errors = process.communicate(timeout=300)[1]
    assert process.returncode == 143 and errors.count("SIGTERM stopped training") == 1
    assert open_bundle("run").is_run and "Traceback" not in errors
