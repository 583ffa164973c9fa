"""Real editors and tools save through the mount and directly in the store."""

import errno
import os

from harness import MountTest, wait_until

CUBE = "[source]\npath = data.csv\n[dimensions]\ng\n[measures]\nv = sum(v)\n"

# Each turns `gzip` into `zstd` in ./override.ini.
SAVES = {
    "vim": "vim -u NONE -N -i NONE -e -s -c 'set backupskip= writebackup' -c %s/gzip/zstd/ -c wq override.ini",
    "vim, by renaming": "vim -u NONE -N -i NONE -e -s -c 'set backupskip= backup backupcopy=no' "
    "-c %s/gzip/zstd/ -c wq override.ini; grep -q gzip override.ini~",
    "nano": r"""{ until [ -e .override.ini.swp ]; do sleep 0.02; done; printf '\034gzip\rzstd\ra\023\030'; } |
        TERM=xterm timeout 30 script -qec 'nano -I --locking override.ini' /dev/null""",
    "emacs": """emacs -Q --batch override.ini --eval '(progn (search-forward "gzip") (replace-match "zstd")
        (unless (file-symlink-p ".#override.ini") (kill-emacs 1)) (save-buffer))'""",
    "sed -i": "sed -i s/gzip/zstd/ override.ini",
    ">": "echo storage.codec = zstd > override.ini",
    ">>": ": > override.ini; echo storage.codec = zstd >> override.ini",
    "cp": "echo storage.codec = zstd > $STORE/../new; cp -p $STORE/../new override.ini",
    "mv from outside": "echo storage.codec = zstd > $STORE/../new; mv $STORE/../new override.ini",
    "mv within": "echo storage.codec = zstd > new; mv new override.ini",
}
GIT = "git -c user.name=test -c user.email=test@example.com -c init.defaultBranch=main"


class Editing(MountTest):
    def setUp(self):
        super().setUp()
        self.box.write("data.csv", "g,v\na,1\n")
        self.box.write("cubes/c/cube.ini", CUBE)
        self.cube = self.box.mount() / "cubes/c"

    def codec(self):
        lines = (self.cube / "effective.ini").read_text().splitlines()
        return next(line.split(" = ")[1] for line in lines if line.startswith("storage.codec "))

    def test_every_save_through_the_mount_is_in_force_at_once(self):
        for editor, script in SAVES.items():
            with self.subTest(editor):
                (self.cube / "override.ini").write_text("storage.codec = gzip\n")
                self.assertEqual(self.codec(), "gzip")
                self.box.shell(script, cwd=self.cube)
                self.assertEqual(self.codec(), "zstd")
                self.assertEqual((self.box.store / "cubes/c/override.ini").read_text(), "storage.codec = zstd\n")

    def test_every_save_in_the_store_is_noticed(self):
        for editor, script in SAVES.items():
            with self.subTest(editor):
                self.box.write("cubes/c/override.ini", "storage.codec = gzip\n")
                wait_until(lambda: self.codec() == "gzip", "the first save is in force")
                self.box.shell(script, cwd=self.box.store / "cubes/c")
                wait_until(lambda: self.codec() == "zstd", "the second save is in force")

    def test_git_switches_branches_through_the_mount(self):
        self.box.shell(
            f"""{GIT} init -q; git add cubes/c/cube.ini; {GIT} commit -qm first; git checkout -qb more
            mkdir cubes/d; cp cubes/c/cube.ini cubes/d; echo 'n = count(*)' >> cubes/c/cube.ini
            git add cubes/*/cube.ini; {GIT} commit -qm second; git checkout -q main; rm -rf $STORE/cubes/d""",
            cwd=self.box.mnt,
        )
        self.assertEqual((self.cube / "cube.ini").read_text(), CUBE)
        self.box.shell("git checkout -q more; echo build c > control; echo build d > control", cwd=self.box.mnt)
        self.assertEqual((self.cube / "query/total.csv").read_text(), "v,n\n1,1\n")
        self.assertEqual((self.box.mnt / "cubes/d/query/total.csv").read_text(), "v\n1\n")
        self.box.shell("git checkout -q main; echo build c > $MNT/control", cwd=self.box.store)
        self.assertEqual((self.cube / "query/total.csv").read_text(), "v\n1\n")

    def test_an_invalid_file_is_kept_and_has_its_error_listed(self):
        (self.cube / "override.ini").write_text("storage.codec = gzip\n")
        self.assertEqual(self.codec(), "gzip")
        (self.cube / "override.ini").write_text("\nstorage.codek = zstd\n")
        self.assertIn("override.ini.error", os.listdir(self.cube))
        self.assertRegex((self.cube / "override.ini.error").read_text(), r"override.ini:2.*storage\.codec")
        self.assertEqual(self.codec(), "gzip")
        self.box.unmount()
        self.box.mount()
        self.assertEqual(self.codec(), "gzip")
        (self.cube / "override.ini").write_text("")
        self.assertNotIn("override.ini.error", os.listdir(self.cube))

    def test_an_open_file_outlives_its_name(self):
        with open(self.cube / "cube.ini") as old:
            self.box.shell("sed -i s/sum/max/ cube.ini", cwd=self.cube)
            self.assertEqual(os.fstat(old.fileno()).st_size, len(CUBE))
            self.assertEqual(old.read(), CUBE)
        self.assertIn("max", (self.cube / "cube.ini").read_text())

    def test_removing_the_definition_deletes_no_data(self):
        self.box.shell("echo build > control; mv cube.ini aside; rm $STORE/data.csv; mv aside cube.ini", cwd=self.cube)
        self.assertEqual((self.cube / "query/total.csv").read_text(), "v\n1\n")

    def test_generated_files_cannot_be_changed(self):
        self.assert_errno(errno.EACCES, (self.cube / "status").write_text, "x")
        self.assert_errno(errno.EPERM, os.unlink, self.cube / "status")
        self.assert_errno(errno.EPERM, os.rename, self.cube / "cube.ini", self.cube / "control")
        self.assert_errno(errno.EPERM, os.rename, self.box.mnt / "cubes", self.box.mnt / "other")

    def test_a_cube_cannot_be_renamed_away_from_its_data(self):
        renamed = self.cube.rename(self.cube.parent / "d")
        (renamed / "control").write_text("build")
        self.assert_errno(errno.EBUSY, os.rename, renamed, self.cube)
        self.assertEqual((renamed / "query/total.csv").read_text(), "v\n1\n")

    def test_the_engines_data_cannot_be_reached(self):
        (self.cube / "control").write_text("build")
        data = self.box.mnt / ".cuboidfs"
        self.assertNotIn(data.name, os.listdir(self.box.mnt))
        self.assert_errno(errno.ENOENT, os.listdir, data)
        self.assert_errno(errno.EPERM, os.mkdir, data)
        self.assert_errno(errno.EPERM, os.rename, self.box.mnt / "data.csv", data)
        (self.cube / "link").symlink_to("../../.cuboidfs")
        self.assert_errno(errno.ENOENT, os.listdir, self.cube / "link")

    def test_a_folder_that_becomes_a_link_is_not_followed(self):
        outside = self.box.root / "outside"
        outside.mkdir()
        (outside / "cube.ini").write_text("private")
        folder = os.open(self.cube, os.O_RDONLY)
        self.addCleanup(os.close, folder)
        (self.box.store / "cubes/c").rename(self.box.root / "aside")
        (self.box.store / "cubes/c").symlink_to(outside)
        self.assert_errno(errno.ELOOP, lambda: os.open("cube.ini", os.O_RDONLY, dir_fd=folder))
