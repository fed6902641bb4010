"""Builds the appliance: a disk image, and a kernel and an initramfs for PXE. It writes only files."""

import argparse
import glob
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from tools.appliance import debian_root

HERE = Path(__file__).resolve().parent
KERNEL_ARGUMENTS = "console=ttyS0,115200 console=tty0 loglevel=4 panic=10 intel_iommu=on iommu=pt"
BOOT_MODULES = ("loop", "squashfs", "overlay")
ENABLED_UNITS = ("tidemark-boot", "tidemark-console", "systemd-networkd")
# Nobody has a password, no disk but the data disk is touched, and nothing is upgraded in place.
MASKED_UNITS = ("getty@.service", "serial-getty@.service", "apt-daily.timer", "apt-daily-upgrade.timer",
                "dpkg-db-backup.timer", "e2scrub_all.timer", "e2scrub_reap.service")
# What belongs to the machine that built it, or to one machine alone, or is kept beside the root.
REMOVED = ("etc/ssh/ssh_host_*", "etc/apt/sources.list", "etc/apt/apt.conf.d/99mmdebstrap", "etc/resolv.conf",
           "etc/tidemark/tidemark.ini", "etc/tidemark/environment", "var/lib/dbus/machine-id",
           "var/lib/systemd/random-seed", "boot/*", "vmlinuz*", "initrd.img*")
GRUB_MENU = """set timeout=1
menuentry Tidemark {{
    insmod all_video
    linux /vmlinuz {arguments}
    initrd /initramfs
}}
"""


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def add_first_config(root: Path, config: Path) -> None:
    """The image's own program judges the file."""
    target = Path("/etc/tidemark/first.ini")
    shutil.copyfile(config, root / target.relative_to("/"))
    check = subprocess.run(["chroot", root, "tidemark", "serve", "--check", "--config", target],
                           capture_output=True, text=True)
    if check.returncode != 0:
        raise SystemExit(check.stderr.replace(str(target), str(config)).strip())
    if "\nssh_key = " not in check.stdout:
        raise SystemExit(f"{config} lets nobody in; under [image], add ssh_key = YOUR PUBLIC KEY")


def customize(root: Path) -> None:
    shutil.copytree(HERE / "overlay", root, dirs_exist_ok=True, copy_function=shutil.copyfile)
    shutil.copytree(HERE / "guest", root / "usr/lib/tidemark/guest", copy_function=shutil.copyfile,
                    ignore=shutil.ignore_patterns("__pycache__"))
    run("systemctl", "--quiet", f"--root={root}", "enable", *ENABLED_UNITS)
    run("systemctl", "--quiet", f"--root={root}", "disable", "ssh")
    run("systemctl", "--quiet", f"--root={root}", "mask", *MASKED_UNITS)
    for pattern in REMOVED:
        # Path.glob would miss a link that leads nowhere.
        for name in glob.glob(pattern, root_dir=root):
            (root / name).unlink()
    (root / "etc/hostname").write_text("tidemark\n")
    (root / "etc/machine-id").write_text("")
    (root / "etc/resolv.conf").symlink_to("/run/systemd/resolve/stub-resolv.conf")
    for name in ("tidemark.ini", "environment"):
        (root / "etc/tidemark" / name).symlink_to(f"/data/{name}")
    (root / "data").mkdir()
    # The copies took their folders' modes from the checkout.
    for folder in (HERE / "overlay").glob("**/"):
        (root / folder.relative_to(HERE / "overlay")).chmod(0o755)


def write_initramfs(root: Path, folder: Path, target: Path) -> None:
    (folder / "bin").mkdir(parents=True)
    (folder / "modules").mkdir()
    shutil.copy(root / "bin/busybox", folder / "bin")
    shutil.copyfile(HERE / "init.sh", folder / "init")
    (folder / "init").chmod(0o755)
    for name in BOOT_MODULES:
        shutil.copy(next((root / "lib/modules").glob(f"*/kernel/**/{name}.ko")), folder / "modules")
    run("mksquashfs", root, folder / "root.squashfs", "-quiet", "-comp", "zstd", "-Xcompression-level", "3")
    names = "".join(f"{path.relative_to(folder)}\n" for path in sorted(folder.rglob("*")))
    with target.open("wb") as archive:
        subprocess.run(["cpio", "--create", "--format=newc", "--quiet"], cwd=folder, input=names.encode(),
                       stdout=archive, check=True)


def write_disk_image(boot: Path, arguments: str, target: Path) -> None:
    """It starts from a disk or a CD, under BIOS or UEFI."""
    (boot / "boot/grub").mkdir(parents=True)
    (boot / "boot/grub/grub.cfg").write_text(GRUB_MENU.format(arguments=arguments))
    run("grub-mkrescue", "--locales=", "--themes=", "--fonts=", "--output", target, boot, "-quiet")


def build(flags: argparse.Namespace, scratch: Path) -> list[Path]:
    root, boot, image = scratch / "root", scratch / "boot", scratch / "tidemark.img"
    debian_root.install(root, flags.cache.resolve(), [str(flags.package.resolve()), *flags.include])
    if flags.config:
        add_first_config(root, flags.config)
    boot.mkdir()
    shutil.copy(next(root.glob("boot/vmlinuz-*")), boot / "vmlinuz")
    customize(root)
    write_initramfs(root, scratch / "initramfs", boot / "initramfs")
    arguments = f"{KERNEL_ARGUMENTS} {flags.kernel_arguments}".strip()
    write_disk_image(boot, arguments, image)
    (script := scratch / "tidemark.ipxe").write_text(
        f"#!ipxe\nkernel vmlinuz initrd=initramfs {arguments}\ninitrd initramfs\nboot\n")
    return [image, boot / "vmlinuz", boot / "initramfs", script]


def existing_file(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"there is no file {text}")
    return Path(text)


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/dev image", description=__doc__)
    parser.add_argument("--config", type=existing_file, metavar="FILE",
                        help="the first configuration, for a server that has no data disk yet")
    parser.add_argument("--output", type=Path, default=Path("build/appliance"), metavar="FOLDER",
                        help="by default %(default)s")
    parser.add_argument("--include", action="append", default=[], metavar="PACKAGE",
                        help="a further Debian package, such as a rare NIC's driver")
    parser.add_argument("--kernel-arguments", default="", metavar="TEXT", help="added to the usual ones")
    parser.add_argument("--package", type=existing_file, metavar="FILE", required=True,
                        help="tidemark's .deb file; tools/dev builds one unless this is given")
    parser.add_argument("--cache", type=Path, default=Path("build/appliance-cache"), metavar="FOLDER",
                        help="where Debian's part is kept for a day; by default %(default)s")
    return parser.parse_args()


def main() -> None:
    flags = parse_flags()
    if os.geteuid() != 0:
        raise SystemExit("the root's files must belong to root; use `tools/dev image`, or sudo")
    os.umask(0o022)
    flags.output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="tidemark-image-") as scratch:
        # apt fetches as a user of its own.
        os.chmod(scratch, 0o755)
        try:
            for path in build(flags, Path(scratch)):
                print(shutil.move(path, flags.output / path.name))
        except subprocess.CalledProcessError as failure:
            raise SystemExit(f"{failure.cmd[0]} failed, so there is no new image") from None


if __name__ == "__main__":
    main()
