"""Network namespaces, so that no benchmark touches the machine's own interfaces."""

import subprocess
from contextlib import ExitStack
from pathlib import Path

from perf.measure import running, wait_until


class Namespace:
    def __init__(self, stack: ExitStack) -> None:
        if subprocess.run(["unshare", "--net", "true"], stderr=subprocess.DEVNULL).returncode != 0:
            raise SystemExit("this benchmark makes network namespaces; run it as root")
        holder = stack.enter_context(running("unshare", "--net", "--mount", "sleep", "3600"))
        self.pid = holder.pid
        wait_until(lambda: Path(f"/proc/{self.pid}/comm").read_text() == "sleep\n")
        self.inside = ("nsenter", f"--target={self.pid}", "--net")
        self.run("mount -t sysfs sysfs /sys")

    def run(self, script: str, text: str = "") -> None:
        """The script also sees the namespace's own /sys."""
        subprocess.run([*self.inside, "--mount", "sh", "-ec", script], input=text, text=True,
                       stdout=subprocess.DEVNULL, check=True)
