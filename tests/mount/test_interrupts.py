"""What a slow query or build does to others, and what signals do to it."""

import os
import pty
import select
import signal
import subprocess

from harness import wait_until
from slow import BRIEF, ENDLESS, ROWS, SlowTest


class Interrupts(SlowTest):
    def wait_until_idle(self):
        wait_until(lambda: not self.running(), "nothing runs")

    def test_slow_work_blocks_no_reader_and_no_listing(self):
        self.prepare(ENDLESS)
        self.box.write("queries/quick.sql", "select count(*) as n from c")
        self.box.mount()
        slow = [self.start_build(), self.start_query()]
        # More than libfuse's own pool of threads, and all in the quick result's folder.
        for copy in range(12):
            self.box.write(f"queries/copy{copy}.sql", (self.box.store / "queries/slow.sql").read_text())
            slow.append(self.start("cat", f"mnt/queries/copy{copy}.csv"))
        wait_until(lambda: sum("copy" in line for line in self.running()) == 12, "all queries run")
        self.assertEqual((self.box.mnt / "queries/quick.csv").read_text(), f"n\n{ROWS}\n")
        self.box.shell("ls -l . queries cubes/slow cubes/c/query/; echo > cubes/slow/control", cwd=self.box.mnt)
        self.assertEqual([process.poll() for process in slow], [None] * len(slow))
        for process in slow:
            process.kill()
        self.wait_until_idle()

    def test_a_signal_that_stops_the_caller_cancels_its_work(self):
        self.prepare(ENDLESS)
        self.box.mount()
        for start in self.start_query, self.start_build:
            for number in signal.SIGINT, signal.SIGKILL:
                process = start()
                process.send_signal(number)
                self.assertEqual(process.wait(timeout=60), -number)
                self.wait_until_idle()
        self.assertIn("rows: 0", (self.box.mnt / "cubes/slow/status").read_text())

    def test_a_harmless_signal_fails_nothing(self):
        self.prepare(BRIEF)
        self.box.mount()
        for start, expected in (self.start_query, f"n\n{ROWS}\n"), (self.start_build, ""):
            with self.hold_builds():
                process = start()
                process.send_signal(signal.SIGSTOP)
            wait_until(lambda: not self.running(), "the work is done", timeout_s=100)
            process.send_signal(signal.SIGCONT)
            self.assertEqual((*process.communicate(), process.returncode), (expected, "", 0))

    def test_a_kill_after_a_harmless_signal_does_not_wait(self):
        self.prepare(ENDLESS)
        self.box.mount()
        reader = self.start_query()
        reader.send_signal(signal.SIGSTOP)
        with self.assertRaises(subprocess.TimeoutExpired):
            reader.wait(timeout=0.1)
        reader.kill()
        self.assertEqual(reader.wait(timeout=60), -signal.SIGKILL)

    def test_a_cancelled_query_of_a_known_name_does_not_start_again(self):
        self.prepare(ENDLESS)
        saved = self.box.mount() / "queries/slow.sql"
        slow_text = saved.read_text()
        saved.write_text("select count(*) as n from c")
        self.box.run("cat", "mnt/queries/slow.csv")
        saved.write_text(slow_text)
        reader = self.start_query()
        (self.box.mnt / "control").write_text(f"cancel {self.running()[0].split(',')[0]}")
        self.assert_fails_with(reader, "Operation canceled")

    def test_the_build_command_shows_progress_and_stops_at_ctrl_c(self):
        self.prepare(ENDLESS)
        terminal, line = pty.openpty()
        self.addCleanup(os.close, terminal)
        self.addCleanup(os.close, line)
        with subprocess.Popen(["cuboidfs", "build", self.box.store, "slow"], env=self.box.env, stderr=line) as build:
            self.assertTrue(select.select([terminal], [], [], 30)[0])
            self.assertRegex(os.read(terminal, 200).decode(), r"\[[# ]{30}\] +\d+%")
            build.send_signal(signal.SIGINT)
            self.assertEqual(build.wait(timeout=60), -signal.SIGINT)
        self.assertIn("cancelled", (self.box.mount() / "jobs.csv").read_text())
