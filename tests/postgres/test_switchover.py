"""A switchover by a real Patroni."""

from tests.postgres.patroni import PatroniTest


class SwitchoverTest(PatroniTest):
    def test_each_transfer_comes_once(self):
        self.fail_over(1, self.switch_over)
