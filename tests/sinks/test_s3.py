"""Feeds to a real S3 server. The modules of s3/ run as one, since that server is slow to start."""

from tests.sinks.s3.databases import DatabaseToBucketTest
from tests.sinks.s3.encryption import EncryptionTest
from tests.sinks.s3.faults import FaultTest
from tests.sinks.s3.refusals import RefusalTest
from tests.sinks.s3.renewal import RenewalTest
from tests.sinks.s3.serve import ServeTest
from tests.sinks.s3.spool import TouchedSpoolTest
from tests.sinks.s3.takeover import BankTakeoverTest, KeptFeedTest

__all__ = ["BankTakeoverTest", "DatabaseToBucketTest", "EncryptionTest", "FaultTest", "KeptFeedTest",
           "RefusalTest", "RenewalTest", "ServeTest", "TouchedSpoolTest"]
