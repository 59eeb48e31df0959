"""Stands in front of the mock provider as a TLS server, and as a proxy that tunnels to that server alone.

Usage: tls_front.py CERTIFICATE KEY MOCK_PORT

It prints the two ports, then a line for each TLS connection and the head of each request to the proxy.
"""

import asyncio
import contextlib
import ssl
import sys

LOOPBACK = "127.0.0.1"


async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.suppress(OSError), contextlib.closing(writer):
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()


async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, port: int) -> None:
    far_reader, far_writer = await asyncio.open_connection(LOOPBACK, port)
    await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))


async def main(certificate: str, key: str, mock_port: str) -> None:
    async def serve_tls(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        print("handshake", flush=True)
        await relay(reader, writer, int(mock_port))

    async def serve_proxy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        print((await reader.readuntil(b"\r\n\r\n")).decode(), flush=True)
        writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        await relay(reader, writer, tls_port)

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    tls = await asyncio.start_server(serve_tls, LOOPBACK, 0, ssl=context)
    proxy = await asyncio.start_server(serve_proxy, LOOPBACK, 0)
    tls_port: int = tls.sockets[0].getsockname()[1]
    print(tls_port, proxy.sockets[0].getsockname()[1], "ready", flush=True)
    await tls.serve_forever()


asyncio.run(main(*sys.argv[1:]))
