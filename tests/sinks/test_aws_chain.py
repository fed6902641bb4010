"""Which credentials a program takes, beside those that botocore takes, and what it says if it finds none."""

import json
import os
import signal
import time
from pathlib import Path
from unittest import mock

import botocore.loaders
import botocore.session

from tests.feed.generated import failure_line
from tests.harness.program import PATIENCE_S, ProgramTest, wait_until
from tests.sinks.aws import ROLE, ROLES_PATH, Aws, sts_refusal
from tests.sinks.s3_proxy import Answer, Proxy, refusal
from tests.sinks.seaweed import SECRET_KEY
from tools.no_cloud import GUARDS, NOWHERE

VARIABLES = {"AWS_ACCESS_KEY_ID": "variables", "AWS_SECRET_ACCESS_KEY": SECRET_KEY}
MODELS = botocore.loaders.create_loader()  # slow to read, so all sessions share them
EMPTY = Answer(200, {}, b"<ListBucketResult></ListBucketResult>")
PRINTED = {"Version": 1, "AccessKeyId": "process", "SecretAccessKey": SECRET_KEY}


def keys(name):
    return f"aws_access_key_id = {name}\naws_secret_access_key = {SECRET_KEY}\n"


def role(name, source):
    return f"role_arn = {ROLE}{name}\n{source}\n"


class Chain(ProgramTest):
    """`cat` asks an empty bucket whether it holds a feed, which shows whose key it has."""

    def setUp(self):
        super().setUp()
        self.aws = Aws(self)
        self.bucket = Proxy(self, upstream=None)
        self.bucket.rule = lambda request: EMPTY if request.kind == "list" else Answer(404, {}, b"")
        self.uri = f"s3://lake?endpoint={self.bucket.endpoint}"
        self.process = self.helper(f"echo '{json.dumps(PRINTED)}'")

    def helper(self, script):
        path = self.folder / "a helper"
        path.write_text(f'#!/bin/sh\n[ "$1" = "one word" ] || exit 9\n{script}\n')
        path.chmod(0o755)
        return f'credential_process = "{path}" "one word"\n'

    def arrange(self, config="", credentials="", **variables):
        (self.folder / "config").write_text(config)
        (self.folder / "credentials").write_text(credentials)
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(self.folder), **GUARDS, **self.aws.sts(),
                            "AWS_CONFIG_FILE": str(self.folder / "config"),
                            "AWS_SHARED_CREDENTIALS_FILE": str(self.folder / "credentials"), **variables}
        self.bucket.requests.clear()

    def said_by(self, *command):
        process = self.start(*command, env=self.environment, cwd=self.folder)
        process.child.wait(PATIENCE_S)
        for secret in "hush", SECRET_KEY:
            self.assertNotIn(secret, process.log + process.output)
        return process

    def findings(self):
        return [f"{each['verdict']}: {each['text']}; {each['remedy']}".removesuffix("; None")
                for each in json.loads(self.said_by("doctor", "--sink", self.uri, "--json").output)
                if each["topic"] == "bucket"]

    def our_key(self, profile=None):
        uri = self.uri + (f"&profile={profile}" if profile else "")
        self.assertIn("holds no feed", failure_line(self.said_by("cat", uri)))
        (key, token), = {(seen.key, seen.token) for seen in self.bucket.requests}
        self.assertEqual(self.aws.issued.get(token), key if key in self.aws.issued.values() else None)
        return key

    def botocores_key(self, profile=None):
        """Debian's is older than the variables for STS's endpoint and for a container's token file."""
        environment = {**self.environment, "AWS_CONTAINER_AUTHORIZATION_TOKEN": self.aws.token}
        with mock.patch.dict(os.environ, environment, clear=True):
            session = botocore.session.Session(profile=profile)
            session.register_component("data_loader", MODELS)
            create = session.create_client
            session.create_client = lambda service, **given: create(
                service, **{**given, "region_name": "us-east-1", "endpoint_url": self.aws.url})
            return session.get_credentials().access_key

    def check(self, key, profile=None):
        with self.subTest(key):
            self.assertEqual((self.our_key(profile), self.botocores_key(profile)), (key, key))

    def check_refused(self, pattern):
        """By `doctor`, which does not wait and try again."""
        with self.subTest(pattern):
            finding, = self.findings()
            self.assertRegex(finding, "^failure: .+; .")
            self.assertRegex(finding, pattern)
            self.assertEqual(self.bucket.requests, [])


class OrderTest(Chain):
    def test_each_source_outranks_the_later_ones(self):
        machine = {}
        for key, variables in (("instance", self.aws.instance()), ("container", self.aws.container()),
                               ("pod-by-web", self.aws.web_identity())):
            machine.update(variables)
            self.arrange("[default]\nregion = eu-west-1\n", **machine)
            self.check(key)
        machine = {**self.aws.instance(), **self.aws.container()}
        config, credentials = "[default]\n" + keys("config"), "[default]\n" + keys("file")
        self.arrange(config, **machine)
        self.check("config")
        self.arrange(config := config + self.process, **machine)
        self.check("process")
        self.arrange(config, credentials, **machine)
        self.check("file")
        self.arrange(config := config + role("lake", "source_profile = default"), credentials, **machine)
        self.check("lake-by-file")
        self.arrange(config, credentials, **machine, **VARIABLES)
        self.check("variables")

    def test_only_a_profile_in_the_uri_outranks_the_variables(self):
        self.arrange(f"[profile  lake]\n{self.process}", AWS_PROFILE="lake", **VARIABLES)
        self.check("variables")
        self.bucket.requests.clear()
        self.check("process", "lake")
        self.arrange("[profile lake]\nregion = eu-west-1\n", **VARIABLES, **self.aws.web_identity(),
                     **self.aws.instance())
        self.check("instance", "lake")

    def test_a_profiles_keys_are_kept_where_botocore_would_pass_them_over(self):
        """The last release used them."""
        self.arrange(credentials="[default]\n" + keys("file"), **self.aws.web_identity())
        self.assertEqual((self.our_key(), self.botocores_key()), ("file", "pod-by-web"))
        for config in (f"role_arn = {ROLE}a", "sso_session = a",
                       role("a", "source_profile = b\nmfa_serial = c")):
            self.arrange(f"[default]\n{config}", "[default]\n" + keys("file"))
            self.assertEqual(self.our_key(), "file")

    def test_each_source_of_a_role(self):
        others = (f"[profile helper]\n{self.process}[profile middle]\n{role('mid', 'source_profile = base')}"
                  f"[profile pod]\n{role('own', f'web_identity_token_file = {self.aws.token_file}')}")
        for source, key in {"source_profile = helper": "process", "source_profile = middle": "mid-by-base",
                            "source_profile = pod": "own-by-web",
                            "credential_source = Environment": "variables",
                            "credential_source = EcsContainer": "container",
                            "credential_source = Ec2InstanceMetadata": "instance"}.items():
            self.arrange(f"{others}[profile lake]\n{role('lake', source)}", "[base]\n" + keys("base"),
                         **VARIABLES, **self.aws.container(), **self.aws.instance())
            self.check(f"lake-by-{key}", "lake")

    def test_sts_is_asked_what_botocore_asks(self):
        settings = "role_session_name = a@b\nexternal_id = x+y/z=\nduration_seconds = 900\n"
        self.arrange(f"[default]\n{settings}{role('lake', 'source_profile = base')}",
                     "[base]\n" + keys("base"))
        self.check("lake-by-base")
        self.arrange(**self.aws.web_identity(), AWS_ROLE_SESSION_NAME="pod-7")
        self.check("pod-by-web")
        self.assertEqual(self.aws.forms[0::2], self.aws.forms[1::2])
        self.assertEqual([len(form) for form in self.aws.forms], [6, 6, 5, 5])

    def test_each_way_to_name_the_endpoint_of_sts(self):
        url = self.aws.url
        for config, variable in ((f"endpoint_url = {NOWHERE}", url), (f"endpoint_url = {url}", ""),
                                 (f"endpoint_url = {NOWHERE}\nservices = own\n"
                                  f"[services own]\nsts =\n  endpoint_url = {url}", "")):
            self.arrange(f"[default]\n{config}\n", AWS_ENDPOINT_URL=variable,
                         **{**self.aws.web_identity(), "AWS_ENDPOINT_URL_STS": ""})
            self.assertEqual(self.our_key(), "pod-by-web")

    def test_files_and_output_as_editors_leave_them(self):
        self.aws.token_file.write_text(f"\ufeff{self.aws.token}\r\n")
        self.helper(f"printf '\ufeff%s\\r\\n' '{json.dumps(PRINTED)}'; echo a warning >&2")
        config = "\ufeff[default]\r\n" + self.process.replace("\n", "\r\n")
        for key, arrangement in {"pod-by-web": self.aws.web_identity(), "container": self.aws.container(),
                                 "process": {"config": config}}.items():
            self.arrange(**arrangement)
            self.assertEqual(self.our_key(), key)

    def test_files_that_botocore_reads_too(self):
        for key, config, profile in (("colon", "[default]\n" + keys("colon").replace(" =", ":"), None),
                                     ("cr", f"# mine\n[default]\n{keys('cr')}".replace("\n", "\r"), None),
                                     ("single", "[profile 'my lake']\n" + keys("single"), "my lake"),
                                     ("double", '[profile "my lake"]\n' + keys("double"), "my lake")):
            self.arrange(config, **self.aws.instance(), **({"AWS_PROFILE": profile} if profile else {}))
            self.check(key)
        self.arrange(credentials="[default]\n" + keys("home"), AWS_SHARED_CREDENTIALS_FILE="~/credentials",
                     **self.aws.instance())
        self.check("home")

    def test_the_services_of_the_machine_are_not_asked_through_a_proxy(self):
        for key, variables in ("container", self.aws.container()), ("instance", self.aws.instance()):
            self.arrange(**variables, http_proxy=NOWHERE)
            self.assertIn("port 1 ", self.findings()[1])  # as the bucket is
            self.assertEqual(list(self.aws.issued.values())[-1:], [key])

    def test_doctor_names_the_source_and_tries_the_bucket(self):
        self.arrange("[default]\n" + role("lake", "credential_source = EcsContainer"), **self.aws.container())
        self.assertEqual(self.findings(), [
            f"ok: the credentials come from the role {ROLE}lake, by the container's credential service",
            "ok: s3://lake can be listed"])
        self.bucket.rule = lambda request: refusal(403, "AccessDenied")
        self.assertRegex(self.findings()[1], "^failure: .*403 AccessDenied")
        self.arrange()
        self.assertRegex(*self.findings(), "^failure: there are no credentials")


class MistakeTest(Chain):
    def test_a_wrong_profile_does_not_fall_back_on_the_machines_role(self):
        for config, pattern in {
            "[profile other]\nregion = r": "the profile lake is not in",
            "aws_access_key_id = a": "lack the secret access key",
            f"role_arn = {ROLE}a": "either source_profile or credential_source",
            role("a", "source_profile = b\ncredential_source = Environment"): "either source_profile or",
            role("a", "source_profile = lake"): "in a circle",
            role("a", "source_profile = b") + "[profile b]\n" + role("b", "source_profile = lake"): "circle",
            role("a", "source_profile = b"): "the source_profile b has no credentials",
            role("a", "credential_source = Ec2"): "it takes Environment",
            role("a", "credential_source = Environment"): "the AWS variables lack",
            role("a", "credential_source = EcsContainer"): "no container offers",
            role("a", "source_profile = b\nmfa_serial = c"): "by MFA.*export-credentials",
            "sso_session = a": "by SSO.*export-credentials",
            "web_identity_token_file = a": "has no role",
        }.items():
            self.arrange(f"[profile lake]\n{config}\n", AWS_PROFILE="lake", **self.aws.instance())
            self.check_refused(pattern)
        self.assertEqual(self.aws.paths, [])

    def test_a_file_that_was_saved_wrongly_is_named(self):
        good = "[default]\n" + keys("a")
        for saved, pattern in {
            good.encode("utf-16"): "save it as UTF-8",
            good.encode("utf-16-be"): "save it as UTF-8",
            ("# mine\r\n" + keys("a")).encode(): r"line 2 of .* is in no profile.*\[default\]",
            ("[default]\n" + keys('"a"')).encode(): "are in quotes",
        }.items():
            self.arrange(**self.aws.instance())
            (self.folder / "credentials").write_bytes(saved)
            self.check_refused(pattern)
        self.arrange("[lake]\n" + keys("a"), AWS_PROFILE="lake", **self.aws.instance())
        self.check_refused(r"head it \[profile lake\]")
        self.assertEqual(self.aws.paths, [])

    def test_a_process_that_fails(self):
        def printing(**fields):
            return f"echo '{json.dumps({**PRINTED, **fields})}'"
        for script, pattern in {
            "echo hush; echo first >&2; echo log in again >&2; exit 3": r"status 3 \(log in again\)",
            "no-such-helper": "status 127 .*not found",
            "echo hush": "does not print a JSON object",
            printing(Version=2): '"Version": 1',
            printing(SecretAccessKey=None): "lack the secret access key",
            printing(SessionToken="hush hush"): "has a space",
            printing(Expiration="soon"): "an Expiration that is no time",
            printing(Expiration=1900000000): "an Expiration that is no time",
            "while :; do head -c 100000 /dev/zero; sleep 0.01; done": "prints more than 256 KiB",
        }.items():
            self.arrange("[default]\n" + self.helper(script))
            self.check_refused(f"credential_process of the profile default.*{pattern}")

    def test_a_process_inherits_nothing_and_a_stop_ends_it(self):
        noted = self.folder / "id"
        self.arrange("[default]\n" + self.helper(f"sleep 600 & echo $! > {noted}; wait"))
        feed = self.start("run", "--source", "gen://?rows=1", "--sink", self.uri,
                          "--state", self.folder / "spool", env=self.environment)
        feed.wait_until(lambda: noted.exists() and noted.read_text(), "the process runs")
        child = Path("/proc", noted.read_text().strip())
        wait_until(lambda: (child / "comm").read_text() == "sleep\n" and
                   sorted(os.listdir(child / "fd")) == ["0", "1", "2"], "it has only its own descriptors")
        self.assertIn(f"SigBlk:\t{0:016}", (child / "status").read_text())
        started = time.monotonic()
        feed.child.send_signal(signal.SIGTERM)
        feed.wait_until(lambda: feed.child.poll() is not None, "it has stopped")
        self.assertLess(time.monotonic() - started, 55, "it has waited for the process's own time limit")

        def has_ended():
            try:
                return (child / "cmdline").read_text() == ""
            except OSError:
                return True
        wait_until(has_ended, "the process's child has ended")

    def test_a_token_that_is_missing_or_refused(self):
        for variables, refused in ((self.aws.web_identity(), f"cannot assume the role {ROLE}pod: .* 403"),
                                   (self.aws.container(), "container's credential service answers 401")):
            self.arrange(**variables)
            for text, pattern in ("hush", refused), ("\n", "is empty"), ("hush\nhush", "not one line"):
                self.aws.token_file.write_text(text)
                self.check_refused(pattern)
            self.aws.token_file.unlink()
            self.check_refused("cannot read the token in .*No such file")

    def test_a_containers_token_goes_only_where_it_is_safe(self):
        """Each of these would reach the stand-in."""
        port = self.aws.server_port
        for url in f"http://0.0.0.0:{port}", f"http://localhost@127.0.0.1:{port}", f"127.0.0.1:{port}":
            self.arrange(**{**self.aws.container(), "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{url}/container"})
            self.check_refused("must lead to loopback")
        self.assertEqual(self.aws.paths, [])

    def test_answers_that_are_no_credentials(self):
        for variables, path, answer, pattern in (
            (self.aws.instance(), "/latest/api/token", None, "there are no credentials .*hop limit"),
            (self.aws.instance(), "/latest/api/token", (405, ""), "there are no credentials .*IMDSv2"),
            (self.aws.instance(), "/latest/api/token", (503, ""), "metadata service answers 503"),
            (self.aws.instance(), ROLES_PATH, (404, ""), "there are no credentials .*has no role"),
            (self.aws.instance(), ROLES_PATH + "feed+role", (200, '{"Code": "AssumeRoleUnauthorizedAccess"}'),
             "answers AssumeRoleUnauthorizedAccess"),
            (self.aws.container(), "/container", (200, "<html>"), "answers without JSON"),
            (self.aws.web_identity(), "/", (200, "<html></html>"), "check that it is STS"),
            (self.aws.web_identity(), "/", sts_refusal(400, "ExpiredTokenException"), "renew the token"),
        ):
            self.aws.rule = lambda exchange: answer if exchange.path == path else exchange.answer()
            self.arrange(**variables)
            self.check_refused(pattern)

    def test_an_instance_that_is_turned_off_is_not_asked(self):
        self.arrange(**{**self.aws.instance(), "AWS_EC2_METADATA_DISABLED": "TRUE"})
        self.check_refused("there are no credentials .*AWS_EC2_METADATA_DISABLED")
        self.assertEqual(self.aws.paths, [])
