"""The tests of MySQL 9, on 8.4 and 8.0."""

from tests.mysql import test_changes, test_history, test_scans, test_schema, test_setup
from tests.mysql.servers import MYSQL_80, MYSQL_84

CLASSES = {"Changes": test_changes.MysqlTest, "Schema": test_schema.MysqlTest, "Scans": test_scans.MysqlTest,
           "Setup": test_setup.MysqlTest, "Gaps": test_history.MysqlGapTest,
           "Pair": test_history.MysqlPairTest, "Bank": test_history.MysqlBankTest}

globals().update({
    f"{name}{version}Test": type(f"{name}{version}Test", (base,),
                                 {"flavour": flavour, "logs_cascades": False, "__module__": __name__})
    for version, flavour in [(84, MYSQL_84), (80, MYSQL_80)] for name, base in CLASSES.items()})
globals()["Changes80Test"].test_tagged_gtids = None  # they came with 8.3
