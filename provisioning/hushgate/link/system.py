"""A stock WireGuard interface, set up from the file that `hushgate wg-config` writes."""

import configparser
import logging
import re
import socket
import sys
from pathlib import Path

from hushgate import _native
from hushgate.errors import HushgateError, Unavailable
from hushgate.link import Link
from hushgate.link.addresses import resolve

UNSHAPED = (
    "A stock WireGuard peer's own packets are not shaped: "
    "the host sees when it sends, and how much."
)

_log = logging.getLogger("hushgate")


def configuration(key: _native.SecretKey, evaluator: str, endpoint: str) -> str:
    return (
        f"# {UNSHAPED}\n"
        "# Write this file again if the evaluator loses its keepers: it then has a new key.\n"
        "[Interface]\n"
        f"PrivateKey = {key.reveal()}\n"
        f"Address = {_native.PEER_ADDRESS}/32\n"
        "MTU = 1200\n"
        "\n[Peer]\n"
        f"PublicKey = {evaluator}\n"
        f"Endpoint = {resolve(endpoint)}\n"
        f"AllowedIPs = {_native.EVALUATOR_ADDRESS}/32\n"
        "PersistentKeepalive = 10\n"
    )


def interface_of(file: Path) -> str:
    """wg-quick names the interface after the file."""
    if not re.fullmatch(r"[a-zA-Z0-9_=+.-]{1,15}\.conf", file.name):
        raise HushgateError(
            f"{file}: wg-quick needs a name like hushgate.conf, of up to 15 letters before the dot"
        )
    return file.stem


class SystemLink(Link):
    def __init__(self, file: Path, own_key: str, endpoint: str | None, timeout: float) -> None:
        if sys.platform != "linux":
            raise HushgateError(
                "only Linux can tie a connection to a WireGuard interface; leave out `tunnel=`"
            )
        self.own_key = own_key
        self._interface, self._timeout = interface_of(file), timeout
        parsed = configparser.ConfigParser(interpolation=None)
        try:
            parsed.read_string(file.read_text("utf-8-sig", "replace"))
            self.evaluator = parsed["Peer"]["PublicKey"]
        except (configparser.Error, KeyError):
            raise HushgateError(f"{file} is not a WireGuard file with one peer") from None
        if endpoint and (own := parsed["Peer"].get("Endpoint")) != resolve(endpoint):
            raise HushgateError(f"the tunnel of {file} leads to {own}, not to {endpoint}")
        _log.warning(UNSHAPED)

    def stream(self) -> int:
        with socket.socket() as stream:
            try:
                # Were the tunnel down, the default route would carry the input in the clear.
                stream.setsockopt(
                    socket.SOL_SOCKET, socket.SO_BINDTODEVICE, self._interface.encode()
                )
                stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                stream.settimeout(self._timeout)
                stream.connect((_native.EVALUATOR_ADDRESS, 80))
            except OSError as error:
                raise Unavailable(
                    f"the evaluator cannot be reached through the interface {self._interface} "
                    f"({error}); bring it up, or run `hushgate wg-config` again if its key is new"
                ) from None
            return stream.detach()
