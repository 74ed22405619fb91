import io.debezium.embedded.Connect;
import io.debezium.engine.DebeziumEngine;
import java.io.IOException;
import java.io.ObjectOutputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Properties;
import org.apache.kafka.connect.data.Struct;

/** Debezium's embedded engine with its MySQL connector, handing over records with no conversion to JSON. */
final class Debezium {
    private Debezium() {}

    static AutoCloseable open(Peer.Start start, Path scratch, boolean tuned, Deleter deleter) throws IOException {
        Path state = Files.createTempDirectory(scratch, "debezium");
        writeOffset(state.resolve("offsets"), start);
        Properties settings = required(start, state);
        if (tuned) {
            tune(settings);
        }
        var engine = DebeziumEngine.create(Connect.class)
                .using(settings)
                .using((success, message, error) -> {
                    if (!success) {
                        System.err.println(message);
                        System.exit(1);
                    }
                })
                .notifying((events, committer) -> {
                    for (var event : events) {
                        delete(deleter, (Struct) event.value().value());
                    }
                    deleter.endOfEvent();
                    if (!events.isEmpty()) {
                        committer.markProcessed(events.get(events.size() - 1));
                    }
                    committer.markBatchFinished();
                })
                .build();
        Peer.background(engine::run);
        return engine;
    }

    private static void delete(Deleter deleter, Struct change) {
        if (change == null || change.schema().field("before") == null) {
            return;
        }
        Struct before = change.getStruct("before");
        Struct after = change.getStruct("after");
        deleter.update(before.get("id"), before.get("email"), after.get("id"), after.get("email"));
    }

    private static Properties required(Peer.Start start, Path state) {
        Properties settings = new Properties();
        settings.put("name", "bench");
        settings.put("topic.prefix", "bench");
        settings.put("connector.class", "io.debezium.connector.mysql.MySqlConnector");
        settings.put("database.hostname", "127.0.0.1");
        settings.put("database.port", String.valueOf(start.mysqlPort()));
        settings.put("database.user", "root");
        settings.put("database.password", "");
        settings.put("database.ssl.mode", "disabled");
        settings.put("database.server.id", "5400");
        settings.put("table.include.list", "bench.users");
        // Reads the schema from the server, then streams from the stored offset.
        settings.put("snapshot.mode", "recovery");
        settings.put("offset.storage", "org.apache.kafka.connect.storage.FileOffsetBackingStore");
        settings.put("offset.storage.file.filename", state.resolve("offsets").toString());
        settings.put("schema.history.internal", "io.debezium.storage.file.history.FileSchemaHistory");
        settings.put("schema.history.internal.file.filename", state.resolve("history").toString());
        return settings;
    }

    /** Larger batches and queue, a short poll, and only the columns that make keys. */
    private static void tune(Properties settings) {
        settings.put("max.batch.size", "8192");
        settings.put("max.queue.size", "32768");
        settings.put("poll.interval.ms", "5");
        settings.put("column.include.list", "bench.users.id,bench.users.email");
        settings.put("include.schema.changes", "false");
        settings.put("extended.headers.enabled", "false");
    }

    /** The file of FileOffsetBackingStore: a serialised map from JSON to JSON. */
    private static void writeOffset(Path path, Peer.Start start) throws IOException {
        String key = "[\"bench\",{\"server\":\"bench\"}]";
        String value = "{\"file\":\"%s\",\"pos\":%d}".formatted(start.file(), start.offset());
        HashMap<byte[], byte[]> offsets = new HashMap<>();
        offsets.put(key.getBytes(StandardCharsets.UTF_8), value.getBytes(StandardCharsets.UTF_8));
        try (ObjectOutputStream out = new ObjectOutputStream(Files.newOutputStream(path))) {
            out.writeObject(offsets);
        }
    }
}
