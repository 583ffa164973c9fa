"""The command line, and the ways to mount."""

import errno
import os
import shutil
import signal
import unittest
from pathlib import Path

from harness import MountTest, is_mounted, wait_until

CUBE = "[source]\npath = data.csv\n[dimensions]\ng\n[measures]\nv = sum(v)\n"


class Commands(MountTest):
    def setUp(self):
        super().setUp()
        self.box.write("data.csv", "g,v\n=a,1\nb,2\n")
        self.box.write("cubes/c/cube.ini", CUBE)

    def cuboidfs(self, *arguments, status=0):
        result = self.box.run("cuboidfs", *arguments, check=False)
        self.assertEqual(result.returncode, status, result.stderr)
        return result.stdout if status == 0 else result.stderr

    def test_commands_work_mounted_or_not(self):
        self.assertIn("build", self.cuboidfs("query", "store", "c", "total.csv", status=1))
        self.assertEqual(self.cuboidfs("build", "store", "c"), "")
        for _ in "not mounted", "mounted":
            self.assertEqual(self.cuboidfs("query", "store", "c", "/by//g.csv"), "g,v\n'=a,1\nb,2\n")
            self.assertEqual(self.cuboidfs("query", "store", "c", "g/"), "=a/\nb/\n")
            self.assertEqual(self.cuboidfs("sql", "store", "-- the least\nselect min(g) as g from c"), "g\n=a\n")
            self.assertEqual(self.cuboidfs("check", "store"), "")
            if not is_mounted(self.box.mnt):
                self.box.mount()

    def test_failures_name_their_cause(self):
        self.assertIn('"d"', self.cuboidfs("build", "store", "d", status=1))
        self.assertIn("nowhere", self.cuboidfs("check", "nowhere", status=1))
        self.assertFalse((self.box.root / "nowhere").exists())
        self.assertIn("cuboidfs build STORE CUBE", self.cuboidfs("build", "store", status=2))
        self.assertIn('no command "biuld"', self.cuboidfs("biuld", "store", "c", status=2))
        self.assertIn("no cuboidfs is mounted", self.cuboidfs("unmount", "store", status=1))
        self.assertIn("sparkle", self.cuboidfs("store", "mnt", "-o", "sparkle", status=1))
        self.assertIn("is a store", self.cuboidfs("chek", "store", status=1))
        self.assertIn("data.csv", self.cuboidfs("store/data.csv", "mnt", status=1))
        self.assertFalse(is_mounted(self.box.mnt))
        self.assertIn("would hide the store", self.cuboidfs("a/store", "a", status=1))

    def test_a_full_disk_is_no_success(self):
        self.cuboidfs("build", "store", "c")
        result = self.box.shell("cuboidfs query store c total.csv > /dev/full", check=False)
        self.assertEqual(result.returncode, 1)
        self.assertIn(os.strerror(errno.ENOSPC), result.stderr)

    def test_help_and_version(self):
        self.assertIn("cuboidfs unmount DIR", self.cuboidfs("--help"))
        self.assertIn("cuboidfs sql STORE TEXT", self.cuboidfs("sql", "--help"))
        self.assertRegex(self.cuboidfs("--version"), r"^cuboidfs \d+\.\d+\.\d+\n$")

    def test_a_new_store_is_made_and_mounted_once(self):
        self.cuboidfs("a, b/store", "c d/mnt")
        self.assertLessEqual({"config.ini", "cubes", "queries"}, set(os.listdir(self.box.root / "c d/mnt")))
        self.assertIn("already mounted", self.cuboidfs("store", "c d/mnt", status=1))
        self.cuboidfs("unmount", "c d/mnt/")
        self.assertEqual(os.listdir(self.box.root / "c d/mnt"), [])

    def test_a_mount_inside_its_store_does_not_show_itself(self):
        inner = self.box.mount(at=self.box.store / "mnt")
        self.assertNotIn("mnt", os.listdir(inner))
        self.assertFalse((inner / "mnt").exists())

    def test_a_read_only_mount_answers_and_changes_nothing(self):
        self.cuboidfs("build", "store", "c")
        cube = self.box.mount("-o", "ro") / "cubes/c"
        self.assertEqual((cube / "query/total.csv").read_text(), "v\n3\n")
        self.assert_errno(errno.EROFS, (cube / "control").write_text, "build\n")
        self.assert_errno(errno.EROFS, (cube / "cube.ini").write_text, "")

    def test_a_killed_daemon_leaves_no_mount(self):
        with self.box.mount_in_foreground() as daemon:
            daemon.kill()
        wait_until(lambda: not is_mounted(self.box.mnt), "the mount is gone")

    def test_a_stale_mount_is_removed_by_unmount_and_by_mount(self):
        for cure in lambda: self.cuboidfs("unmount", "mnt"), self.box.mount:
            with self.box.mount_in_foreground() as daemon:
                fusermount = int(self.box.run("pgrep", "-P", str(daemon.pid)).stdout)
                os.kill(fusermount, signal.SIGKILL)
                daemon.kill()
            self.assert_errno(errno.ENOTCONN, os.listdir, self.box.mnt)
            cure()
        self.assertIn("control", os.listdir(self.box.mnt))

    def test_a_source_may_be_named_through_the_mount(self):
        self.box.shell('echo "create d $MNT/data.csv" > control; echo build d > control', cwd=self.box.mount())
        self.assertEqual((self.box.mnt / "cubes/d/query/select/rows/total.csv").read_text(), "rows\n2\n")
        self.box.unmount()
        self.box.write("config.ini", "build.watch = true\n")
        self.assertIn("rows: 2", (self.box.mount() / "cubes/d/status").read_text())

    @unittest.skipUnless(os.geteuid() == 0, "mount(8) needs root")
    def test_fstab_mounts_without_suid_or_devices(self):
        self.box.mnt.mkdir()
        (self.box.root / "fstab").write_text(f"{self.box.store} {self.box.mnt} fuse.cuboidfs defaults,nofail 0 0\n")
        # mount(8) drops PATH, so the program is put where a shell finds it, in a private namespace.
        script = f"""mount -t tmpfs none /usr/local/bin; ln -s {shutil.which("cuboidfs")} /usr/local/bin
            mount --fstab fstab $MNT; trap 'cuboidfs unmount $MNT' EXIT
            echo build c > $MNT/control; cat $MNT/cubes/c/query/total.csv; findmnt -no FSTYPE,VFS-OPTIONS $MNT"""
        output = self.box.run("unshare", "--mount", "bash", "-e", "-c", script).stdout
        self.assertRegex(output, r"^v\n3\nfuse.cuboidfs +rw,nosuid,nodev")

    @unittest.skipUnless(os.geteuid() == 0, "mount(8) needs root")
    def test_a_daemon_without_privileges_serves_and_lets_root_unmount_it(self):
        self.box.mnt.mkdir()
        self.box.write(".cuboidfs/cubes/c/data/lock", "")
        self.box.run("chown", "-R", "nobody", self.box.store)
        options = "setuid=nobody,drop_privileges,nosuid,nodev,allow_other"
        (self.box.root / "fstab").write_text(f"{self.box.store} {self.box.mnt} fuse.cuboidfs {options} 0 0\n")
        script = f"""mount -t tmpfs none /usr/local/bin; cp {shutil.which("cuboidfs")} /usr/local/bin
            as_user() {{ setpriv --reuid nobody --regid nogroup --clear-groups sh -c "$1"; }}
            mount --fstab fstab $MNT
            as_user 'echo build c > mnt/control; cat mnt/cubes/c/query/total.csv'
            if python3 -c 'import os; os.listdir("mnt")' 2> /dev/null; then echo root may list; fi
            exec 3< store/.cuboidfs/cubes/c/data/lock; flock 3
            as_user 'echo refresh c nowait > mnt/control'
            cuboidfs unmount mnt 3<&- & unmount=$!
            while as_user 'cat mnt/cubes/c/query/total.csv' > /dev/null 2> refusal; do sleep 0.01; done
            cat refusal; flock -u 3; wait $unmount; findmnt $MNT || tail -1 store/.cuboidfs/jobs/2.log"""
        output = self.box.run("unshare", "--mount", "bash", "-e", "-c", script).stdout
        self.assertRegex(output, rf"^v\n3\n.*{os.strerror(errno.ESHUTDOWN)}\n.* done after ")

    @unittest.skipUnless(shutil.which("systemd-analyze"), "needs systemd")
    def test_systemd_accepts_the_unit(self):
        template = (Path(__file__).resolve().parents[2] / "etc/cuboidfs.service.in").read_text()
        unit = self.box.write(
            "cuboidfs.service", template.replace("@bindir@", os.path.dirname(shutil.which("cuboidfs")))
        )
        self.assertNotIn("cuboidfs", self.box.run("systemd-analyze", "verify", "--man=no", unit).stderr)
