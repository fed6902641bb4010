"""The tutorial's commands print what it shows, and the manual's links lead somewhere."""

import os
import re
import unittest

from tests.harness.lake import PYTHON
from tests.harness.program import BUILD, ROOT, ProgramTest
from tools.ports import free_ports

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def without_times(text):
    return re.sub(r'"\d{19}\.', '"TIME.', text)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


class TutorialTest(ProgramTest):
    @unittest.skipUnless(PYTHON.exists(), f"no pyiceberg at {PYTHON}")
    def test_its_commands_print_what_it_shows(self):
        (_, preparation), *blocks = BLOCK.findall((ROOT / "docs/tutorial.md").read_text())
        # The lines before it build and install, which the suite has done.
        open_shell = preparation.splitlines()[-1]
        typed = self.folder / "typed"
        typed.write_text(f'set -eo pipefail; python() {{ {PYTHON} -I -B "$@"; }}\n' +
                         "".join(text if kind == "sh" else "echo SHOWN\n" for kind, text in blocks))
        environment = {**os.environ, "PATH": f"{BUILD.resolve()}:{os.environ['PATH']}",
                       "PGPORT": str(free_ports(1))}
        with typed.open() as keyboard:
            shell = self.spawn("sh", "-c", f"exec {open_shell}", stdin=keyboard, cwd=self.folder,
                               env=environment).wait()

        *printed, last = without_times(shell.output).split("SHOWN\n")
        shown = [without_times(text).splitlines() for kind, text in blocks if kind != "sh"]
        self.assertEqual(len(shown), 5)
        self.assertEqual([text.splitlines()[-len(lines):] for text, lines in zip(printed, shown)], shown)
        self.assertRegex(last, r"ok: 1 rows .* 1 rows of 1 tables? equals? the database")
        self.assertEqual(shell.log.count("released the source"), 2)


class LinksTest(unittest.TestCase):
    def test_each_link_has_its_page_and_heading(self):
        pages = {ROOT / "README.md", *ROOT.glob("docs/*.md")}
        reached, broken = {ROOT / "README.md"}, []
        for page in pages:
            text = BLOCK.sub("", page.read_text())
            for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
                target = (page.parent / path).resolve() if path else page
                if page.name == "README.md":
                    reached.add(target)
                if not target.exists() or (anchor and anchor not in anchors(target)):
                    broken.append(f"{page.name}: {path}#{anchor}")
        self.assertEqual(broken, [])
        self.assertEqual(pages - reached, set(), "the README names each page")
