"""Each alert, against made-up series: it fires for its fault, and for nothing else."""

import json
import re

from tests.dashboards.prometheus import DASHBOARDS, promtool
from tests.harness.program import ROOT, ProgramTest

MINUTES = 70
FEED = 'feed="f"'
SOURCE = 'feed="f",source="s"'
DURATION = "tidemark_feed_commit_duration_seconds_bucket"


def rising(each_minute):
    return f"0+{each_minute}x{MINUTES}"


def steady(value):
    return f"{value}+0x{MINUTES}"


WELL = {
    'up{job="tidemark"}': steady(1),
    'up{job="another"}': steady(0),
    'tidemark_core_stalled{core="0"}': steady(0),
    "tidemark_cluster_etcd_up": steady(1),
    "tidemark_cluster_feeds_stranded": steady(0),
    'tidemark_core_busy_seconds_total{core="0"}': rising(50),
    'tidemark_core_blocked_seconds_total{core="0"}': rising(5),
    'tidemark_core_packets_total{core="0"}': rising(1000),
    'tidemark_relays_refused_total{reason="fenced"}': rising(1),
    f"tidemark_feed_stopped_by_error{{{FEED}}}": steady(0),
    f"tidemark_feed_lagging_threshold_seconds{{{FEED}}}": steady(180),
    f"tidemark_feed_refused_reports_total{{{FEED}}}": steady(0),
    f"tidemark_feed_healthy{{{FEED}}}": steady(1),
    f"tidemark_feed_tables_set_aside{{{FEED}}}": steady(0),
    f"tidemark_feed_tables_stopped{{{FEED}}}": steady(0),
    f"tidemark_delivery_up{{{FEED}}}": steady(1),
    f'{DURATION}{{{FEED},le="1"}}': rising(12),
    f'{DURATION}{{{FEED},le="10"}}': rising(12),
    f'{DURATION}{{{FEED},le="+Inf"}}': rising(12),
    f"tidemark_source_up{{{SOURCE}}}": steady(1),
    f"tidemark_source_lag_seconds{{{SOURCE}}}": steady(179),
    f"tidemark_source_scanning{{{SOURCE}}}": steady(0),
    f"tidemark_source_rows_total{{{SOURCE}}}": steady(7),
    f"tidemark_source_retries_total{{{SOURCE}}}": steady(9),
    f"tidemark_source_retransmits_total{{{SOURCE}}}": rising(10),
    f"tidemark_source_retained_log_bytes{{{SOURCE}}}": steady(2 ** 30),
}
BEHIND = {f"tidemark_source_lag_seconds{{{SOURCE}}}": rising(60)}
SCANNING = {**BEHIND, f"tidemark_source_scanning{{{SOURCE}}}": steady(1)}
RETRYING = {f"tidemark_source_retries_total{{{SOURCE}}}": rising(1)}
DOWN = {**RETRYING, f"tidemark_source_up{{{SOURCE}}}": steady(0)}
PAUSED = {f'tidemark_feed_state{{{FEED},state="paused"}}': steady(1)}
FOR_TRANSACTIONS = "waiting for open transactions"
SET_ASIDE = {f"tidemark_feed_tables_set_aside{{{FEED}}}": steady(2)}
SINK_BEHIND = {f"tidemark_feed_sink_behind{{{FEED}}}": steady(1)}
HOLDING = {f"tidemark_feed_held_log_bytes{{{FEED}}}": steady(11 * 2 ** 30)}
CASES = (
    ("", {}),
    ("Down", {'up{job="tidemark"}': steady(0)}),
    ("CoreStalled", {'tidemark_core_stalled{core="0"}': steady(1)}),
    ("FeedStopped", {**PAUSED, f"tidemark_feed_stopped_by_error{{{FEED}}}": steady(1)}),
    ("EtcdAway", {"tidemark_cluster_etcd_up": steady(0)}),
    ("FeedStranded", {"tidemark_cluster_feeds_stranded": steady(1)}),
    ("FeedPaused", PAUSED),
    ("SourceLagging", BEHIND),
    ("", {**SCANNING, f"tidemark_source_rows_total{{{SOURCE}}}": rising(1000)}),
    ("", {**SCANNING, f'tidemark_source_activity{{{SOURCE},activity="waiting for its turn"}}': steady(1)}),
    ("ScanStalled", SCANNING),
    ("ScanStalled", {**SCANNING, f"tidemark_source_rows_total{{{SOURCE}}}": rising(1000),
                     f'tidemark_source_activity{{{SOURCE},activity="{FOR_TRANSACTIONS}"}}': steady(1)}),
    ("ScanStalled SourceDown SourceLagging", {**SCANNING, **DOWN}),
    ("SourceDown", DOWN),
    ("SourceFlapping", RETRYING),
    ("LogRetained", {f"tidemark_source_retained_log_bytes{{{SOURCE}}}": steady(11 * 2 ** 30)}),
    ("DeliveryFailing", {f"tidemark_delivery_up{{{FEED}}}": steady(0)}),
    ("SinkBehind", SINK_BEHIND),
    ("DeliveryFailing", {**SINK_BEHIND, f"tidemark_delivery_up{{{FEED}}}": steady(0)}),
    ("FeedPaused LogHeld", {**PAUSED, **HOLDING}),
    ("", {**HOLDING, f'tidemark_feed_state{{{FEED},state="running"}}': steady(1)}),
    ("SourceUnreleased", {f"tidemark_feed_sources_unreleased{{{FEED}}}": steady(1)}),
    ("ClockAhead", {f"tidemark_source_clock_ahead{{{SOURCE}}}": steady(1)}),
    ("TableSetAside", {**SET_ASIDE, f"tidemark_feed_healthy{{{FEED}}}": steady(0)}),
    ("", SET_ASIDE),
    ("TableStopped", {f"tidemark_feed_tables_stopped{{{FEED}}}": steady(1)}),
    ("", {f"tidemark_feed_healthy{{{FEED}}}": steady(0)}),
    ("CommitsSlow", {f'{DURATION}{{{FEED},le="1"}}': rising(6)}),
    ("DiskBound", {'tidemark_core_blocked_seconds_total{core="0"}': rising(40)}),
    ("CoreSaturated", {'tidemark_core_busy_seconds_total{core="0"}': rising(58)}),
    ("PacketLoss", {f"tidemark_source_retransmits_total{{{SOURCE}}}": rising(100)}),
    ("RelayRefused", {'tidemark_relays_refused_total{reason="revoked_key"}': rising(1)}),
    ("ReportRefused", {f"tidemark_feed_refused_reports_total{{{FEED}}}": "0+0x30 1+0x40"}),
)


def promtool_case(alerts, faults):
    return {"name": f"{alerts or 'nothing'} for {list(faults)}", "interval": "1m",
            "input_series": [{"series": series, "values": values}
                             for series, values in {**WELL, **faults}.items()],
            "promql_expr_test": [{
                "expr": 'count by (alertname) (ALERTS{alertstate="firing"})', "eval_time": f"{MINUTES}m",
                "exp_samples": [{"labels": f'{{alertname="Tidemark{name}"}}', "value": 1}
                                for name in alerts.split()]}]}


class RulesTest(ProgramTest):
    rules = DASHBOARDS / "alerts.yml"

    def test_promtool_accepts_them(self):
        promtool("check", "rules", "--lint-fatal", self.rules)

    def test_each_fires_for_its_fault_only(self):
        cases = self.folder / "cases.yml"
        cases.write_text(json.dumps({"rule_files": [str(self.rules)],
                                     "tests": [promtool_case(*case) for case in CASES]}))
        promtool("test", "rules", cases)

    def test_each_is_tested_and_in_the_manual(self):
        names = set(re.findall(r"alert: Tidemark(\w+)", self.rules.read_text()))
        self.assertEqual({name for alerts, _ in CASES for name in alerts.split()}, names)
        manual = (ROOT / "docs/operating.md").read_text()
        self.assertEqual(set(re.findall(r"\| `Tidemark(\w+)`", manual)), names)
