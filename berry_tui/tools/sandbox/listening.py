"""Asking Linux which sockets listen in a network, and which process has made a connection."""

import os
import socket
import struct
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

SOCKET_DIAGNOSIS = 4
"""The netlink protocol. It lists listeners in microseconds, where /proc/net/tcp takes milliseconds."""

_BY_FAMILY, _DUMP = 20, 0x301
_LISTENING = 10
_HEADER = struct.Struct("=IHHII")
_REQUEST = struct.Struct("=BBBBI48x")
_ANSWER = struct.Struct("!4xH2x16s")


def listening(diagnosis: socket.socket | None, tables: str) -> dict[int, str]:
    """Each TCP port that takes connections on loopback, with the address to connect to.

    `diagnosis` is a netlink socket in that network, and `tables` its /proc/net, for a kernel that does not answer.
    """
    try:
        found = _asked(diagnosis) if diagnosis else _read(tables)
    except OSError:
        found = _read(tables)
    ports = {}
    for port, packed in sorted(found, key=lambda one: -len(one[1])):
        address = getattr(ip_address(packed), "ipv4_mapped", None) or ip_address(packed)
        if address.is_unspecified or str(address) in ("127.0.0.1", "::1"):
            ports[port] = "127.0.0.1" if address.version == 4 else "::1"
    return ports


def _asked(diagnosis: socket.socket) -> list[tuple[int, bytes]]:
    found = []
    for family, size in ((socket.AF_INET, 4), (socket.AF_INET6, 16)):
        request = _REQUEST.pack(family, socket.IPPROTO_TCP, 0, 0, 1 << _LISTENING)
        diagnosis.send(_HEADER.pack(_HEADER.size + len(request), _BY_FAMILY, _DUMP, 0, 0) + request)
        data = b""
        while True:
            data = data or diagnosis.recv(1 << 16)
            length, kind, *_ = _HEADER.unpack_from(data)
            if kind != _BY_FAMILY:
                if any(data[_HEADER.size : _HEADER.size + 4]):
                    raise OSError("The kernel does not list sockets.")
                break
            port, address = _ANSWER.unpack_from(data, _HEADER.size)
            found.append((port, address[:size]))
            data = data[(length + 3) & ~3 :]
    return found


def _rows(*tables: str, columns: int = -1) -> list[list[str]]:
    rows = []
    for table in tables:
        with suppress(OSError):
            rows += [line.split(None, columns) for line in os.fsdecode(Path(table).read_bytes()).splitlines()[1:]]
    return rows


def _read(tables: str) -> list[tuple[int, bytes]]:
    found = []
    for row in _rows(f"{tables}/tcp", f"{tables}/tcp6"):
        address, _, port = row[1].partition(":")
        if int(row[3], 16) == _LISTENING:
            words = [struct.pack("=I", int(address[at : at + 8], 16)) for at in range(0, len(address), 8)]
            found.append((int(port, 16), b"".join(words)))
    return found


def socket_files(tables: str) -> set[str]:
    """The paths of a network's Unix sockets, as they were given when each was bound."""
    return {row[7] for row in _rows(f"{tables}/unix", columns=7) if len(row) == 8 and row[7][0] != "@"}


def who_connected(processes: str, port: int, among: Iterable[int]) -> int | None:
    """The process that has a connection from this port. `processes` is its /proc."""
    rows = _rows(f"{processes}/1/net/tcp", f"{processes}/1/net/tcp6")
    sockets = {f"socket:[{row[9]}]" for row in rows if row[1].endswith(f":{port:04X}")}
    for process in among:
        with suppress(OSError):
            for name in os.listdir(f"{processes}/{process}/fd"):
                with suppress(OSError):
                    if os.readlink(f"{processes}/{process}/fd/{name}") in sockets:
                        return process
    return None
