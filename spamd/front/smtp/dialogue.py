"""The turns of an SMTP dialogue: a line from the client, the method for its verb, and a reply."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, ClassVar

from spamd.front.connection import Connection
from spamd.front.mail_listener import Refused
from spamd.wire.smtp_lines import encode

SHUTTING_DOWN = "421 4.3.2 Shutting down; try again later"

_LAST_REPLIES = "221", "421"
_MAX_LINE = 4096 + len("\r\n")
_MAX_UNKNOWN_COMMANDS = 5
_COMMANDS_PER_TURN = 32
"""After so many, a client that sends commands ahead lets the others have the event loop."""


class Dialogue:
    commands: ClassVar[Mapping[bytes, Callable[[Any, str], Awaitable[str]]]]
    """The method for each verb. It is given the rest of the line, and returns the reply, if any is left."""

    def __init__(self, connection: Connection, greeting: str) -> None:
        self.connection, self._greeting = connection, greeting
        self._lines = self._unknown_commands = 0

    async def run(self) -> None:
        reply = self._greeting
        while True:
            if reply:
                await self.say(reply)
            if reply.startswith(_LAST_REPLIES):
                return
            line = await self.connection.read_line(_MAX_LINE)
            self._lines += 1
            if self._lines % _COMMANDS_PER_TURN == 0:
                await asyncio.sleep(0)
            if line.endswith(b"\n"):
                reply = await self._obey(line)
            elif line:
                while line and not line.endswith(b"\n"):  # Its rest must not pass for a command.
                    line = await self.connection.read_line(_MAX_LINE)
                reply = "500 Command line too long"
            elif self.connection.is_winding_down:
                reply = SHUTTING_DOWN
            else:
                return

    async def say(self, reply: str) -> None:
        await self.connection.write(encode(reply))

    async def _obey(self, line: bytes) -> str:
        # Postfix takes blanks before a verb and a tab after it, and its proxy client passes them on.
        if not (words := line.strip().split(None, 1)):
            return "500 Error: bad syntax"
        if command := self.commands.get(words[0].upper()):
            return await command(self, words[1].decode("utf-8", "surrogateescape") if words[1:] else "")
        self._unknown_commands += 1
        if self._unknown_commands == _MAX_UNKNOWN_COMMANDS:
            raise Refused("malformed", "too many unknown commands")
        return "500 5.5.2 Command not recognized"
