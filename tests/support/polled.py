"""An IMAP account that a test polls by hand, so that it decides what happens between two looks."""

from spamd.config.imap import ImapSettings, load_accounts
from spamd.imap.watch.bookmark import Bookmark
from spamd.imap.watch.polling import Poller
from spamd.mail.saved.reader import read_lesson


def lessons(**messages):
    """What `Polled.poll` returns for lessons(spam=[message], ham=[...])."""
    return sorted((label, read_lesson(each).identity) for label in messages for each in messages[label])


class Polled:
    def __init__(self, url, **keys):
        [self.account] = load_accounts([ImapSettings(url, **keys)])
        self._saved, self.skipped, self._taught = b"", [], []
        self.poller = Poller(self.account, self)

    def poll(self):
        """The lessons since the last call."""
        self.poller.poll()
        taught, self._taught = self._taught, []
        return sorted(taught)

    def restart(self, seconds_down=0):
        self.poller.disconnect()
        self.poller, bookmark = Poller(self.account, self), self.load(self.account)
        bookmark.looked_at -= seconds_down
        self.save(self.account, bookmark)

    def load(self, account):
        return Bookmark.decode(self._saved)

    def save(self, account, bookmark):
        self._saved = bookmark.encode()

    def teach(self, account, mail, label):
        self._taught.append((str(label), mail.identity))

    def skip(self, account, reason):
        self.skipped.append(reason)
