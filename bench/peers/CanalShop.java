import com.alibaba.otter.canal.protocol.CanalEntry.Column;
import com.alibaba.otter.canal.protocol.CanalEntry.RowChange;
import com.alibaba.otter.canal.protocol.CanalEntry.RowData;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.params.ScanParams;
import redis.clients.jedis.resps.ScanResult;

/**
 * Canal with a consumer for the shop of bench/app/shop.py: a query for each changed row that is joined, and a SCAN for
 * each pattern. The scans have a thread of their own, so that they hold up no other key.
 *
 * <p>It can do nothing for a deleted cart. Its items are not in the binlog, and by now they are not in MySQL either.
 *
 * <p>Arguments: MYSQL_PORT FILE OFFSET REDIS_PORT. It runs until it is killed.
 */
final class CanalShop {
    private static final int SCAN_COUNT = 1000;

    private final Jedis redis;
    private final PreparedStatement productsOfBrand;
    private final BlockingQueue<String> patterns = new LinkedBlockingQueue<>();

    private CanalShop(Connection mysql, int redisPort) throws SQLException {
        redis = new Jedis("127.0.0.1", redisPort);
        productsOfBrand = mysql.prepareStatement("SELECT id FROM products WHERE brand_id = ?");
        Peer.background(() -> scanForPatterns(new Jedis("127.0.0.1", redisPort)));
    }

    private static void unlink(Jedis connection, Collection<String> keys) {
        if (!keys.isEmpty()) {
            connection.unlink(keys.toArray(String[]::new));
        }
    }

    private void scanForPatterns(Jedis connection) throws InterruptedException {
        while (true) {
            ScanParams pattern = new ScanParams().match(patterns.take()).count(SCAN_COUNT);
            String cursor = ScanParams.SCAN_POINTER_START;
            do {
                ScanResult<String> page = connection.scan(cursor, pattern);
                unlink(connection, page.getResult());
                cursor = page.getCursor();
            } while (!cursor.equals(ScanParams.SCAN_POINTER_START));
        }
    }

    private void deleteMatching(String pattern) {
        if (!patterns.contains(pattern)) {
            patterns.add(pattern);
        }
    }

    private void deleteProductsOf(String brand) throws SQLException {
        List<String> keys = new ArrayList<>();
        productsOfBrand.setLong(1, Long.parseLong(brand));
        try (ResultSet products = productsOfBrand.executeQuery()) {
            while (products.next()) {
                keys.add("product:" + products.getString(1));
            }
        }
        unlink(redis, keys);
    }

    private void deleteTagged(String tag) {
        List<String> keys = new ArrayList<>(redis.smembers(tag));
        keys.add(tag);
        unlink(redis, keys);
    }

    private void changed(String table, RowChange change) throws SQLException {
        if (change.getIsDdl() && table.equals("coupons")) {
            deleteMatching("coupon:*");
        }
        for (RowData data : change.getRowDatasList()) {
            List<Column> row = data.getAfterColumnsCount() > 0 ? data.getAfterColumnsList() : data.getBeforeColumnsList();
            String id = row.get(0).getValue();
            switch (table) {
                case "customers" -> redis.unlink("customer:" + id);
                case "brands" -> deleteProductsOf(id);
                case "reviews" -> deleteMatching("reviews:" + row.get(1).getValue() + ":*");
                case "collections" -> deleteTagged("tag:collection:" + id);
                default -> { }
            }
        }
    }

    public static void main(String[] args) throws Exception {
        Peer.Start start = new Peer.Start(Integer.parseInt(args[0]), args[1], Long.parseLong(args[2]));
        String url = "jdbc:mysql://127.0.0.1:%d/bench?useSSL=false&characterEncoding=UTF-8".formatted(start.mysqlPort());
        Connection mysql = DriverManager.getConnection(url, CanalParser.USER, CanalParser.PASSWORD);
        CanalParser.follow(start, "", new CanalShop(mysql, Integer.parseInt(args[3]))::changed);
        Thread.currentThread().join();
    }
}
