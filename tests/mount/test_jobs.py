"""Queues, cancelling, builds that start by themselves, and several engines on one store."""

import csv
import errno
import os
import signal
import socket
import subprocess
import unittest
from pathlib import Path

from harness import MountTest, wait_until
from slow import CUBE, ENDLESS, FEW_ROWS, ROWS, SlowTest

ZOOKEEPER_JAR = Path("/usr/share/java/zookeeper.jar")
SUMS = "[source]\npath = {path}\n[dimensions]\ng\n[measures]\nv = sum(v)\n"


def table(file):
    return list(csv.DictReader(file.read_text().splitlines()))


def states(mount):
    return [job["state"] for job in table(mount / "jobs.csv")]


class Queues(SlowTest):
    def command(self, line):
        (self.box.mnt / "control").write_text(line + "\n")

    def wait_for(self, *expected):
        """The first job built the cube `c`."""
        wait_until(lambda: states(self.box.mnt)[1:] == list(expected), f"the jobs are {expected}")

    def test_a_queue_has_slots_and_a_cube_has_one_job_at_a_time(self):
        self.prepare(ENDLESS)
        self.box.write("cubes/other/cube.ini", CUBE.format(filter=""))
        self.box.mount()
        self.command("build slow nowait")
        self.command("build c nowait")
        self.wait_for("running", "queued")
        self.assertRegex((self.box.mnt / "cubes/slow/status").read_text(), r"job: 2\nstep: .+\nprogress: \d+%\nleft: ")

        self.box.write("cubes/other/override.ini", "build.queue = express")
        self.command("build other")
        self.box.write(
            "cubes/other/override.ini", "build.queue = express\nsource-conf.mapreduce.job.queuename = default"
        )
        self.command("build other nowait")
        self.box.write("cubes/slow/override.ini", "build.queue = third")
        self.command("build slow nowait")
        self.wait_for("running", "queued", "done", "queued", "queued")

        self.command("cancel 3")
        self.box.write("cubes/c/override.ini", "queue.default.jobs = 3")
        self.command("build c")
        self.command("cancel slow")
        self.wait_for("cancelled", "cancelled", "done", "done", "cancelled", "done")
        self.assertIn("state: empty", (self.box.mnt / "cubes/slow/status").read_text())

    def test_more_slots_let_a_waiting_job_start(self):
        self.prepare(1, rows=FEW_ROWS)
        self.box.mount()
        with self.hold_builds():
            self.command("build slow nowait")
            self.command("build c nowait")
            self.wait_for("running", "queued")
            self.box.write("config.ini", "queue.default.jobs = 2")
            self.wait_for("running", "done")

    def test_the_last_build_answers_while_a_changed_definition_is_built(self):
        self.prepare(1, rows=FEW_ROWS)
        cube = self.box.mount() / "cubes/slow"
        (cube / "cube.ini").write_text(CUBE.format(filter=""))
        self.command("build slow")
        (cube / "cube.ini").write_text(CUBE.format(filter="") + "kinds = count(distinct a)\n")
        (self.box.store / "data.csv").unlink()
        with self.hold_builds():
            self.command("build slow nowait")
            self.wait_for("done", "running")
            self.assertEqual((cube / "query/total.csv").read_text(), f"n\n{FEW_ROWS}\n")
        self.wait_for("done", "done")
        self.assertEqual((cube / "query/total.csv").read_text(), f"n,kinds\n{FEW_ROWS},300\n")

    def test_create_is_a_job_that_loses_no_save_and_leaves_nothing_if_it_fails(self):
        self.prepare(1, rows=FEW_ROWS)
        cubes = self.box.mount() / "cubes"
        with self.hold_builds():
            self.command("build slow nowait")
            for line in "create good data.csv", "build good", "create bad absent.csv", "create edited data.csv":
                self.command(f"{line} nowait")
            (cubes / "edited/cube.ini").write_text("# mine\n")
        self.wait_for("done", "done", "done", "failed", "failed")
        self.assertEqual(sorted(os.listdir(cubes)), ["c", "edited", "good", "slow"])
        self.assertIn(f"rows: {FEW_ROWS}", (cubes / "good/status").read_text())
        self.assertEqual((cubes / "edited/cube.ini").read_text(), "# mine\n")

    def test_a_job_runs_a_little_below_the_daemons_priority(self):
        self.prepare(1, rows=FEW_ROWS)
        daemon = self.enterContext(self.box.mount_in_foreground())
        self.addCleanup(daemon.terminate)

        def niceness():
            listed = self.box.run("ps", "-L", "-o", "nice=", "-p", str(daemon.pid)).stdout
            return {int(number) - os.nice(0) for number in listed.split()}

        with self.hold_builds():
            self.command("build slow nowait")
            wait_until(lambda: niceness() == {0, min(3, 19 - os.nice(0))}, "the job's thread has lowered its own")

    def test_a_query_is_cancelled_by_its_id_or_by_its_timeout(self):
        self.prepare(ENDLESS)
        self.box.mount()
        reader = self.start_query()
        self.command(f"cancel {table(self.box.mnt / 'running.csv')[0]['id']}")
        self.assert_fails_with(reader, "canceled")
        self.box.write("cubes/c/override.ini", "query.timeout = 50ms")
        self.box.write("queries/late.sql", (self.box.store / "queries/slow.sql").read_text())
        self.assert_errno(errno.ETIMEDOUT, (self.box.mnt / "queries/late.csv").read_text)
        self.assertIn("query.timeout", (self.box.mnt / "errors.log").read_text())

    def test_a_build_of_the_command_line_is_listed_and_can_be_cancelled(self):
        self.prepare(ENDLESS)
        self.box.mount()
        builder = self.start("cuboidfs", "build", "store", "slow")
        self.wait_for("running")
        self.command("cancel 2")
        self.assertIn("cancelled", builder.communicate(timeout=60)[1])


class Watching(MountTest):
    def test_a_changed_source_is_built_and_a_failure_is_not_repeated(self):
        self.box.write("in/1.csv", "g,v\na,1\n")
        self.box.write("cubes/c/cube.ini", SUMS.format(path="in"))
        self.box.write("config.ini", "build.watch = true")
        mount = self.box.mount()
        wait_until(lambda: states(mount) == ["done"], "the first build ends")
        self.box.write("in/2.csv", "g,v\na,ten\n")
        wait_until(lambda: states(mount) == ["done", "failed"], "the second fails")
        self.box.write("in/2.csv", "g,v\na,10\n")
        wait_until(lambda: states(mount) == ["done", "failed", "done"], "the third ends")
        self.assertEqual((mount / "cubes/c/query/total.csv").read_text(), "v\n11\n")


class Syslog(MountTest):
    @unittest.skipUnless(os.geteuid() == 0, "needs root")
    def test_a_failed_job_is_logged(self):
        """The daemon gets a /dev of its own, whose log is the test's socket."""
        self.box.write("cubes/c/cube.ini", SUMS.format(path="absent.csv"))
        (self.box.root / "dev").mkdir()
        log = self.enterContext(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        log.bind(str(self.box.root / "dev/log"))
        log.settimeout(30)
        script = """
            for name in fuse null urandom; do touch dev/$name; mount --bind /dev/$name dev/$name; done
            mount --rbind dev /dev
            cuboidfs store mnt
            echo build c > mnt/control || cuboidfs unmount mnt"""
        self.box.run("unshare", "--mount", "--pid", "--fork", "--mount-proc", "bash", "-e", "-c", script)
        wait_until(lambda: b"absent.csv" in log.recv(4096), "the cause is logged")
        self.assertRegex(log.recv(4096), b"^<30>.*job 1, build of c: failed")


class Engines(SlowTest):
    def start_engine(self):
        """Returns a daemon that may be killed, and its mount point."""
        daemon = self.enterContext(self.box.mount_in_foreground(at=self.box.root / "doomed"))
        self.addCleanup(daemon.kill)
        return daemon, self.box.root / "doomed"

    def start_endless_build(self, settings=""):
        """The job is the doomed engine's. Whoever starts it again has an easy one."""
        self.prepare(ENDLESS, settings)
        self.box.mount()
        daemon, doomed = self.start_engine()
        (doomed / "control").write_text("build slow nowait\n")
        wait_until(lambda: " took " in (doomed / "jobs/2.log").read_text(), "the build is under way")
        self.assertEqual(states(self.box.mnt), ["done", "running"])
        self.box.write("cubes/slow/cube.ini", CUBE.format(filter=""))
        return daemon, doomed

    def check_takeover(self, settings=""):
        daemon, _ = self.start_endless_build(settings)
        self.assertEqual(len(table(self.box.mnt / "servers.csv")), 2)
        daemon.kill()
        wait_until(lambda: "state: ready" in (self.box.mnt / "cubes/slow/status").read_text(), "the other finishes")
        self.assertEqual(states(self.box.mnt), ["done", "done"])
        self.assertEqual(len(table(self.box.mnt / "servers.csv")), 1)

    def test_mounts_see_each_others_builds_edits_and_rows(self):
        self.box.write("data.csv", "g,v\na,1\n")
        self.box.write("cubes/c/cube.ini", SUMS.format(path="data.csv"))
        writer = self.box.mount() / "cubes/c"
        reader = self.box.mount("-o", "ro", at=self.box.root / "reader") / "cubes/c"
        (writer / "control").write_text("build\n")
        self.assertEqual((reader / "query/total.csv").read_text(), "v\n1\n")
        (writer / "override.ini").write_text("storage.codec = zstd\n")
        self.assertIn("storage.codec = zstd", (reader / "effective.ini").read_text())
        (writer / "ingest").write_text("b,10\n")
        wait_until(lambda: (reader / "query/total.csv").read_text() == "v\n11\n", "the row answers")
        self.assertEqual(sorted(server["mode"] for server in table(self.box.mnt / "servers.csv")), ["ro", "rw"])

    def test_another_engine_finishes_a_dead_ones_job(self):
        self.check_takeover()

    def start_two_engines(self):
        """Returns the mount of the one whose only slot is taken, by job 2."""
        self.prepare(1, rows=FEW_ROWS)
        busy = self.box.mount()
        self.box.mount(at=self.box.root / "idle")
        self.held = self.hold_builds()
        (busy / "control").write_text("build slow nowait\n")
        return busy

    def test_an_idle_engine_takes_any_job_that_would_have_to_queue(self):
        busy = self.start_two_engines()
        for line in "create new data.csv", "build new", "merge new", "forget new data.csv", "purge new", "drop new":
            (busy / "control").write_text(line + "\n")
        (busy / "control").write_text("build c nowait\n")
        wait_until(lambda: states(busy) == ["done", "running"] + ["done"] * 7, "the other engine has done them")
        held, *others = table(busy / "jobs.csv")[1:]
        self.assertNotIn(held["server"], [job["server"] for job in others])

    def test_a_write_fails_as_its_job_did_on_another_engine(self):
        busy = self.start_two_engines()
        self.box.write("cubes/bad/cube.ini", SUMS.format(path="data.csv"))
        self.assert_errno(errno.ENODATA, (busy / "control").write_text, "merge bad\n")
        self.assertIn('cube "bad" is not built', (busy / "errors.log").read_text())

    def test_a_job_on_offer_ends_with_the_write_that_waits_for_it(self):
        busy = self.start_two_engines()
        interrupted = self.start("bash", "-c", "echo refresh slow > mnt/control")
        wait_until(lambda: states(busy)[2:] == ["queued"], "it is on offer")
        interrupted.kill()
        wait_until(lambda: states(busy)[2:] == ["cancelled"], "it is cancelled")
        writer = self.start("bash", "-c", "echo refresh slow > mnt/control")
        wait_until(lambda: states(busy)[3:] == ["queued"], "the next is on offer")
        unmount = self.start("cuboidfs", "unmount", busy)
        self.assert_fails_with(writer, os.strerror(errno.ESHUTDOWN))
        self.assertEqual(states(self.box.root / "idle")[2:], ["cancelled", "cancelled"])
        self.held.close()
        unmount.wait()
        self.box.mount()

    def kill_engine_amid_purge(self, *later_lines):
        self.prepare(1, rows=FEW_ROWS)
        mount = self.box.mount()
        daemon, doomed = self.start_engine()
        (mount / "control").write_text("build slow\n")
        with self.hold_builds():
            (doomed / "control").write_text("purge slow nowait\n")
            (mount / "control").write_text("".join(later_lines))
            wait_until(lambda: states(mount)[2:] == ["running"] * (1 + len(later_lines)), "they wait for the lock")
            daemon.kill()
            daemon.wait()
        wait_until(lambda: "state: building" not in (mount / "cubes/slow/status").read_text(), "all have ended")
        return states(mount)[2:], (mount / "cubes/slow/status").read_text().splitlines()[0]

    def test_another_engine_finishes_a_dead_ones_purge(self):
        self.assertEqual(self.kill_engine_amid_purge(), (["done"], "state: empty"))

    def test_a_purge_is_not_taken_up_after_a_later_build(self):
        self.assertEqual(self.kill_engine_amid_purge("build slow nowait\n"), (["failed", "done"], "state: ready"))

    def test_a_build_on_offer_keeps_its_place_and_can_be_cancelled(self):
        self.prepare(1, rows=FEW_ROWS)
        mount = self.box.mount()
        self.box.mount(at=self.box.root / "idle")
        with self.hold_builds():
            for line in "build slow nowait", "refresh slow nowait", "build slow nowait", "purge slow nowait":
                (mount / "control").write_text(line + "\n")
            (mount / "control").write_text("cancel 4\n")
            wait_until(lambda: states(mount)[1:] == ["running", "queued", "cancelled", "queued"], "one is cancelled")
        wait_until(lambda: states(mount)[1:] == ["done", "done", "cancelled", "done"], "the others end")
        self.assertIn("state: empty", (mount / "cubes/slow/status").read_text())

    def test_another_engine_absorbs_a_dead_ones_ingested_rows(self):
        self.box.write("data.csv", "g,v\na,1\n")
        self.box.write("cubes/slow/cube.ini", SUMS.format(path="data.csv"))
        cube = self.box.mount() / "cubes/slow"
        (cube / "control").write_text("build\n")
        daemon, doomed = self.start_engine()
        with self.hold_builds():
            (doomed / "cubes/slow/ingest").write_text("b,10\n")
            daemon.kill()
            daemon.wait()
        wait_until(lambda: (cube / "query/total.csv").read_text() == "v\n11\n", "the row answers")

    def test_a_paused_engine_keeps_its_file_lock(self):
        daemon, _ = self.start_endless_build()
        daemon.send_signal(signal.SIGSTOP)
        (self.box.mnt / "control").write_text("build slow nowait\n")
        wait_until(lambda: states(self.box.mnt) == ["done", "running", "running"], "the second build waits")
        self.assertIn("rows: 0", (self.box.mnt / "cubes/slow/status").read_text())
        daemon.kill()
        wait_until(lambda: states(self.box.mnt) == ["done"] * 3, "both end")
        self.assertEqual((self.box.mnt / "cubes/slow/query/total.csv").read_text(), f"n\n{ROWS}\n")

    def test_a_job_that_died_with_the_only_engine_has_failed(self):
        self.prepare(ENDLESS)
        daemon, doomed = self.start_engine()
        (doomed / "control").write_text("build slow nowait\n")
        daemon.kill()
        daemon.wait()
        self.assertEqual(states(self.box.mount()), ["done", "failed"])

    def start_zookeeper(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        config = self.box.root / "zoo.cfg"
        config.write_text(
            f"tickTime=100\ndataDir={self.box.root}/zoo\nclientPort={port}\nclientPortAddress=127.0.0.1\n"
            "maxSessionTimeout=4000\nadmin.enableServer=false\nforceSync=no\n"
        )
        java = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", ZOOKEEPER_JAR]
        server = subprocess.Popen(
            [*java, "org.apache.zookeeper.server.ZooKeeperServerMain", config],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        self.zookeeper = self.enterContext(server)
        self.addCleanup(server.kill)

        def listens():
            with socket.socket() as client:
                return client.connect_ex(("127.0.0.1", port)) == 0

        wait_until(listens, "ZooKeeper listens", 60)
        return f"server.lock = zookeeper\nserver.zookeeper = 127.0.0.1:{port}"

    @unittest.skipUnless(ZOOKEEPER_JAR.exists(), "needs ZooKeeper")
    def test_under_zookeeper_another_engine_finishes_a_dead_ones_job(self):
        self.check_takeover(self.start_zookeeper())

    @unittest.skipUnless(ZOOKEEPER_JAR.exists(), "needs ZooKeeper")
    def test_a_job_can_be_cancelled_while_zookeeper_hangs(self):
        self.start_endless_build(self.start_zookeeper())
        (self.box.mnt / "control").write_text("build slow nowait\n")
        wait_until(lambda: states(self.box.mnt)[1:] == ["running"] * 2, "the second waits for the node")
        self.zookeeper.send_signal(signal.SIGSTOP)
        (self.box.mnt / "control").write_text("cancel 3\n")
        (self.box.mnt / "control").write_text("cancel 2\n")
        self.assertEqual(states(self.box.mnt)[1:], ["cancelled"] * 2)

    @unittest.skipUnless(ZOOKEEPER_JAR.exists(), "needs ZooKeeper")
    def test_a_paused_engine_loses_its_job_and_commits_nothing(self):
        daemon, paused = self.start_endless_build(self.start_zookeeper())
        writer = self.start("bash", "-c", "echo merge slow > doomed/control")
        wait_until(lambda: states(self.box.mnt)[2:] == ["queued"], "a job is on offer")
        daemon.send_signal(signal.SIGSTOP)
        wait_until(lambda: states(self.box.mnt) == ["done"] * 3, "the other engine has done both unasked")
        generations = sorted(self.box.store.glob(".cuboidfs/cubes/slow/data/generations/*"))
        daemon.send_signal(signal.SIGCONT)
        self.assertEqual((writer.communicate(), writer.returncode), (("", ""), 0))
        wait_until(lambda: states(paused) == ["done"] * 3, "the paused engine has let go")
        self.assertEqual((paused / "cubes/slow/query/total.csv").read_text(), f"n\n{ROWS}\n")
        self.assertEqual(sorted(self.box.store.glob(".cuboidfs/cubes/slow/data/generations/*"))[-1], generations[-1])
        self.box.run("cuboidfs", "check", "store")
