"""The main groups again, on the newest PostgreSQL."""

from tests.harness.database import newest_programs
from tests.postgres import (test_backlog, test_changes, test_checks, test_random, test_safety, test_scans,
                            test_schema, test_values)


def on_newest(group, *left_out, **attributes):
    """The tests that are left out repeat others in ways that do not depend on the server."""
    return type(group.__name__, (group,), {"programs": staticmethod(newest_programs), "__module__": __name__,
                                           **dict.fromkeys(left_out), **attributes})


REPEATS = ("test_one_aggregator", "test_tables_divided_between_aggregators", "test_beside_a_running_feed")
ValuesTest = on_newest(test_values.ValuesTest, *REPEATS)
ChangesTest = on_newest(test_changes.ChangesTest, *REPEATS)
SchemaTest = on_newest(test_schema.SchemaTest, *REPEATS)
RandomTest = on_newest(test_random.RandomTest, seeds="3-3")
ScansTest = on_newest(test_scans.ScansTest, "test_a_slower_shard_puts_no_resolved_into_a_hole")
ChecksTest = on_newest(test_checks.ChecksTest)
BacklogTest = on_newest(test_backlog.BacklogTest, "test_a_batch_that_is_read_too_slowly_is_given_up",
                        "test_a_batch_that_is_never_read_lets_its_snapshot_go")
SafetyTest = on_newest(test_safety.SafetyTest, "test_a_frozen_server_does_not_hold_the_relay")
