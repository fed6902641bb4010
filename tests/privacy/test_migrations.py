"""Rules follow their columns. test_wire.py has the same migrations beside a running feed."""

from tests.privacy import migrations


class StoppedTest(migrations.MigratingTest):
    def test_migrations_while_the_feed_is_stopped(self):
        self.migrate()
        self.judge_migrations()
