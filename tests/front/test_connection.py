"""On uvloop, as in the daemon."""

import asyncio
import contextlib
import socket
import struct

import pytest
import uvloop

from spamd.front.connection import Connection


@contextlib.asynccontextmanager
async def connected(context):
    """A client's socket, and our end of it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        client, ours = socket.create_connection(listener.getsockname()), listener.accept()[0]
    connection = Connection(context, lambda _: None)
    await asyncio.get_running_loop().connect_accepted_socket(lambda: connection, ours)
    with client, contextlib.closing(connection):
        yield client, connection


def test_a_reset_right_behind_the_data_is_not_the_end_of_a_message(context):
    async def dialogue():
        async with connected(context) as (client, connection):
            connection.begin_message()
            client.sendall(b"Subject: cut sh")
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            client.close()
            with pytest.raises(ConnectionResetError):
                while await connection.read():
                    pass

    uvloop.run(dialogue())


def test_a_peer_that_only_stops_sending_ends_its_message_and_is_answered(context):
    async def dialogue():
        async with connected(context) as (client, connection):
            connection.begin_message()
            client.sendall(b"whole")
            client.shutdown(socket.SHUT_WR)
            assert [await connection.read(), await connection.read()] == [b"whole", b""]
            await connection.write_last(b"answer")
            assert client.recv(100) == b"answer"

    uvloop.run(dialogue())


def test_leaving_is_noticed_while_replies_wait_to_be_read(context):
    async def dialogue():
        async with connected(context) as (client, connection):
            writing = asyncio.create_task(connection.write(bytes(32 << 20)))
            connection.on_leaving = writing.cancel
            await asyncio.sleep(0)
            client.shutdown(socket.SHUT_WR)
            await asyncio.wait([writing], timeout=10)
            assert writing.cancelled()

    uvloop.run(dialogue())
