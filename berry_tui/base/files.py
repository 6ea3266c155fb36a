"""Writing a file so that a crash, or another writer, never leaves half of it, and removing a folder."""

import errno
import os
import stat
import sys
from contextlib import suppress
from pathlib import Path


def replace_file(path: Path, content: bytes) -> None:
    """Give `path` this content all at once, keeping its mode and, where allowed, its owner."""
    before = path.stat() if path.exists() else None
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = _draft_for(path, content, 0o600 if before else 0o666)
    try:
        if before:
            with suppress(PermissionError):
                os.chown(draft, before.st_uid, before.st_gid)
            draft.chmod(stat.S_IMODE(before.st_mode))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def rewrite_file(path: Path, content: bytes) -> None:
    """Change a file's content and nothing else: its hard links, owner, mode, ACL and extended attributes stay."""
    if not path.exists():
        return replace_file(path, content)
    draft = _draft_for(path, content, 0o600)
    if path.stat().st_nlink == 1:
        with suppress(OSError):  # The file is another's, or a mount point, or has attributes that cannot be copied.
            _copy_attributes(path, draft)
            draft.replace(path)
            return None
    return _overwrite(path, draft)


def remove_folder(folder: Path | str) -> None:
    """Delete all that can be, also read-only folders such as those of Go's modules. No link is followed."""
    import shutil

    shutil.rmtree(folder, ignore_errors=True)
    for parent, folders, _ in os.walk(folder) if not Path(folder).is_symlink() else ():
        for inner in (Path(parent, name) for name in folders):
            with suppress(OSError):
                if not inner.is_symlink():
                    inner.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)


def _draft_for(path: Path, content: bytes, mode: int) -> Path:
    """A new file beside `path`, with this content on the disk."""
    draft = path.with_name(f".berry-{os.urandom(6).hex()}.tmp")
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    except BaseException:
        draft.unlink(missing_ok=True)
        raise
    return draft


def _copy_attributes(source: Path, target: Path) -> None:
    if sys.platform != "linux":
        raise OSError(errno.ENOTSUP, "Python reads ACLs and extended attributes only on Linux")
    status, wanted, present = source.stat(), _attributes(source), _attributes(target)
    os.chown(target, status.st_uid, status.st_gid)
    for name in present.keys() - wanted.keys():  # Such as an ACL that the folder gives to new files.
        os.removexattr(target, name)
    for name, value in wanted.items() - present.items():
        os.setxattr(target, name, value)
    target.chmod(stat.S_IMODE(status.st_mode))


def _attributes(path: Path) -> dict[str, bytes]:
    return {name: os.getxattr(path, name) for name in os.listxattr(path)} if sys.platform == "linux" else {}


def _overwrite(path: Path, draft: Path) -> None:
    import subprocess

    before = path.read_bytes()
    command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("overwrite.py")), str(draft), str(path)]
    nowhere = subprocess.DEVNULL
    status = subprocess.call(command, stdin=nowhere, stdout=nowhere, stderr=nowhere, start_new_session=True)
    if not status:
        return
    reason = os.strerror(status if status > 0 else errno.EINTR)
    if path.read_bytes() != before:
        raise OSError(status, f"{reason}, halfway. Its whole new text is in {draft.name}, beside it")
    draft.unlink()
    raise OSError(status, reason)
