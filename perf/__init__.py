"""The benchmarks. As a regular package it is found before the perf module that Linux installs."""

from tools import no_cloud

no_cloud.isolate()
