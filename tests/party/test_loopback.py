"""How commands reach a held link on Windows and macOS, where any user can reach its port."""

import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest
from hushgate import HushgateError
from hushgate.link.local.loopback import Loopback

from tests.support.sites import eventually


def port_of(path):
    return struct.unpack_from("<H", path.read_bytes())[0]


def test_only_who_can_read_the_file_is_let_in_and_silent_callers_hold_nobody_up(tmp_path):
    path = tmp_path / "link"
    with Loopback().listen(path) as listener, ThreadPoolExecutor() as pool:
        assert path.stat().st_mode & 0o077 == 0
        silent, stranger = (socket.create_connection(("127.0.0.1", port_of(path))) for _ in "ab")
        stranger.sendall(bytes(32))
        assert [listener.accept() for _ in range(4)] == [None] * 4
        assert stranger.recv(1) == b""
        caller, accepted = pool.submit(Loopback().connect, path, 30), []
        eventually(lambda: accepted.append(listener.accept()) or accepted[-1])
        with caller.result() as own, accepted[-1] as held, silent, stranger:
            own.sendall(b"x")
            assert held.recv(1) == b"x"


def test_nothing_is_sent_to_a_program_that_has_taken_a_dead_holders_port(tmp_path):
    path = tmp_path / "link"
    with Loopback().listen(path):
        pass
    with socket.create_server(("127.0.0.1", port_of(path))) as rival, ThreadPoolExecutor() as pool:
        caller = pool.submit(Loopback().connect, path, 30)
        with rival.accept()[0] as heard:
            heard.sendall(heard.recv(32))
            with pytest.raises(ConnectionRefusedError, match="another program"):
                caller.result()


def test_a_file_that_others_can_change_is_not_believed(tmp_path):
    with Loopback().listen(path := tmp_path / "link"):
        path.chmod(0o622)
        with pytest.raises(HushgateError, match="another user"):
            Loopback().connect(path, 1)
