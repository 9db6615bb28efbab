"""Fragments that steer random input into the parsers' corners, and whole inputs to start from."""

FRAGMENTS = (
    *(
        b"\n",
        b"\n",
        b"\n\n",
        b"\r\n",
        b"\r",
        b" ",
        b"\t",
        b"\0",
        b"\xff",
        b"\xef\xbb\xbf",
        b"word",
        b":",
        b"=",
    ),
    *(b"Subject: hello\n", b"subject :", b"X-Spam-Flag: YES\n", b"x-spam", b"X-Spamd-Verdict: ham\n"),
    *(b"From a Mon Jan  5 10:00:00 2026\n", b">From ", b"From: a@example.org\n"),
    *(b"Content-Type: multipart/mixed; boundary=a\n", b'Content-Type: multipart/digest; boundary="b:"\n'),
    *(b"\n--a\n", b"\n--a--\n", b"\n--b:\n", b"\n--b:--", b"--a", b"Content-Type: message/rfc822\n"),
    *(b"Content-Type: text/html\n", b"Content-Type: image/png; name=a.eml\n", b"Content-Type: text/plain"),
    *(
        b"; charset=utf-16",
        b"; charset=utf-7",
        b"; charset=iso-2022-jp",
        b"; charset=gbk",
        b"\x1b$B",
        b"+2AA-",
    ),
    *(b"Content-Transfer-Encoding: base64\n", b"Content-Transfer-Encoding: quoted-printable\n"),
    *(b"aGVsbG8=", b"=41", b"=\n", b"=?utf-8?q?a_b?=", b"=?koi8-r?b?8NLJ?=", b"; name*0*=utf-8''%C3", b'"'),
    *(
        b"<p>",
        b"</p>",
        b"<!--",
        b"-->",
        b"<style>",
        b"</style>",
        b".a{display:none}",
        b"<b class=a>",
        b"</b>",
    ),
    *(
        b"<font color=white>",
        b'<a href="',
        b'<i style="font-size:0',
        b"color:rgba(0,0,0,0)",
        b">",
        b"&#",
        b"9" * 9,
    ),
    *(b"spam ", b"ham,", b"index"),
)

MESSAGE = b"""From ann@example.org Mon Jan  5 10:00:00 2026
X-Spam-Flag: YES
Subject: =?utf-8?q?Caf=C3=A9?=
 menu
Content-Type: multipart/mixed; boundary=a

--a
Content-Type: text/html; charset=utf-8
Content-Transfer-Encoding: quoted-printable

<style>.a{display:none}</style><p class=3Da>soup</p><a href=3D"http://example.org/?a&amp;b">bread</a>
--a
Content-Type: message/rfc822

Subject: inside
Content-Transfer-Encoding: base64

aGVsbG8=
--a
Content-Type: image/png; name*0*=utf-8''%C3%A9; name*1=".png"

PNG
--a--
"""

MAIL_SEEDS = (MESSAGE, MESSAGE.partition(b"\n")[2], MESSAGE * 2, b"spam index\nham,index\r\n")
