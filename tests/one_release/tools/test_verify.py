"""``doctor --verify`` passes where tfcompat is right, and each check fails where it is not."""

import functools
import json
import os
import time

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.one_release.devices.test_cluster import has_workers, in_cluster
from tests.support.cluster import TWO, config
from tests.support.marks import newest_line, only_on, outside_ci
from tests.support.tpu import chip
from tfcompat._platform.tf import has
from tfcompat._tools import children, cli
from tfcompat._tools.doctor import guarantees, hardware, reporting, verification, verifier

pytestmark = only_on("1.13")


def test_the_command_passes_and_contacts_nothing(monkeypatch, capsys):
    monkeypatch.setenv("TPU_NAME", "grpc://127.0.0.1:1")
    monkeypatch.setenv("TF_CONFIG", config({"worker": TWO}))
    monkeypatch.setenv("TFCOMPAT_REPLICAS", "2")
    monkeypatch.setattr(cli.signal, "signal", lambda *_: None)
    status = cli.main(["doctor", "--verify", "--json"])
    found = json.loads(capsys.readouterr().out)
    statuses = {name: check["status"] for name, check in found["checks"].items()}
    assert (status, statuses) == (0, dict.fromkeys(verification.CHECKS, "ok")), found
    assert (found["tensorflow"], found["devices"]) == (has.tensorflow, "2 CPU devices")
    assert len(found["left_out"]) == 2


def replicas_of(model):
    return tf.distribute.get_strategy().num_replicas_in_sync


def shuffles(fit, model, x, y, **options):
    return fit(model, x, y, **{**options, "shuffle": True})


def drops_the_short_batch(fit, model, x, y, **options):
    rows = len(x) - len(x) % options["batch_size"] * (replicas_of(model) > 1)
    return fit(model, x[:rows], y[:rows], **options)


def takes_the_loss_of_shards(fit, model, x, y, **options):
    if replicas_of(model) > 1:
        model.compile(model.optimizer, lambda y, p: guarantees._dice(y[::2], p[::2]))
    return fit(model, x, y, **options)


def adds_noise(fit, model, x, y, **options):
    return fit(model, x + np.random.RandomState().normal(0, 1e-5, x.shape), y, **options)


def takes_its_time(fit, *args, **options):
    started = time.perf_counter()
    history = fit(*args, **options)
    time.sleep(min(1.5, 30 * (time.perf_counter() - started)))
    return history


def forgets_the_optimizer(load, model, path):
    return load(model, path, restore_optimizer=False)


def leaves_portable_mode_off(set_deterministic, seed, portable):
    return set_deterministic(seed)


FAULTS = {
    "fit": ("fit_dataset", shuffles),
    "short_batch": ("fit_dataset", drops_the_short_batch),
    "coupled_loss": ("fit_dataset", takes_the_loss_of_shards),
    "seed": ("fit_dataset", adds_noise),
    "portable": ("set_deterministic", leaves_portable_mode_off),
    "checkpoint": ("load_checkpoint", forgets_the_optimizer),
    "speed": ("fit_dataset", takes_its_time),
}


def verdict_with_a_fault(check, folder):
    name, fault = FAULTS[check]
    setattr(tfcompat, name, functools.partial(fault, getattr(tfcompat, name)))
    os.environ["TFCOMPAT_REPLICAS"] = "2" if check in ("short_batch", "coupled_loss") else "1"
    return guarantees.Trials(hardware.choose(False), folder).run(check)


@newest_line
@pytest.mark.parametrize("check", verification.CHECKS)
def test_each_check_can_fail(fresh, tmp_path, check):
    verdict = fresh(verdict_with_a_fault, check, str(tmp_path))
    assert verdict.status == "failed" and verdict.value > verdict.limit


def statuses(folder, *options):
    verifier.main(folder, *options)
    with open(os.path.join(folder, children.RESULT)) as file:
        found = verification.judged(reporting.facts_of(children.Outcome(file.read(), None, 0)))
    del found.verdicts["speed"]  # The other processes share our cores.
    failed = {name: each for name, each in found.verdicts.items() if each.status != "ok"}
    return found.facts["devices"], failed


def on_the_tpu(folder):
    os.environ["TFCOMPAT_DEVICE"] = "tpu"
    with chip.remote(cores=2):
        return statuses(folder)


@newest_line
@outside_ci
def test_on_a_tpu(fresh, tmp_path):
    devices, others = fresh(on_the_tpu, str(tmp_path))
    skipped = [] if has.keras_knows_strategies else ["portable", "checkpoint"]
    assert {name: each.status for name, each in others.items()} == dict.fromkeys(skipped, "skipped")
    assert devices == "2 TPU cores"


def as_a_worker(folder, number):
    (folder / str(number)).mkdir()
    return statuses(str(folder / str(number)), "cluster")


@newest_line
@has_workers
@outside_ci
def test_in_a_cluster(fresh, tmp_path):
    found = fresh(in_cluster, functools.partial(as_a_worker, tmp_path))
    assert found == [("2 cluster replicas", {})] * 2
