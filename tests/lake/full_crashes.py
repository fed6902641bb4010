"""200 rounds of each fault, or TIDEMARK_ROUNDS."""

from tests.lake import test_bucket, test_crashes


def setUpModule():
    test_crashes.setUpModule()
    test_bucket.setUpModule()


class ManyCrashesTest(test_crashes.CrashTest):
    kills = power_cuts = compactions = 200


class ManyLostAnswersTest(test_bucket.LostAnswersTest):
    losses = 200
