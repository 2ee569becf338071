"""Prints the time, source, link and size of each WireGuard data message on SGX-LKL's TAP device.

It starts with an empty line, and ends when its standard input does.
"""

import select
import socket
import struct
import sys

ALL_PROTOCOLS, SO_TIMESTAMP, SO_RCVBUFFORCE = 3, 29, 33
IPV4, UDP, WIREGUARD_DATA = b"\x08\x00", 17, b"\x04\0\0\0"

with socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(ALL_PROTOCOLS)) as tap:
    tap.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMP, 1)
    tap.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 64 << 20)
    tap.bind(("sgxlkl_tap0", ALL_PROTOCOLS))
    print(flush=True)
    lines = []
    while tap in select.select([tap, sys.stdin], [], [])[0]:
        frame, ((_, _, stamp),), _, _ = tap.recvmsg(2048, 64)
        if frame[12:14] == IPV4 and frame[23] == UDP and frame[42:46] == WIREGUARD_DATA:
            seconds, microseconds = struct.unpack("ll", stamp)
            source, link = socket.inet_ntoa(frame[26:30]), frame[34:38].hex()
            lines.append(f"{seconds}.{microseconds:06} {source} {link} {len(frame) - 42}")
    print("\n".join(lines))
