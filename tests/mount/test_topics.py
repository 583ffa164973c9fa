"""Which mount reads a Kafka topic, and what a broker that is away holds up."""

import unittest

import test_streams


@unittest.skipIf(getattr(test_streams.Kafka, "__unittest_skip__", False), "Kafka cannot run in this build")
class Topics(test_streams.StreamTest):
    def build_from(self, cluster):
        self.define(f"kafka = {cluster.address}\ntopic = orders")
        cluster.send(0, ["0,a,1"])
        self.box.run("cuboidfs", "build", self.box.store, "c")

    def test_the_next_mount_reads_on_where_one_stopped(self):
        cluster = test_streams.MockCluster()
        self.addCleanup(cluster.close)
        self.build_from(cluster)
        first = self.box.mount(at=self.box.root / "first")
        self.box.mount()
        cluster.send(1, ["1,a,1"])
        self.wait_for_events(2)
        self.box.unmount(at=first)
        cluster.send(0, ["2,a,1"])
        self.wait_for_events(3)

    def test_a_broker_that_is_away_holds_up_neither_ingest_nor_shutdown(self):
        cluster = test_streams.MockCluster()
        self.build_from(cluster)
        cluster.close()
        self.box.mount()
        (self.cube / "ingest").write_text("1,a,1\n")
        self.wait_for_events(2)
        self.assertEqual((self.box.mnt / "errors.log").read_text(), "", "the rows waited for the broker's timeout")
        self.box.unmount()
