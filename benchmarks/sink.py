"""A next hop that discards mail. Postfix's smtp-sink lets one large message hold up its other clients."""

import asyncio
import sys

import uvloop

END = b"\r\n.\r\n"
REPLIES = {b"EHLO": b"250-sink\r\n250-PIPELINING\r\n250 8BITMIME\r\n", b"DATA": b"354 Go on\r\n"}


class Sink(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport, self.held, self.in_data = transport, b"", False
        transport.write(b"220 sink ESMTP\r\n")

    def data_received(self, data):
        self.held += data
        while True:
            line, end, rest = self.held.partition(END if self.in_data else b"\n")
            if not end:
                self.held = line[-len(END) :] if self.in_data else line
                return
            verb = b"" if self.in_data else line[:4].upper()
            self.held, self.in_data = rest, verb == b"DATA"
            self.transport.write(REPLIES.get(verb, b"221 Bye\r\n" if verb == b"QUIT" else b"250 Ok\r\n"))
            if verb == b"QUIT":
                self.transport.close()
                return


async def serve(port):
    server = await asyncio.get_running_loop().create_server(Sink, "127.0.0.1", port, backlog=1024)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(serve(int(sys.argv[1])))
