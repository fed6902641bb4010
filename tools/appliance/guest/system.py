"""What the image's programs share: their paths, and how they say what is wrong."""

import os
import subprocess
from pathlib import Path

DATA = Path("/data")
CONFIG = DATA / "tidemark.ini"
FIRST_CONFIG = Path("/etc/tidemark/first.ini")
RUNTIME = Path("/run/tidemark-image")
PROGRESS = RUNTIME / "progress"
HOST_KEY = RUNTIME / "ssh_host_key"


class Trouble(Exception):
    """Keeps the appliance from starting. Its text names the cause and the remedy."""


def attempt(*command: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")


def run(*command: str | Path) -> str:
    result = attempt(*command)
    if result.returncode != 0:
        raise Trouble(result.stderr.strip() or f"{command[0]} exited {result.returncode}")
    return result.stdout


def put(path: Path, contents: str | bytes, mode: int = 0o644) -> bool:
    """Replaces a file whole, through any reset. Returns whether that changed it."""
    data = contents.encode() if isinstance(contents, str) else contents
    if path.exists() and path.read_bytes() == data:
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)
    return True


def report(text: str) -> None:
    """To the console, and once to the journal."""
    if put(PROGRESS, text):
        print(text, flush=True)
