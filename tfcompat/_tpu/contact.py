"""First contact with a TPU's host. TensorFlow itself would wait for ever."""

from __future__ import annotations

import socket
import time

from tfcompat._errors import TpuError

# The HTTP/2 greeting and an empty SETTINGS frame, which any gRPC server answers.
_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\x00\x00\x00\x04\x00\x00\x00\x00\x00"


def require_answer(endpoints: list[tuple[str, int]], timeout: float) -> None:
    """Raise unless every host answers, all within ``timeout`` seconds."""
    deadline = time.monotonic() + timeout
    for host, port in endpoints:
        remaining = max(deadline - time.monotonic(), 0.001)
        try:
            with socket.create_connection((host.strip("[]"), port), remaining) as connection:
                connection.sendall(_GREETING)
                connection.settimeout(max(deadline - time.monotonic(), 0.001))
                if not connection.recv(1):
                    raise ConnectionResetError("the connection was closed")
        except socket.timeout as error:
            raise TpuError(
                f"The TPU at {host}:{port} did not answer within {timeout:g} s. Check that it is "
                "running and that no firewall is in the way, or raise timeout."
            ) from error
        except OSError as error:
            raise TpuError(
                f"Nobody answers at {host}:{port} ({error}). Check the address, and that the TPU "
                "is running."
            ) from error
