import io.netty.bootstrap.*;
import io.netty.buffer.Unpooled;
import io.netty.channel.*;
import io.netty.channel.epoll.*;
import io.netty.channel.socket.DatagramPacket;
import io.netty.handler.codec.*;
import io.netty.handler.codec.http.*;
import io.netty.handler.codec.http.websocketx.*;
import io.netty.handler.codec.http.websocketx.extensions.WebSocketServerExtensionHandler;
import io.netty.handler.codec.http.websocketx.extensions.compression.PerMessageDeflateServerExtensionHandshaker;
import io.netty.handler.ssl.*;
import io.netty.util.concurrent.*;
import java.io.File;
import java.net.InetSocketAddress;

/** The pipeline of each scenario. */
@SuppressWarnings("deprecation")
class Servers {
    static final EventExecutorGroup WORKERS = new DefaultEventExecutorGroup(Peer.number("BENCH_WORKERS"));
    static SslContext tls;

    static ChannelHandler frames() {
        return new LengthFieldBasedFrameDecoder(Peer.MAX_MESSAGE, 0, 4, 0, 4);
    }

    static void addWebSocket(ChannelPipeline pipeline, boolean deflates, ChannelHandler handler) {
        pipeline.addLast(new HttpServerCodec(), new HttpObjectAggregator(8192));
        if (deflates) {
            // At Ferrule's default level.
            var deflate = new PerMessageDeflateServerExtensionHandshaker(2, false, 15, true, true, 0);
            pipeline.addLast(new WebSocketServerExtensionHandler(deflate));
        }
        pipeline.addLast(
            new WebSocketServerProtocolHandler("/ws", null, deflates, Peer.MAX_MESSAGE), handler);
    }

    static void build(String scenario, ChannelPipeline pipeline) {
        if (tls != null) pipeline.addLast(tls.newHandler(pipeline.channel().alloc()));
        switch (scenario) {
            case "echo" -> pipeline.addLast(new Handlers.Echo());
            case "frames" -> pipeline.addLast(frames(), new Handlers.Ack());
            case "lines" ->
                pipeline.addLast(new LineBasedFrameDecoder(Peer.MAX_MESSAGE), new Handlers.Ended('\n'));
            case "delimiter" -> pipeline.addLast(
                new DelimiterBasedFrameDecoder(Peer.MAX_MESSAGE, Unpooled.wrappedBuffer(new byte[1])),
                new Handlers.Ended(0));
            case "fixed" -> pipeline.addLast(new FixedLengthFrameDecoder(Peer.SIZE), new Handlers.Echo());
            case "text" -> pipeline.addLast(new LineBasedFrameDecoder(Peer.MAX_MESSAGE), new Handlers.Text());
            // The frame keeps its length, and so goes back without a copy.
            case "tls" ->
                pipeline.addLast(
                    new LengthFieldBasedFrameDecoder(Peer.MAX_MESSAGE, 0, 4), new Handlers.Echo());
            case "http" ->
                pipeline.addLast(new HttpRequestDecoder(), new HttpResponseEncoder(), new Handlers.Pages());
            case "post" -> pipeline.addLast(new HttpRequestDecoder(), new HttpResponseEncoder(),
                new HttpObjectAggregator(Peer.MAX_MESSAGE), new Handlers.Pages());
            case "ws", "wss" -> addWebSocket(pipeline, false, new Handlers.Echo());
            case "deflate" -> addWebSocket(pipeline, true, new Handlers.Echo());
            case "fanout" -> addWebSocket(pipeline, false, new Handlers.Member());
            case "threads" -> pipeline.addLast(frames(), new Handlers.PlaceOrder());
            case "offload" -> pipeline.addLast(frames()).addLast(WORKERS, new Handlers.Ack());
            case "tasks" -> pipeline.addLast(frames(), new Handlers.SubmitTask());
            case "timers" -> pipeline.addLast(frames(), new Handlers.TickLater());
            case "deadlines" -> pipeline.addLast(frames(), new Handlers.Deadline());
            case "file" -> pipeline.addLast(frames(), new Handlers.SendFile());
            case "proxy" -> pipeline.addLast(new Handlers.Proxy());
            default -> throw new IllegalArgumentException("no such scenario");
        }
    }

    static AbstractBootstrap<?, ?> forDatagrams() {
        return new Bootstrap().group(Peer.LOOPS).channel(EpollDatagramChannel.class)
            .option(ChannelOption.RECVBUF_ALLOCATOR, new FixedRecvByteBufAllocator(32 * Peer.SIZE))
            .option(EpollChannelOption.MAX_DATAGRAM_PAYLOAD_SIZE, Peer.SIZE)
            .handler(new Handlers.Base() {
                @Override public void channelRead(ChannelHandlerContext ctx, Object message) {
                    DatagramPacket packet = (DatagramPacket) message;
                    write(ctx, new DatagramPacket(packet.content(), packet.sender()));
                }
            });
    }

    static AbstractBootstrap<?, ?> forStreams(String scenario) {
        return new ServerBootstrap().group(Peer.LOOPS).channel(EpollServerSocketChannel.class)
            .childHandler(new ChannelInitializer<Channel>() {
                @Override protected void initChannel(Channel channel) { build(scenario, channel.pipeline()); }
            });
    }

    static void start(String scenario) throws Exception {
        if (scenario.equals("tls") || scenario.equals("wss")) {
            File certificate = new File(System.getenv("BENCH_CERTIFICATE")),
                 key = new File(System.getenv("BENCH_KEY"));
            tls = SslContextBuilder.forServer(certificate, key).sslProvider(SslProvider.OPENSSL).build();
        }
        var bootstrap = scenario.equals("udp") ? forDatagrams() : forStreams(scenario);
        var address = (InetSocketAddress) bootstrap.bind(Peer.HOST, 0).sync().channel().localAddress();
        System.out.println("listening on " + Peer.HOST + ":" + address.getPort());
    }
}
