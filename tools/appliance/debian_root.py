"""The image's root folder: Debian's packages and Tidemark's, installed by mmdebstrap."""

import hashlib
import os
import platform
import shlex
import subprocess
from collections.abc import Sequence
from datetime import date
from pathlib import Path

PACKAGES = ("linux-image-amd64", "busybox-static", "kmod", "udev", "systemd-sysv", "systemd-resolved",
            "systemd-timesyncd", "dbus", "openssh-server", "ca-certificates", "e2fsprogs", "iproute2",
            "iputils-ping", "ethtool", "pciutils", "procps", "less", "nano", "rsync", "python3")
# What a server with no screen, sound or radio does not need. The root is held in memory.
UNUSED_MODULES = ("sound", "net/wireless", "net/mac80211", "net/bluetooth", "drivers/net/wireless",
                  "drivers/bluetooth", "drivers/media", "drivers/gpu", "drivers/staging", "drivers/iio",
                  "drivers/comedi", "drivers/isdn")
UNUSED_PATHS = ("/usr/share/doc/*", "/usr/share/man/*", "/usr/share/info/*", "/usr/share/locale/*",
                *(f"/lib/modules/*/kernel/{folder}/*" for folder in UNUSED_MODULES))
# It has Intel's ice.pkg, without which an E810 does not start, beside much that is for screens and radios.
FIRMWARE = "firmware-misc-nonfree"
UNUSED_FIRMWARE = ("nvidia", "i915", "mediatek")
COPIED_APT_SETTINGS = ("Acquire::http", "Acquire::https", "Acquire::Check-Valid-Until", "Acquire::Check-Date")


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def debian_sources() -> list[str]:
    """Those of this machine's apt sources that are Debian's."""
    lines = output_of("apt-get", "indextargets", "--format", "deb $(REPO_URI) $(RELEASE) $(COMPONENT)",
                      "Created-By: Packages", "Origin: Debian").splitlines()
    if not lines:
        raise SystemExit("apt knows no source of Debian's packages; run `apt-get update`")
    return sorted(set(lines))


def firmware_sources() -> list[str]:
    """Debian keeps firmware in a component of its own, which this machine may not use."""
    sources = debian_sources()
    return sorted({f"{line.rpartition(' ')[0]} non-free-firmware" for line in sources} - set(sources))


def mmdebstrap(target: Path, *flags: str, more_sources: Sequence[str] = ()) -> None:
    suite = platform.freedesktop_os_release()["VERSION_CODENAME"]
    settings = output_of("apt-config", "dump", "--no-empty", *COPIED_APT_SETTINGS).splitlines()
    # INITRD=No keeps the kernel's package from making an initramfs that nothing would use.
    subprocess.run(["mmdebstrap", "--mode=unshare", *(f"--aptopt={setting}" for setting in settings),
                    *(f"--dpkgopt=path-exclude={path}" for path in UNUSED_PATHS), *flags, suite, target,
                    *debian_sources(), *more_sources], check=True, env={**os.environ, "INITRD": "No"})


def cached_base(cache: Path) -> Path:
    """An archive of Debian's part. It is made anew each day, so that an image has the security updates."""
    recipe = repr((date.today(), PACKAGES, UNUSED_PATHS, debian_sources()))
    archive = cache / f"base-{hashlib.sha256(recipe.encode()).hexdigest()[:16]}.tar"
    if not archive.exists():
        cache.mkdir(parents=True, exist_ok=True)
        for outdated in cache.glob("base-*.tar"):
            outdated.unlink()
        partial = cache / "base-partial.tar"
        mmdebstrap(partial, "--variant=apt", *(f"--include={package}" for package in PACKAGES))
        partial.rename(archive)
    return archive


def install(root: Path, cache: Path, packages: Sequence[str]) -> None:
    """Each of `packages` is a name, or the absolute path of a .deb file."""
    # This run's own sources and dpkg options must outlast those of the base.
    unpack = ('tar -C "$1" --exclude="./dev/*" --exclude=./etc/apt/sources.list '
              f'--exclude=./etc/dpkg/dpkg.cfg.d/99mmdebstrap -xf {shlex.quote(str(cached_base(cache)))}')
    mmdebstrap(root, "--variant=custom", f"--setup-hook={unpack}",
               "--hook-dir=/usr/share/mmdebstrap/hooks/file-mirror-automount",
               *(f"--dpkgopt=path-exclude=/lib/firmware/{folder}/*" for folder in UNUSED_FIRMWARE),
               *(f"--include={package}" for package in (FIRMWARE, *packages)),
               more_sources=firmware_sources())
