"""A next hop that discards mail. Postfix's smtp-sink lets one large message hold up its other clients."""

import asyncio
import sys

import uvloop

END = b"\r\n.\r\n"
OK = b"250 Ok\r\n"
REPLIES = {
    b"EHLO": b"250-sink\r\n250-PIPELINING\r\n250 8BITMIME\r\n",
    b"DATA": b"354 Go on\r\n",
    b"QUIT": b"221 Bye\r\n",
}


class Sink(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport, self.held, self.in_data = transport, b"", False
        transport.write(b"220 sink ESMTP\r\n")

    def data_received(self, data):
        if self.in_data:
            # Its clients wait for the reply, so nothing follows the final dot.
            self.held = (self.held + data[-len(END) :])[-len(END) :]
            if self.held == END:
                self.held, self.in_data = b"", False
                self.transport.write(OK)
            return
        *lines, self.held = (self.held + data).split(b"\n")
        for line in lines:
            verb = line[:4].upper()
            self.in_data = verb == b"DATA"
            self.transport.write(REPLIES.get(verb, OK))
            if verb == b"QUIT":
                self.transport.close()


async def serve(port):
    server = await asyncio.get_running_loop().create_server(Sink, "127.0.0.1", port, backlog=1024)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(serve(int(sys.argv[1])))
