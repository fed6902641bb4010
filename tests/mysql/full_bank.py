"""A hundred kills and twenty failovers lose and double nothing."""

from tests.mysql import test_history as short


class MysqlTest(short.MysqlBankTest):
    kills = 100
    failovers = 20


class MariadbTest(short.MariadbBankTest):
    kills = 100
    failovers = 20
