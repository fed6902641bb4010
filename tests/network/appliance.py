"""`tidemark serve` and its relays as processes. With no namespaces given, all of it is on loopback."""

import json
from collections import Counter

from tests.harness.program import BUILD
from tools.ports import free_ports

QUICK_FEEDS = {"min_checkpoint_frequency": "50ms", "resolved": "50ms"}


class Appliance:
    """Belongs to a ProgramTest. Each keyword is a section of the configuration, laid over the defaults.
    `inside` and `relays_inside` are words to put before the programs' commands."""

    def __init__(self, test, inside=(), relays_inside=(), folder=None, **sections):
        self.test, self.inside, self.relays_inside = test, inside, relays_inside
        folder = folder or test.folder
        self.state = folder / "state"
        self.control = folder / "control.sock"
        self.config = folder / "tidemark.ini"
        self.port = free_ports(1 + sections.get("appliance", {}).get("cores", 2))
        defaults = {"appliance": {"cores": 2, "state": self.state, "control": self.control},
                    "port": {"udp_port": self.port + 1},
                    "relays": {"listen": f"127.0.0.1:{self.port}"},
                    "feeds": QUICK_FEEDS}
        self.sections = {name: {**defaults.get(name, {}), **sections.get(name, {})}
                         for name in {**defaults, **sections}}
        self.configure()
        self.process = None

    def configure(self, **sections):
        """Replaces these sections. None takes one out."""
        self.sections.update(sections)
        self.config.write_text("".join(
            f"[{section}]\n" + "".join(f"{name} = {value}\n" for name, value in settings.items())
            for section, settings in self.sections.items() if settings is not None))

    def start(self, **popen):
        self.process = self.test.spawn(*self.inside, BUILD / "tidemark", "serve", "--config", self.config,
                                       **popen)
        self.wait_until(lambda: "serving:" in self.process.log, "it serves")
        return self

    def wait_until(self, condition, what):
        return self.process.wait_until(condition, what)

    def command(self, *words, status=0):
        return self.test.tidemark(*words, "--control", self.control, status=status)

    def ask(self, *words):
        return json.loads(self.command(*words, "--json").output)

    def create_key(self, name, *sources):
        """Returns the key file."""
        made = self.command("key", "create", name, *(f"--source={source}" for source in sources))
        return self.test.new_file(f"{name}.key", made.output)

    def start_relay(self, key_file, urls, *flags):
        """`urls` is by source name."""
        return self.test.spawn(*self.relays_inside, BUILD / "tidemark-relay", "--key-file", key_file, *flags,
                               *(f"--source={name}={url}" for name, url in urls.items()))

    def join(self, name, urls):
        """A new key, and a relay that uses it."""
        return self.start_relay(self.create_key(name, *urls), urls)

    def create_feed(self, name, sources, sink, *flags):
        return self.command("feed", "create", name, *(f"--source={source}" for source in sources),
                            "--sink", sink, *flags)

    def feed(self, name):
        return self.ask("feed", "show", name)

    def counters(self):
        """Summed over the cores."""
        totals = Counter()
        for core in self.ask("status")["cores"]:
            totals.update({name: value for name, value in core.items() if isinstance(value, int)})
        return totals

    def relays(self):
        return self.ask("status")["relays"]
