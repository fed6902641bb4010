"""The data disk: an ext4 file system, known by its label. It holds all that outlasts a boot."""

import os
import pwd
import stat
from collections.abc import Callable
from itertools import chain
from pathlib import Path

from .system import DATA, Trouble, attempt, report, run

LABEL = "tidemark-data"
STATE = Path("/var/lib/tidemark")
SINKS = Path("/srv")
PIECE = 4 << 20
GIB = 1 << 30
E2FSCK_LEFT_ERRORS = 4

# Where each refused disk holds something, so that the next try need not read up to there again.
known_data: dict[Path, int] = {}


def find() -> str | None:
    attempt("udevadm", "settle")
    disks = attempt("blkid", "--cache-file=/dev/null", "--output=device", f"--match-token=LABEL={LABEL}")
    found = disks.stdout.split()
    if len(found) > 1:
        raise Trouble(f"{' and '.join(found)} are all labelled {LABEL}; remove or relabel all but one")
    return found[0] if found else None


def first_data(descriptor: int, likely: int, on_progress: Callable[[int, int], None]) -> int | None:
    """The offset of a byte that is not zero. Signatures alone would miss raw or encrypted data."""
    size = os.lseek(descriptor, 0, os.SEEK_END)
    zeros = bytes(PIECE)
    for offset in chain((likely, max(size - PIECE, 0)), range(0, size, PIECE)):
        piece = os.pread(descriptor, PIECE, offset)
        if len(piece) < min(PIECE, size - offset):
            raise Trouble(f"the disk cannot be read at byte {offset + len(piece)}; replace it")
        if piece != zeros[:len(piece)]:
            return offset + len(piece) - len(piece.lstrip(b"\0"))
        if offset % GIB == 0:
            on_progress(offset, size)
    return None


def require_blank(disk: Path) -> None:
    if not disk.exists() or not stat.S_ISBLK(disk.stat().st_mode):
        raise Trouble(f"there is no disk {disk}; set data_disk to one of those listed above")

    def show(offset: int, size: int) -> None:
        if offset > 0:
            report(f"making sure that {disk} is blank: {offset // GIB} of {size // GIB} GiB read")

    # O_EXCL fails on a disk that is mounted or otherwise in use.
    descriptor = os.open(disk, os.O_RDONLY | os.O_EXCL)
    try:
        offset = first_data(descriptor, known_data.get(disk, 0), show)
    finally:
        os.close(descriptor)
    if offset is not None:
        known_data[disk] = offset
        raise Trouble(f"{disk} holds something (at byte {offset}), so it is left as it is; name a blank "
                      "disk, or erase this one yourself:\n"
                      f"systemctl stop tidemark-boot; mkfs.ext4 -L {LABEL} {disk}; systemctl start tidemark")


def create(disk: Path) -> None:
    require_blank(disk)
    # Reading a disk takes a while, and a slow controller may have brought the real one meanwhile.
    if find() is None:
        report(f"formatting {disk}, which is blank")
        run("mkfs.ext4", "-q", "-m", "1", "-L", LABEL, disk)


def mount(disk: str) -> None:
    report(f"checking {disk}")
    check = attempt("e2fsck", "-p", disk)
    if check.returncode >= E2FSCK_LEFT_ERRORS:
        raise Trouble(f"{disk} is damaged, or is not ext4; run `e2fsck {disk}`\n{check.stderr.strip()}")
    run("mount", "-t", "ext4", "-o", "noatime,nosuid,nodev,errors=remount-ro", disk, DATA)


def attach(name: str, place: Path) -> bool:
    """Shows a folder of the data disk at another place. Returns False if it is there already."""
    if place.is_mount():
        return False
    (DATA / name).mkdir(exist_ok=True)
    place.mkdir(parents=True, exist_ok=True)
    run("mount", "--bind", DATA / name, place)
    return True


def attach_folders() -> None:
    user = pwd.getpwnam("tidemark")
    for name, place in (("state", STATE), ("srv", SINKS)):
        attach(name, place)
        # The user's number may differ from one image to the next.
        if (place.stat().st_uid, place.stat().st_gid) != (user.pw_uid, user.pw_gid):
            run("chown", "-R", "tidemark:", place)
    if attach("journal", Path("/var/log/journal", Path("/etc/machine-id").read_text().strip())):
        run("journalctl", "--relinquish-var")
        run("journalctl", "--flush")
