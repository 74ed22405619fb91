import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.net.Socket;
import java.nio.charset.StandardCharsets;

/** Pipelined many-key UNLINKs on a plain socket, so that no peer pays for a Redis client library. */
final class Deleter implements AutoCloseable {
    private static final int BATCH_KEYS = 1000;
    private static final long LINGER_MS = 5;

    private final Socket socket;
    private final boolean live;
    private final StringBuilder arguments = new StringBuilder();
    private final ByteArrayOutputStream command = new ByteArrayOutputStream();
    private int keys;

    /** A live deleter sends after each event; the other kind fills its batches, as suits a backlog. */
    Deleter(int port, boolean live) throws IOException {
        this.live = live;
        socket = new Socket("127.0.0.1", port);
        socket.setTcpNoDelay(true);
        Peer.background(() -> socket.getInputStream().transferTo(OutputStream.nullOutputStream()));
        if (!live) {
            Peer.background(() -> {
                while (!socket.isClosed()) {
                    Thread.sleep(LINGER_MS);
                    send();
                }
            });
        }
    }

    /** Takes the id and email of the old and the new row. */
    synchronized void update(Object oldId, Object oldEmail, Object newId, Object newEmail) {
        add("user:" + oldId);
        add("user:email:" + oldEmail);
        if (!newId.equals(oldId)) {
            add("user:" + newId);
        }
        if (!newEmail.equals(oldEmail)) {
            add("user:email:" + newEmail);
        }
        if (keys >= BATCH_KEYS) {
            send();
        }
    }

    void endOfEvent() {
        if (live) {
            send();
        }
    }

    // The keys are ASCII, so characters count as bytes.
    private void add(String key) {
        arguments.append('$').append(key.length()).append("\r\n").append(key).append("\r\n");
        keys++;
    }

    private synchronized void send() {
        if (keys == 0) {
            return;
        }
        command.writeBytes(("*" + (keys + 1) + "\r\n$6\r\nUNLINK\r\n").getBytes(StandardCharsets.ISO_8859_1));
        command.writeBytes(arguments.toString().getBytes(StandardCharsets.ISO_8859_1));
        try {
            command.writeTo(socket.getOutputStream());
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        command.reset();
        arguments.setLength(0);
        keys = 0;
    }

    @Override
    public synchronized void close() throws IOException {
        send();
        socket.close();
    }
}
