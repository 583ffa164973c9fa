"""A store in which a query and a build take long, for tests of what happens meanwhile."""

import fcntl
import subprocess

from harness import MountTest, wait_until

ROWS = 100_000
FEW_ROWS = 300  # for tests that hold builds up themselves
BRIEF, ENDLESS = 20, 1500  # how many patterns each row is matched against
CUBE = "[source]\npath = data.csv\n{filter}\n[dimensions]\na\nb\n[measures]\nn = count(*)\n"


def condition(patterns):
    """True for every row, which takes all the patterns to find out."""
    return " and ".join(f"(a || b) not like '%a%a%{i}%z'" for i in range(patterns))


class SlowTest(MountTest):
    def prepare(self, patterns, settings="", rows=ROWS):
        """The cube `c` is built. Reading queries/slow.csv and building the cube `slow` both match the patterns."""
        padding = "a" * 40
        self.box.write("data.csv", "a,b\n" + "".join(f"{padding}{i % 300},{padding}{i // 300}\n" for i in range(rows)))
        self.box.write("config.ini", f"query.cache = 0\n{settings}\n")
        self.box.write("cubes/c/cube.ini", CUBE.format(filter=""))
        self.box.write("cubes/slow/cube.ini", CUBE.format(filter=f"filter = {condition(patterns)}"))
        self.box.write("queries/slow.sql", f"select count(*) as n from c where {condition(patterns)}")
        self.box.run("cuboidfs", "build", "store", "c")

    def start(self, *command):
        process = subprocess.Popen(
            command, cwd=self.box.root, env=self.box.env, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def running(self):
        return (self.box.mnt / "running.csv").read_text().splitlines()[1:]

    def start_query(self):
        reader = self.start("cat", "mnt/queries/slow.csv")
        wait_until(
            lambda: reader.poll() is not None or any("slow.sql" in line for line in self.running()),
            "the query runs or, if it is brief, has ended",
        )
        return reader

    def hold_builds(self):
        """No build of `slow` gets anywhere until the returned file is closed."""
        lock = self.enterContext(self.box.write(".cuboidfs/cubes/slow/data/lock", "").open("w"))
        fcntl.flock(lock, fcntl.LOCK_EX)
        return lock

    def start_build(self):
        writer = self.start("bash", "-c", "echo build > mnt/cubes/slow/control")
        wait_until(lambda: "state: building" in (self.box.mnt / "cubes/slow/status").read_text(), "the build runs")
        return writer

    def assert_fails_with(self, process, *messages):
        output, complaint = process.communicate(timeout=60)
        self.assertEqual((process.returncode, output), (1, ""))
        self.assertRegex(complaint, "|".join(messages))
