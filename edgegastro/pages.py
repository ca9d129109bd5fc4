"""Self-contained HTML pages, which load nothing and run no script."""

from collections.abc import Iterable, Sequence
from html import escape

POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; max-width: 1040px; margin: 32px auto;
  padding: 0 20px }
h1 { margin-bottom: 0; font-size: 26px } h2 { margin-top: 32px; font-size: 18px }
.quiet, th { color: #5a6675; font-weight: normal }
.warning { background: #fff3d0; padding: 8px 12px }
table { border-collapse: collapse } td, th { padding: 3px 24px 3px 0; text-align: left }
tr + tr { border-top: 1px solid #e3e7ec }
svg { width: 100%; overflow: visible } svg text { font-size: 12px; fill: #5a6675 }
.cards { display: grid; grid-template-columns: repeat(auto-fill, minmax(230px, 1fr)); gap: 16px }
figure { margin: 0; border: 1px solid #e3e7ec; border-radius: 6px; overflow: hidden }
figure img { width: 100%; display: block } figcaption { padding: 8px 12px }
i { display: inline-block; width: 12px; height: 12px; margin-right: 8px; border-radius: 2px }
"""


class Html(str):
    """Markup. Any other text is escaped on its way into a page."""


def tag(name: str, /, *content: object, **attributes: object) -> Html:
    """Underscores in an attribute's name become hyphens, and one at its end is dropped."""
    pairs = (
        f' {key.rstrip("_").replace("_", "-")}="{escape(str(value))}"'
        for key, value in attributes.items()
    )
    inside = "".join(part if isinstance(part, Html) else escape(str(part)) for part in content)
    return Html(
        f"<{name}{''.join(pairs)}>"
        + ("" if name in ("img", "meta", "br") else f"{inside}</{name}>")
    )


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> Html:
    head = [tag("tr", *(tag("th", cell) for cell in header))] if header else []
    return tag("table", *head, *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows))


def page(title: str, *content: object) -> bytes:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width"),
        tag("meta", http_equiv="Content-Security-Policy", content=POLICY),
        tag("title", title),
        tag("style", Html(STYLE)),
    )
    notice = tag("p", "Research use only: not a cleared medical device.", class_="quiet")
    body = tag("body", tag("h1", title), notice, *content)
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n".encode(errors="replace")
