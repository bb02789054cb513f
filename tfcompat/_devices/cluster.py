"""Read ``TF_CONFIG``, whose faults TensorFlow meets with a ``KeyError`` or a hang."""

from __future__ import annotations

import json
import os
from typing import Any

from tfcompat._common.checks import is_integer
from tfcompat._errors import InputError, UnsupportedError

_EXAMPLE = '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}'


def trains_with_others() -> bool:
    """Whether ``TF_CONFIG`` makes this process one of several workers."""
    try:
        config = json.loads(os.environ.get("TF_CONFIG", "").strip() or "{}")
    except ValueError as error:
        raise _malformed(f"is not a cluster's JSON ({error})") from error
    cluster = config.get("cluster", {}) if isinstance(config, dict) else None
    if not isinstance(cluster, dict) or not all(isinstance(v, list) for v in cluster.values()):
        raise _malformed('is not a cluster\'s JSON: "cluster" must map jobs to lists of addresses')
    if _role() == "ps":
        raise _parameter_servers()
    if sum(len(hosts) for job, hosts in cluster.items() if job not in ("ps", "evaluator")) < 2:
        return False
    _check_cluster(cluster)
    return _own_job(cluster, config.get("task")) != "evaluator"


def require_trainer(action: str) -> None:
    """A cluster runs one script on all tasks, but only its workers may train and write."""
    role = _role()
    if role == "ps":
        raise _parameter_servers()
    if role == "evaluator":
        raise UnsupportedError(
            f"TF_CONFIG makes this process the evaluator, which must not {action}: it would do so "
            "apart from the workers. In this role, call load_checkpoint and evaluate_dataset; or "
            "remove TF_CONFIG from os.environ to work alone, with files of your own."
        )


def _role() -> object:
    # A faulty ``TF_CONFIG`` has none. It is refused only where it chooses the devices.
    try:
        return json.loads(os.environ["TF_CONFIG"])["task"]["type"]
    except (KeyError, TypeError, ValueError):
        return None


def _parameter_servers() -> UnsupportedError:
    return UnsupportedError(
        'TF_CONFIG has parameter servers ("ps"), but tfcompat\'s workers keep the variables '
        "themselves. Remove that job."
    )


def _check_cluster(cluster: dict[str, list[Any]]) -> None:
    if cluster.get("ps"):
        raise _parameter_servers()
    unknown = sorted(set(cluster) - {"chief", "worker", "evaluator", "ps"})
    if unknown:
        raise _malformed(f'has the job {unknown[0]!r}, where "chief" or "worker" is expected')
    if len(cluster.get("chief", ())) > 1:
        raise _malformed("has more than one chief")
    addresses = [address for hosts in cluster.values() for address in hosts]
    for address in addresses:
        host, _, port = str(address).rpartition(":")
        if not host or set(host) & set("/ ") or not port.isdecimal() or not 0 < int(port) < 65536:
            raise _malformed(f"has the address {address!r}, which is not host:port")
        if addresses.count(address) > 1:
            raise _malformed(f"lists {address} twice")


def _own_job(cluster: dict[str, list[Any]], task: object) -> str:
    if not (isinstance(task, dict) and isinstance(task.get("type"), str) and "index" in task):
        raise _malformed('does not say which "task" this process is')
    job, index = task["type"], task["index"]
    index = int(index) if isinstance(index, str) and index.isdecimal() else index
    if job != "evaluator" and not (is_integer(index) and 0 <= index < len(cluster.get(job, ()))):
        raise _malformed(f"names the task {job} {index!r}, which its cluster does not have")
    return job


def _malformed(problem: str) -> InputError:
    return InputError(f"TF_CONFIG {problem}. Unset it, or write it as in {_EXAMPLE}.")
