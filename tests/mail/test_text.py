import pytest

from spamd.mail.budget import Budget
from spamd.mail.charsets import decode_text
from spamd.mail.header.values import decode_value, encode_value, parameters
from spamd.mail.html.reader import render
from spamd.mail.mime.transfer import Base64WithFooter
from spamd.mail.reader import read_mail

RUSSIAN = "Уважаемый клиент, ваш счет заблокирован, перейдите по ссылке"
CHINESE = "您好，我们是一家大公司，可以为您开发票，有需要的请来电。"
JAPANESE = "お客様のアカウントは一時的に停止されています。ご確認ください。"


@pytest.mark.parametrize(
    "label", ["", "x-unknown", "us-ascii", "iso-8859-1", "utf-8", "zlib", "punycode", "\0"]
)
@pytest.mark.parametrize(
    ("text", "codec"),
    [
        (RUSSIAN, "utf-8"),
        (RUSSIAN, "koi8-r"),
        (RUSSIAN, "cp1251"),
        (CHINESE, "gbk"),
        (JAPANESE, "shift_jis"),
        (JAPANESE, "euc-jp"),
        (JAPANESE, "iso-2022-jp"),
        (JAPANESE, "utf-16"),
        ("Grüße aus Köln für 5 €", "cp1252"),
    ],
)
def test_a_wrong_or_unknown_label_still_gives_the_text(text, codec, label):
    assert decode_text(text.encode(codec), label, Budget()) == text


@pytest.mark.parametrize("label", ["utf-16", "gb2312", "koi8-r"])
@pytest.mark.parametrize("text", ["plain words", CHINESE])
def test_utf8_is_believed_before_the_label(text, label):
    assert decode_text(text.encode(), label, Budget()) == text


@pytest.mark.parametrize(
    ("text", "codec", "label"),
    [
        *[(JAPANESE, name, name) for name in ("euc-jp", "utf-7", "utf-16le", "utf-16be", "utf-32", "cp932")],
        *[("Grüße", codec, "utf-16") for codec in ("utf-16-le", "utf-16-be")],
        *[("안녕하세요", name, name) for name in ("iso-2022-kr", "euc-kr")],
        ("联通", "gbk", "GB2312"),
        ("Grüße", "cp850", "ibm850"),
        ("André", "cp1252", ""),
        ("£5\xa0\xa0\xa0\xa0off…………", "cp1252", "iso-8859-1"),
    ],
)
def test_charsets_of_mail(text, codec, label):
    assert decode_text(text.encode(codec), label, Budget()) == text


def test_a_stray_byte_costs_one_character():
    assert decode_text(RUSSIAN.encode() + b"\xff", "utf-8", Budget()) == RUSSIAN + "\ufffd"


def test_raw_header_bytes_take_the_charset_of_the_body():
    raw = "Subject: Γειά\nContent-Type: text/plain; charset=iso-8859-7\n\nΓειά".encode("iso-8859-7")
    assert read_mail(raw).subject == "Γειά"


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (b"=?ISO-8859-1?Q?Andr=E9?= Pirard", "André Pirard"),
        (b"=?utf-8?q?a?=  =?latin1?q?_b?= c", "a b c"),
        (b"=?utf-8?b?ww==?= =?UTF-8?B?qQ?=", "é"),
        (b"=?utf-8*en?q?line=0D=0Abreak?=", "line  break"),
        (b"=?utf-8?x?left?= =?", "=?utf-8?x?left?= =?"),
    ],
)
def test_encoded_words(value, text):
    assert decode_value(value) == text


def test_what_we_encode_decodes_again_and_stays_one_header():
    encoded = encode_value("🙂" * 40)
    assert decode_value(encoded) == "🙂" * 40 and max(map(len, encoded.split())) <= 75
    assert encode_value("a\r\nBcc: b") == b"a Bcc: b"


def test_parameters():
    value = b'a/b; Name = "x;\\"y\\"" ; charset=utf-8 (comment); name=second; filename=a (1).pdf'
    assert parameters(value, Budget()) == {b"name": b'x;"y"', b"charset": b"utf-8", b"filename": b"a (1).pdf"}


@pytest.mark.parametrize(
    ("html", "seen", "hidden"),
    [
        ("Vi<!-- x -->a<b></b>g&#114;&#x61; &amp;&nbsp;co", "Viagra & co", ""),
        ("<p>one</p><p>two<br>three<table><td>four", "one two three four", ""),
        ("<title>t</title><style>p{}</style><SCRIPT>a<b</SCRIPT ><!doctype x>text", "text", ""),
        ('<img alt="a > b">1 < 2', "1 < 2", ""),
        ("a<!-->b<!-- never closed", "ab", ""),
        ("&#" + "0" * 5000 + "65; &#" + "9" * 5000 + ";", "A \ufffd", ""),
        ('Vi<div style="DISPLAY : none !important">x<p>y</p></div>agra', "Viagra", "x y"),
        ("<div hidden><div>a</div>b</div>c", "c", "a b"),
        ('<span style="display&#58;none">a</span>b', "b", "a"),
        ('<div style="font-size:0">a<p style="font-size:14px">b</p></div>', "b", "a"),
        ('<i style="opacity:0">a</i><i style="opacity:0.8">b</i>', "b", "a"),
        ('<p style="visibility:hidden">a<p>b', "b", "a"),
        ('<div style="max-height:0;overflow:hidden">a</div><div style="height:0">b</div>', "b", "a"),
        ('<div style="position:absolute;left:-9999px">a</div>b', "b", "a"),
        ('<font color="#FFFFFE">a</font><table><td bgcolor=navy><font color=white>b</font>', "b", "a"),
        ('<body bgcolor="#000"><p style="color:rgb(0,0,0)">a<p style="color:#fff">b', "b", "a"),
        ("<style>span.x,#y{display:none}</style><span class='w X'>a</span><i id=y>b</i>c", "c", "a b"),
        ("<style>@media (max-width:9px){.x{display:none}}</style><p class=x>a", "a", ""),
        ("<style>td a{background:blue}</style><table><td><a style='color:white'>a</a>", "a", ""),
        ("<table><td bgcolor=navy><font color=#000080>a</font><font color=red>b</font>", "b", "a"),
        ("<title>never closed<body>a<frameset>b", "a b", ""),
        ("<template><p>a</template>b", "b", "a"),
        ("<style>.a.b{display:none}</style><i class='&#97; b'>a</i><i class=a>b</i>", "b", "a"),
        ("<b>" * 500 + "<i hidden>a</i>b", "b", "a"),
    ],
    ids=lambda value: value[:30],
)
def test_html_as_its_reader_sees_it(html, seen, hidden):
    page = render([html], Budget())
    assert (page.text.split(), page.hidden) == (seen.split(), hidden)


def test_links_and_markup():
    page = render(
        ["<A HREF='http://a.example/?x=1&amp;y=2&copy=3'>go</A><img\nsrc=cid:1><!-- <a href=no> -->"],
        Budget(),
    )
    assert page.links == ("http://a.example/?x=1&y=2&copy=3", "cid:1")
    assert page.markup.endswith("</A>\n<img\nsrc=cid:1>")


def test_an_attached_page_is_read_with_its_own_charset():
    raw = 'Content-Type: application/octet-stream; name="a.HTM"\n\n<meta charset="iso-8859-7">Γειά'
    assert read_mail(raw.encode("iso-8859-7")).parts[0].text == "Γειά"


@pytest.mark.parametrize("blank_lines", [3, 30, 5000])
def test_a_footer_below_base64_reads_the_same_wherever_it_is_cut(blank_lines):
    start, rest = b"aGVsbG8=\n-- \nThe list's footer," + b"\n" * blank_lines, b"and how to leave the list."
    whole, cut = Base64WithFooter(), Base64WithFooter()
    assert whole.decode(start + rest) + whole.flush() == cut.decode(start) + cut.decode(rest) + cut.flush()
