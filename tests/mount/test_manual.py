"""The `console` blocks of the tutorial and the examples hold, from a copy of the examples."""

import re
import shutil
import unittest
from pathlib import Path

from harness import Sandbox
from transcript import check_transcript

ROOT = Path(__file__).resolve().parents[2]


class Manual(unittest.TestCase):
    def test_pages(self):
        examples = [folder / "README.md" for folder in (ROOT / "examples").iterdir() if folder.is_dir()]
        for page in [ROOT / "docs/tutorial.md", *examples]:
            with self.subTest(str(page.relative_to(ROOT))), Sandbox() as box:
                blocks = re.findall(r"^```console\n(.*?)^```$", page.read_text(), flags=re.M | re.S)
                self.assertTrue(blocks)
                shutil.copytree(ROOT / "examples", box.root / "examples", ignore=shutil.ignore_patterns(".cuboidfs"))
                box.run("chmod", "-R", "u+w", "examples")
                check_transcript(box, "".join(blocks), box.root)

    def test_links_lead_to_files(self):
        for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/README.md")]:
            for target in re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", page.read_text()):
                self.assertTrue((page.parent / target).exists(), f"{page.name} links to {target}")

    def test_the_readme_lists_every_page(self):
        readme = (ROOT / "README.md").read_text()
        self.assertEqual([page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme], [])
