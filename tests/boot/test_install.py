"""What `meson install` installs, and that debian/ agrees with the rest of the tree."""

import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from tests.harness.program import BUILD, ROOT

# What every Debian build has, and what only one needs.
IMPLIED = {"build-essential", "debhelper-compat", "dh-sequence-installsysusers"}


def output_of(*command, **popen):
    done = subprocess.run(command, capture_output=True, text=True, **popen)
    assert done.returncode == 0 and not done.stderr, f"{command}:\n{done.stdout}{done.stderr}"
    return done.stdout


class InstallTest(unittest.TestCase):
    maxDiff = None

    @classmethod
    def setUpClass(cls):
        cls.root = Path(tempfile.mkdtemp(prefix="tidemark-test-"))
        cls.addClassCleanup(shutil.rmtree, cls.root)
        output_of("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", cls.root)
        cls.prefix = cls.root / "usr/local"
        cls.commands = re.findall(r"^  (\S+(?: [a-z]+)?)  +[A-Z]", cls.help_of("tidemark"), re.M)

    @classmethod
    def help_of(cls, program, command=""):
        return output_of(cls.prefix / "bin" / program, *command.split(), "--help")

    def page_of(self, program):
        page = output_of("man", "--warnings", "--local-file", self.prefix / f"share/man/man1/{program}.1",
                         env={**os.environ, "MANWIDTH": "120", "LC_ALL": "C.UTF-8"})
        return " ".join(page.split())

    def complete(self, line):
        script = 'source "$1"; COMP_LINE=$2 COMP_POINT=${#2}; "_${2%% *}"; echo "${COMPREPLY[@]}"'
        file = self.prefix / "share/bash-completion/completions" / line.split()[0]
        return output_of("bash", "-uc", script, "bash", file, line).split()

    def test_the_pages_say_all_that_the_help_says(self):
        self.assertLessEqual({"run", "feed create", "key revoke"}, set(self.commands))
        for program, commands in ("tidemark", self.commands), ("tidemark-relay", [""]):
            page = self.page_of(program).replace("...", "").lower()
            for command in commands:
                for line in self.help_of(program, command).removeprefix("Usage:").splitlines():
                    self.assertIn(" ".join(line.replace("...", "").lower().split()).rstrip(":"), page)

    def test_every_command_and_flag_completes(self):
        self.assertEqual(set(self.complete("tidemark ")),
                         {command.split()[0] for command in self.commands} | {"--help", "--version"})
        for command in self.commands:
            self.assertEqual(set(self.complete(f"tidemark {command} -")),
                             {"--help", *re.findall(r"^  (--\S+)", self.help_of("tidemark", command), re.M)})

    def test_completion_follows_the_line(self):
        for line, expected in {
            "tidemark fe": ["feed"],
            "tidemark help fe": ["feed"],
            "tidemark feed res": ["rescan", "resume"],
            "tidemark feed create shop --si": ["--sink"],
            "tidemark feed show ": [],
            "tidemark run --source postgres://host/db --wi": ["--with"],
            "tidemark run --source ": [],
            "tidemark run --with initial_": ["initial_scan="],
            "tidemark run --with initial_scan=": ["no", "only", "yes"],
            "tidemark run --with=partition_format=h": ["hourly"],
            "tidemark run --with file_size=": [],
            "tidemark run --with nothing=": [],
            "tidemark nothing ": [],
            "tidemark ] * $(false) ": [],
            "tidemark-relay --source eu=gen:// --k": ["--key-file"],
        }.items():
            self.assertEqual(self.complete(line), expected, line)

    def test_the_units_start_the_installed_programs(self):
        for unit, program in ("tidemark", "tidemark"), ("tidemark-relay@", "tidemark-relay"):
            text = (self.prefix / f"lib/systemd/system/{unit}.service").read_text()
            self.assertIn(f"\nExecStart=/usr/local/bin/{program} ", text)

    def test_the_links_of_the_installed_manual_lead_somewhere(self):
        links = [page.parent / target for page in (self.prefix / "share/doc/tidemark").rglob("*.md")
                 for target in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text())]
        self.assertIn("alerts.yml", {link.name for link in links})
        self.assertEqual([link for link in links if not link.exists()], [])

    def test_nothing_is_written_outside_the_prefix(self):
        self.assertEqual(os.listdir(self.root) + os.listdir(self.root / "usr"), ["usr", "local"])

    def test_the_packages_have_the_programs_version(self):
        version = re.match(r"tidemark \((.*?)\)", (ROOT / "debian/changelog").read_text())[1]
        for program in "tidemark", "tidemark-relay":
            self.assertEqual(output_of(self.prefix / "bin" / program, "--version"), f"{program} {version}\n")

    def test_the_packages_build_depend_on_what_tools_dev_installs(self):
        lists = re.findall(r"\bbuild_packages\+?=\((.*?)\)", (ROOT / "tools/dev").read_text(), re.S)
        field = re.search(r"^Build-Depends:\n((?: .*\n)+)", (ROOT / "debian/control").read_text(), re.M)[1]
        self.assertEqual(set(re.findall(r"^ ([^ ,]+)", field, re.M)) - IMPLIED,
                         set(" ".join(lists).split()) - IMPLIED)
