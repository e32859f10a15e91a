"""Bytes to and from an autopilot, over a serial line, UDP or TCP. Once open, a port never blocks and never raises."""

from __future__ import annotations

import os
import re
import select
import socket
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Any

from lfd_ros.errors import LfdError

FORMS = "/dev/ttyAMA0:921600, udpin:HOST:PORT, udpout:HOST:PORT or tcp:HOST:PORT"
REOPEN_PERIOD_S = 0.5  # A broken line is opened again this often.
CONNECT_TIMEOUT_S = 0.2
READ_BYTES = 65536


def open_port(connection: str) -> Port:
    """The port that `connection` names, in one of `FORMS`."""
    try:
        if (network := re.fullmatch(r"(udp|udpin|udpout|tcp):(?://)?([\w.-]+):(\d{1,5})", connection)) is not None:
            kind, address = network[1], (socket.gethostbyname(network[2]), int(network[3]))
            return TcpPort(address) if kind == "tcp" else UdpPort(address, listen=kind != "udpout")
        if (line := re.fullmatch(r"(?:serial:(?://)?)?(/.+)[:,]([1-9]\d{3,6})", connection)) is not None:
            return SerialPort(line[1], int(line[2]))
    except (OSError, OverflowError, ValueError) as error:
        raise LfdError(f"cannot open {connection}: {getattr(error, 'strerror', None) or error}") from None
    raise LfdError(f"the connection must have the form {FORMS}, not {connection!r}")


class Port(ABC):
    """A line of bytes to one autopilot."""

    def __init__(self) -> None:
        self._line: Any = self._open()
        self._tried_at = 0.0

    def wait(self, timeout: float) -> None:
        """Until there is something to read. A broken line is opened again here."""
        if self._line is None and time.monotonic() - self._tried_at > REOPEN_PERIOD_S:
            self._tried_at = time.monotonic()
            with suppress(OSError):
                self._line = self._open()
        select.select([] if self._line is None else [self._line], [], [], timeout)

    def read(self) -> bytes:
        """All that has arrived."""
        chunks = []
        try:
            while self._line is not None and select.select([self._line], [], [], 0)[0]:
                chunks.append(self._read())
        except BlockingIOError:
            pass
        except OSError:
            self.close()
        return b"".join(chunks)

    def write(self, data: bytes) -> None:
        """What does not fit is dropped: a late command is worse than none."""
        if self._line is not None:
            with suppress(OSError):
                self._write(data)

    def close(self) -> None:
        line, self._line = self._line, None
        if line is not None:
            line.close()

    @abstractmethod
    def _open(self) -> Any: ...

    def _read(self) -> bytes:
        if not (data := os.read(self._line.fileno(), READ_BYTES)):
            raise ConnectionResetError
        return data

    def _write(self, data: bytes) -> None:
        os.write(self._line.fileno(), data)


class SerialPort(Port):
    """A serial device, which no other program may hold."""

    def __init__(self, device: str, baud: int) -> None:
        self._device, self._baud = device, baud
        super().__init__()

    def _open(self) -> Any:
        import serial

        return serial.Serial(self._device, self._baud, timeout=0, exclusive=True)


class TcpPort(Port):
    """A TCP client."""

    def __init__(self, address: tuple[str, int]) -> None:
        self._address = address
        super().__init__()

    def _open(self) -> socket.socket:
        line = socket.create_connection(self._address, CONNECT_TIMEOUT_S)
        line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        line.setblocking(False)
        return line


class UdpPort(Port):
    """Talks to one peer at a time. A listening port takes the first that it hears, until that falls silent."""

    def __init__(self, address: tuple[str, int], listen: bool) -> None:
        self._address, self._listen = address, listen
        self._peer = None if listen else address
        self._heard_at = 0.0
        super().__init__()

    def _open(self) -> socket.socket:
        line = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        try:
            (line.bind if self._listen else line.connect)(self._address)
        except (OSError, OverflowError):
            line.close()
            raise
        line.setblocking(False)
        return line

    def _read(self) -> bytes:
        try:
            data, sender = self._line.recvfrom(READ_BYTES)
        except ConnectionRefusedError:
            return b""
        if sender != self._peer and time.monotonic() - self._heard_at < 2 * REOPEN_PERIOD_S:
            return b""
        self._peer, self._heard_at = sender, time.monotonic()
        return bytes(data)

    def _write(self, data: bytes) -> None:
        if self._peer:
            self._line.sendto(data, self._peer)
