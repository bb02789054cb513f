"""Refuses every connection but loopback. Child interpreters load it through PYTHONPATH."""

import ipaddress
import os
import socket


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
