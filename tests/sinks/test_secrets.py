"""A sink's secrets, looked for wherever a running process says or shows anything."""

import json
import os
import socket
from pathlib import Path

from tests.dashboards.watched import ENDLESS, Site
from tests.harness.program import PATIENCE_S, ProgramTest
from tests.network.appliance import Appliance
from tests.sinks.s3_proxy import Proxy, refusal
from tests.sinks.seaweed import ACCESS_KEY, SECRET_KEY
from tools.ports import free_ports

# The user's name has an @, as a URL with a password does.
KAFKA_SETTINGS = ("security.protocol=sasl_plaintext&sasl.mechanisms=PLAIN&sasl.username=feed@example.com&"
                  "sasl.password=hush%26a&ssl.key.password=hush-b&"
                  "sasl.oauthbearer.config=hush-c&debug=conf,security")
TOKEN = "hush-token"


class SecretsTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.site = Site()
        self.control = self.folder / "control.sock"
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "AWS_SESSION_TOKEN": TOKEN,
                            "AWS_ACCESS_KEY_ID": ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": SECRET_KEY}

    def kafka(self):
        return f"kafka://127.0.0.1:{free_ports(1)}?{KAFKA_SETTINGS}"

    def bucket(self):
        """Its server repeats the request's token in each refusal."""
        proxy = Proxy(self, upstream=None)
        answer = refusal(503, "SlowDown")
        proxy.rule = lambda request: answer._replace(
            body=answer.body.replace(b"injected", request.headers["x-amz-security-token"].encode()))
        return f"s3://lake/shop?endpoint={proxy.endpoint}"

    def ask(self, *words):
        return self.tidemark(*words, "--control", self.control)

    def title_of(self, process):
        title = Path(f"/proc/{process.child.pid}/cmdline").read_text()
        self.assertIn("--sink", title)
        return title

    def assert_hidden(self, texts):
        for text in texts:
            self.assertNotIn("hush", text)
            self.assertNotIn(SECRET_KEY, text)

    def test_the_title_of_run(self):
        for flags in (["--sink", self.kafka()], [f"--sink={self.kafka().replace('kafka', 'KAFKA', 1)}"]):
            feed = self.start("run", "--source", ENDLESS, *flags, "--state", self.folder / "spool")
            feed.wait_until(lambda: "librdkafka: " in feed.log, "it calls the broker")
            self.assert_hidden([self.title_of(feed), feed.kill().log])

    def test_the_title_of_a_command_that_waits_for_its_answer(self):
        with socket.socket(socket.AF_UNIX) as silent:
            silent.bind(str(self.control))
            silent.listen()
            silent.settimeout(PATIENCE_S)
            for sink in (self.kafka(), "s3://key:hush@lake?endpoint=http://127.0.0.1:1",
                         "s3://lake?endpoint=http://me:hush@127.0.0.1:1&AWS_SECRET_ACCESS_KEY=hush"):
                command = self.start("feed", "alter", "shop", "--sink", sink, "--control", self.control)
                with silent.accept()[0]:
                    self.assert_hidden([self.title_of(command)])
                self.assert_hidden([command.wait(1).log])

    def test_all_that_an_appliance_shows_of_sinks_that_fail(self):
        appliance = Appliance(self, appliance={"http": self.site.port}).start(env=self.environment)
        appliance.join("key", {"eu": ENDLESS})
        sinks = {"topics": self.kafka(), "bucket": self.bucket()}
        commands = [self.start("feed", "create", name, "--source=eu", "--sink", sink,
                               "--control", self.control) for name, sink in sinks.items()]
        for command in commands:
            command.wait(1)
        for words in (["status"], ["top"], ["feed", "list"], *(["feed", "show", name] for name in sinks)):
            commands += [self.ask(*words), self.ask(*words, "--json")]
        self.assertIn("sasl.password=REDACTED&", appliance.feed("topics")["sink"])

        def errors():
            return [feed["error"] for feed in json.loads(self.site.request("/overview.json")[1])["feeds"]]
        appliance.wait_until(lambda: all(errors()), "the page has both errors")
        self.assertRegex(str(errors()), "503 SlowDown.*Connection refused")
        texts = [self.site.request(path)[1] for path in ("/overview.json", "/metrics")]
        self.assertIn('tidemark_delivery_up{feed="topics"} 0', texts[-1])
        self.assert_hidden(texts + [each.log + each.output for each in (*commands, appliance.process.stop())])
