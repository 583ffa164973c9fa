"""Mail at the end of a job, through a real server on loopback."""

import email
import email.policy
import fcntl
import json
import socket
import subprocess
from pathlib import Path

from harness import MountTest, wait_until

CUBE = "[cube]\nnotify = {notify}\n[source]\npath = data.csv\n[measures]\nv = sum(v)\n"
LOGIN = "mail.username = cubes\nmail.password = hunter2\n"


class Mail(MountTest):
    def setUp(self):
        super().setUp()
        self.inbox = self.box.root / "inbox"
        self.inbox.mkdir()
        self.box.write("data.csv", "v\n1\n")
        self.box.write("cubes/c/cube.ini", CUBE.format(notify="ann@example.com, Admin <admin@example.com>"))

    def configure(self, port, settings=""):
        self.box.write(
            "config.ini",
            f"mail.enabled = true\nmail.host = 127.0.0.1:{port}\nmail.sender = cubes@example.com\n"
            f"mail.admins = admin@example.com\n{settings}",
        )

    def start_server(self, *tls):
        # aiosmtpd is a package of the system's Python.
        command = ["/usr/bin/python3", Path(__file__).with_name("smtp_server.py"), self.inbox, *tls]
        server = self.enterContext(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL))
        self.addCleanup(server.kill)
        return int(server.stdout.readline())

    def receive(self, number):
        file = self.inbox / f"{number}.json"
        wait_until(file.exists, "the mail arrives")
        mail = json.loads(file.read_text())
        return mail["to"], email.message_from_bytes(mail["text"].encode(), policy=email.policy.default)

    def build_and_expect_no_mail(self, cause):
        self.box.shell("echo build c > mnt/control")
        wait_until(lambda: cause in (self.box.mnt / "errors.log").read_text(), f"errors.log says {cause}")
        self.assertEqual(list(self.inbox.glob("*.json")), [])

    def test_starttls_and_a_login(self):
        self.box.shell(
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key -out cert"
            " -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        )
        port = self.start_server(self.box.root / "cert", self.box.root / "key")
        trust = f"mail.ca_file = {self.box.root}/cert\n"
        self.configure(port, LOGIN)
        self.box.mount()
        self.build_and_expect_no_mail("certificate")
        self.configure(port, f"{trust}{LOGIN}mail.password = hunter3")
        self.build_and_expect_no_mail("Login denied")

        self.configure(port, trust + LOGIN)
        self.box.shell("echo build c > mnt/control")
        recipients, mail = self.receive(0)
        self.assertEqual(recipients, ["admin@example.com", "ann@example.com"])
        self.assertEqual(mail["subject"], "[cuboidfs] build of c: done")
        self.assertIsNotNone(mail["date"].datetime)
        self.box.shell("echo många >> store/data.csv; ! echo build c > mnt/control")
        self.assertRegex(self.receive(1)[1].get_content(), "state: failed(?s:.*)data.csv:3.*många")
        self.box.shell("! grep -r hunter mnt/errors.log mnt/jobs* mnt/cubes/c/{status,effective.ini}")

    def test_a_password_is_not_sent_in_the_clear(self):
        self.configure(self.start_server(), LOGIN)
        self.box.mount()
        self.build_and_expect_no_mail("STARTTLS")
        self.assertFalse((self.inbox / "login").exists())

    def test_names_cannot_add_headers_or_recipients(self):
        self.configure(self.start_server())
        name = "å\r\nBcc: eve@example.com\r\n.\r\n"
        self.box.write(f"cubes/{name}/cube.ini", CUBE.format(notify="a@example.com> NOTIFY=NEVER, bo@example.com"))
        self.box.run("cuboidfs", "build", "store", name)
        recipients, mail = self.receive(0)
        self.assertEqual(recipients, ["admin@example.com", "bo@example.com"])
        self.assertIsNone(mail["bcc"])
        self.assertIn("state: done", mail.get_content())

    def test_a_job_that_died_with_its_engine_is_mailed_by_the_next(self):
        self.configure(self.start_server())
        with self.box.write(".cuboidfs/cubes/c/data/lock", "").open() as lock, self.box.mount_in_foreground() as daemon:
            fcntl.flock(lock, fcntl.LOCK_EX)
            (self.box.mnt / "control").write_text("build c nowait\n")
            daemon.kill()
        self.box.mount(at=self.box.root / "next")
        self.assertRegex(self.receive(0)[1].get_content(), "state: failed(?s:.*)its engine ended")

    def test_a_silent_server_holds_up_no_build(self):
        with socket.create_server(("127.0.0.1", 0)) as silent:
            self.configure(silent.getsockname()[1])
            self.box.mount()
            self.box.shell("echo build c > mnt/control; echo build c > mnt/control")
            self.assertEqual((self.box.mnt / "errors.log").read_text(), "")
            self.box.unmount()
        self.assertIn("the mail was not sent", (self.box.store / ".cuboidfs/jobs/1.log").read_text())
