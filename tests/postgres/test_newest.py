"""The main groups again, on the newest PostgreSQL."""

from tests.harness.database import newest_programs
from tests.postgres import (test_backlog, test_bad_rows, test_changes, test_checks, test_history, test_holds,
                            test_new_partitions, test_odd_commits, test_random, test_safety, test_scan_waits,
                            test_scans, test_schema, test_set_aside, test_synchronous, test_values)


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
ScanWaitsTest = on_newest(test_scan_waits.ScanWaitsTest, "test_kills_and_ddl_under_load",
                          "test_a_feed_reaches_its_end_time", "test_the_process_that_waits_is_ended",
                          "test_under_a_role_that_cannot_see_the_wait",
                          "test_so_has_one_that_the_dba_publishes",
                          "test_resolved_goes_on_if_the_scan_is_not_needed_after_a_kill")
NewPartitionsTest = on_newest(test_new_partitions.NewPartitionsTest)
ChecksTest = on_newest(test_checks.ChecksTest)
SetAsideTest = on_newest(test_set_aside.SetAsideTest, "test_a_lock_on_it_holds_up_no_other",
                         "test_keys_that_come_and_go_between_kills",
                         "test_it_stays_aside_across_runs_and_verify_does_not_call_it_equal")
BacklogTest = on_newest(test_backlog.BacklogTest, "test_a_batch_that_is_read_too_slowly_is_given_up",
                        "test_a_batch_that_is_never_read_lets_its_snapshot_go")
SafetyTest = on_newest(test_safety.SafetyTest, "test_a_frozen_server_does_not_hold_the_relay")
HistoryTest = on_newest(test_history.HistoryTest, "test_a_rescan_that_is_first_to_look",
                        "test_the_stream_cannot_come_from_another_server_than_the_proof")
HoldsTest = on_newest(test_holds.HoldsTest, "test_drop_without_state_or_with_damaged_state",
                      "test_a_slot_in_use_or_of_another_program_is_left_alone")
FutureTest = on_newest(test_odd_commits.FutureTest, "test_a_replay_stamps_alike_when_that_time_has_come")
BadRowsTest = on_newest(test_bad_rows.BadRowsTest)
SynchronousTest = on_newest(test_synchronous.SynchronousTest,
                            "test_a_new_feed_is_refused_if_the_setting_matches_it")
