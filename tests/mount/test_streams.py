"""The ingest file, and Kafka against librdkafka's mock cluster on loopback."""

import contextlib
import ctypes
import fcntl
import os
import signal
import subprocess
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor

from harness import MountTest, is_built_with, wait_until

DEFINITION = """[source]
columns = id, g, v
{keys}
[dimensions]
g
[measures]
events = count(*)
ids = count(distinct id)
v = sum(v)
"""


class StreamTest(MountTest):
    def define(self, keys=""):
        self.box.write("cubes/c/cube.ini", DEFINITION.format(keys=keys))
        self.cube = self.box.mnt / "cubes/c"

    def control(self, command):
        (self.cube / "control").write_text(command)

    def total(self):
        return (self.cube / "query/total.csv").read_text().splitlines()[1]

    def wait_for_events(self, count):
        wait_until(lambda: int(self.total().split(",")[0]) >= count, f"{count} events answer")
        self.assertEqual(self.total(), f"{count},{count},{count}")

    def add_file(self, name, ids):
        return self.box.write(name, "".join(f"{i},file,1\n" for i in ids))

    def add_reject(self):
        self.box.write("bad.csv", '999,file,1\n1,"unfinished')

    @contextlib.contextmanager
    def job_held_up(self, *command):
        """Starts a build, which waits for our lease on a table of rejects that it must verify, until the block ends."""
        (file,) = (
            table for table in self.box.store.glob(".cuboidfs/**/*.table") if b"unfinished" in table.read_bytes()
        )
        file.touch()
        signal.signal(signal.SIGIO, signal.SIG_IGN)
        with file.open() as lease:
            fcntl.fcntl(lease, fcntl.F_SETLEASE, fcntl.F_WRLCK)
            job = subprocess.Popen(command or ["bash", "-c", f"echo build > {self.cube}/control"], env=self.box.env)
            self.enterContext(job)
            wait_until(lambda: fcntl.fcntl(lease, fcntl.F_GETLEASE) != fcntl.F_WRLCK, "the job opens the file")
            yield job

    def kill(self, daemon):
        daemon.kill()
        daemon.wait()
        self.box.run("fusermount3", "-u", "-z", self.box.mnt, check=False)


class Ingest(StreamTest):
    def test_lines_of_several_writers_never_mix(self):
        self.define()
        self.box.mount()
        self.control("build")
        writers, lines = 4, 2000

        def produce(writer):
            text = "".join(f"{writer * lines + i},{str(writer) * 20},1\n" for i in range(lines)).encode()
            with (self.cube / "ingest").open("ab", buffering=0) as file:
                for start in range(0, len(text) - 1, 97):
                    file.write(text[start : min(start + 97, len(text) - 1)])

        with ThreadPoolExecutor(writers) as pool:
            list(pool.map(produce, range(writers)))
        self.wait_for_events(writers * lines)
        groups = (self.cube / "query/select/events/by/g.csv").read_text().splitlines()[1:]
        self.assertEqual(groups, [f"{str(writer) * 20},{lines}" for writer in range(writers)])

    def test_a_backlog_larger_than_the_memory_is_absorbed(self):
        self.define()
        self.box.write("config.ini", "build.memory = 10M\nbuild.threads = 1\n")
        self.box.mount()
        self.control("build")
        with (self.box.store / ".cuboidfs/cubes/c/data/lock").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            (self.cube / "ingest").write_text("".join(f"{i},{'g' * 100},1\n" for i in range(120000)))
        self.control("build")
        self.wait_for_events(120000)

    def test_a_crash_neither_loses_nor_repeats_closed_lines(self):
        self.define()
        written = 0
        for _ in range(4):
            daemon = self.box.mount_in_foreground()
            self.control("build")
            for _ in range(5):
                (self.cube / "ingest").write_text(f"{written},a,1\n")
                written += 1
            self.kill(daemon)
        self.box.mount()
        self.wait_for_events(written)

    def test_a_torn_record_is_reported_and_spoils_no_other(self):
        self.define()
        self.box.mount()
        (self.cube / "ingest").write_text("1,a,1\n")
        (self.cube / "ingest").write_text("2,torn,10\n")
        (log,) = self.box.store.glob(".cuboidfs/**/log")
        os.truncate(log, log.stat().st_size - 2)
        (self.cube / "ingest").write_text("3,a,1\n")
        self.control("build")
        self.assertEqual(self.total(), "2,2,2")
        self.assertRegex((self.cube / "rejects.csv").read_text(), "cut short.*2,torn,1")

    def test_old_csv_lines_keep_their_order_of_columns(self):
        self.box.write("a.csv", "g,v,w\nx,1,2\n")
        self.box.write("cubes/c/cube.ini", "[source]\npath = a.csv\n[dimensions]\ng\n[measures]\nv = sum(v)\n")
        self.box.mount()
        script = """cd $MNT/cubes/c; echo build > control; echo x,10,20 >> ingest
            printf 'w,v,g\\n2,1,x\\n' > $STORE/a.csv; echo build > control; echo 200,100,x >> ingest
            echo 'w = sum(w)' >> cube.ini; echo build > control; cat query/by/g.csv"""
        self.assertEqual(self.box.shell(script).stdout, "g,v,w\nx,111,222\n")

    def test_a_column_that_old_csv_lines_lack_is_null(self):
        self.box.write("a.jsonl", '{"g": "x", "v": 1}\n')
        self.box.write("cubes/c/cube.ini", "[source]\npath = a.jsonl\n[measures]\nv = sum(v)\n")
        self.box.mount()
        script = """cd $MNT/cubes/c; echo build > control; echo x,10 >> ingest; echo build > control
            echo '{"v": 100, "w": 5}' >> $STORE/a.jsonl; echo 'w = sum(w)' >> cube.ini; echo build > control
            cat query/total.csv"""
        self.assertEqual(self.box.shell(script).stdout, "v,w\n111,5\n")


class DuringAJob(StreamTest):
    def setUp(self):
        super().setUp()
        self.define("path = *.csv")
        self.add_file("old.csv", range(9))
        self.add_reject()
        self.box.run("cuboidfs", "build", "store", "c")
        self.new = self.add_file("new.csv", range(100, 110))

    def stream(self, ids, at=None):
        for i in ids:
            ((at or self.cube) / "ingest").write_text(f"{i},stream,1\n")
            self.wait_for_events(i + 1)

    def test_rows_answer_meanwhile_and_count_once_afterwards(self):
        self.box.mount()
        with self.job_held_up() as job:
            self.stream([10])
            (self.cube / "ingest").write_text("1,bad,one\n")
            self.stream([11, 12])
        self.assertEqual(job.wait(), 0)
        self.assertEqual((self.cube / "query/by/g.csv").read_text(), "g,events,ids,v\nfile,20,20,20\nstream,3,3,3\n")
        self.assertRegex((self.cube / "rejects.csv").read_text(), r'^.*\nbad.csv.*\ningest,2,.*"1,bad,one"\n$')
        self.stream([23])
        self.box.run("cuboidfs", "check", "store")

    def test_the_job_may_be_another_process_s(self):
        self.box.mount()
        other = self.box.mount(at=self.box.root / "other") / "cubes/c"
        with self.job_held_up("cuboidfs", "build", self.box.store, "c") as job:
            self.stream([10])
            self.stream([11], at=other)
        self.assertEqual(job.wait(), 0)
        self.wait_for_events(22)

    def test_a_new_definition_reads_the_lines_as_they_were_meant(self):
        self.box.mount()
        text = (
            DEFINITION.format(keys="path = *.csv").replace("id, g, v", "v, g, id")
            + "log = sum(ln(id + 1))\n[cuboid all]\n"
        )
        (self.cube / "cube.ini").write_text(text)
        with self.job_held_up() as job:
            (self.cube / "ingest").write_text("-1,fails,1\n11,stream,1\n")
            self.wait_for_events(12)
        self.assertEqual(job.wait(), 0)
        self.assertEqual((self.cube / "query/not/g/file/select/v/by/g.csv").read_text(), "g,v\nstream,1\n")
        self.assertIn("-1,fails,1", (self.cube / "rejects.csv").read_text())

    def test_a_job_that_fails_loses_none(self):
        self.box.mount()
        self.new.write_text("1,bad,one\n2,good,1\n")
        with self.job_held_up() as job:
            self.stream([10])
        self.assertEqual(job.wait(), 1)
        self.wait_for_events(11)

    def test_a_job_that_dies_loses_none(self):
        daemon = self.box.mount_in_foreground()
        with self.job_held_up():
            self.stream([10])
            (self.cube / "ingest").write_text("11,stream,1\n")
            self.kill(daemon)
        self.box.mount()
        self.control("build")
        self.wait_for_events(22)

    def test_replaced_files_do_not_pile_up(self):
        self.box.mount()
        with self.job_held_up():
            self.stream([10])
            first = set(self.box.store.glob(".cuboidfs/**/d-*.table"))
            self.stream([11, 12, 13])
            wait_until(lambda: not all(table.exists() for table in first), "the replaced run is removed")


class MockCluster:
    """One broker with the topic `orders` of two partitions."""

    PRODUCER, COPY_PAYLOAD = 0, 2

    def __init__(self):
        self.library = ctypes.CDLL("librdkafka.so.1")
        settings = self.call("conf_new")
        for key, value in (b"test.mock.num.brokers", b"1"), (b"log_level", b"0"):
            self.call("conf_set", settings, key, value, None, 0)
        self.producer = self.call("new", self.PRODUCER, settings, None, 0)
        cluster = self.call("handle_mock_cluster", self.producer)
        self.call("mock_topic_create", cluster, b"orders", 2, 1)
        self.address = ctypes.string_at(self.call("mock_cluster_bootstraps", cluster)).decode()
        self.topic = self.call("topic_new", self.producer, b"orders", None)

    def call(self, name, *arguments):
        function = getattr(self.library, f"rd_kafka_{name}")
        function.restype = ctypes.c_void_p
        return ctypes.c_void_p(function(*arguments))

    def send(self, partition, messages):
        for message in map(str.encode, messages):
            size = ctypes.c_size_t(len(message))
            self.call("produce", self.topic, partition, self.COPY_PAYLOAD, message, size, None, None, None)
        self.call("flush", self.producer, 30000)

    def close(self):
        self.call("topic_destroy", self.topic)
        self.call("destroy", self.producer)


@unittest.skipIf(
    is_built_with("tsan"),
    "ThreadSanitizer cannot follow the threads that librdkafka starts with thrd_create",
)
class Kafka(StreamTest):
    def setUp(self):
        self.cluster = MockCluster()
        self.addCleanup(self.cluster.close)
        super().setUp()
        self.define(f"kafka = {self.cluster.address}\ntopic = orders")
        self.sent = 0

    def send(self, count, padding=""):
        ids = range(self.sent, self.sent + count)
        self.cluster.send(self.sent % 2, (f'{{"id": {i}, "g": "a", "v": 1, "padding": "{padding}"}}' for i in ids))
        self.sent += count

    def test_a_crash_neither_loses_nor_repeats_an_event(self):
        self.send(101)
        self.box.run("cuboidfs", "build", self.box.store, "c")
        for _ in range(2):
            daemon = self.box.mount_in_foreground()
            first = self.sent
            sender = threading.Thread(target=lambda: [self.send(7) for _ in range(40)])
            sender.start()
            wait_until(lambda first=first: int(self.total().split(",")[0]) > first, "new events answer")
            self.kill(daemon)
            sender.join()
        self.cluster.send(0, ["not an event"])
        self.send(1)
        self.box.mount()
        self.wait_for_events(self.sent)
        wait_until(lambda: "not an event" in (self.cube / "rejects.csv").read_text(), "the bad event is listed")

    def test_events_answer_during_a_job_and_count_once(self):
        self.define(f"kafka = {self.cluster.address}\ntopic = orders\npath = *.csv")
        self.box.mount()
        self.send(3)
        self.add_reject()
        self.control("build")
        self.add_file("new.csv", range(100, 110))
        with self.job_held_up() as job:
            for _ in range(2):
                self.send(3)
                self.wait_for_events(self.sent + 1)
        self.assertEqual(job.wait(), 0)
        self.send(1)
        self.wait_for_events(self.sent + 11)

    def test_a_gap_is_reported(self):
        self.send(2)
        self.box.run("cuboidfs", "build", self.box.store, "c")
        for _ in range(4):  # the mock keeps 5 MB
            self.send(2, "x" * 900_000)
        self.box.run("cuboidfs", "build", self.box.store, "c")
        self.box.mount()
        self.assertEqual(self.total(), "7,7,7")
        self.assertIn("offsets 2 to 4 of partition 0", (self.cube / "rejects.csv").read_text())
