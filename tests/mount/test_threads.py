"""The daemon's threads: as they were after a run of requests, and asleep when there are none."""

import os
import time
from pathlib import Path

from harness import MountTest, is_built_with, wait_until

CUBE = "[source]\npath = data.csv\n[dimensions]\ng\n[measures]\nv = sum(v)\n[cuboid total]\ndimensions =\n"
ROWS = 300_000


class Threads(MountTest):
    def setUp(self):
        super().setUp()
        self.box.write("data.csv", "g,v\n" + "".join(f"{i % 2},1\n" for i in range(ROWS)))
        self.box.write("cubes/c/cube.ini", CUBE)
        self.box.run("cuboidfs", "build", self.box.store, "c")
        daemon = self.box.mount_in_foreground()
        self.addCleanup(daemon.wait)
        self.addCleanup(daemon.terminate)
        self.tasks = Path(f"/proc/{daemon.pid}/task")

    def walk_new_folders(self, start):
        for number in range(start, start + 100):
            (self.box.mnt / f"cubes/c/query/limit/{number}").stat()

    def are_ordinary(self):
        threads = [int(task.name) for task in self.tasks.iterdir()]
        try:
            found = {(os.sched_getscheduler(thread), *os.sched_getaffinity(thread)) for thread in threads}
        except ProcessLookupError:
            return False
        return found == {(os.SCHED_OTHER, *os.sched_getaffinity(0))}

    def switches(self):
        lines = (line for task in self.tasks.iterdir() for line in (task / "status").read_text().splitlines())
        return [line for line in lines if "ctxt_switches" in line]

    def test_threads_that_start_in_a_run_of_requests_may_use_every_processor(self):
        self.walk_new_folders(1)
        result = self.box.mnt / "cubes/c/query/by/g.csv"
        self.assertEqual(result.read_text(), f"g,v\n0,{ROWS // 2}\n1,{ROWS // 2}\n")
        self.walk_new_folders(101)
        (self.box.mnt / "cubes/c/control").write_text("refresh\n")
        self.walk_new_folders(201)
        wait_until(self.are_ordinary, "every thread has its usual policy and processors")

    def test_an_idle_daemon_never_wakes(self):
        if is_built_with("tsan"):
            self.skipTest("ThreadSanitizer has a thread that never rests")
        self.walk_new_folders(1)
        (self.box.mnt / "cubes/c/query/total.csv").read_text()

        def rests():
            before = self.switches()
            time.sleep(1.5)
            return before == self.switches()

        wait_until(rests, "no thread runs")
