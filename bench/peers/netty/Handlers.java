import static java.nio.charset.StandardCharsets.UTF_8;

import io.netty.bootstrap.Bootstrap;
import io.netty.buffer.*;
import io.netty.channel.*;
import io.netty.channel.epoll.EpollSocketChannel;
import io.netty.channel.group.*;
import io.netty.handler.codec.http.*;
import io.netty.util.concurrent.FastThreadLocalThread;
import io.netty.util.concurrent.ImmediateEventExecutor;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.concurrent.*;

/** Handlers that use void promises, flush once for a read, and encode replies themselves. */
@SuppressWarnings("deprecation")
class Handlers {
    static final ByteBuf TICK = constant("\0\0\0\4tick"), HELLO = constant("Hello, World!");

    static ByteBuf constant(String text) {
        return Unpooled.unreleasableBuffer(Unpooled.directBuffer().writeBytes(text.getBytes(UTF_8)));
    }

    static class Base extends ChannelInboundHandlerAdapter {
        boolean isFlushDue;

        static void write(ChannelHandlerContext ctx, Object message) {
            ctx.write(message, ctx.voidPromise());
        }

        /** For writes that no read's end follows. */
        void writeSoon(ChannelHandlerContext ctx, Object message) {
            write(ctx, message);
            if (isFlushDue) return;
            isFlushDue = true;
            ctx.executor().execute(() -> {
                isFlushDue = false;
                ctx.flush();
            });
        }

        @Override public void channelReadComplete(ChannelHandlerContext ctx) { ctx.flush(); }
        @Override public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) { ctx.close(); }
    }

    abstract static class Bytes extends Base {
        abstract void onBytes(ChannelHandlerContext ctx, ByteBuf bytes) throws Exception;

        @Override public void channelRead(ChannelHandlerContext ctx, Object message) throws Exception {
            onBytes(ctx, (ByteBuf) message);
            ((ByteBuf) message).release();
        }
    }

    static class Echo extends Base {
        @Override public void channelRead(ChannelHandlerContext ctx, Object message) { write(ctx, message); }
    }

    static class Ack extends Bytes {
        @Override void onBytes(ChannelHandlerContext ctx, ByteBuf frame) {
            write(ctx, ctx.alloc().directBuffer(12).writeInt(8).writeLong(frame.readLong()));
        }
    }

    static class Ended extends Bytes {
        final int ending;

        Ended(int ending) { this.ending = ending; }

        @Override void onBytes(ChannelHandlerContext ctx, ByteBuf message) {
            write(ctx,
                ctx.alloc().directBuffer(message.readableBytes() + 1).writeBytes(message).writeByte(ending));
        }
    }

    static class Text extends Bytes {
        @Override void onBytes(ChannelHandlerContext ctx, ByteBuf line) {
            byte[] reply = line.toString(UTF_8).getBytes(UTF_8);
            write(ctx, ctx.alloc().directBuffer(reply.length + 1).writeBytes(reply).writeByte('\n'));
        }
    }

    static class Pages extends Base {
        @Override public void channelRead(ChannelHandlerContext ctx, Object message) {
            if (!(message instanceof HttpRequest request)) return;
            ByteBuf body =
                request.uri().equals("/hello") ? HELLO.duplicate() : ((FullHttpRequest) request).content();
            var response =
                new DefaultFullHttpResponse(HttpVersion.HTTP_1_1, HttpResponseStatus.OK, body, false);
            response.headers().set(HttpHeaderNames.CONTENT_TYPE, HttpHeaderValues.TEXT_PLAIN)
                .setInt(HttpHeaderNames.CONTENT_LENGTH, body.readableBytes());
            write(ctx, response);
        }
    }

    static class Member extends Base {
        static final ChannelGroup ROOM = new DefaultChannelGroup(ImmediateEventExecutor.INSTANCE);

        @Override
        public void userEventTriggered(ChannelHandlerContext ctx, Object upgraded) {
            ROOM.add(ctx.channel());
        }

        @Override public void channelRead(ChannelHandlerContext ctx, Object frame) {
            ROOM.write(frame, ChannelMatchers.all(), true);
            isFlushDue = true;
        }

        @Override public void channelReadComplete(ChannelHandlerContext ctx) {
            if (isFlushDue) ROOM.flush();
            isFlushDue = false;
        }
    }

    static class PlaceOrder extends Bytes {
        static final Executor PRODUCER = Executors.newSingleThreadExecutor(FastThreadLocalThread::new);

        @Override void onBytes(ChannelHandlerContext ctx, ByteBuf frame) {
            byte[] payload = ByteBufUtil.getBytes(frame);
            PRODUCER.execute(() -> {
                for (int left = Peer.DEPTH; left > 0; left--) {
                    write(ctx,
                        ctx.alloc()
                            .directBuffer(4 + payload.length)
                            .writeInt(payload.length)
                            .writeBytes(payload));
                }
                ctx.flush();
            });
        }
    }

    static class SubmitTask extends Bytes {
        @Override void onBytes(ChannelHandlerContext ctx, ByteBuf frame) {
            Servers.WORKERS.execute(() -> ctx.executor().execute(() -> writeSoon(ctx, TICK.duplicate())));
        }
    }

    static class TickLater extends Bytes {
        @Override void onBytes(ChannelHandlerContext ctx, ByteBuf frame) {
            ctx.executor().schedule(() -> writeSoon(ctx, TICK.duplicate()), 1, TimeUnit.MILLISECONDS);
        }
    }

    static class Deadline extends Ack {
        Future<?> timer;

        @Override void onBytes(ChannelHandlerContext ctx, ByteBuf frame) {
            if (timer != null) timer.cancel(false);
            timer = ctx.executor().schedule(() -> { ctx.close(); }, 1, TimeUnit.MINUTES);
            super.onBytes(ctx, frame);
        }
    }

    static class SendFile extends Bytes {
        static FileChannel file;

        @Override void onBytes(ChannelHandlerContext ctx, ByteBuf request) throws Exception {
            if (file == null) file = FileChannel.open(Path.of(System.getenv("BENCH_FILE")));
            write(ctx, ctx.alloc().directBuffer(4).writeInt(Peer.SIZE));
            write(ctx, new DefaultFileRegion(file, 0, Peer.SIZE) {
                @Override protected void deallocate() {} // leaves the file open for the next request
            });
        }
    }

    static class Relay extends Base {
        Channel other;

        @Override
        public void channelRead(ChannelHandlerContext ctx, Object bytes) {
            other.write(bytes, other.voidPromise());
        }
        @Override public void channelReadComplete(ChannelHandlerContext ctx) { other.flush(); }
    }

    static class Proxy extends Relay {
        @Override public void channelActive(ChannelHandlerContext ctx) {
            Relay back = new Relay();
            back.other = ctx.channel();
            ctx.channel().config().setAutoRead(false);
            other = new Bootstrap()
                        .group(ctx.channel().eventLoop())
                        .channel(EpollSocketChannel.class)
                        .handler(back)
                        .connect(Peer.HOST, Peer.UPSTREAM)
                        .addListener(connected -> ctx.channel().config().setAutoRead(true))
                        .channel();
        }
    }
}
