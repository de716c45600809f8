"""Each kind of report as a page and a card, and ways to read them."""

import re
from functools import cache
from html import unescape

from markdown_it import MarkdownIt

from fairshift_service.pages import render_model_card, render_report
from tests.service.pages.reports import report_of


@cache
def page_of(kind):
    return render_report(report_of(kind))


@cache
def card_of(kind):
    return card_html(report_of(kind))


def card_html(report):
    return MarkdownIt("commonmark").enable("table").render(render_model_card(report))


def part(page, name):
    return re.search(f'<section id="{name}".*?</section>', page, re.DOTALL)[0]


def section(kind, name):
    return part(page_of(kind), name)


def text(html):
    return " ".join(unescape(re.sub(r"<style>.*?</style>|<[^>]+>", " ", html, flags=re.DOTALL)).split())


def rows(html):
    found = re.findall(r"<tr\b[^>]*>(.*?)</tr>", html, re.DOTALL)
    return [[text(cell) for cell in re.findall(r"<t[dh]\b[^>]*>(.*?)</t[dh]>", row, re.DOTALL)] for row in found]


def show(tab, html, folder, width=1280, height=720):
    """Open a page as a saved file."""
    (folder / "page.html").write_text(html, encoding="utf-8")
    tab.set_viewport_size({"width": width, "height": height})
    tab.goto((folder / "page.html").as_uri())


def answer(page, name):
    """The words of one answer of a first screen."""
    return text(re.search(f'<div id="{name}".*?(?=<div id=|</section>)', page, re.DOTALL)[0])


def sheets(tab, paper):
    return len(re.findall(rb"/Type /Page\b", tab.pdf(format=paper)))
