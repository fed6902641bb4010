"""`tidemark top`, in a real terminal and into a pipe."""

import os
import shlex
import subprocess

from tests.dashboards.watched import ENDLESS, HOSTILE, SPELLED_OUT
from tests.harness.program import BUILD, ProgramTest, wait_until
from tests.network.appliance import Appliance

UTF8 = {**os.environ, "LC_ALL": "C.UTF-8"}


class TopTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.appliance = Appliance(self, feeds={"lagging_threshold": "3s"}).start()

    def tmux(self, *words):
        return subprocess.run(["tmux", "-u", "-f", "/dev/null", "-S", self.folder / "tmux", *words], env=UTF8,
                              check=True, capture_output=True, encoding="utf-8").stdout

    def see(self, *texts):
        def screen_with_them():
            screen = self.tmux("capture-pane", "-p")
            return screen if all(text in screen for text in texts) else None
        return wait_until(screen_with_them, f"the screen has {texts}")

    def start_top(self):
        self.tmux("send-keys", f"clear; {shlex.quote(str(BUILD / 'tidemark'))} top --control "
                               f"{self.appliance.control}", "Enter")

    def check_terminal_is_given_back(self):
        wait_until(lambda: self.tmux("display", "-p", "#{alternate_on}#{cursor_flag}#{wrap_flag}") == "011\n",
                   "the screen is given back")
        self.tmux("send-keys", "clear; stty -a", "Enter")
        self.see(" icanon", " echo ")

    def test_in_a_terminal(self):
        self.tmux("new-session", "-d", "-x", "100", "-y", "30", "sh", "-i")
        self.addCleanup(self.tmux, "kill-server")
        self.appliance.join("steady", {"steady": ENDLESS})
        relay = self.appliance.join("lost", {"lost": ENDLESS})
        self.appliance.create_feed(HOSTILE, ["steady", "lost"], self.sink)
        self.start_top()
        self.see("Healthy", SPELLED_OUT, "CORE 1", "streaming", "█", "BUSIEST TABLES  orders")
        relay.kill()
        self.assertRegex(self.see("Not healthy", "no relay", "!!!"), r"LOG KEPT\n +lost +no relay")

        self.tmux("resize-window", "-x", "40", "-y", "8")
        self.see("arrows")
        self.tmux("send-keys", *["Down"] * 20)
        self.see("BUSIEST TABLES")
        self.tmux("resize-window", "-x", "100", "-y", "30")
        self.appliance.process.stop()
        self.see("No figures: ")
        self.appliance.start()
        self.see("CORE 1")

        self.tmux("send-keys", "C-z")
        self.check_terminal_is_given_back()
        self.tmux("send-keys", "fg", "Enter")
        self.see("CORE 1", "q quits")
        self.tmux("send-keys", "q")
        self.check_terminal_is_given_back()
        self.start_top()
        self.see("q quits")
        self.tmux("send-keys", "C-c")
        self.check_terminal_is_given_back()

    def test_no_name_steers_the_terminal_in_any_locale_or_command(self):
        self.appliance.create_feed(HOSTILE, [HOSTILE, "東京"], self.sink)
        cli = ("--control", self.appliance.control)
        wide = self.tidemark("top", *cli, env=UTF8).output
        self.assertIn(SPELLED_OUT, wide)
        self.assertRegex(wide, r"\n  東京 {21}no relay")
        plain = self.tidemark("top", "--once", *cli, env={**os.environ, "LC_ALL": "C"}).output
        self.assertTrue(plain.isascii())
        self.assertLessEqual(max(map(len, plain.split("\n"))), 80)
        for output in (wide, plain, self.tidemark("status", *cli).output, self.appliance.process.log):
            self.assertNotRegex(output, r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
        self.assertEqual(self.appliance.ask("top")["feeds"][0]["name"], HOSTILE)

    def test_without_an_appliance_it_says_so(self):
        top = self.tidemark("top", "--control", self.folder / "none", status=1)
        self.assertIn("start `tidemark serve`", top.log)
