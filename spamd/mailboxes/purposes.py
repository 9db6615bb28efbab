"""What a folder is for, by its special-use flags (RFC 6154) or its usual names in many languages."""

import base64
import re
import unicodedata
from collections.abc import Iterable
from typing import Literal

Purpose = Literal["inbox", "junk", "trash", "drafts", "sent", "archive"]

_FLAGS: dict[str, Purpose] = {
    "\\junk": "junk",
    "\\spam": "junk",
    "\\trash": "trash",
    "\\drafts": "drafts",
    "\\sent": "sent",
    "\\archive": "archive",
}
USUAL_NAMES: dict[Purpose, str] = {
    "junk": """
        Junk, Junk Mail, Junk E-mail, Junk Messages, Junk Items, Spam, Spams, Spam Mail, Spam E-mail,
        Spam Messages, Spam Items, Spam Folder, Spambox, Junkbox, Bulk Mail, Caught Spam, Probably Spam,
        Junk-E-Mails, Spamverdacht, Unerwünscht, Courrier indésirable, Courriers indésirables, Indésirables,
        Indésirable, Éléments indésirables, Pourriel, Pourriels, Correo no deseado, No deseado, No deseados,
        Correo basura, Correu brossa, Posta indesiderata, Indesiderata, Lixo Eletrônico, Lixo Eletrónico,
        Lixo Electrónico, E-mail de Lixo, Ongewenste e-mail, Ongewenst, Ongewenste berichten, Skräppost,
        Skräp,
        Uønsket post, Uønsket mail, Uønsket e-mail, Uønsket e-post, Uønsket, Søppelpost, Roskaposti,
        Roskapostit, Ruslpóstur, Rämpspost, Mēstules, Nevēlamais e-pasts, Šlamštas, Brukalas,
        Wiadomości-śmieci, Niechciane, Nevyžádaná pošta, Nevyžádaná, Nevyžiadaná pošta, Levélszemét,
        E-mail nedorit, Mesaje nedorite, Neželena pošta, Neželjena pošta, Bezvrijedna e-pošta, Спам,
        Нежелательная почта, Небажана пошта, Нежелана поща, Ανεπιθύμητα, Ανεπιθύμητη αλληλογραφία,
        Gereksiz, Gereksiz E-posta, Önemsiz, Önemsiz E-posta, İstenmeyen, İstenmeyen Posta, דואר זבל, ספאם,
        البريد العشوائي, البريد الإلكتروني غير الهام, الرسائل غير المرغوب فيها, هرزنامه, स्पैम, อีเมลขยะ,
        จดหมายขยะ, สแปม, Thư rác, Email Sampah, 迷惑メール, 迷惑, スパム, 垃圾邮件, 垃圾郵件, 스팸, 스팸함,
        스팸메일함, 스팸편지함, 정크 메일""",
    "trash": """
        Trash, Trashcan, Bin, Recycle Bin, Rubbish, Rubbish Bin, Wastebasket, Deleted, Deleted Items,
        Deleted Messages, Deleted Mail, Deleted E-mail, Trash Mail, Trash Items, Trash Messages, Expunged,
        Papierkorb, Gelöscht, Gelöschte Elemente, Gelöschte Objekte, Gelöschte Nachrichten, Mülleimer,
        Corbeille, Éléments supprimés, Messages supprimés, Papelera, Elementos eliminados, Eliminados,
        Paperera, Cestino, Posta eliminata, Lixeira, Lixo, Reciclagem, Itens Excluídos, Itens Eliminados,
        Prullenbak, Prullenmand, Verwijderde items, Papperskorg, Papperskorgen, Borttaget, Borttagna objekt,
        Papirkurv, Slettet post, Slettede elementer, Roskakori, Poistetut, Rusl, Prügikast, Miskaste,
        Šiukšlinė, Kosz, Elementy usunięte, Koš, Odstraněná pošta, Odstránené položky, Kuka, Lomtár,
        Törölt elemek, Coș de gunoi, Elemente șterse, Smeti, Smeće, Otpad, Корзина, Удалённые, Кошик,
        Видалені, Кошче, Κάδος, Κάδος απορριμμάτων, Διαγραμμένα, Çöp, Çöp Kutusu, Silinmiş Öğeler, אשפה,
        פריטים שנמחקו, المهملات, سلة المهملات, العناصر المحذوفة, سطل زباله, ट्रैश, ถังขยะ, Thùng rác, Sampah,
        ゴミ箱, ごみ箱, 削除済みアイテム,
        已删除, 已删除邮件, 垃圾箱, 垃圾桶, 废件箱, 废纸篓, 刪除的郵件, 휴지통,
        지운 편지함""",
    "drafts": """
        Drafts, Draft, Templates, Outbox, Unsent Messages, Entwürfe, Entwurf, Vorlagen, Postausgang,
        Brouillons, Brouillon, Borradores, Esborranys, Bozze, Rascunhos, Concepten, Utkast, Kladder,
        Luonnokset, Drög, Mustandid, Melnraksti, Juodraščiai, Kopie robocze, Wersje robocze, Robocze, Szkice,
        Koncepty, Rozepsané, Piszkozatok, Ciorne, Schițe, Osnutki, Skice, Черновики, Чернетки, Чернови,
        Πρόχειρα, Taslaklar, Taslak, טיוטות, المسودات, مسودات, ड्राफ़्ट, ร่างจดหมาย, Thư nháp, Draf, 下書き, 草稿,
        草稿箱, 임시보관함""",
    "sent": """
        Sent, Sent Items, Sent Mail, Sent Messages, Gesendet, Gesendete Elemente, Gesendete Objekte,
        Gesendete Nachrichten, Envoyés, Éléments envoyés, Messages envoyés, Enviados, Enviadas,
        Elementos enviados, Enviats, Inviata, Inviati, Posta inviata, Itens Enviados, E-mails enviados,
        Verzonden, Verzonden items, Verzonden berichten, Skickat, Skickade, Sendt, Sendt post,
        Sendte elementer, Lähetetyt, Saadetud, Nosūtītie, Išsiųsti, Wysłane, Elementy wysłane, Odeslané,
        Odeslaná pošta, Odoslané, Odoslaná pošta, Elküldött, Elküldött elemek, Elküldött levelek, Trimise,
        Elemente trimise, Poslano, Отправленные, Надіслані, Изпратени, Απεσταλμένα, Gönderilmiş Öğeler,
        Gönderilenler, Gönderilmiş Postalar, Gönderilen, נשלח, דואר יוצא, פריטים שנשלחו, البريد المرسل,
        العناصر المرسلة, ส่งแล้ว, Đã gửi, Thư đã gửi, Terkirim, 送信済み, 送信済みメール, 送信済みアイテム,
        送信済みトレイ, 已发送, 已发送邮件, 已发邮件, 寄件備份, 보낸편지함""",
    "archive": """
        Archive, Archives, Archiv, Archivo, Archivio, Arquivo, Archief, Arkiv, Arkisto, Archiwum, Arşiv,
        Архив, アーカイブ""",
    "inbox": "INBOX",
}
_SHIFTED = re.compile(r"&([A-Za-z0-9+,]*)-")
_FILE_ENDING = re.compile(r"(?:\.(?:mbox|mbx|sbd|gz|bz2|xz|zst))+$", re.I)
_LEVELS = re.compile(r"[./\\]")
_DISCARDS: tuple[Purpose, ...] = ("trash", "junk", "drafts", "sent")


def _key(name: str) -> str:
    """Without case, accents, spaces and punctuation, in which clients and file systems differ."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold())).replace("ı", "i")


_BY_NAME = {_key(name): purpose for purpose, names in USUAL_NAMES.items() for name in names.split(",")}


def decode_name(name: str) -> str:
    """From modified UTF-7 (RFC 3501, 5.1.3). What is not valid in it stays as it is."""

    def decode(shifted: re.Match[str]) -> str:
        try:
            return base64.b64decode(shifted[1] + "==", b"+,").decode("utf-16-be") or "&"
        except ValueError:
            return shifted[0]

    return _SHIFTED.sub(decode, name)


def purpose_of_name(name: str) -> Purpose | None:
    """For one level of a folder's name, or the name of its file. None for a folder of the user's own."""
    return _BY_NAME.get(_key(_FILE_ENDING.sub("", decode_name(name))))


def purpose_of(folder: str, flags: Iterable[str] = ()) -> Purpose | None:
    """For a whole name such as `INBOX.Junk` or `[Gmail]/Spam`. A special-use flag outranks the name.

    What lies below Trash, Junk, Drafts or Sent shares that purpose, and the outermost one counts.
    """
    if flagged := next((_FLAGS[flag.lower()] for flag in flags if flag.lower() in _FLAGS), None):
        return flagged
    purposes = [purpose_of_name(level) for level in _LEVELS.split(_FILE_ENDING.sub("", folder))]
    return next((each for each in purposes if each in _DISCARDS), purposes[-1])
