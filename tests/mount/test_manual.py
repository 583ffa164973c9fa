"""The `console` blocks of the tutorial and the examples hold, from a copy of the examples."""

import re
import shutil
import unittest
from pathlib import Path

from harness import Sandbox
from transcript import check_step

ROOT = Path(__file__).resolve().parents[2]


def follow(box, session):
    """As in one shell: `cd` lasts, and lines that start with `> ` continue a command."""
    cwd = box.root
    for command, output in re.findall(r"^\$ (.*\n(?:> .*\n)*)((?:(?!\$ ).*\n)*)", session, flags=re.M):
        if command.startswith("cd "):
            cwd = (cwd / command[3:].strip()).resolve()
        else:
            check_step(box, command.replace("\n> ", "\n"), output, cwd)


class Manual(unittest.TestCase):
    def test_pages(self):
        examples = [folder / "README.md" for folder in (ROOT / "examples").iterdir() if folder.is_dir()]
        for page in [ROOT / "docs/tutorial.md", *examples]:
            with self.subTest(str(page.relative_to(ROOT))), Sandbox() as box:
                blocks = re.findall(r"^```console\n(.*?)^```$", page.read_text(), flags=re.M | re.S)
                self.assertTrue(blocks)
                shutil.copytree(ROOT / "examples", box.root / "examples", ignore=shutil.ignore_patterns(".cuboidfs"))
                box.run("chmod", "-R", "u+w", "examples")
                follow(box, "".join(blocks))

    def test_links_lead_to_files(self):
        for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/README.md")]:
            for target in re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", page.read_text()):
                self.assertTrue((page.parent / target).exists(), f"{page.name} links to {target}")

    def test_the_readme_lists_every_page(self):
        readme = (ROOT / "README.md").read_text()
        self.assertEqual([page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme], [])
