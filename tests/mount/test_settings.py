"""etc/config.ini and the manual keep in step with the table of settings."""

import re
from pathlib import Path

from harness import MountTest

SOURCE = Path(__file__).resolve().parents[2]


class Settings(MountTest):
    def test_the_sample_is_what_a_new_store_gets(self):
        self.assertEqual((self.box.mount() / "config.ini").read_text(), (SOURCE / "etc/config.ini").read_text())

    def test_every_commented_default_is_valid_and_documented(self):
        sample = (SOURCE / "etc/config.ini").read_text()
        self.box.write("config.ini", re.sub(r"^#(?=\w)", "", sample, flags=re.M))
        self.assertFalse((self.box.mount() / "config.ini.error").exists())
        manual = (SOURCE / "docs/settings.md").read_text()
        keys = re.findall(r"^#(\w\S+) =", sample, flags=re.M)
        self.assertIn("query.cache", keys)
        self.assertEqual([key for key in keys if f"`{key}`" not in manual], [])
