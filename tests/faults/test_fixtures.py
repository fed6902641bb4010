"""The state that each earlier format left behind still opens."""

import shutil
from pathlib import Path

from tests.faults.make_fixtures import RECIPE, SCHEMA
from tests.feed.generated import GeneratedTest, failure_line
from tests.harness.database import DatabaseTest


class FixtureTest(GeneratedTest, DatabaseTest):
    def each_copy(self, name):
        fixtures = sorted(Path(__file__).with_name("fixtures").glob(f"*/{name}"))
        self.assertTrue(fixtures)
        for fixture in fixtures:
            self.sink = shutil.copytree(fixture, self.folder / fixture.parent.name)
            yield fixture

    def test_committed_files_are_published_and_no_row_is_repeated(self):
        for fixture in self.each_copy("generated"):
            self.generate(RECIPE)
            published = {path.read_bytes() for path in self.check_rows(20).files}
            staged = {path.read_bytes() for path in (fixture / ".tidemark/staged").iterdir()}
            self.assertTrue(staged and staged <= published)

    def test_a_postgresql_catalog_knows_its_cluster_and_its_tables(self):
        self.database.query(SCHEMA)
        for _ in self.each_copy("postgresql"):
            self.assertRegex(failure_line(self.catch_up(status=1)), "another .*--rescan")
            self.catch_up("--rescan")
            self.assertTrue(self.check().of("orders")[0].fields["truncate"])
