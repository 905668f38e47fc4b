"""The manual's C++ is taken from sources that the tests compile, and its links lead somewhere."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def tokens(code):
    return re.sub(r"//.*|\s", "", code)


def anchors(page):
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"^#+ (.*)", page, re.M)}


class Pages(unittest.TestCase):
    def test_snippets_are_compiled(self):
        sources = [
            tokens(path.read_text()) for folder in ("examples", "tests/docs") for path in (ROOT / folder).rglob("*.?pp")
        ]
        snippets = [(page, code) for page in PAGES for code in re.findall(r"```cpp\n(.*?)```", page.read_text(), re.S)]
        self.assertGreater(len(snippets), 10)
        for page, code in snippets:
            with self.subTest(page=page.name, code=code[:60]):
                paragraphs = [tokens(paragraph) for paragraph in code.split("\n\n")]
                self.assertTrue(any(all(part in source for part in paragraphs) for source in sources))

    def test_links(self):
        for page in PAGES:
            text = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.S)
            for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
                with self.subTest(page=page.name, link=name, anchor=anchor):
                    target = page.parent / name if name else page
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors(target.read_text()))


unittest.main()
