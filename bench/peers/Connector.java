import com.github.shyiko.mysql.binlog.BinaryLogClient;
import com.github.shyiko.mysql.binlog.event.UpdateRowsEventData;
import com.github.shyiko.mysql.binlog.event.deserialization.EventDeserializer;
import com.github.shyiko.mysql.binlog.event.deserialization.EventDeserializer.CompatibilityMode;
import java.io.Serializable;
import java.nio.charset.StandardCharsets;

/** mysql-binlog-connector-java, hard-wired to bench.users. */
final class Connector {
    private Connector() {}

    static AutoCloseable open(Peer.Start start, Deleter deleter) {
        BinaryLogClient client = new BinaryLogClient("127.0.0.1", start.mysqlPort(), "root", "");
        client.setBinlogFilename(start.file());
        client.setBinlogPosition(start.offset());
        client.setKeepAlive(false);

        // Its cheapest decoding: no date or string objects for the columns that we do not use.
        EventDeserializer deserializer = new EventDeserializer();
        deserializer.setCompatibilityMode(
                CompatibilityMode.DATE_AND_TIME_AS_LONG, CompatibilityMode.CHAR_AND_BINARY_AS_BYTE_ARRAY);
        client.setEventDeserializer(deserializer);

        client.registerEventListener(event -> {
            if (event.getData() instanceof UpdateRowsEventData update) {
                for (var row : update.getRows()) {
                    deleter.update(row.getKey()[0], email(row.getKey()), row.getValue()[0], email(row.getValue()));
                }
                deleter.endOfEvent();
            }
        });
        Peer.background(client::connect);
        return client::disconnect;
    }

    private static String email(Serializable[] row) {
        return new String((byte[]) row[1], StandardCharsets.UTF_8);
    }
}
