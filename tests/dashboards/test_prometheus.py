"""A real Prometheus scrapes an appliance with two PostgreSQL shards under load, and one of them stops."""

import json
import re

from tests.dashboards.prometheus import DASHBOARDS, Prometheus, promtool
from tests.dashboards.watched import HOSTILE, Site
from tests.harness.database import QUICK, Database
from tests.network.shards import SCHEMA, ShardsTest
from tests.sinks.cluster import MockCluster
from tools.throwaway_postgres import Cluster

DASHBOARD = json.loads((DASHBOARDS / "grafana.json").read_text())
VARIABLES = {variable["name"]: variable for variable in DASHBOARD["templating"]["list"]}


def as_grafana_sends(expression):
    return re.sub(r"\$(\w+)", lambda name: VARIABLES[name[1]]["allValue"],
                  expression.replace("$__rate_interval", "1m"))


class PrometheusTest(ShardsTest):
    def check_dashboard(self):
        waiting = [target for panel in DASHBOARD["panels"] for target in panel.get("targets", ())]
        self.assertGreater(len(waiting), 30)

        def has_data(target):
            wanted = set(re.findall(r"{{(\w+)}}", target["legendFormat"]))
            found = self.prometheus.query(as_grafana_sends(target["expr"]))
            return any(wanted <= labels.keys() for labels in found)
        for target in waiting:
            self.prometheus.process.wait_until(lambda: has_data(target), f"there is data for {target}")
        for variable in ("instance", "feed"):
            query = as_grafana_sends(VARIABLES[variable]["query"])
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", query).groups()
            self.assertTrue(self.prometheus.ask(f"label/{label}/values", **{"match[]": series}))

    def check_that_rules_name_real_metrics(self):
        """A cluster's own are checked in tests/cluster/test_nodes.py."""
        named = re.findall(r"tidemark_(?!cluster_)\w+", (DASHBOARDS / "alerts.yml").read_text())
        self.assertLessEqual(set(named), set(self.prometheus.ask("label/__name__/values")))
        group, = self.prometheus.ask("rules")["groups"]
        self.assertEqual({rule["health"] for rule in group["rules"]}, {"ok"})

    def lagging(self):
        return [(alert["labels"]["feed"], alert["labels"]["source"]) for alert in self.prometheus.firing()
                if alert["labels"]["alertname"] == "TidemarkSourceLagging"]

    def test_every_query_has_data_and_the_lag_alert_fires_for_the_stopped_shard(self):
        site = Site()
        appliance = site.serve(self, feeds={"lagging_threshold": "4s"})
        self.prometheus = Prometheus(self, site)
        self.make_shards("eu")
        other_cluster = self.enterContext(Cluster(**QUICK))
        other = Database(other_cluster)
        other.query(SCHEMA)
        appliance.join("host", {**self.source("eu"), "us": other.url})
        appliance.create_feed(HOSTILE, ["eu", "us"], self.sink)
        appliance.create_feed("delivered", ["eu"], f"kafka://{MockCluster(self).brokers}")
        self.catch_up_with(appliance)

        promtool("check", "metrics", text=site.request("/metrics")[1])
        self.check_dashboard()
        appliance.wait_until(lambda: not self.lagging(), "no source lags")
        other_cluster.stop()
        appliance.wait_until(lambda: self.lagging() == [(HOSTILE, "us")], "it fires, for that shard only")
        self.check_that_rules_name_real_metrics()
        other_cluster.start()
        appliance.wait_until(lambda: not self.lagging(), "the alert ends")
        appliance.process.stop()
