"""Each branch of the shutdown, through each way in, with a query and a build running."""

import errno
import os
import shlex
import shutil
import unittest

from harness import is_mounted, wait_until
from slow import BRIEF, ENDLESS, ROWS, SlowTest

CANCELLED, CUT_OFF = os.strerror(errno.ECANCELED), (os.strerror(errno.ECONNABORTED), os.strerror(errno.ENOTCONN))
# A busy machine may need more than a fifth of the first to end what was cancelled.
DEADLINES = "1s", "4s", "16s"


class Branches:
    """A subclass says in `way_in` how to start the shutdown."""

    def mount(self, patterns, settings):
        self.prepare(patterns, settings)
        self.daemon = self.enterContext(self.box.mount_in_foreground())
        self.addCleanup(self.daemon.kill)

    def shut_down(self):
        self.asker = self.start("bash", "-e", "-c", self.way_in.format(pid=self.daemon.pid))

    def is_refusing(self):
        try:
            (self.box.mnt / "cubes/c/query/total.csv").read_text()
        except OSError as error:
            self.assertEqual(error.errno, errno.ESHUTDOWN)
            return True
        return False

    def assert_gone(self, status=0):
        self.assertEqual(self.daemon.wait(timeout=100), status)
        self.assertEqual((self.asker.communicate()[1], self.asker.returncode), ("", 0))
        self.assertFalse(is_mounted(self.box.mnt))

    def assert_slow_cube_is_empty_and_clean(self):
        self.box.mount()
        self.assert_errno(errno.ENODATA, (self.box.mnt / "cubes/slow/query/total.csv").read_text)
        self.assertEqual([str(file) for file in self.box.store.glob(".cuboidfs/**/scratch/*")], [])

    def test_with_nothing_running_it_exits_at_once(self):
        self.mount(BRIEF, "shutdown.deadline = 1h")
        self.start(
            "bash", "-c", "cd mnt/cubes/c/query; exec 3< total.csv; echo inside; exec sleep 600"
        ).stdout.readline()
        self.shut_down()
        self.assert_gone()

    def test_new_work_is_refused_and_running_work_finishes(self):
        self.mount(BRIEF, "shutdown.deadline = 1h")
        with self.hold_builds():
            writer, reader = self.start_build(), self.start_query()
            self.shut_down()
            wait_until(self.is_refusing, "queries are refused")
            self.assert_errno(errno.ESHUTDOWN, (self.box.mnt / "control").write_text, "build c")
        self.assert_gone()
        self.assertEqual((reader.communicate(), reader.returncode), ((f"n\n{ROWS}\n", ""), 0))
        self.assertEqual((writer.communicate(), writer.returncode), (("", ""), 0))
        self.assertEqual(self.box.run("cuboidfs", "query", "store", "slow", "total.csv").stdout, f"n\n{ROWS}\n")

    def test_late_work_is_cancelled(self):
        for deadline in DEADLINES:
            self.mount(ENDLESS, f"shutdown.deadline = {deadline}")
            writer, reader = self.start_build(), self.start_query()
            self.shut_down()
            status = self.daemon.wait(timeout=100)
            self.assertIn(status, (0, 1))
            self.assert_gone(status)
            complaints = [process.communicate(timeout=60)[1] for process in (reader, writer)]
            if status == 0:
                break
        self.assertEqual(status, 0)
        self.assertEqual([CANCELLED in complaint for complaint in complaints], [True, True], complaints)
        self.assert_slow_cube_is_empty_and_clean()

    def test_without_a_cancel_period_it_exits_at_the_deadline(self):
        self.mount(ENDLESS, "shutdown.deadline = 200ms\nshutdown.query_cancel_period = 0")
        writer, reader = self.start_build(), self.start_query()
        self.shut_down()
        self.assert_fails_with(reader, *CUT_OFF)
        self.assert_fails_with(writer, *CUT_OFF)
        self.assert_gone(status=1)
        self.assert_slow_cube_is_empty_and_clean()


class ByCommand(Branches, SlowTest):
    way_in = "cuboidfs unmount mnt; ! grep -qs '^State:.[RSD]' /proc/{pid}/status"


class BySignal(Branches, SlowTest):
    way_in = "kill -TERM {pid}"


class ByVerb(Branches, SlowTest):
    way_in = "echo shutdown > mnt/control"


@unittest.skipUnless(os.geteuid() == 0, "the helper is installed in a private namespace")
class ByUmount(Branches, SlowTest):
    # The namespace has its own copy of the mount, so only the helper can make the daemon stop.
    way_in = "unshare --mount bash -e -c " + shlex.quote(
        f"mount -t tmpfs none /sbin; ln -s {shutil.which('cuboidfs')} /sbin/umount.fuse.cuboidfs; umount $MNT"
    )


class Readers(SlowTest):
    def open_large_result(self, settings):
        self.prepare(BRIEF, settings)
        self.daemon = self.enterContext(self.box.mount_in_foreground())
        self.addCleanup(self.daemon.kill)
        return self.enterContext(open(self.box.mnt / "cubes/c/query/by/a,b.csv", "rb", buffering=0))

    def test_a_result_that_is_being_read_can_be_read_to_its_end(self):
        result = self.open_large_result("shutdown.deadline = 1h")
        self.daemon.terminate()
        self.assertEqual(result.readall().count(b"\n"), ROWS + 1)
        result.close()
        self.assertEqual(self.daemon.wait(timeout=30), 0)

    def test_a_reader_that_is_too_slow_gets_an_error(self):
        for deadline in DEADLINES:
            result = self.open_large_result(f"shutdown.deadline = {deadline}")
            self.daemon.terminate()
            with self.assertRaises(OSError) as caught:
                wait_until(lambda result=result: not result.read(2048), "the read fails")
            self.assertIn(self.daemon.wait(timeout=100), (0, 1))
            if caught.exception.errno == errno.ECANCELED:
                return
        self.fail(f"the read ended with {caught.exception}")

    def test_watching_the_status_holds_nothing_up(self):
        self.open_large_result("shutdown.deadline = 1h").close()
        self.start("bash", "-c", "while test -e mnt/cubes/c/status; do echo; done > /dev/null")
        self.daemon.terminate()
        self.assertEqual(self.daemon.wait(timeout=30), 0)

    def test_an_open_ingest_keeps_its_whole_lines_only(self):
        self.prepare(BRIEF)
        ingest = os.open(self.box.mount() / "cubes/c/ingest", os.O_WRONLY)
        os.write(ingest, b"whole,line\nhalf,li")
        self.box.unmount()
        self.assert_errno(errno.ENOTCONN, os.close, ingest)
        self.assertEqual((self.box.mount() / "cubes/c/query/a/whole,half/by/b.csv").read_text(), "b,n\nline,1\n")

    def test_losing_the_mount_lets_a_job_finish(self):
        self.prepare(BRIEF, "shutdown.deadline = 1h")
        with self.box.mount_in_foreground() as daemon:
            self.box.shell("echo build slow nowait > mnt/control; fusermount3 -u -z mnt")
        self.assertEqual(daemon.returncode, 0)
        self.assertEqual(self.box.run("cuboidfs", "query", "store", "slow", "total.csv").stdout, f"n\n{ROWS}\n")
