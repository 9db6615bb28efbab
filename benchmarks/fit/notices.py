"""Made-up wanted mail of kinds that the corpora lack: sign-in codes, resets, receipts, alerts and reports."""

import email.policy
import gzip
import random
from email.message import EmailMessage

_TEXTS = """\
{code} is your {firm} sign-in code|Enter {code} to sign in. The code works once, for the next 15 minutes.|
Your one-time passcode|Here is your passcode: {code}. We will never call you to ask for it.|
Confirm your email address|Thanks for joining {firm}. Confirm this address to activate your account.|Confirm
Choose a new password|We received a request to change your {firm} password. The link lasts an hour.|Continue
Your password was changed|The password for your account was just changed. Not you? Contact us now.|Get help
New sign-in to your account|A new device signed in to your account. If this was you, all is well.|Review
Your sign-in link|Click below to log in to {firm}. If you did not ask for this email, delete it.|Log in
Your order {code} has shipped|Good news: your parcel is on its way, and should arrive on Friday.|Track it
Your parcel was delivered|We left your package at the front door at 14:05 today.|See the photo
Receipt {code} from {firm}|Thank you for your payment of $24.00. Your card ending in 4242 was charged.|View
Your statement is ready|Your monthly statement is now available online. No action is needed.|Open
Your subscription renews soon|Your plan renews on 1 March for $9.99. You can cancel at any time.|Manage
Booking {code} is confirmed|We look forward to your stay. Check-in opens at 3 pm.|Change booking
Reminder: your appointment tomorrow|You are booked for 9:30. Please tell us if you cannot come.|
Planned maintenance on Sunday|Service may be interrupted from 02:00 to 04:00 UTC. We apologise.|Status
We received your request [{code}]|Our support team will reply within one business day.|View ticket
Kim shared a document with you|Kim has invited you to edit "Budget". Sign in to open it.|Open
Your certificate expires in 14 days|Please renew the certificate for www.example.org before then.|
Report domain: example.org Submitter: {host} Report-ID: {code}|This is a DMARC report from {host}.|.xml.gz
TLS report for example.org from {host}|The daily report is attached.|.json.gz
Your data export {code}|Your export is attached.|.csv.gz
Backup report: {host}|See the attached log.|.log.gz"""
"""A subject, a text, and then a button's words or an attachment's extension."""
_FIRMS = ("Larch", "Quillo", "Northway", "Tessel", "Brightpost", "Oakbank")
_PAGES = (
    "<html><body><p>{text}</p><p>{button}</p><p>{footer}</p></body></html>",
    '<html><body><table width="600" align="center"><tr><td style="font-family:Helvetica;color:#333333">'
    "<h2>{subject}</h2><p>{text}</p>{button}</td></tr></table></body></html>",
    '<!doctype html><html><head><meta charset="utf-8"></head><body bgcolor="#f4f4f4"><center>'
    '<table role="presentation" border="0" cellpadding="0" cellspacing="0" width="100%"><tr><td>'
    '<img src="https://{host}/logo.png" alt="{firm}" width="120"></td></tr><tr><td style="padding:24px">'
    '<h1>{subject}</h1><p>{text}</p>{button}</td></tr><tr><td style="font-size:12px;color:#888888">{footer}'
    "</td></tr></table></center></body></html>",
)
_FOOTER = "This message was sent automatically, so please do not reply. © {firm}. All rights reserved."


def notices() -> list[bytes]:
    """Each text as plain mail, and in each layout."""
    chance = random.Random(0)
    return [_notice(line, page, chance) for line in _TEXTS.splitlines() for page in ("", *_PAGES)]


def _notice(line: str, page: str, chance: random.Random) -> bytes:
    firm, token = chance.choice(_FIRMS), chance.randbytes(8).hex()
    host = f"{firm.lower()}.example"
    subject, text, action = line.format(firm=firm, host=host, code=chance.randrange(10**5, 10**6)).split("|")
    message = _headed(firm, host, token, chance)
    message["Subject"] = subject
    link = f"https://{host}/go/{token}"
    if action.startswith("."):
        message.set_content(text)
        report = gzip.compress(b"<report/>", mtime=0)
        message.add_attachment(report, "application", "gzip", filename=f"{host}!{token}{action}")
    elif not page:
        message.set_content(f"{text}\n\n{action and link}")
    else:
        button = action and f'<a href="{link}" style="background:#0b5fff;color:#ffffff">{action}</a>'
        footer = _FOOTER.format(firm=firm)
        html = page.format(subject=subject, text=text, button=button, footer=footer, firm=firm, host=host)
        if chance.random() < 0.5:
            message.set_content(html, subtype="html")
        else:
            message.set_content(text)
            message.add_alternative(html, subtype="html")
    if message.is_multipart():
        message.set_boundary(token)
    return bytes(message)


def _headed(firm: str, host: str, token: str, chance: random.Random) -> EmailMessage:
    message, date = EmailMessage(email.policy.SMTP), f"Mon, 2 Feb 2026 {chance.randrange(10, 24)}:15:00 +0000"
    address = f"{chance.choice(('no-reply', 'noreply', 'notifications', 'support'))}@{host}"
    client = f"out.{host} (out.{host} [203.0.113.{chance.randrange(255)}])"
    message["Return-Path"] = f"<{address}>"
    message["Authentication-Results"] = f"mx.example.org; spf=pass; dkim=pass header.d={host}; dmarc=pass"
    message["Received"] = f"from {client} by mx.example.org (Postfix) with ESMTPS id {token[:10]}; {date}"
    message["From"], message["To"] = f"{firm} <{address}>", "kim@example.org"
    message["Date"], message["Message-ID"] = date, f"<{token}@{host}>"
    return message
