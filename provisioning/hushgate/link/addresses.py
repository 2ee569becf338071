"""HOST:PORT, as people write it."""

import socket

from hushgate.errors import HushgateError


def resolve(address: str) -> str:
    """The numeric form of HOST:PORT or [IPV6]:PORT. Of a host's addresses, IPv4 comes first."""
    host, _, port = str(address).rpartition(":")
    if not host or not (port.isascii() and port.isdigit() and 0 < int(port) < 65536):
        raise HushgateError(f"{address!r} is not HOST:PORT, as in 127.0.0.1:51820")
    try:
        found = socket.getaddrinfo(host.strip("[]"), int(port), type=socket.SOCK_DGRAM)
    except (socket.gaierror, UnicodeError) as error:
        raise HushgateError(f"the host {host} cannot be found: {error}") from None
    family, *_, (number, *_) = min(found, key=lambda entry: entry[0] != socket.AF_INET)
    return f"{number}:{port}" if family == socket.AF_INET else f"[{number}]:{port}"


def free_address(host: str = "127.0.0.1") -> str:
    """A UDP port that nothing listens on. An IPv6 `host` is in brackets."""
    family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
    with socket.socket(family, socket.SOCK_DGRAM) as probe:
        probe.bind((host.strip("[]"), 0))
        return f"{host}:{probe.getsockname()[1]}"
