import com.alibaba.otter.canal.parse.inbound.SinkFunction;
import com.alibaba.otter.canal.parse.inbound.mysql.MysqlConnection;
import com.taobao.tddl.dbsync.binlog.LogEvent;
import com.taobao.tddl.dbsync.binlog.event.RowsLogBuffer;
import com.taobao.tddl.dbsync.binlog.event.TableMapLogEvent.ColumnInfo;
import com.taobao.tddl.dbsync.binlog.event.UpdateRowsLogEvent;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.atomic.AtomicBoolean;

/** Only Canal's connection and binlog decoder, hard-wired to bench.users: no schema, no entries, no protobuf. */
final class CanalDecoder {
    private CanalDecoder() {}

    static AutoCloseable open(Peer.Start start, Deleter deleter) throws IOException {
        var connection = new MysqlConnection(
                new InetSocketAddress("127.0.0.1", start.mysqlPort()), CanalParser.USER, CanalParser.PASSWORD);
        connection.setSlaveId(CanalParser.SERVER_ID);
        connection.setCharset(StandardCharsets.UTF_8);
        connection.connect();

        SinkFunction<LogEvent> sink = event -> {
            if (event instanceof UpdateRowsLogEvent update) {
                delete(deleter, update);
            }
            return true;
        };
        AtomicBoolean stopping = new AtomicBoolean();
        Peer.background(() -> {
            try {
                connection.dump(start.file(), start.offset(), sink);
            } catch (IOException e) {
                if (!stopping.get()) {
                    throw e;
                }
            }
        });
        return () -> {
            stopping.set(true);
            connection.disconnect();
        };
    }

    private static void delete(Deleter deleter, UpdateRowsLogEvent update) {
        ColumnInfo[] columns = update.getTable().getColumnInfo();
        RowsLogBuffer rows = update.getRowsBuf(StandardCharsets.UTF_8);
        Object[] before = new Object[columns.length];
        Object[] after = new Object[columns.length];
        while (rows.nextOneRow(update.getColumns(), false)) {
            read(rows, columns, before);
            rows.nextOneRow(update.getChangeColumns(), true);
            read(rows, columns, after);
            deleter.update(before[0], before[1], after[0], after[1]);
        }
        deleter.endOfEvent();
    }

    /** Its cheapest decoding: it cannot skip a column, but it can leave text other than the email as bytes. */
    private static void read(RowsLogBuffer rows, ColumnInfo[] columns, Object[] row) {
        for (int i = 0; i < columns.length; i++) {
            row[i] = rows.nextValue(null, i, columns[i].type, columns[i].meta, i != 1);
        }
    }
}
