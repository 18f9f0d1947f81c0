"""Running commands, and reading pages without a browser."""

from html.parser import HTMLParser

from click.testing import CliRunner

from adaptive.cli import main


def run(*words, status=0):
    result = CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stdout if status == 0 else result.stderr


class Read(HTMLParser):
    """A page's visible `text`, and its `tags` with their attributes."""

    def __init__(self, page):
        super().__init__()
        self.parts, self.tags = [], []
        self.feed(page if isinstance(page, str) else page.read_text("utf-8"))
        self.text = " ".join(" ".join(self.parts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.cdata_elem not in ("style", "script"):
            self.parts.append(data)

    def all(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]
