"""Three shards, three relays and an appliance, over a network that is good, bad or hostile."""

import time

from tests.network.namespaces import AF_PACKET, SOCKET, Network
from tests.network.shards import ROW_TEXT, ShardsTest

BAD_NETWORK = {"loss": 0.05, "duplication": 0.05, "reordering": 0.05}
BAD_PACKETS = ("alter", "cut", "cut_frame", "random", "random_body", "other_session", "replay")


class FleetTest(ShardsTest):
    def start_fleet(self, port, **faults):
        self.network = Network(self)
        self.network.set_faults(**faults)
        self.make_shards("eu", "us", "asia")
        self.appliance = self.network.appliance(port)
        self.keys = {name: self.appliance.create_key(name, name) for name in self.shards}
        self.relays = {name: self.start_relay(name) for name in self.shards}
        self.appliance.create_feed("shop", self.shards, self.sink)
        self.catch_up_with(self.appliance)
        self.catch_up_with(self.appliance, ahead_s=1)

    def start_relay(self, name):
        return self.appliance.start_relay(self.keys[name], self.source(name))

    def run_on_a_good_network(self, port):
        self.start_fleet(port)
        self.assertEqual([core["rows"] > 0 for core in self.appliance.ask("status")["cores"]], [True, True])
        counters = self.appliance.counters()
        self.assertEqual(counters["dropped_unauthentic"] + counters["dropped_replayed"], 0)
        sink = self.finish(self.appliance)
        for relay in self.relays.values():
            relay.stop()
        self.network.set_faults()
        capture = self.network.capture.read_bytes()
        self.assertGreater(len(capture), sum(len(row.fields["after"]["note"]) for row in sink.rows))
        for text in (ROW_TEXT, "transfers", "balance"):
            self.assertNotIn(text.encode(), capture)
        return counters

    def test_af_packet_with_two_queues(self):
        self.assertGreater(self.run_on_a_good_network(AF_PACKET)["packets"], 500)

    def test_socket_port(self):
        self.assertEqual(self.run_on_a_good_network(SOCKET)["handed_over"], 0)

    def survive_faults(self, port):
        self.start_fleet(port, **BAD_NETWORK)
        self.network.set_faults(loss=1)
        time.sleep(10)
        self.network.set_faults(**BAD_NETWORK)
        self.catch_up_with(self.appliance)

        self.relays["us"].kill()
        self.start_relay("us")
        self.catch_up_with(self.appliance)

        self.appliance.process.kill()
        self.appliance.start()
        self.catch_up_with(self.appliance)
        self.finish(self.appliance)
        done = self.network.set_faults()
        self.assertGreater(min(done[fault] for fault in BAD_NETWORK), 50)

    def test_loss_partition_and_kills_on_af_packet(self):
        self.survive_faults(AF_PACKET)

    def test_loss_partition_and_kills_on_the_socket_port(self):
        self.survive_faults(SOCKET)

    def test_bad_packets_change_nothing_and_are_counted(self):
        self.start_fleet(AF_PACKET, **dict.fromkeys(BAD_PACKETS, 0.1))
        counters = self.appliance.counters()
        for reason in ("unauthentic", "replayed", "malformed", "unknown_stream", "bad_frame"):
            self.assertGreater(counters[f"dropped_{reason}"], 10, reason)
        self.assertEqual([source["retries"] for source in self.appliance.feed("shop")["source_details"]],
                         [0] * 3)
        self.finish(self.appliance)
        self.assertRegex(self.relays["eu"].stop().log,
                         r"dropped acks: \d+ malformed, [1-9]\d* unauthentic, [1-9]")
