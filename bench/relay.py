"""relay.py PORT TO_PORT DELAY_MS: passes connections on between two ports of 127.0.0.1, and delays the requests."""

import queue
import socket
import sys
import threading
import time
from contextlib import suppress


def _pass_on(source: socket.socket, sink: socket.socket, delay_s: float) -> None:
    chunks: queue.Queue[tuple[float, bytes]] = queue.Queue(1000)

    def send() -> None:
        with suppress(OSError):
            while (chunk := chunks.get())[1]:
                if (early_s := chunk[0] - time.perf_counter()) > 0:
                    time.sleep(early_s)
                sink.sendall(chunk[1])
            sink.shutdown(socket.SHUT_WR)

    threading.Thread(target=send, daemon=True).start()
    with suppress(OSError):
        while data := source.recv(1 << 20):
            chunks.put((time.perf_counter() + delay_s, data))
    chunks.put((0, b""))


def main() -> None:
    listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
    print("listening", flush=True)
    while True:
        client, server = listener.accept()[0], socket.create_connection(("127.0.0.1", int(sys.argv[2])))
        for source, sink, delay_s in (client, server, float(sys.argv[3]) / 1000), (server, client, 0):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=_pass_on, args=(source, sink, delay_s), daemon=True).start()


if __name__ == "__main__":
    main()
