"""Chromium says which words of a page can be seen."""

import re

import pytest

from spamd.mail.reader import read_mail
from tests.support.pages import HIDING, generated_page, newsletters
from tests.support.ports import need

playwright = pytest.importorskip("playwright.sync_api")

NO_NETWORK = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
SHOWN_TEXT = """html => {
    document.open(); document.write(html); document.close();
    const channels = colour => [...colour.match(/[\\d.]+/g).map(Number), 1];
    const isShown = node => {
        const range = document.createRange();
        range.selectNode(node);
        const box = range.getBoundingClientRect(), own = getComputedStyle(node.parentElement);
        if (!box.width || box.right < 0 || own.visibility != "visible" || parseFloat(own.fontSize) < 2.5)
            return false;
        let paper = null;
        for (let element = node.parentElement; element; element = element.parentElement) {
            const style = getComputedStyle(element), frame = element.getBoundingClientRect();
            const clips = style.overflow == "hidden" && style.display != "inline" && element != document.body;
            if (style.opacity < 0.05 || (clips && (frame.width < 2 || frame.height < 2))) return false;
            if (style.position == "absolute" && style.clip != "auto") return false;
            if (style.backgroundImage != "none") paper ??= [999, 999, 999];
            if (channels(style.backgroundColor)[3]) paper ??= channels(style.backgroundColor);
        }
        const ink = channels(own.color);
        const contrast = [0, 1, 2].reduce((sum, n) => sum + Math.abs(ink[n] - (paper?.[n] ?? 255)), 0);
        return ink[3] > 0.05 && contrast > 24;
    };
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), shown = [];
    while (walker.nextNode()) if (isShown(walker.currentNode)) shown.push(walker.currentNode.data);
    return shown.join(" ");
}"""


def words(text):
    return set(re.findall(r"\bw\d+x\b", text))


def read(html):
    [part] = read_mail(b"Content-Type: text/html; charset=utf-8\n\n" + html.encode()).parts
    return words(part.text), words(part.hidden)


@pytest.fixture(scope="module")
def shown():
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=need("chromium-headless-shell"), args=NO_NETWORK)
        page = browser.new_context(offline=True).new_page()
        yield lambda html: words(page.evaluate(SHOWN_TEXT, html))


@pytest.mark.slow
def test_generated_pages_are_read_as_they_are_shown(shown):
    visible = missed = concealed = believed = 0
    for html in map(generated_page, range(300)):
        theirs, (seen, hidden) = shown(html), read(html)
        assert seen | hidden == words(html)
        visible, missed = visible + len(theirs), missed + len(theirs - seen)
        concealed, believed = concealed + len(words(html) - theirs), believed + len(seen - theirs)
    assert min(visible, concealed) > 4_000
    assert missed < 0.002 * visible
    assert believed < 0.05 * concealed


@pytest.mark.parametrize("style", HIDING)
def test_the_common_ways_to_hide_text_set_it_apart(shown, style):
    for html in (
        f'<p>w1x <span style="{style}">w2x</span> w3x',
        f"<style>div .note{{{style}}}</style><div>w1x <p class=note>w2x<p>w3x</div>",
    ):
        assert shown(html) == {"w1x", "w3x"}
        assert read(html) == ({"w1x", "w3x"}, {"w2x"})


def test_newsletters_are_read_whole_but_for_their_preview(shown, tmp_path):
    for html in newsletters(tmp_path, [2, 3, 5, 5, 8, 8, 12, 20]):
        seen, hidden = read(html)
        assert shown(html) <= seen
        assert hidden == {"w0x", "w1x"}
