"""Derives a mail's text part from its HTML."""

import re
from functools import lru_cache

import turbohtml

_OPTIONS = turbohtml.PlainText(links="inline", images=True, layout="strict")
# A row such as "Boots | $20", which reads best on one line.
_ROWS_OF_ONE_LINE = "tr:not(:has(br, div, h1, h2, h3, li, p, table))"


@lru_cache(maxsize=4)
def of_html(html: str) -> str:
    page = turbohtml.parse(html, positions=False)
    for element in page.remove("[hidden]").select('[style*="none" i]'):
        if "display:none" in str(element.attr("style")).lower().replace(" ", ""):
            element.extract()
    for row in page.select(_ROWS_OF_ONE_LINE):
        if len(cells := row.select("td, th")) > 1:
            _join([cell for cell in cells if cell.text.strip()])
    for paragraph in page.select("li > p:first-child"):
        paragraph.tag = "span"
    # Mail is laid out with tables. As a grid, the lines of neighbouring cells would be mixed.
    for element in page.select("table, tbody, thead, tfoot, tr, td, th, center"):
        element.tag = "div"
    for element in page.select("a[href], img[alt], s, del, strike, sup"):
        _keep_meaning(element)
    return re.sub(r"\n\s*\n", "\n\n", page.to_text(_OPTIONS)).strip()


def _join(cells: list[turbohtml.Element]) -> None:
    for cell in cells:
        cell.tag = "span"
    for cell in cells[:-1]:
        cell.append(turbohtml.Text(" | "))


def _keep_meaning(element: turbohtml.Element) -> None:
    match element.tag:
        case "a":
            if (link := element.attr("href") or "").startswith("#") or element.text.strip() == link:
                element.tag = "span"
        case "img":
            if (name := element.attr("alt")) and not element.closest("a[href]"):
                element.attrs["alt"] = f"[{name}]"
        case "sup":
            # As in 10<sup>99</sup>, which must not become 1099.
            if element.text[:1].isdigit():
                element.insert(0, turbohtml.Text("^"))
        case _:
            element.insert(0, turbohtml.Text("~~"))
            element.append(turbohtml.Text("~~"))
