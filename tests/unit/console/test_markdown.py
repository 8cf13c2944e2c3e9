"""An answer's Markdown as the console draws it."""

import re
from html import unescape

import pytest

from sayso.slack.markdown import to_messages
from sayso_orchestrator.console.markdown import to_html

HOSTS = ["ERP.example.com"]


@pytest.mark.parametrize(
    ("markdown", "html"),
    [
        ("**Late**: `P-17` is ~~here~~", "<p><strong>Late</strong>: <code>P-17</code> is <s>here</s></p>"),
        ("# Open\n3. a\n4. b", '<h3>Open</h3><ol start="3"><li>a</li><li>b</li></ol>'),
        ("> one\n> two\n\n---", "<blockquote><p>one\ntwo</p></blockquote><hr>"),
        ("```sql\n\ta < 1\n```", "<pre>    a &lt; 1</pre>"),
        ("2*3*4 <b>x</b>", "<p>2*3*4 &lt;b&gt;x&lt;/b&gt;</p>"),
        ("\u26a0\ufe0f 5\u00a0kg @here a&#x202e;b", "<p>\u26a0 5 kg @here a\\u202eb</p>"),
    ],
)
def test_formatting_is_drawn_and_the_rest_stays_text(markdown, html):
    assert to_html(markdown) == html


def test_a_table_keeps_every_cell():
    html = to_html("| Part | Due |\n|---|--:|\n| *P-17* | 3 | extra |")
    assert '<td class=""><em>P-17</em></td><td class="figure">3</td><td class="">extra</td>' in html


@pytest.mark.parametrize("frame", ["{}", "- > {}", "| a |\n|---|\n| {} |", "[" * 2001 + " {}"])
def test_nothing_is_fetched_and_only_an_allowed_host_is_linked(frame):
    for text in (
        "![chart](https://erp.example.com/a.png)",
        "[erp.example.com](https://other.example/?q=secret)",
        "[a](javascript:alert(1)) [b](/console/sign-out) <mailto:a@other.example>",
        "https://erp.example.com@other.example https://erp.example.com.other.example",
        "<img src=x onerror=alert(1)><script>alert(1)</script><a href=//other.example>",
    ):
        html = to_html(frame.format(text), HOSTS)
        assert not re.search("<(img|script)", html), text
        assert all(url.startswith("https://erp.example.com/") for url in re.findall('href="(.*?)"', html)), (
            text
        )


def test_the_live_links_are_those_of_slack():
    text = "[order](https://erp.example.com/o?a=1&b=2), https://erp.example.com/p, [x](https://other.example)"
    links = [unescape(url) for url in re.findall('href="(.*?)"', to_html(text, HOSTS))]
    assert links == ["https://erp.example.com/o?a=1&b=2", "https://erp.example.com/p"]
    assert links == [unescape(url) for url in re.findall("<(http[^|>]*)", str(to_messages(text, HOSTS)))]
