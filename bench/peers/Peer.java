import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.net.SocketException;
import java.nio.file.Path;

/**
 * Runs one peer many times in one JVM, so that it is measured warm.
 *
 * <p>Arguments: the peer's name and a scratch folder. A line "catch-up|live MYSQL_PORT FILE OFFSET REDIS_PORT" on
 * standard input starts it; the next line stops it, and is answered with "stopped".
 */
final class Peer {
    record Start(int mysqlPort, String file, long offset) {}

    interface Task {
        void run() throws Exception;
    }

    private Peer() {}

    static void background(Task task) {
        Thread thread = new Thread(() -> {
            try {
                task.run();
            } catch (SocketException closed) {
                // How a blocked read ends at a stop. A real loss shows as keys that stay.
            } catch (Exception e) {
                e.printStackTrace();
                System.exit(1);
            }
        });
        thread.setDaemon(true);
        thread.start();
    }

    private static AutoCloseable open(String name, Start start, Path scratch, Deleter deleter) throws Exception {
        return switch (name) {
            case "connector" -> Connector.open(start, deleter);
            case "debezium" -> Debezium.open(start, scratch, true, deleter);
            case "debezium-defaults" -> Debezium.open(start, scratch, false, deleter);
            case "canal-decoder" -> CanalDecoder.open(start, deleter);
            case "canal" -> CanalParser.open(start, deleter);
            default -> throw new IllegalArgumentException(name);
        };
    }

    public static void main(String[] args) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            String[] words = line.split(" ");
            Start start = new Start(Integer.parseInt(words[1]), words[2], Long.parseLong(words[3]));
            try (Deleter deleter = new Deleter(Integer.parseInt(words[4]), words[0].equals("live"));
                    AutoCloseable peer = open(args[0], start, Path.of(args[1]), deleter)) {
                input.readLine();
            }
            System.out.println("stopped");
        }
        System.exit(0);
    }
}
