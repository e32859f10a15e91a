import os
import socket
import time
from contextlib import closing

import pytest

from lfd_ros.autopilot.mavlink.port import open_port
from lfd_ros.errors import LfdError


def heard(port):
    deadline = time.monotonic() + 20
    while not (data := port.read()) and time.monotonic() < deadline:
        port.wait(0.05)
    return data


def bound(kind):
    end = socket.socket(socket.AF_INET, kind)
    end.bind(("127.0.0.1", 0))
    end.settimeout(20)
    return end


def test_a_serial_line_carries_every_byte_both_ways():
    autopilot, line = os.openpty()
    with closing(open_port(f"{os.ttyname(line)}:921600")) as port:
        os.write(autopilot, b"\x00\r\n\x03\x11\xfd")
        assert heard(port) == b"\x00\r\n\x03\x11\xfd"
        port.write(b"\n\xfd")
        assert os.read(autopilot, 9) == b"\n\xfd"
        with pytest.raises(LfdError, match="cannot open"):
            open_port(f"{os.ttyname(line)}:921600")
        os.close(autopilot)
        assert port.read() == b""
        port.write(b"unplugged")
    os.close(line)


def test_a_tcp_connection_that_breaks_is_made_again():
    with bound(socket.SOCK_STREAM) as server:
        server.listen()
        with closing(open_port(f"tcp:127.0.0.1:{server.getsockname()[1]}")) as port:
            server.accept()[0].close()
            port.wait(20)
            assert port.read() == b""
            port.wait(0)
            with server.accept()[0] as again:
                again.send(b"back")
                assert heard(port) == b"back"


def test_a_listening_udp_port_answers_and_hears_only_its_first_peer():
    with bound(socket.SOCK_DGRAM) as free:
        address = free.getsockname()
    port = open_port(f"udpin:127.0.0.1:{address[1]}")
    with closing(port), bound(socket.SOCK_DGRAM) as first, bound(socket.SOCK_DGRAM) as second:
        first.sendto(b"first", address)
        second.sendto(b"second", address)
        assert heard(port) == b"first"
        port.write(b"answer")
        assert first.recv(9) == b"answer"


@pytest.mark.parametrize(
    ("connection", "cause"),
    [
        ("", "must have the form"),
        ("/dev/ttyAMA0", "must have the form /dev/ttyAMA0:921600"),
        ("flight.tlog", "must have the form"),
        ("udpin:127.0.0.1:99999", "cannot open"),
        ("{folder}/none:921600", "cannot open"),
    ],
)
def test_a_bad_connection_is_named(tmp_path, connection, cause):
    with pytest.raises(LfdError, match=cause):
        open_port(connection.format(folder=tmp_path))
