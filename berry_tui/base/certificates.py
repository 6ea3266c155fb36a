"""The certificate authorities that Berry trusts: the system's, and any that a session names."""

import os
import re
import ssl
from collections.abc import Iterator, Mapping
from functools import lru_cache
from hashlib import blake2b
from pathlib import Path

from berry_tui.base.failure import Failure
from berry_tui.base.files import replace_file
from berry_tui.base.home import Home
from berry_tui.base.network import CA_FILE_VARIABLES, CA_VARIABLES
from berry_tui.base.saved_text import decoded

UNTRUSTED_FIX = "If you trust its issuer, name that certificate in SSL_CERT_FILE."

_SYSTEM_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
)
_PEM = re.compile(rb"-----BEGIN ((?:TRUSTED |X509 )?CERTIFICATE)-----[^-]*+-----END \1-----")
_DER_START = b"\x30\x82"


def trusted_bundle(home: Home, variables: Mapping[str, str]) -> str:
    """The path of one file that has them all, since libcurl takes only one."""
    system = next(filter(os.path.isfile, _SYSTEM_BUNDLES), None) or _certifi()
    try:
        if not (named := sorted(set(_named(variables)))):
            return system
        content = b"\n".join((Path(system).read_bytes(), *named, b""))
        bundle = home.folder("certificates") / f"{blake2b(content, digest_size=16).hexdigest()}.pem"
        if not bundle.exists():
            replace_file(bundle, content)
        return str(bundle)
    except OSError as error:
        raise _unusable(error, variables) from error


def trusting_context(home: Home, variables: Mapping[str, str]) -> ssl.SSLContext:
    """The same authorities, for Python's own connections. The first call is slow, so make it in a thread."""
    try:
        return _context(trusted_bundle(home, variables))
    except OSError as error:
        raise _unusable(error, variables) from error


@lru_cache(4)
def _context(bundle: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # As in libcurl, an intermediate authority can be named.
    context.load_verify_locations(bundle)
    return context


def _unusable(error: OSError, variables: Mapping[str, str]) -> Failure:
    names = " and ".join(name for name in CA_VARIABLES if variables.get(name)) or "the system's certificates"
    return Failure("certificate", f"Cannot load certificates: {error}. Check {names}.")


def _certifi() -> str:
    import certifi

    return certifi.where()


def _named(variables: Mapping[str, str]) -> Iterator[bytes]:
    for file in filter(None, map(variables.get, CA_FILE_VARIABLES)):
        if not (found := _certificates_in(Path(file))) and Path(file).stat().st_size:
            raise OSError(f"there is none in {file}")
        yield from found
    for folder in filter(None, variables.get("SSL_CERT_DIR", "").split(":")):
        for path in filter(Path.is_file, Path(folder).glob("*.[0-9]")):
            yield from _certificates_in(path)


def _certificates_in(file: Path) -> list[bytes]:
    """Each as PEM. Whatever else the file holds, such as a private key, is left behind."""
    content = file.read_bytes()
    if content.startswith(_DER_START):
        return [ssl.DER_cert_to_PEM_cert(content).encode()]
    return [found[0] for found in _PEM.finditer(decoded(content, "replace").encode())]
