"""What tests on a real mount share. `cuboidfs` must be on PATH.

As a program, it runs the tests of one file:  harness.py FILE [CLASS[.TEST]...]
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

COMMAND_TIMEOUT_S = 120

# A shell starts background jobs with these ignored, which the tests' children would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)


def wait_until(condition, what, timeout_s=30):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"timed out waiting until {what}")
        time.sleep(0.01)
    return value


def is_mounted(folder):
    return any(line.split()[4] == str(folder) for line in Path("/proc/self/mountinfo").read_text().splitlines())


def is_built_with(*sanitizers):
    """Whether the program has any of "asan" and "tsan"."""
    program = Path(shutil.which("cuboidfs")).read_bytes()
    return any(f"__{name}_init".encode() in program for name in sanitizers)


class Sandbox:
    """A scratch `root` with a `store` and a mount point `mnt`. Commands see them as $STORE and $MNT.

    Closing it unmounts, and fails if a daemon died or a sanitizer reported anything.
    """

    def __init__(self, **env):
        self._scratch = tempfile.TemporaryDirectory(prefix="cuboidfs-test-")
        self.root = Path(self._scratch.name).resolve()
        self.root.chmod(0o1777)  # a daemon of another user must be able to leave a sanitizer's report
        self.store, self.mnt = self.root / "store", self.root / "mnt"
        self.env = {**os.environ, "TZ": "UTC", "LC_ALL": "C.UTF-8", "STORE": str(self.store), "MNT": str(self.mnt)}
        # Beside ASan, gcc's UBSan ignores log_path. So it aborts, and ASan logs the abort.
        for name, options in ("ASAN", "handle_abort=1"), ("UBSAN", "abort_on_error=1"), ("TSAN", "halt_on_error=1"):
            inherited = os.environ.get(f"{name}_OPTIONS", "")
            self.env[f"{name}_OPTIONS"] = f"{inherited}:{options}:log_path={self.root}/sanitizer"
        self.env.update(env)
        self._mounts = set()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def write(self, name, content):
        """Writes text or bytes to a file of the store, not through the mount."""
        file = self.store / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    def run(self, *command, cwd=None, check=True, **options):
        """Runs a program to its end. With `check`, a failure fails the test."""
        result = subprocess.run(
            command,
            cwd=cwd or self.root,
            env=self.env,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=COMMAND_TIMEOUT_S,
            check=False,
            **options,
        )
        if check and result.returncode:
            raise AssertionError(f"{' '.join(map(str, command))}: exit {result.returncode}\n{result.stderr}")
        return result

    def shell(self, script, **options):
        return self.run("bash", "-e", "-o", "pipefail", "-c", script, **options)

    def mount(self, *arguments, at=None):
        """Mounts the store, by default on `mnt`, and returns the mount point."""
        folder = at or self.mnt
        self.run("cuboidfs", self.store, folder, *arguments)
        self._mounts.add(folder)
        return folder

    def mount_in_foreground(self, *arguments, at=None):
        """Returns the daemon's process, which the caller must end and wait for."""
        folder = at or self.mnt
        daemon = subprocess.Popen(["cuboidfs", self.store, folder, "-f", *arguments], env=self.env)
        wait_until(
            lambda: daemon.poll() is not None or (is_mounted(folder) and (folder / "control").exists()), "mounted"
        )
        if daemon.returncode is not None:
            raise AssertionError(f"the daemon exited with {daemon.returncode}")
        return daemon

    def unmount(self, at=None):
        folder = at or self.mnt
        self._mounts.discard(folder)
        self.run("cuboidfs", "unmount", folder)

    def close(self):
        results = [self.run("cuboidfs", "unmount", folder, check=False) for folder in self._mounts]
        faults = [result.stderr for result in results if result.returncode]
        faults += [report.read_text(errors="replace") for report in self.root.glob("sanitizer.*")]
        for folder in filter(is_mounted, self.root.iterdir()):
            self.run("fusermount3", "-u", "-z", folder)
        self._scratch.cleanup()
        if faults:
            raise AssertionError("\n".join(faults))


class MountTest(unittest.TestCase):
    """Gives each test its own Sandbox as `self.box`, not yet mounted."""

    def setUp(self):
        self.box = self.enterContext(Sandbox())

    def assert_errno(self, number, call, *arguments):
        with self.assertRaises(OSError) as caught:
            call(*arguments)
        self.assertEqual(os.strerror(caught.exception.errno), os.strerror(number))


if __name__ == "__main__":
    unittest.main(module=Path(sys.argv.pop(1)).stem, verbosity=2)
