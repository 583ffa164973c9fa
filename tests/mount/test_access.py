"""What other users may do in a mount with allow_other. They are real uids, so it needs root."""

import os
import shutil
import unittest

from harness import MountTest, wait_until

READER, BUILDER, EDITOR, STRANGER = 65534, 61001, 1, 61002  # nobody, no name, daemon, no name
ACCESS = "access.read = @nogroup\naccess.build = 61001\naccess.edit = daemon\nmail.password = hunter2\n"
CUBE = "[source]\npath = {path}\n[dimensions]\ng\n[measures]\nv = sum(v)\n"

# It runs in namespaces of its own, so the host's name service stays as it is, and the servers end with it.
WITH_LDAP = r"""
mkdir ldap
cat > slapd.conf <<END
include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
include /etc/ldap/schema/nis.schema
database ldif
suffix dc=test
directory $PWD/ldap
END
slapadd -f slapd.conf <<END
dn: dc=test
objectClass: domain
dc: test

dn: uid=ines,dc=test
objectClass: account
objectClass: posixAccount
uid: ines
cn: ines
uidNumber: 61003
gidNumber: 61003
homeDirectory: /

dn: cn=analysts,dc=test
objectClass: posixGroup
cn: analysts
gidNumber: 61004
memberUid: ines
END
mount -t tmpfs none /run
mkdir /run/nslcd
printf 'passwd: files ldap\ngroup: files ldap\n' > /run/nsswitch.conf
printf 'uri ldapi://%%2frun%%2fldapi/\nbase dc=test\n' > /run/nslcd.conf
chmod 600 /run/nslcd.conf
mount --bind /run/nsswitch.conf /etc/nsswitch.conf
mount --bind /run/nslcd.conf /etc/nslcd.conf
slapd -f slapd.conf -h ldapi://%2frun%2fldapi/
nslcd
cuboidfs store mnt -o allow_other
for uid in 61003 61002; do
    setpriv --reuid $uid --regid $uid --clear-groups cat mnt/cubes/c/query/total.csv || echo refused
done
cuboidfs unmount mnt
"""


@unittest.skipUnless(os.geteuid() == 0, "needs root")
class Access(MountTest):
    def setUp(self):
        super().setUp()
        self.box.write("config.ini", ACCESS)
        self.box.write("data.csv", "g,v\na,1\n")
        self.box.write("cubes/c/cube.ini", CUBE.format(path="data.csv"))
        self.box.store.chmod(0o700)
        self.box.run("cuboidfs", "build", "store", "c")

    def mount(self):
        self.box.mount("-o", "allow_other")

    def attempt(self, uid, script):
        return self.box.shell(f"cd mnt; {script}", user=uid, group=uid, extra_groups=[], check=False)

    def allowed(self, uid, script):
        result = self.attempt(uid, script)
        self.assertEqual(result.returncode, 0, f"{uid}: {script}: {result.stderr}")
        return result.stdout

    def refused(self, uid, *scripts):
        for script in scripts:
            result = self.attempt(uid, script)
            self.assertEqual((result.returncode != 0, result.stdout), (True, ""), f"{uid}: {script}")

    def test_without_allow_other_nobody_gets_in(self):
        self.box.mount()
        self.refused(READER, "cat cubes/c/query/total.csv")
        self.assertEqual((self.box.store / ".cuboidfs").stat().st_mode & 0o077, 0)

    def test_each_right_includes_those_before_it(self):
        self.mount()
        steps = ["cat cubes/c/query/total.csv", "echo build c > control", "echo '# mine' >> cubes/c/cube.ini"]
        for count, uid in reversed(list(enumerate((STRANGER, READER, BUILDER, EDITOR)))):
            for step in steps[:count]:
                self.allowed(uid, step)
            self.refused(uid, *steps[count:])
        self.refused(STRANGER, "ls", "ls cubes", "cat jobs.csv", "cat cubes/c/status", "ls cubes/c/query/g")
        self.refused(READER, "echo a,1 > cubes/c/ingest", "echo cancel > control", "echo 'select 1' > queries/a.sql")
        self.refused(BUILDER, "echo purge c > control", "mkdir cubes/d", "echo create d data.csv > control")
        self.refused(EDITOR, "echo shutdown > control", "cat config.ini", "echo >> config.ini", "cat data.csv")

    def test_a_closed_cube_shows_nowhere(self):
        self.box.write("pay.csv", "g,v\nsalary,9\n")
        self.box.write("cubes/pay/cube.ini", CUBE.format(path="pay.csv"))
        self.box.write("cubes/pay/override.ini", f"access.read = {STRANGER}\naccess.build =\naccess.edit =\n")
        self.box.write("queries/q.sql", "select g from pay")
        self.mount()
        self.box.shell(
            "cd mnt; echo build pay > control; cat queries/q.csv cubes/pay/query/by/g.csv;"
            "! cat cubes/pay/query/g/salary/x.csv; echo b,salary >> ../store/pay.csv; ! echo build pay > control"
        )
        self.assertEqual(self.allowed(STRANGER, "ls cubes; cat cubes/pay/query/total.csv"), "pay\nv\n9\n")
        for uid in READER, EDITOR:
            self.assertNotRegex(self.allowed(uid, "ls cubes; cat errors.log jobs.csv jobs/* metrics.txt"), "pay|salary")
            self.refused(uid, "cat queries/q.csv", "cat jobs/3.log", "ls cubes/pay/query/g", "cat cubes/pay/cube.ini")
            self.refused(
                uid, "cat cubes/pay/query/by/g.csv", "cat cubes/pay/query/by/g.explain", "cat cubes/pay/status"
            )

    def test_access_ends_with_the_edit_that_takes_it_away(self):
        self.mount()
        self.allowed(READER, "cat cubes/c/query/total.csv")
        self.box.write("cubes/c/override.ini", "access.read =\n")
        self.refused(READER, "cat cubes/c/query/total.csv")

    def test_an_editor_cannot_widen_access_or_reach_servers(self):
        self.box.write("cubes/c/override.ini", "access.read = 61005\n")
        self.mount()
        self.allowed(EDITOR, "cd cubes/c; echo query.cache = 0 >> override.ini; test ! -e override.ini.error")
        for edit in (
            f"echo access.read = {STRANGER} >> override.ini",
            f"echo access.edit = {STRANGER} > new; mv new override.ini",
            "echo source-conf.plugin.library.paths = /tmp/x.so > override.ini",
            "echo spark-conf.spark.pyspark.python = /tmp/x > override.ini",
            "echo kylin.engine.mr.config-override.fs.file.impl = x > override.ini",
            f"exec 3> new; mv new override.ini; echo access.read = {STRANGER} >&3; exec 3>&-",
            "rm override.ini; sleep 0.3",
        ):
            self.assertIn("only the mounting user", self.allowed(EDITOR, f"cd cubes/c; {edit}; cat override.ini.error"))
            self.refused(STRANGER, "cat cubes/c/query/total.csv")
            self.refused(READER, "cat cubes/c/query/total.csv")
        self.box.write("cubes/c/override.ini", f"access.read = {STRANGER}\n")
        self.allowed(STRANGER, "cat cubes/c/query/total.csv")

        self.allowed(EDITOR, "printf '[source]\\npostgres = host=/nowhere\\nquery = select 1\\n' > cubes/c/cube.ini")
        self.box.unmount()
        self.assertIn("only the mounting user", self.box.run("cuboidfs", "build", "store", "c", check=False).stderr)

    def test_the_owners_save_does_not_vouch_for_an_editors_lines(self):
        self.box.write("cubes/c/override.ini", "access.read =\n")
        self.mount()
        override = self.box.mnt / "cubes/c/override.ini"
        for text in (
            f"access.read = {STRANGER}\\n",
            f"nonsense\\r[access]\\r  read = {STRANGER}\\n",
            "nonsense\\n",
            "# nothing\\n",
        ):
            self.allowed(EDITOR, f"printf '{text}' > cubes/c/override.ini")
            for _ in range(2):
                override.write_text(override.read_text().replace("nonsense", "") + "query.cache = 0\n")
                self.assertIn("only the mounting user", override.with_suffix(".ini.error").read_text())
            for uid in READER, STRANGER:
                self.refused(uid, "cat cubes/c/query/total.csv")
        self.allowed(EDITOR, f"echo access.read = {STRANGER} > cubes/c/override.ini")
        override.write_text("access.read =\naccess.edit =\n")
        self.refused(EDITOR, "cat cubes/c/query/total.csv")
        override.write_text(f"access.read = {STRANGER}\n")
        self.allowed(STRANGER, "cat cubes/c/query/total.csv")

    def test_the_owners_save_does_not_vouch_for_an_editors_sources(self):
        (self.box.root / "private.csv").write_text("g,v\nprivate,5\n")
        self.mount()
        for source, cause in (
            ("postgres = host=/nowhere\nquery = select 1", "only the mounting user"),
            ("path = ../private.csv", "server.source_roots"),
            ('path = "../a""b/../private.csv"', "server.source_roots"),
        ):
            self.allowed(EDITOR, f"echo '{CUBE.replace('path = {path}', source)}[typo]' > cubes/c/cube.ini")
            self.box.shell("sed -i /typo/d mnt/cubes/c/cube.ini")
            self.assertIn(cause, self.box.run("cuboidfs", "build", "store", "c", check=False).stderr)
        self.box.write("cubes/c/cube.ini", CUBE.format(path=self.box.root / "private.csv"))
        self.box.run("cuboidfs", "build", "store", "c")

    def test_an_editor_cannot_open_a_file_to_writes_in_the_store(self):
        self.mount()
        self.allowed(EDITOR, "cd cubes/c; chmod 666 cube.ini || true; umask 0; echo > override.ini")
        for name in "cube.ini", "override.ini":
            self.assertEqual((self.box.store / "cubes/c" / name).stat().st_mode & 0o022, 0)

    def test_an_editor_takes_no_source_from_the_mount_itself(self):
        inner = self.box.mount("-o", "allow_other", at=self.box.store / "inner")
        self.mount()
        self.refused(EDITOR, "echo create d inner/cubes/c/query/by/g.csv > control")
        self.assertIn("server.source_roots", self.allowed(EDITOR, "cat errors.log"))
        self.box.unmount(at=inner)

    def test_a_dropped_cubes_logs_do_not_pass_to_the_next_of_its_name(self):
        self.box.write("cubes/c/override.ini", "access.read =\naccess.build =\naccess.edit =\n")
        self.box.write("data.csv", "g,v\na,1\nb,salary\n")
        self.mount()
        self.box.shell("cd mnt; ! echo build c > control; grep -q salary errors.log; echo drop c force > control")
        self.assertEqual(self.allowed(EDITOR, "mkdir cubes/c; ls jobs; cat errors.log; tail -n +2 jobs.csv"), "")
        self.refused(EDITOR, "cat jobs/2.log")

    def test_an_open_ingest_ends_with_the_right_to_it(self):
        self.box.write("cubes/c/override.ini", "# open\n").chmod(0o666)
        for folder in self.box.store, self.box.store / "cubes", self.box.store / "cubes/c":
            folder.chmod(0o755)
        self.mount()
        self.refused(BUILDER, "exec 3> cubes/c/ingest; echo access.build = > $STORE/cubes/c/override.ini; echo a,1 >&3")
        self.assertIn("access.build", self.allowed(READER, "cat cubes/c/override.ini"))

    def test_a_misplaced_password_shows_in_no_error(self):
        self.mount()
        for line in (
            "path = postgresql://ann:hunter2@/db",
            "postgresql://ann:hunter2@/db",
            "path = host=/nowhere password=hunter2",
            'path = host=/nowhere password = "hunter2"',
            "password hunter2",
            "[source] password = hunter2",
            "query = select 1\npostgres = postgresql://ann:x@%2Fhunter2@%2Fnowhere/db",
            "query = select 1\npostgres = host=/nowhere password=x hunter2",
        ):
            self.box.write("cubes/c/cube.ini", CUBE.replace("path = {path}", line))
            self.refused(BUILDER, "echo build c > control")
        self.box.write("cubes/c/override.ini", "source-conf.proxy = http://ann:hunter2@proxy\n")
        self.refused(EDITOR, "echo create d postgresql://ann:hunter2@/db > control")
        self.box.shell("cd mnt; ! grep -r hunter2 errors.log jobs* cubes/c/{status,effective.ini}")

    def test_an_editor_takes_sources_only_from_the_roots(self):
        outside = self.box.root / "outside/private.csv"
        outside.parent.mkdir(mode=0o700)
        outside.write_text("g,v\nprivate,5\n")
        (self.box.store / "link.csv").symlink_to(outside)
        self.mount()
        self.allowed(EDITOR, "echo create own data.csv > control; echo build own > control; mkdir cubes/d")
        private = ["config.ini~", "cubes/c/#cube.ini#", ".git/config", "queries/q.sql"]
        for path in private:
            self.box.write(path, "g,v\nhunter2,1\n")
        for path in outside, "../outside/*.csv", "link.csv", "config.ini", "cubes/c/cube.ini", *private:
            self.allowed(EDITOR, f"echo '{CUBE.format(path=path)}' > cubes/d/cube.ini")
            self.refused(EDITOR, "echo build d > control", f"echo 'create e {path}' > control")
            self.assertIn("server.source_roots", self.allowed(EDITOR, "grep ^error: cubes/d/status"))
        self.assertNotRegex(self.allowed(EDITOR, "cat errors.log"), "hunter2")
        self.box.write("config.ini", f"{ACCESS}server.source_roots = ., {outside.parent}\n")
        self.allowed(EDITOR, f"echo '{CUBE.format(path='link.csv')}' > cubes/d/cube.ini; echo build d > control")

    def test_an_editor_learns_no_names_outside_the_roots(self):
        (self.box.root / "outside").mkdir(mode=0o700)
        (self.box.root / "outside/private.csv").write_text("g,v\nprivate,5\n")
        (self.box.store / "linked").symlink_to(self.box.root / "outside")
        self.mount()
        for path in "../outside/p*", "../outside/q*", "../outside/other.csv", "../nothing/a.csv", "linked/q*", "/**/x":
            self.refused(EDITOR, f"echo 'create d {path}' > control")
            self.assertIn("server.source_roots", self.allowed(EDITOR, "tail -1 errors.log"), path)
        self.refused(EDITOR, "echo 'create d nothing/*.csv' > control")
        self.assertIn("there is no file", self.allowed(EDITOR, "tail -1 errors.log"))

    def test_a_reader_sees_no_definition_that_may_hold_a_password(self):
        self.mount()
        self.allowed(READER, "cat cubes/c/cube.ini")
        self.box.write("cubes/c/override.ini", "source-conf.sasl.password = hunter2\n")
        self.box.write("cubes/c/cube.ini~", "[source]\npostgres = password=hunter2\n")
        self.box.write("cubes/c/cube.ini", "[source]\npostgress = password=hunter2\n")
        self.refused(READER, "cat cubes/c/override.ini", "cat cubes/c/cube.ini~", "cat cubes/c/cube.ini")
        self.assertNotIn("hunter2", self.allowed(READER, "cat cubes/c/effective.ini"))

    def test_a_file_that_a_reader_holds_open_shows_no_later_password(self):
        self.box.write("cubes/c/override.ini", "# open\n").chmod(0o666)
        for folder in self.box.store, self.box.store / "cubes", self.box.store / "cubes/c":
            folder.chmod(0o755)
        self.mount()
        add = "echo source-conf.sasl.password = hunter2 >> $STORE/cubes/c/override.ini"
        self.assertEqual(self.allowed(READER, f"exec 3< cubes/c/override.ini; {add}; cat <&3"), "# open\n")
        self.refused(READER, "cat cubes/c/override.ini")

    def test_watching_sources_keeps_to_the_roots(self):
        (self.box.root / "private.csv").write_text("g,v\nprivate,5\n")
        self.mount()
        for name, path in ("d", "../priv*"), ("e", "data.csv"):
            self.allowed(EDITOR, f"mkdir cubes/{name}; cd cubes/{name}; echo '{CUBE.format(path=path)}' > cube.ini")
            self.allowed(EDITOR, f"echo build.watch = true > cubes/{name}/override.ini")
        wait_until(lambda: "state: ready" in (self.box.mnt / "cubes/e/status").read_text(), "e is built")
        self.assertIn("state: empty", self.allowed(EDITOR, "cat cubes/d/status"))

    @unittest.skipUnless(shutil.which("slapd") and shutil.which("nslcd"), "needs slapd and libnss-ldapd")
    def test_users_and_groups_may_come_from_ldap(self):
        self.box.write("config.ini", "access.read = @analysts\n")
        namespaces = ["unshare", "--mount", "--net", "--pid", "--fork", "--mount-proc"]
        self.assertEqual(self.box.run(*namespaces, "bash", "-e", "-c", WITH_LDAP).stdout, "v\n1\nrefused\n")
