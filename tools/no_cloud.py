"""Keeps the programs that tests, benchmarks and the demo start away from AWS, and from the user's account."""

import os

NOWHERE = "http://127.0.0.1:1"
# Without credentials a program would ask the machine's metadata service, and without an endpoint AWS itself.
GUARDS = {"AWS_EC2_METADATA_DISABLED": "true", "AWS_EC2_METADATA_SERVICE_ENDPOINT": NOWHERE,
          "AWS_ENDPOINT_URL": NOWHERE, "AWS_CONFIG_FILE": os.devnull,
          "AWS_SHARED_CREDENTIALS_FILE": os.devnull}


def isolate() -> None:
    """For this process, and so for all that inherit its variables."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(GUARDS)
