import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.epoll.EpollIoHandler;
import io.netty.util.ResourceLeakDetector;

/** Netty with native epoll and BoringSSL, and without leak detection. Usage: Peer SCENARIO */
public class Peer {
    static final String HOST = "127.0.0.1";
    static final int MAX_MESSAGE = 1 << 22;
    static final int SIZE = number("BENCH_SIZE"), DEPTH = number("BENCH_DEPTH");
    static final int UPSTREAM = number("BENCH_UPSTREAM");
    static final EventLoopGroup LOOPS =
        new MultiThreadIoEventLoopGroup(number("BENCH_LOOPS"), EpollIoHandler.newFactory());

    static int number(String name) {
        return Integer.parseInt(System.getenv(name));
    }

    public static void main(String[] arguments) throws Exception {
        ResourceLeakDetector.setLevel(ResourceLeakDetector.Level.DISABLED);
        switch (arguments[0]) {
            case "buffers" -> Jobs.useBuffers();
            case "requests" -> Jobs.makeCalls(new Jobs.Requests());
            case "http-client" -> Jobs.makeCalls(new Jobs.HttpCalls());
            default -> Servers.start(arguments[0]);
        }
    }
}
