"""A configuration file, as `tidemark` itself reads it."""

from collections import defaultdict
from pathlib import Path

from .system import run


class Settings:
    def __init__(self, path: Path | None = None) -> None:
        """With no file, nothing is set."""
        self.values: defaultdict[str, list[str]] = defaultdict(list)
        checked = run("tidemark", "serve", "--check", "--config", path) if path else ""
        for line in checked.splitlines():
            name, _, value = line.partition(" = ")
            self.values[name].append(value)

    def __getitem__(self, name: str) -> str:
        """Empty if it is not set."""
        return "".join(self.values[name][:1])

    @property
    def pci_address(self) -> str:
        """That of the port's NIC, with its domain. Empty for any other port."""
        address = self["device"].partition(",")[0]
        return {0: "", 1: f"0000:{address}"}.get(address.count(":"), address)
