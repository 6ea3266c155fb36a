"""The certificate authorities that Berry trusts for model servers: the system's, and any that a session names."""

import os
from collections.abc import Mapping
from hashlib import blake2b
from pathlib import Path

from berry_tui.base.failure import Failure
from berry_tui.base.files import replace_file
from berry_tui.base.home import Home
from berry_tui.models.network import CA_FILE_VARIABLES

_SYSTEM_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
)


def trusted_bundle(home: Home, environment: Mapping[str, str]) -> str:
    """The path of one file that has them all, since libcurl takes only one."""
    system = next(filter(os.path.isfile, _SYSTEM_BUNDLES), None) or _certifi()
    try:
        if not (named := _named_files(environment)):
            return system
        content = b"\n".join(path.read_bytes() for path in (Path(system), *sorted(named)))
        bundle = home.folder("certificates") / f"{blake2b(content, digest_size=16).hexdigest()}.pem"
        if not bundle.exists():
            replace_file(bundle, content)
        return str(bundle)
    except OSError as error:
        names = " and ".join(name for name in (*CA_FILE_VARIABLES, "SSL_CERT_DIR") if environment.get(name))
        raise Failure("certificate", f"Cannot load certificates: {error}. Check {names}.") from error


def _certifi() -> str:
    import certifi

    return certifi.where()


def _named_files(environment: Mapping[str, str]) -> set[Path]:
    files = {Path(environment[name]) for name in CA_FILE_VARIABLES if environment.get(name)}
    for folder in filter(None, environment.get("SSL_CERT_DIR", "").split(":")):
        files.update(path for path in Path(folder).glob("*.[0-9]") if path.is_file())
    return files
