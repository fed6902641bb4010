"""Readies the machine for `tidemark serve`. While something is wrong it says what, and tries again."""

import shutil
import time
from pathlib import Path

from . import access, data_disk
from .settings import Settings
from .system import CONFIG, DATA, FIRST_CONFIG, PROGRESS, Trouble, put, report, run

LAST_GOOD_CONFIG = DATA / ".last-good.ini"
RETRY_S = 5


def fallback_settings() -> Settings:
    """A mistake in the configuration must not lock out the one who could mend it."""
    for path in (LAST_GOOD_CONFIG, FIRST_CONFIG):
        try:
            return Settings(path)
        except Trouble:
            continue
    return Settings()


def mount_data_disk() -> None:
    disk = data_disk.find()
    if disk is None and FIRST_CONFIG.exists() and (first := Settings(FIRST_CONFIG))["data_disk"]:
        access.grant(first)
        data_disk.create(Path(first["data_disk"]))
        disk = data_disk.find()
    if disk is None:
        raise Trouble(f"no disk is labelled {data_disk.LABEL}; attach one, or name a blank disk as data_disk "
                      f"in {FIRST_CONFIG}, which is the --config that the image was built with")
    data_disk.mount(disk)


def read_config() -> Settings:
    if not CONFIG.exists() and FIRST_CONFIG.exists():
        put(CONFIG, FIRST_CONFIG.read_bytes())
    settings = Settings(CONFIG)
    if not any(Path(settings["state"]).resolve().is_relative_to(kept)
               for kept in (data_disk.STATE, data_disk.SINKS)):
        raise Trouble(f"state = {settings['state']} is not on the data disk; leave it out of {CONFIG}")
    if not settings["ssh_key"]:
        raise Trouble(f"{CONFIG} lets nobody in; under [image], add ssh_key = YOUR PUBLIC KEY")
    access.check_interface(settings)
    shutil.chown(CONFIG, "root", "tidemark")
    CONFIG.chmod(0o640)
    return settings


def prepare() -> None:
    try:
        if not DATA.is_mount():
            mount_data_disk()
        data_disk.attach_folders()
        settings = read_config()
    except (Trouble, OSError):
        access.grant(fallback_settings())
        raise
    access.grant(settings)
    print(run("tidemark", "setup", "--config", CONFIG), end="", flush=True)
    put(LAST_GOOD_CONFIG, CONFIG.read_bytes(), 0o600)


def main() -> None:
    report("starting")
    while True:
        try:
            prepare()
        except (Trouble, OSError) as trouble:
            report(f"CANNOT START: {trouble}")
            time.sleep(RETRY_S)
        else:
            PROGRESS.unlink()
            return


if __name__ == "__main__":
    main()
