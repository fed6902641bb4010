"""More random workloads, and those and the values on MySQL 8.0 and 8.4."""

from tests.mysql import test_values
from tests.mysql.servers import MARIADB, MYSQL_80, MYSQL_84, ServerTest
from tests.mysql.test_random import RandomWorkloads


class MysqlTest(RandomWorkloads, ServerTest):
    seeds = range(2, 8)


class MariadbTest(RandomWorkloads, ServerTest):
    flavour = MARIADB
    seeds = range(8, 14)


class Mysql84Test(RandomWorkloads, test_values.MysqlValuesTest):
    flavour = MYSQL_84
    seeds = range(14, 18)


class Mysql80Test(RandomWorkloads, test_values.MysqlValuesTest):
    flavour = MYSQL_80
    seeds = range(18, 22)
