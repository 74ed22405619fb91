import com.alibaba.otter.canal.common.AbstractCanalLifeCycle;
import com.alibaba.otter.canal.parse.inbound.mysql.MysqlEventParser;
import com.alibaba.otter.canal.parse.index.MemoryLogPositionManager;
import com.alibaba.otter.canal.parse.support.AuthenticationInfo;
import com.alibaba.otter.canal.protocol.CanalEntry.Column;
import com.alibaba.otter.canal.protocol.CanalEntry.Entry;
import com.alibaba.otter.canal.protocol.CanalEntry.EntryType;
import com.alibaba.otter.canal.protocol.CanalEntry.RowChange;
import com.alibaba.otter.canal.protocol.CanalEntry.RowData;
import com.alibaba.otter.canal.protocol.position.EntryPosition;
import com.alibaba.otter.canal.sink.CanalEventSink;
import java.net.InetSocketAddress;
import java.util.List;

/**
 * Canal's whole parser, which makes the entries that a Canal client receives. They go straight to a listener in the
 * same process, so Canal's store, its server and the client's polling cost nothing here.
 */
final class CanalParser {
    // bench/peers.py creates this account.
    static final String USER = "canal";
    static final String PASSWORD = "canal";
    static final long SERVER_ID = 5500;

    interface Listener {
        void changed(String table, RowChange change) throws Exception;
    }

    private static final class Sink extends AbstractCanalLifeCycle implements CanalEventSink<List<Entry>> {
        private final Listener listener;

        Sink(Listener listener) {
            this.listener = listener;
        }

        @Override
        public boolean sink(List<Entry> entries, InetSocketAddress source, String destination) {
            try {
                for (Entry entry : entries) {
                    if (entry.getEntryType() == EntryType.ROWDATA) {
                        listener.changed(entry.getHeader().getTableName(), RowChange.parseFrom(entry.getStoreValue()));
                    }
                }
            } catch (Exception e) {
                // Canal would connect again and repeat the work, which would spoil the measurement.
                e.printStackTrace();
                System.exit(1);
            }
            return true;
        }

        @Override
        public void interrupt() {}
    }

    private CanalParser() {}

    /** For bench.users, with only the columns that make keys. */
    static AutoCloseable open(Peer.Start start, Deleter deleter) {
        return follow(start, "bench.users:id/email", (table, change) -> {
            for (RowData row : change.getRowDatasList()) {
                List<Column> before = row.getBeforeColumnsList();
                List<Column> after = row.getAfterColumnsList();
                deleter.update(before.get(0).getValue(), before.get(1).getValue(), after.get(0).getValue(),
                        after.get(1).getValue());
            }
            deleter.endOfEvent();
        });
    }

    /** The field filter is Canal's: DB.TABLE:COLUMN/COLUMN, or empty for all columns. */
    @SuppressWarnings("unchecked") // MysqlEventParser extends a raw type
    static AutoCloseable follow(Peer.Start start, String fieldFilter, Listener listener) {
        MysqlEventParser parser = new MysqlEventParser();
        parser.setDestination("bench");
        parser.setSlaveId(SERVER_ID);
        parser.setMasterInfo(new AuthenticationInfo(new InetSocketAddress("127.0.0.1", start.mysqlPort()), USER, PASSWORD));
        parser.setMasterPosition(new EntryPosition(start.file(), start.offset()));
        parser.setLogPositionManager(new MemoryLogPositionManager());
        parser.getLogPositionManager().start();
        parser.setFieldFilter(fieldFilter);
        // On two cores, its parallel mode is the slower one.
        parser.setParallel(false);
        parser.setEventSink(new Sink(listener));
        parser.start();
        return parser::stop;
    }
}
