"""First contact with a TPU's host. TensorFlow itself would wait for ever."""

from __future__ import annotations

import functools
import re
import socket
import threading
import time
from typing import Any, Callable, TypeVar

from tfcompat._devices.tpu.discovery import endpoints
from tfcompat._errors import TpuError
from tfcompat._platform.capabilities import capabilities
from tfcompat._platform.versions import same_line

Result = TypeVar("Result")

# The HTTP/2 greeting and an empty SETTINGS frame, which any gRPC server answers.
_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\x00\x00\x00\x04\x00\x00\x00\x00\x00"
# A CreateSessionRequest with graph_def.versions.min_consumer = 2**31 - 1. No worker can serve it,
# and each names its own release when it refuses.
_FUTURE_GRAPH = b"\x0a\x08\x22\x06\x10\xff\xff\xff\xff\x07"


class TimeBudget:
    """The seconds left for waiting on others. Our own work, such as an import, takes none."""

    def __init__(self, timeout: float) -> None:
        self.timeout = self.left = timeout

    def wait_for(self, ask: Callable[[], Result], who: str) -> Result:
        """Call ``ask``, and give up on it when the time is spent."""
        outcome: dict[str, Any] = {}

        def ask_and_keep_outcome() -> None:
            try:
                outcome["result"] = ask()
            except BaseException as error:
                outcome["error"] = error

        thread, started = (
            threading.Thread(target=ask_and_keep_outcome, daemon=True),
            time.monotonic(),
        )
        thread.start()
        thread.join(self.left)
        self.left = max(self.left - (time.monotonic() - started), 0.001)
        if "error" in outcome:
            raise outcome["error"]
        if not outcome:
            raise TpuError(
                f"{who} did not answer within {self.timeout:g} s. Check that it is running and "
                "that no firewall is in the way, or raise timeout."
            )
        return outcome["result"]


def require_answer(address: str, budget: TimeBudget) -> None:
    """Raise unless a gRPC server answers on every host."""
    for host, port in endpoints(address):
        try:
            budget.wait_for(
                functools.partial(_greet, host, port, budget.left), f"The TPU at {host}:{port}"
            )
        except OSError as error:
            raise TpuError(
                f"Nobody answers at {host}:{port} ({error}). Check the address, and that the TPU "
                "is running."
            ) from error


def _greet(host: str, port: int, seconds: float) -> None:
    with socket.create_connection((host.strip("[]"), port), seconds + 1) as connection:
        connection.sendall(_GREETING)
        if not connection.recv(1):
            raise ConnectionResetError("the connection was closed")


def require_same_release(address: str, budget: TimeBudget) -> None:
    """Raise if the first host says that it runs another release than we do."""
    import grpc  # TensorFlow depends on it.

    ours, (host, port) = capabilities().tensorflow, endpoints(address)[0]

    def ask() -> Any:
        with grpc.insecure_channel(f"{host}:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
            create_session = channel.unary_unary("/tensorflow.MasterService/CreateSession")
            return create_session.future(_FUTURE_GRAPH, timeout=budget.left + 1).exception()

    refusal = budget.wait_for(ask, f"The TPU at {host}:{port}")
    theirs = re.search(r"for TensorFlow (\d+\.\d+\.\d+)", str(refusal))
    if theirs and not same_line(theirs.group(1), ours):
        raise TpuError(
            f"The TPU at {host}:{port} runs TensorFlow {theirs.group(1)}, but this process runs "
            f"{ours}. Install tensorflow=={theirs.group(1)}, or give the TPU the runtime version "
            f"{ours}."
        )
