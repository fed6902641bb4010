"""The groups of faults again, on the newest PostgreSQL."""

from tests.postgres import (test_backlog, test_bad_rows, test_history, test_safety, test_scan_waits,
                            test_set_aside)
from tests.postgres.test_newest import on_newest

SafetyTest = on_newest(test_safety.SafetyTest, __module__=__name__)
BacklogTest = on_newest(test_backlog.BacklogTest, __module__=__name__)
HistoryTest = on_newest(test_history.HistoryTest, __module__=__name__)
ScanWaitsTest = on_newest(test_scan_waits.ScanWaitsTest, __module__=__name__)
BadRowsTest = on_newest(test_bad_rows.BadRowsTest, __module__=__name__)
SetAsideTest = on_newest(test_set_aside.SetAsideTest, __module__=__name__)
