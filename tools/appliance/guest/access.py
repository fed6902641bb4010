"""How the operator and the relays reach the appliance: its name, its management interface and SSH."""

import socket
from pathlib import Path

from .settings import Settings
from .system import DATA, HOST_KEY, RUNTIME, Trouble, put, run

INTERFACES = Path("/sys/class/net")
STORED_HOST_KEY = DATA / "ssh_host_key"


def interface_match(settings: Settings) -> str:
    named = settings["interface"]
    if not named:
        return "Type=ether"
    # A VLAN has its NIC's MAC address, and must not get its IP address too.
    return f"MACAddress={named}\nType=ether" if len(named) == len("00:00:00:00:00:00") else f"Name={named}"


def network_file(settings: Settings) -> str:
    lines = ["[Match]", interface_match(settings), "[Network]"]
    lines.append(f"Address={settings['ip']}" if "/" in settings["ip"] else "DHCP=ipv4")
    for key, name in (("Gateway", "gateway"), ("DNS", "dns"), ("NTP", "ntp")):
        lines += [f"{key}={value}" for value in settings[name].replace(",", " ").split()]
    # The default identifier comes from the machine's id, which is new at each boot.
    return "\n".join([*lines, "[DHCPv4]", "ClientIdentifier=mac", ""])


def settle_host_key() -> bool:
    """It is made here, and stays the same once there is a data disk. Returns whether it changed."""
    if STORED_HOST_KEY.exists():
        return put(HOST_KEY, STORED_HOST_KEY.read_bytes(), 0o600)
    if not HOST_KEY.exists():
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "tidemark", "-f", HOST_KEY)
        HOST_KEY.with_suffix(".pub").unlink()
    if DATA.is_mount():
        put(STORED_HOST_KEY, HOST_KEY.read_bytes(), 0o600)
    return False


def grant(settings: Settings) -> None:
    """Repeating it disturbs nothing."""
    socket.sethostname(settings["hostname"] or "tidemark")
    if put(Path("/run/systemd/network/10-management.network"), network_file(settings)):
        run("networkctl", "reload")
    keys = settings.values["ssh_key"]
    has_new_key = settle_host_key()
    if put(RUNTIME / "authorized_keys", "".join(f"{key}\n" for key in keys)) or has_new_key:
        run("systemctl", "--no-block", "restart" if keys else "stop", "ssh")


def check_interface(settings: Settings) -> None:
    named = settings["interface"]
    if not named:
        return
    for interface in (device.parent for device in INTERFACES.glob("*/device")):
        mac = (interface / "address").read_text().strip()
        if named == interface.name or named.lower().replace("-", ":") == mac:
            # A virtio interface hangs one level below its PCI device.
            device = (interface / "device").resolve()
            if settings.pci_address in (device.name, device.parent.name):
                raise Trouble(f"{settings.pci_address} is both the management NIC and the port's device; "
                              "name another NIC for one of them, or set device = socket")
            return
    raise Trouble(f"there is no interface {named}; set `interface` to one of those listed above")
