"""Tests that run side by side never get the same port, however late their servers bind it."""

import socket
import subprocess
import sys
import unittest

from tests.harness.program import ROOT
from tools import ports


def can_another_process_claim(first, count):
    code = f"from tools.ports import claim; print(claim(range({first}, {first + count})))"
    return {"True\n": True, "False\n": False}[
        subprocess.check_output([sys.executable, "-B", "-c", code], cwd=ROOT, text=True)]


class PortsTest(unittest.TestCase):
    def test_a_port_that_nothing_has_bound_yet_is_not_given_again(self):
        last = ports.free_ports(3) + 2
        self.assertFalse(ports.claim(range(last, last + 2)))
        self.assertFalse(can_another_process_claim(last, 2))

    def test_only_a_port_that_another_program_has_bound_is_passed_over(self):
        # Far from those that other tests get, or that the kernel hands out.
        port = ports.PORTS.stop + ports.free_ports(1) % 2000
        with socket.create_server(("127.0.0.1", port)):
            self.assertFalse(can_another_process_claim(port, 1))
        self.assertTrue(can_another_process_claim(port, 1))
