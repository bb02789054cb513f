"""Refuses every connection but loopback. Child interpreters load it through PYTHONPATH.

If ``TFCOMPAT_TEST_COVERAGE`` names a folder, each process also leaves its coverage data there.
"""

import atexit
import importlib.util
import ipaddress
import os
import socket
import sys
from pathlib import Path


class NetworkRefused(BaseException):
    """Not an Exception, so that no library's retry or fallback hides it."""


def require_loopback(host):
    host = host.decode() if isinstance(host, bytes) else host
    try:
        allowed = host in (None, "localhost") or ipaddress.ip_address(host).is_loopback
    except ValueError:
        allowed = False
    if not allowed:
        raise NetworkRefused(f"The tests may talk to loopback only, not to {host}.")


def _guard_connect(connect):
    def guarded(self, address):
        if self.family != socket.AF_UNIX:
            require_loopback(address[0])
        return connect(self, address)

    return guarded


def _guard_lookup(lookup):
    def guarded(host, *args, **kwargs):
        require_loopback(host)
        return lookup(host, *args, **kwargs)

    return guarded


socket.socket.connect = _guard_connect(socket.socket.connect)
socket.socket.connect_ex = _guard_connect(socket.socket.connect_ex)
socket.getaddrinfo = _guard_lookup(socket.getaddrinfo)
socket.gethostbyname = _guard_lookup(socket.gethostbyname)
# TensorFlow's gs:// client is C++, beyond the above; this keeps it off the metadata service.
os.environ["NO_GCE_CHECK"] = "true"


def save_coverage():
    """Call it in a process that is going to be killed."""
    running = "coverage" in sys.modules and sys.modules["coverage"].Coverage.current()
    if running:
        running.save()


def _measure_coverage(folder):
    if sys.version_info >= (3, 12):
        os.environ.setdefault("COVERAGE_CORE", "sysmon")
    import coverage

    if coverage.Coverage.current():  # This file has been loaded under its other name.
        return
    homes = [Path(__file__).resolve().parents[3], "*/site-packages", "*/tfcompat-????????"]
    measurement = coverage.Coverage(
        data_file=os.path.join(folder, ".coverage"),
        data_suffix=True,
        config_file=False,
        include=[f"{home}/tfcompat/*" for home in homes],
    )
    measurement.set_option("run:disable_warnings", ["no-data-collected"])
    measurement.start()
    exit_at_once = os._exit

    def save_and_exit(status):
        try:
            save_coverage()
        finally:
            exit_at_once(status)

    os._exit = save_and_exit  # Forks end with it, and so skip what atexit has registered.
    atexit.register(save_coverage)


if os.environ.get("TFCOMPAT_TEST_COVERAGE") and importlib.util.find_spec("coverage"):
    os.environ["TFCOMPAT_TEST_COVERAGE"] = os.path.abspath(os.environ["TFCOMPAT_TEST_COVERAGE"])
    _measure_coverage(os.environ["TFCOMPAT_TEST_COVERAGE"])
