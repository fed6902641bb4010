"""Shows the appliance's state on the screen and on the serial line. It takes no input."""

import os
import socket
import time
from contextlib import suppress
from pathlib import Path

from .system import HOST_KEY, PROGRESS, attempt

TERMINALS = ("/dev/tty1", "/dev/ttyS0")
CLEAR = "\033[H\033[J"
REFRESH_S = 5


def output_of(*command: str | Path) -> str:
    result = attempt("timeout", "30", *command)
    return (result.stdout + result.stderr).strip()


def interfaces() -> str:
    addresses = {words[0]: words[1:] for line in output_of("ip", "-4", "-brief", "address").splitlines()
                 if (words := line.split())}
    lines = []
    for device in sorted(Path("/sys/class/net").glob("*/device")):
        name, mac = device.parent.name, (device.parent / "address").read_text().strip()
        pci = [part for part in device.resolve().parts if part.count(":") == 2][-1:]
        lines.append(" ".join([f"{name:<15}", mac, *pci, *addresses.get(name, [])[1:]]))
    return "\n".join(lines) or "no network interface"


def state() -> str:
    with suppress(FileNotFoundError):
        progress = PROGRESS.read_text()
        disks = output_of("lsblk", "--exclude=7", "--ascii", "--output=PATH,SIZE,FSTYPE,LABEL,MODEL,SERIAL")
        return f"{disks}\n\n{progress}"
    status = attempt("timeout", "30", "tidemark", "status")
    if status.returncode == 0:
        return f"{output_of('df', '-h', '--output=source,size,used,avail', '/data')}\n\n{status.stdout}"
    return "Tidemark does not answer. Its log ends:\n" + output_of(
        "journalctl", "--boot", "--lines=8", "--output=cat", "--unit=tidemark", "--unit=tidemark-boot")


def page(version: str) -> str:
    key = output_of("ssh-keygen", "-l", "-f", HOST_KEY).split()[1] if HOST_KEY.exists() else "none yet"
    text = f"{version} on {socket.gethostname()}\nSSH host key {key}\n\n{interfaces()}\n\n{state()}\n"
    return "".join(letter if letter.isprintable() or letter == "\n" else " " for letter in text)


def show(text: str) -> None:
    for terminal in TERMINALS:
        # A machine may lack either, and a stalled line must not hold up the other.
        flags = os.O_WRONLY | os.O_NOCTTY | os.O_NONBLOCK
        with suppress(OSError), open(os.open(terminal, flags), "wb", buffering=0) as file:
            file.write(f"{CLEAR}{text}".encode())


def main() -> None:
    version = output_of("tidemark", "--version")
    while True:
        began = time.monotonic()
        # An interface can vanish while it is read, as when it goes to vfio-pci.
        with suppress(FileNotFoundError):
            show(page(version))
        # On a machine that is short of CPU, the feeds come first.
        time.sleep(max(REFRESH_S, 3 * (time.monotonic() - began)))


if __name__ == "__main__":
    main()
