"""Proxies, certificates and a far-away name, all of them on loopback."""

import base64
import random
import select
import socket
import ssl
import subprocess
import threading
from contextlib import suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

import pycurl

FAR = "api.far.test"
"""A name that is not this computer's, so that a proxy applies to it."""


def free_port():
    """One that stays free: the system lends none of these by itself, and webhooks choose among higher ones."""
    for port in random.SystemRandom().sample(range(12000, 20000), 20):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise AssertionError("No port is free.")


def bring_near(monkeypatch, *ports):
    """Have Python and libcurl find `FAR` on loopback, without asking any name server."""
    look_up, curl = socket.getaddrinfo, pycurl.Curl

    def knowing_curl():
        (handle := curl()).setopt(pycurl.RESOLVE, [f"{FAR}:{port}:127.0.0.1" for port in ports])
        return handle

    def knowing_look_up(host, *rest, **options):
        return look_up("127.0.0.1" if host in (FAR, FAR.encode()) else host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", knowing_look_up)
    monkeypatch.setattr(pycurl, "Curl", knowing_curl)


def far_url(url, monkeypatch):
    """The address of the same loopback server, under the name `FAR`."""
    bring_near(monkeypatch, urlsplit(url).port)
    return url.replace("127.0.0.1", FAR)


def make_certificates(folder):
    """Writes an authority to `ca.pem`, and gives the context of a server that it vouches for."""
    for command in (
        "-keyout ca.key -out ca.pem -subj /CN=authority",
        "-keyout key.pem -out server.pem -subj /CN=server -CA ca.pem -CAkey ca.key "
        f"-addext subjectAltName=IP:127.0.0.1,DNS:{FAR} -addext basicConstraints=CA:FALSE",
    ):
        arguments = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 {command}"
        subprocess.run(arguments.split(), cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem", folder / "key.pem")
    return context


class _Relay(StreamRequestHandler):
    rbufsize = 0
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):
            first = self.rfile.read(1)
            port, pending = self.socks() if first == b"\5" else self.http(first)
            with socket.create_connection(("127.0.0.1", port)) as onward:
                onward.sendall(pending)
                other = {self.connection: onward, onward: self.connection}
                while data := (ready := self.readable(list(other))).recv(1 << 16):
                    other[ready].sendall(data)

    def readable(self, sockets):
        decrypted = [one for one in sockets if isinstance(one, ssl.SSLSocket) and one.pending()]
        return (decrypted or select.select(sockets, [], [])[0])[0]

    def counted(self):
        return self.rfile.read(self.rfile.read(1)[0])

    def socks(self):
        login = ""
        if 2 in self.counted():
            self.wfile.write(b"\5\2")
            self.rfile.read(1)
            login = (self.counted() + b":" + self.counted()).decode()
            self.wfile.write(b"\1\0")
        else:
            self.wfile.write(b"\5\0")
        host = self.counted().decode() if self.rfile.read(4)[3] == 3 else socket.inet_ntoa(self.rfile.read(4))
        port = int.from_bytes(self.rfile.read(2))
        self.server.seen.add(("socks", host, login))
        self.wfile.write(b"\5\0\0\1\0\0\0\0\0\0")
        return port, b""

    def http(self, head):
        while not head.endswith(b"\r\n\r\n"):
            head += self.rfile.read(1) or b"\r\n\r\n"
        method, target, rest = head.decode().split(" ", 2)
        place = urlsplit(f"//{target}" if method == "CONNECT" else target)
        login = rest.partition("Proxy-Authorization: Basic ")[2].partition("\r")[0]
        self.server.seen.add(("http", place.hostname, base64.b64decode(login).decode()))
        if method != "CONNECT":
            return place.port, f"{method} {place.path} {rest}".encode()
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        return place.port, b""


class Proxy(ThreadingTCPServer):
    """Speaks HTTP and SOCKS 5, and leads every name to loopback."""

    daemon_threads, block_on_close = True, False

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.socket = tls.wrap_socket(self.socket, server_side=True) if tls else self.socket
        self.place = f"127.0.0.1:{self.server_address[1]}"
        self.seen = set()
        """The protocol, the host and the login of what it was asked for."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *failure):
        self.shutdown()
        self.server_close()
