import io.netty.bootstrap.Bootstrap;
import io.netty.buffer.*;
import io.netty.channel.*;
import io.netty.channel.epoll.EpollSocketChannel;
import io.netty.handler.codec.http.*;
import io.netty.util.collection.LongObjectHashMap;
import io.netty.util.concurrent.*;
import java.util.Scanner;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.function.IntConsumer;

/** Clients and buffers. */
class Jobs {
    static final ByteBuf PAYLOAD = Handlers.constant("x".repeat(Peer.SIZE));

    static void forEachBatch(IntConsumer job) {
        System.out.println(0);
        for (Scanner orders = new Scanner(System.in); orders.hasNextInt();) {
            int count = orders.nextInt();
            job.accept(count);
            System.out.println(count);
        }
    }

    static void check(boolean isRight) {
        if (isRight) return;
        System.err.println("a result is wrong");
        System.exit(1);
    }

    static void useBuffer() {
        ByteBuf buffer = ByteBufAllocator.DEFAULT.directBuffer(4 + Peer.SIZE);
        buffer.writeInt(Peer.SIZE).writeBytes(PAYLOAD, 0, Peer.SIZE);
        ByteBuf body = buffer.readRetainedSlice(buffer.readInt());
        buffer.release();
        check(body.readableBytes() == Peer.SIZE);
        body.release();
    }

    static void useBuffers() {
        // Netty's pools are fastest on its own threads.
        forEachBatch(count -> Peer.LOOPS.submit(() -> {
            for (int left = count; left > 0; left--) useBuffer();
        }).syncUninterruptibly());
    }

    /** Makes calls on the channel's loop, where each answer starts the next. */
    abstract static class Caller extends Handlers.Base {
        final Semaphore finished = new Semaphore(0);
        ChannelHandlerContext ctx;
        int unasked, unanswered;

        abstract void ask();

        void onAnswer() {
            if (unasked-- > 0) ask();
            if (--unanswered == 0) finished.release();
        }

        void run(int count) {
            ctx.executor().execute(() -> {
                unasked = unanswered = count;
                for (int room = Peer.DEPTH; room > 0 && unasked-- > 0; room--) ask();
                ctx.flush();
            });
            finished.acquireUninterruptibly();
        }
    }

    /** A map of promises, each with a deadline. */
    static class Requests extends Caller {
        record Open(Promise<ByteBuf> reply, Future<?> deadline) {}

        final LongObjectHashMap<Open> open = new LongObjectHashMap<>();
        final ByteBuf rest = PAYLOAD.slice(8, Peer.SIZE - 8);
        long id;

        @Override public void handlerAdded(ChannelHandlerContext ctx) {
            this.ctx = ctx;
            ctx.pipeline().addFirst(Servers.frames());
        }

        @Override void ask() {
            Promise<ByteBuf> reply = ctx.executor().<ByteBuf>newPromise();
            reply.addListener(done -> {
                check(rest.equals(reply.getNow()));
                onAnswer();
            });
            open.put(++id,
                new Open(reply, ctx.executor().schedule(() -> reply.cancel(false), 30, TimeUnit.SECONDS)));
            ByteBuf request = ctx.alloc().directBuffer(4 + Peer.SIZE).writeInt(Peer.SIZE).writeLong(id);
            write(ctx, request.writeBytes(rest, 0, rest.readableBytes()));
        }

        @Override public void channelRead(ChannelHandlerContext ctx, Object message) {
            ByteBuf frame = (ByteBuf) message;
            Open request = open.remove(frame.readLong());
            request.deadline.cancel(false);
            request.reply.setSuccess(frame);
            frame.release();
        }
    }

    static class HttpCalls extends Caller {
        @Override public void handlerAdded(ChannelHandlerContext ctx) {
            this.ctx = ctx;
            ctx.pipeline().addFirst(new HttpClientCodec(), new HttpObjectAggregator(Peer.MAX_MESSAGE));
        }

        @Override void ask() {
            var request = new DefaultFullHttpRequest(
                HttpVersion.HTTP_1_1, HttpMethod.POST, "/echo", PAYLOAD.duplicate());
            request.headers()
                .set(HttpHeaderNames.HOST, "localhost")
                .setInt(HttpHeaderNames.CONTENT_LENGTH, Peer.SIZE);
            write(ctx, request);
        }

        @Override public void channelRead(ChannelHandlerContext ctx, Object message) {
            FullHttpResponse response = (FullHttpResponse) message;
            // Comparing a body of several parts is slow in Netty, and is not what this measures.
            check(response.content().readableBytes() == Peer.SIZE);
            response.release();
            onAnswer();
        }
    }

    static void makeCalls(Caller caller) {
        new Bootstrap().group(Peer.LOOPS).channel(EpollSocketChannel.class).handler(caller)
            .connect(Peer.HOST, Peer.UPSTREAM).syncUninterruptibly();
        forEachBatch(caller::run);
    }
}
