"""The main groups again, on the newest PostgreSQL. full_newest_faults.py has the slow ones."""

from tests.harness.database import newest_programs
from tests.postgres import (test_changes, test_checks, test_holds, test_new_partitions, test_odd_commits,
                            test_random, test_scans, test_schema, test_synchronous, test_values)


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
NewPartitionsTest = on_newest(test_new_partitions.NewPartitionsTest)
ChecksTest = on_newest(test_checks.ChecksTest)
HoldsTest = on_newest(test_holds.HoldsTest, "test_drop_without_state_or_with_damaged_state",
                      "test_a_slot_in_use_or_of_another_program_is_left_alone")
FutureTest = on_newest(test_odd_commits.FutureTest, "test_a_replay_stamps_alike_when_that_time_has_come")
SynchronousTest = on_newest(test_synchronous.SynchronousTest,
                            "test_a_new_feed_is_refused_if_the_setting_matches_it")
