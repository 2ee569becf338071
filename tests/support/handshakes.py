"""Handshakes of nobody's, for an evaluator on loopback. Run as a script, it sends them for ever."""

import hashlib
import os
import socket
import sys
import time
from contextlib import ExitStack, contextmanager


@contextmanager
def callers(port, count):
    """Sockets at so many addresses of loopback, and an initiation that only its key gives away."""
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in range(count)]
        for number, caller in enumerate(sockets):
            caller.bind((f"127.0.1.{number + 1}", 0))
            caller.connect(("127.0.0.1", port))
            caller.settimeout(30)
        sockets[0].send(b"hushgate\x01".ljust(64, b"\0"))
        key = hashlib.blake2s(b"mac1----" + sockets[0].recv(64)[26:58]).digest()
        head = b"\1\0\0\0" + os.urandom(112)
        yield sockets, head + hashlib.blake2s(head, key=key, digest_size=16).digest() + bytes(16)


if __name__ == "__main__":
    with callers(int(sys.argv[1]), 40) as (sockets, initiation):
        print("sending", flush=True)
        while True:
            for caller in sockets:
                caller.send(initiation)
            time.sleep(0.01)
