"""Memory does not grow with a transaction."""

import re

from tests.harness.program import BUILD
from tests.mysql.cases import FeedTest, numbers
from tests.mysql.servers import MARIADB

ROWS = 250000
LIMIT_KIB = 128 * 1024
# 4,096 bytes that no compressor makes much smaller.
INSERT = f"INSERT INTO item SELECT n, CONCAT({', '.join(['RANDOM_BYTES(1024)'] * 4)}) FROM {numbers(ROWS)}"


class Memory:
    settings = {"innodb_buffer_pool_size": "256M"}

    def follow_gigabyte(self, sql):
        self.begin("CREATE TABLE item (id int PRIMARY KEY, body blob)")
        self.addCleanup(self.database.query, "DROP TABLE item")
        self.database.query(sql)
        log = self.spawn("time", "-f", "peak %M", BUILD / "tidemark", "run", "--source", self.database.url,
                         "--sink", self.sink, "--until=now", "--cores=1").wait().log
        peak = int(re.search(r"peak (\d+)", log)[1])
        print(f"peak {peak // 1024} MiB")
        self.assertLess(peak, LIMIT_KIB)
        self.assertEqual(sum(path.read_bytes().count(b"\n") for path in self.data_files()), ROWS)

    def test_a_gigabyte(self):
        self.follow_gigabyte(INSERT)


class MysqlTest(Memory, FeedTest):
    def test_a_gigabyte_of_xa_that_is_compressed(self):
        self.follow_gigabyte(f"SET binlog_transaction_compression = ON; XA START 'x'; {INSERT}; XA END 'x'; "
                             "XA PREPARE 'x'; XA COMMIT 'x'")


class MariadbTest(Memory, FeedTest):
    flavour = MARIADB
