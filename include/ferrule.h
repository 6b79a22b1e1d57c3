/*
 * Ferrule: event loops, pipelines and pooled buffers. The manual is docs/c.md.
 * `make header` writes this file from bindings/c/src.
 *
 * Ownership   Callbacks borrow, and calls never consume: they copy or take a reference of their own.
 *             Each handle that a call gives as "new" is released once. A stale handle gives an error.
 * User data   A `void *` that comes with a destructor is Ferrule's once the call has succeeded; the
 *             destructor runs once, last, and may be NULL. A call that fails calls nothing back.
 * Threads     Handles are small values that any thread may keep. Pointers given to a callback are for
 *             that callback and its thread only. Calls that wait fail on a loop's thread.
 * Errors      A status other than FERRULE_OK leaves its details in ferrule_last_error().
 * Arguments   A pointer may be NULL only where the comment says so, whatever its length. Strings are
 *             UTF-8. Times are milliseconds.
 * Results     Callbacks and destructors may run, on another thread, before a call has stored its results.
 *             Off a loop's thread, receive them in variables that those neither read nor free.
 * Structs     Options and handlers start with their size, and calls that fill a struct take its size,
 *             so a program runs with an older or newer library.
 */

#ifndef FERRULE_H
#define FERRULE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/**
 * The version of this header; ferrule_version() gives the library's.
 */
#define FERRULE_VERSION "0.1.0"
#define FERRULE_VERSION_MAJOR 0
#define FERRULE_VERSION_MINOR 1
#define FERRULE_VERSION_PATCH 0

/**
 * The same as one number to compare, in #if too: 1.2.3 is 1002003. See ferrule_version_number().
 */
#define FERRULE_VERSION_NUMBER \
    (FERRULE_VERSION_MAJOR * 1000000 + FERRULE_VERSION_MINOR * 1000 + FERRULE_VERSION_PATCH)

/**
 * Bytes, text or an object, borrowed until the callback returns.
 */
typedef struct ferrule_message ferrule_message;

/**
 * The value of an option that is not set: it is off, or left to Ferrule or to the kernel.
 */
#define FERRULE_AUTO UINT64_MAX

/**
 * A handler's flag: on_write gets a file as it is, and not its bytes in pieces; see ferrule_message_file().
 */
#define FERRULE_HANDLER_WANTS_FILES 1

/**
 * As a length: all that there is from the offset on.
 */
#define FERRULE_TO_END UINT64_MAX

/**
 * The longest id that a callback can give.
 */
#define FERRULE_MAX_REQUEST_ID 128

/**
 * The max_capacity of a buffer that has none.
 */
#define FERRULE_UNLIMITED UINT64_MAX

/**
 * A handler's place in its pipeline. Only the callback that was given it may use it, on that thread,
 * until it returns. ferrule_ctx_retain() gives a form that can be kept.
 */
typedef struct ferrule_ctx ferrule_ctx;

/**
 * What a drain had to cut. It is the `value` of the outcome of a drain's promise.
 */
typedef struct ferrule_drain_report ferrule_drain_report;

/**
 * A failure with its details. Always borrowed: from a callback, or from ferrule_last_error().
 */
typedef struct ferrule_error ferrule_error;

/**
 * An HTTP request, borrowed from a message or an object. What is read from it is borrowed for as long,
 * and has NULL as its data if it is missing or the request is NULL. Any thread may use it meanwhile.
 */
typedef struct ferrule_http_request ferrule_http_request;

/**
 * An HTTP response: the `value` in the outcome of a call's promise, and borrowed for as long. What is read
 * from it has NULL as its data if it is missing or the response is NULL. Any thread may use it.
 */
typedef struct ferrule_http_response ferrule_http_response;

/**
 * The addresses that a `resolve` hook has found so far.
 */
typedef struct ferrule_resolved ferrule_resolved;

/**
 * FERRULE_OK, FERRULE_PENDING or one of FERRULE_ERROR_*, which are negative.
 */
typedef int32_t ferrule_status;

/**
 * A time in milliseconds, which is the only unit in this interface.
 */
typedef uint64_t ferrule_millis;

/**
 * The options of an engine. Start from ferrule_engine_defaults().
 */
typedef struct {
    size_t size;
    /**
     * How many loops to run, each on a thread. Default FERRULE_AUTO: one for each usable CPU.
     */
    uint64_t loops;
    /**
     * Run one loop inside ferrule_engine_wait() or ferrule_engine_turn(), and start no thread.
     */
    bool on_caller_thread;
    /**
     * The bytes that all channels together may hold; past it the largest are closed. Default 1 GiB.
     */
    uint64_t memory_budget;
    /**
     * How long stopping waits for work in flight, and for channels to send what they have. Default 10 s.
     */
    ferrule_millis stop_timeout;
    /**
     * How many messages one channel gets in a turn.
     */
    uint64_t messages_per_turn;
    /**
     * How many bytes one channel reads in a turn.
     */
    uint64_t read_bytes_per_turn;
    /**
     * How many connections one listener accepts in a turn.
     */
    uint64_t accepts_per_turn;
    /**
     * How many tasks a loop runs in a turn, and how many timers.
     */
    uint64_t tasks_per_turn;
    /**
     * The lowest number for the engine's sockets, which leaves those below it to a host that uses select().
     */
    uint64_t descriptor_floor;
    /**
     * How long a stopping engine goes on serving while it is not ready; half of the stop's time at most.
     */
    ferrule_millis unready_period;
    /**
     * How long a loop may stay in one turn before the watchdog reports it; 0 turns the watchdog off.
     * Default FERRULE_AUTO: 1 s, but 0 with on_caller_thread, since the watchdog is a thread.
     */
    ferrule_millis watchdog_threshold;
} ferrule_engine_options;

/**
 * A group of event loops.
 */
typedef struct {
    uint64_t id;
} ferrule_engine;

/**
 * An engine's figures at one moment.
 */
typedef struct {
    size_t size;
    /**
     * Channels that are open now.
     */
    uint64_t open_channels;
    /**
     * Channels that have closed after being open.
     */
    uint64_t closed_channels;
    /**
     * Timers that are still to run.
     */
    uint64_t timers;
    /**
     * The memory that channels hold, as memory_budget counts it.
     */
    uint64_t buffered_bytes;
} ferrule_stats;

/**
 * One of an engine's loops. The handle is the engine's: it needs no release, and ends with the engine.
 */
typedef struct {
    uint64_t id;
} ferrule_loop;

/**
 * One connection. The handle needs no release, and its id is never another channel's. After the closed
 * event, calls give FERRULE_ERROR_CLOSED. If one call returns before another starts, on whatever
 * threads, they take effect in that order.
 */
typedef struct {
    uint64_t id;
} ferrule_channel;

/**
 * A task or a loop's timer. It runs on the loop's thread.
 */
typedef void (*ferrule_task_fn)(void *user);

/**
 * Frees a `void *` of the user's. It runs once, after the last callback that gets the pointer, on
 * whichever thread lets go of it last.
 */
typedef void (*ferrule_destructor)(void *user);

/**
 * Calls that an engine makes to its host, on several threads at once. Every default is zero.
 */
typedef struct {
    /**
     * sizeof(ferrule_engine_hooks).
     */
    size_t size;
    /**
     * Whether the threads that run callbacks keep the signal mask of the one that starts them, and so do the
     * processes that they start. By default they block all signals.
     */
    bool keep_signal_mask;
    /**
     * Looks a name up in place of the system's resolver, and gives each address to ferrule_resolved_add().
     * It never runs on a loop's thread, so it may block. Any status but FERRULE_OK fails the lookup.
     */
    ferrule_status (*resolve)(const char *host, uint16_t port, ferrule_resolved *found, void *user);
    /**
     * A loop or a worker has run its callbacks, and is about to wait. A language runtime releases its lock
     * here.
     */
    void (*turn_ended)(void *user);
    /**
     * One of the engine's threads is about to end.
     */
    void (*thread_ending)(void *user);
    /**
     * Runs once the engine has been freed, the handles that came from it released, and its lookups have
     * ended.
     */
    ferrule_destructor destroy;
} ferrule_engine_hooks;

/**
 * When a timer runs.
 */
typedef struct {
    /**
     * The time until the first run, which never comes early.
     */
    ferrule_millis delay;
    /**
     * The time between runs, or 0 for a single run.
     */
    ferrule_millis period;
} ferrule_schedule;

/**
 * A way to cancel a timer. The timer runs whether or not its handle is kept.
 */
typedef struct {
    uint64_t id;
} ferrule_timer;

/**
 * A callback that brings nothing but its context: an event, or a timer.
 */
typedef void (*ferrule_ctx_fn)(ferrule_ctx *ctx, void *state);

/**
 * A handler's place in its pipeline, for later or for another thread. Its calls keep their order with
 * those on the channel, and fail once the handler has been removed.
 */
typedef struct {
    uint64_t id;
} ferrule_kept_ctx;

/**
 * The options of a connection, accepted or made. Start from ferrule_connection_defaults(). The backlog
 * is the bytes that have been written and that the kernel has not taken yet.
 */
typedef struct {
    size_t size;
    /**
     * An unwritable channel becomes writable when its backlog falls to this. Default 32 KiB.
     */
    uint64_t low_water_mark;
    /**
     * A channel becomes unwritable when its backlog passes this. Default 64 KiB.
     */
    uint64_t high_water_mark;
    /**
     * An accepted channel stops reading while its backlog is past this. Default 1 MiB.
     */
    uint64_t pause_mark;
    /**
     * A write that finds the backlog past this closes the channel. Default 16 MiB.
     */
    uint64_t hard_limit;
    /**
     * How long a backlog may stay past the pause mark with no byte leaving. Default 60 s.
     */
    ferrule_millis stall_timeout;
    /**
     * How long a closing channel waits with no byte leaving before it aborts. Default 30 s.
     */
    ferrule_millis close_timeout;
    /**
     * How long a connect may take, with its name lookup. Default 30 s.
     */
    ferrule_millis connect_timeout;
    /**
     * Whether the channel stays open for writing after the peer has ended its side. Default off.
     */
    bool allow_half_open;
    /**
     * TCP_NODELAY. Default on.
     */
    bool no_delay;
    /**
     * SO_KEEPALIVE. Default on.
     */
    bool keepalive;
    /**
     * Silence before the first probe; the kernel keeps whole seconds. Default 60 s.
     */
    ferrule_millis keepalive_idle;
    /**
     * Time between probes; the kernel keeps whole seconds. Default 10 s.
     */
    ferrule_millis keepalive_interval;
    /**
     * Unanswered probes before the connection fails. Default 6.
     */
    uint64_t keepalive_probes;
    /**
     * SO_SNDBUF, which Linux doubles and caps. Default FERRULE_AUTO.
     */
    uint64_t send_buffer_size;
    /**
     * SO_RCVBUF, which Linux doubles and caps. Default FERRULE_AUTO.
     */
    uint64_t receive_buffer_size;
    /**
     * TCP_NOTSENT_LOWAT: the kernel takes no more once this many bytes are unsent. Default FERRULE_AUTO.
     */
    uint64_t notsent_lowat;
    /**
     * TCP_USER_TIMEOUT: how long bytes may stay unacknowledged or unsent. Default FERRULE_AUTO.
     */
    ferrule_millis user_timeout;
    /**
     * How long the channel may stay unwritable before it is closed. Default FERRULE_AUTO: no limit.
     */
    ferrule_millis unwritable_timeout;
    /**
     * How long a frame may take to arrive, while reading is not paused. Default FERRULE_AUTO: no limit.
     */
    ferrule_millis frame_timeout;
    /**
     * How long a pause may last before a warning is logged; FERRULE_AUTO for none. Default 60 s.
     */
    ferrule_millis pause_warning;
} ferrule_connection_options;

/**
 * A channel's handlers, from the head, which is next to the socket, to the tail. It needs no release, and
 * lasts as long as its channel. An edit is checked at the call and takes effect before the next message.
 */
typedef struct {
    ferrule_channel channel;
} ferrule_pipeline;

/**
 * Adds a new connection's handlers. Any status but FERRULE_OK closes that connection only.
 */
typedef ferrule_status (*ferrule_setup_fn)(ferrule_pipeline pipeline, void *user);

/**
 * A result that comes later, exactly once. Releasing the handle cancels nothing.
 */
typedef struct {
    uint64_t id;
} ferrule_promise;

/**
 * Borrowed bytes, with no NUL after them.
 */
typedef struct {
    const uint8_t *data;
    size_t len;
} ferrule_bytes;

/**
 * The options of a listening socket. Start from ferrule_listener_defaults().
 */
typedef struct {
    size_t size;
    /**
     * How many connections may wait to be accepted. Default FERRULE_AUTO: all that somaxconn allows.
     */
    uint64_t backlog;
    /**
     * SO_REUSEADDR. Default on.
     */
    bool reuse_address;
    /**
     * SO_REUSEPORT. Default off.
     */
    bool reuse_port;
    /**
     * Whether an IPv6 listener refuses IPv4 peers. Default off.
     */
    bool ipv6_only;
    /**
     * Whether accepting gets a loop and a thread of its own. Default off.
     */
    bool own_loop;
    /**
     * How many connections may exist at once. Default FERRULE_AUTO: any number.
     */
    uint64_t max_connections;
    /**
     * How many may exist from one IP address. Default FERRULE_AUTO: any number.
     */
    uint64_t max_per_address;
    /**
     * IPv6 addresses that share this many leading bits count as one for max_per_address. Default 64.
     */
    uint64_t ipv6_prefix;
    /**
     * How many connections are let in each second; the others wait. Default FERRULE_AUTO: any number.
     */
    uint64_t accept_rate;
    /**
     * How many may come at once after a quiet time. Default FERRULE_AUTO: as many as in a second.
     */
    uint64_t accept_burst;
    /**
     * Whether connections past accept_rate are refused, and do not wait. Default off.
     */
    bool refuse_over_rate;
    /**
     * Networks such as "10.0.0.0/8, ::1, unix". Unless NULL, clients from anywhere else are refused.
     */
    const char *allow;
    /**
     * Networks whose clients are refused, even if `allow` has them. Default NULL.
     */
    const char *deny;
    /**
     * What a refused client is sent, up to 2 KiB. By default it gets a reset.
     */
    ferrule_bytes goodbye;
    /**
     * How long a refused client has to read the goodbye and leave. Default 2 s.
     */
    ferrule_millis goodbye_timeout;
    /**
     * How many refused clients may be doing that. One more closes the oldest. Default 256.
     */
    uint64_t max_goodbyes;
    /**
     * Networks whose peers must start with a PROXY header. No other peer's is believed. Default NULL.
     */
    const char *trusted_proxies;
    /**
     * How long that header may take. Default 5 s.
     */
    ferrule_millis proxy_timeout;
    /**
     * The longest header to accept. Default 4 KiB.
     */
    uint64_t max_proxy_header;
    /**
     * How long a channel has until ferrule_channel_authenticate(). Default FERRULE_AUTO: for ever.
     */
    ferrule_millis login_timeout;
    /**
     * The longest frame until then, with its header or delimiter. Default FERRULE_AUTO: the decoder's limit.
     */
    uint64_t login_max_frame;
    /**
     * How many connections may exist that are not authenticated. Default FERRULE_AUTO: any number.
     */
    uint64_t max_unauthenticated;
} ferrule_listener_options;

/**
 * A listening socket. It listens until it is closed or its engine stops, whether or not its handle is kept.
 */
typedef struct {
    uint64_t id;
} ferrule_listener;

/**
 * The address of a socket. It is a copy, with nothing to release.
 */
typedef struct {
    /**
     * "host:port", "[::1]:port" or "unix:PATH": the form that listen and connect take.
     */
    char text[272];
    /**
     * The IP address or name, or a Unix socket's path.
     */
    char host[256];
    /**
     * The port; 0 for a Unix socket.
     */
    uint16_t port;
} ferrule_address;

/**
 * How many connections a listener has turned away. Each counts once, under the first cause in this order.
 */
typedef struct {
    size_t size;
    /**
     * The address was in `deny`, or not in `allow`.
     */
    uint64_t denied;
    /**
     * The listener had max_connections.
     */
    uint64_t max_connections;
    /**
     * It had max_unauthenticated.
     */
    uint64_t max_unauthenticated;
    /**
     * The address had max_per_address.
     */
    uint64_t max_per_address;
    /**
     * It came faster than accept_rate, with refuse_over_rate.
     */
    uint64_t accept_rate;
    /**
     * A trusted proxy's header was missing, malformed, too long or late.
     */
    uint64_t proxy_header;
    /**
     * The channel was let in, and closed at login_timeout.
     */
    uint64_t login_timeout;
} ferrule_refusals;

/**
 * One reference to a value of the user's. It can travel as a message or a user event, or be kept on a
 * channel.
 */
typedef struct {
    uint64_t id;
} ferrule_object;

/**
 * Names something to write or pass on. It owns nothing, and is checked where it is used. Make it with one
 * of ferrule_payload_*(); the fields are private.
 */
typedef struct {
    int32_t source;
    const void *data;
    size_t len;
    const ferrule_message *message;
    uint64_t handle;
} ferrule_payload;

/**
 * One of FERRULE_CLOSE_*.
 */
typedef int32_t ferrule_close_kind;

/**
 * The first cause of a channel's end.
 */
typedef struct {
    ferrule_close_kind kind;
    /**
     * For FERRULE_CLOSE_USER, the user's code.
     */
    uint32_t user_code;
    /**
     * The status of the error behind the close, or FERRULE_OK.
     */
    ferrule_status status;
    /**
     * That error's errno, or 0.
     */
    int system_errno;
} ferrule_close_reason;

/**
 * Receives one name, which is borrowed until it returns.
 */
typedef void (*ferrule_name_fn)(const char *name, void *user);

/**
 * Until it is released, the peer's half-close does not close the channel. A drain, and so an engine that
 * stops, waits for it too if it has a label.
 */
typedef struct {
    uint64_t id;
} ferrule_hold;

/**
 * Until it is released, its channel delivers no messages. It is for code that must neither undo another's
 * pause nor be undone by it.
 */
typedef struct {
    uint64_t id;
} ferrule_pause_guard;

/**
 * A callback that borrows a message until it returns.
 */
typedef void (*ferrule_message_fn)(ferrule_ctx *ctx, const ferrule_message *message, void *state);

/**
 * A handler, decoder or encoder. An event whose callback is NULL goes by at no cost.
 *
 * Callbacks run on the channel's loop, one at a time, and are never entered again while they run.
 * Messages, user events, errors and writes go on only if their callback hands them on; every other event
 * reaches each handler. To fail, call ferrule_ctx_fail() and return.
 *
 * Ferrule keeps one copy of each distinct table for the life of the process, so a name that differs for
 * each connection belongs in a ferrule_place.
 */
typedef struct {
    /**
     * sizeof(ferrule_handler).
     */
    size_t size;
    /**
     * The name to use when it is added without one. NULL means "handler".
     */
    const char *name;
    /**
     * Frees the state, after every other callback.
     */
    ferrule_destructor destroy;
    /**
     * Makes this a decoder: bytes come here as a stream, and only objects go to on_message. If `input`
     * starts with a whole message, pass that on and return how many bytes it took. Otherwise return 0, to
     * be called again when there are more. A decoder's failure always closes the channel.
     */
    size_t (*decode)(ferrule_ctx *ctx, ferrule_bytes input, void *state);
    /**
     * A message has arrived.
     */
    ferrule_message_fn on_message;
    /**
     * Makes this an encoder: a message is on its way out. Write it, or what it becomes.
     */
    ferrule_message_fn on_write;
    /**
     * A user event has arrived, as a message that holds an object. ferrule_ctx_fire() hands it on.
     */
    ferrule_message_fn on_event;
    /**
     * This handler or one before it has failed. Returning takes the error, unless the callback calls
     * ferrule_ctx_pass_error(). An error that nobody takes is logged and closes the channel.
     */
    void (*on_error)(ferrule_ctx *ctx, const ferrule_error *error, void *state);
    /**
     * The handler has joined the pipeline.
     */
    ferrule_ctx_fn on_added;
    /**
     * The channel is connected. A handler that is added later does not hear this.
     */
    ferrule_ctx_fn on_open;
    /**
     * No more messages come for now.
     */
    ferrule_ctx_fn on_read_complete;
    /**
     * The backlog has passed high_water_mark, or fallen back to low_water_mark.
     */
    void (*on_writability)(ferrule_ctx *ctx, bool writable, void *state);
    /**
     * The peer has ended its side, and every message before that has been delivered.
     */
    ferrule_ctx_fn on_input_closed;
    /**
     * A flush: write whatever is being held back. Runs from tail to head.
     */
    ferrule_ctx_fn on_flush;
    /**
     * The output is about to end: the last chance to write. Runs from tail to head.
     */
    ferrule_ctx_fn on_closing;
    /**
     * The channel has closed; its user data can still be read. `error` is the one behind that, or NULL.
     */
    void (*on_closed)(ferrule_ctx *ctx, ferrule_close_reason reason, const ferrule_error *error, void *state);
    /**
     * The handler has left the pipeline, by an edit or because the channel closed.
     */
    ferrule_ctx_fn on_removed;
    /**
     * The channel takes no new messages, and closes once its labelled holds have ended: the time to say
     * goodbye.
     */
    ferrule_ctx_fn on_draining;
    /**
     * 0, or FERRULE_HANDLER_WANTS_FILES.
     */
    uint64_t flags;
} ferrule_handler;

/**
 * One of FERRULE_LAST, FERRULE_FIRST, FERRULE_BEFORE, FERRULE_AFTER and FERRULE_INSTEAD_OF.
 */
typedef int32_t ferrule_position;

/**
 * Where a handler goes, and under which name. NULL, like all zeroes, means last under its own name.
 */
typedef struct {
    ferrule_position position;
    /**
     * The name of the handler that the position refers to, if it refers to one.
     */
    const char *anchor;
    /**
     * A name that is free, or NULL for the handler's own, numbered if that is taken.
     */
    const char *name;
} ferrule_place;

/**
 * The layout of a frame with a length field:
 *
 * ```text
 * | offset bytes | field: width bytes | field's value + adjustment bytes |
 * |<-- strip -->|<------------------ the message ---------------------->|
 * ```
 */
typedef struct {
    size_t size;
    /**
     * The longest whole frame to accept, with its header. Default 1 MiB.
     */
    uint64_t max_frame;
    /**
     * How many bytes come before the field. Default 0.
     */
    uint64_t offset;
    /**
     * The field's size, from 1 to 8 bytes. Default 4.
     */
    uint64_t width;
    /**
     * Added to the field's value to give the number of bytes after the field. Default 0.
     */
    int64_t adjustment;
    /**
     * How many bytes to take off the front. Default FERRULE_AUTO: all up to the field's end.
     */
    uint64_t strip;
    /**
     * Whether the field's least significant byte comes first. Default off.
     */
    bool little_endian;
    /**
     * For writing: the stripped bytes apart from the field, such as a magic number. Default none.
     */
    ferrule_bytes prefix;
    /**
     * Whether to report and skip a frame that is too long, and not close. Default off.
     */
    bool skip_too_long;
    /**
     * Whether to decode what arrives. Default on.
     */
    bool decode;
    /**
     * Whether to encode what is written. Default on.
     */
    bool encode;
} ferrule_length_field_options;

/**
 * The options of the lines codec.
 */
typedef struct {
    size_t size;
    /**
     * The longest line to accept, without its ending. Default 1 MiB.
     */
    uint64_t max_frame;
    /**
     * Whether messages come without their ending. If not, written ones go out as they are. Default on.
     */
    bool strip_delimiter;
    /**
     * Whether written lines end in CRLF, and not in LF. Default off.
     */
    bool crlf;
    /**
     * Whether to report and skip a line that is too long, and not close. Default off.
     */
    bool skip_too_long;
    /**
     * Whether to decode what arrives. Default on.
     */
    bool decode;
    /**
     * Whether to encode what is written. Default on.
     */
    bool encode;
} ferrule_lines_options;

/**
 * The options of the delimiter codec.
 */
typedef struct {
    size_t size;
    /**
     * The longest frame to accept, without its delimiter. Default 1 MiB.
     */
    uint64_t max_frame;
    /**
     * Whether messages come without their delimiter. If not, written ones go out as they are. Default on.
     */
    bool strip_delimiter;
    /**
     * Whether to report and skip a frame that is too long, and not close. Default off.
     */
    bool skip_too_long;
    /**
     * Whether to decode what arrives. Default on.
     */
    bool decode;
    /**
     * Whether to encode what is written. Default on.
     */
    bool encode;
} ferrule_delimiter_options;

/**
 * The options of the fixed length codec.
 */
typedef struct {
    size_t size;
    /**
     * Whether to decode what arrives. Default on.
     */
    bool decode;
    /**
     * Whether to encode what is written. Default on.
     */
    bool encode;
} ferrule_fixed_length_options;

/**
 * The options of the text codec.
 */
typedef struct {
    size_t size;
    /**
     * Whether to decode what arrives. Default on.
     */
    bool decode;
    /**
     * Whether to encode what is written. Default on.
     */
    bool encode;
} ferrule_text_options;

/**
 * One of FERRULE_KIND_*.
 */
typedef int32_t ferrule_kind;

/**
 * One reference to pooled bytes, with a read and a write index of its own.
 *
 * ```text
 * | already read | readable | spare    | room to grow |
 * 0          read index  write index  capacity   max_capacity
 * ```
 *
 * An index counts from 0, and an offset from the read index. Bytes never change under another holder: a
 * write into shared bytes copies them first. A call that fails changes nothing.
 */
typedef struct {
    uint64_t id;
} ferrule_buffer;

/**
 * What a promise was kept with. Fields that do not apply to it are zero.
 */
typedef struct {
    /**
     * For a connect.
     */
    ferrule_channel channel;
    /**
     * For ferrule_channel_closed(). For a drain it is always FERRULE_CLOSE_DRAINED.
     */
    ferrule_close_reason close_reason;
    /**
     * For a user's promise: its object's value, borrowed during the callback or until the promise's release.
     * For a request: its reply as a `const ferrule_message *`, borrowed for as long, on any thread.
     * For a drain: a `const ferrule_drain_report *`, likewise.
     */
    void *value;
} ferrule_outcome;

/**
 * Hears how a promise ended. Exactly one of `outcome` and `error` is NULL, and the other is borrowed.
 */
typedef void (*ferrule_done_fn)(const ferrule_outcome *outcome, const ferrule_error *error, void *user);

/**
 * The end of a user's promise that completes it.
 */
typedef struct {
    uint64_t id;
} ferrule_completer;

/**
 * A range of an open, regular file, which can be written any number of times. Its bytes go out by sendfile,
 * in order with other writes; an encoder gets them as messages of up to 64 KiB. A file that shrinks
 * meanwhile aborts the channel with an error.
 */
typedef struct {
    uint64_t id;
} ferrule_file;

/**
 * A set of channels, across loops. A channel leaves its groups before its closed event. Calls on a group
 * keep their order with each other, and with those on its members.
 */
typedef struct {
    uint64_t id;
} ferrule_group;

/**
 * Receives one channel.
 */
typedef void (*ferrule_channel_fn)(ferrule_channel channel, void *user);

/**
 * At most one channel for each key, such as a device's id. A key is any bytes, and is copied. A channel gives
 * up its keys before its closed event, but never one that a newer channel has taken.
 */
typedef struct {
    uint64_t id;
} ferrule_registry;

/**
 * Receives one key, which is borrowed until it returns, and its channel.
 */
typedef void (*ferrule_entry_fn)(ferrule_bytes key, ferrule_channel channel, void *user);

/**
 * How long a channel has been quiet. A peer that is slowly taking queued bytes counts as active in both
 * directions.
 */
typedef struct {
    /**
     * Since bytes last arrived. It stays zero while this side has paused reading.
     */
    ferrule_millis read;
    /**
     * Since bytes last left.
     */
    ferrule_millis write;
} ferrule_idle_times;

/**
 * The options of the idle handler. At least one of the times must be set; each is FERRULE_AUTO, which is
 * off, by default.
 */
typedef struct {
    size_t size;
    /**
     * How long nothing may arrive.
     */
    ferrule_millis read;
    /**
     * How long nothing may leave.
     */
    ferrule_millis write;
    /**
     * How long nothing may arrive or leave.
     */
    ferrule_millis both;
    /**
     * Whether to close the channel with FERRULE_CLOSE_IDLE, and not fire an event. Default off.
     */
    bool close;
} ferrule_idle_options;

/**
 * One of FERRULE_IDLE_*.
 */
typedef int32_t ferrule_idle_kind;

/**
 * What the idle handler fires.
 */
typedef struct {
    ferrule_idle_kind kind;
    /**
     * How many such events there have been in this silence, starting with 1.
     */
    uint32_t count;
} ferrule_idle_event;

/**
 * The options of the heartbeat.
 */
typedef struct {
    size_t size;
    /**
     * A ping goes out when nothing has arrived for this long, or nothing has left. Default 30 s.
     */
    ferrule_millis interval;
    /**
     * How long a ping may go unanswered before it is a miss, and the next goes out. Default 10 s.
     */
    ferrule_millis timeout;
    /**
     * The misses in a row after which the channel is aborted with FERRULE_CLOSE_IDLE. Default 3.
     */
    uint64_t misses;
} ferrule_heartbeat_options;

/**
 * The options of an outbox. Start from ferrule_outbox_defaults().
 */
typedef struct {
    size_t size;
    /**
     * How many bytes may wait. Each message counts as at least 64. Default 4 MiB.
     */
    uint64_t max_bytes;
    /**
     * How many messages may wait. Default 16,384.
     */
    uint64_t max_messages;
    /**
     * How many messages go on in one turn when the peer has made room. Default 256.
     */
    uint64_t batch;
    /**
     * The least time between two reports of drops. Default 1 s.
     */
    ferrule_millis report_interval;
} ferrule_outbox_options;

/**
 * The figures of a channel's outbox.
 */
typedef struct {
    size_t size;
    /**
     * The messages that wait now.
     */
    uint64_t queued_messages;
    /**
     * Their size, as max_bytes counts it.
     */
    uint64_t queued_bytes;
    /**
     * Droppable messages that have found no room, in all.
     */
    uint64_t dropped;
    /**
     * Messages that a later one with their key has replaced, in all.
     */
    uint64_t replaced;
    /**
     * Messages that were given up because the channel ended.
     */
    uint64_t abandoned;
} ferrule_outbox_stats;

/**
 * The options of timed batching. Start from ferrule_batching_defaults().
 */
typedef struct {
    size_t size;
    /**
     * How long the first write of a batch waits for others. Default 5 ms.
     */
    ferrule_millis delay;
    /**
     * A batch goes on as soon as it has this many bytes. Default 16 KiB.
     */
    uint64_t max_bytes;
} ferrule_batching_options;

/**
 * A write that a handler has kept for later, with its promise. It counts against the memory_budget, but is
 * no part of the backlog, so the handler has to bound what it keeps. If it still waits when the handler has
 * left the pipeline, it fails as FERRULE_ERROR_NOT_SENT.
 */
typedef struct {
    uint64_t id;
} ferrule_postponed;

/**
 * The limits of a quota, for all its channels together. Start from ferrule_quota_defaults(), in which each
 * is FERRULE_AUTO: no limit.
 */
typedef struct {
    size_t size;
    /**
     * How many channels may be in it. Lowering it closes none.
     */
    uint64_t connections;
    /**
     * The memory that they may hold, in and out. Past it the largest holders are closed.
     */
    uint64_t buffered_bytes;
    /**
     * How many pieces of offloaded work may be in flight. The rest waits its turn.
     */
    uint64_t work;
    /**
     * The messages that leave the last decoder of each pipeline. Past it reading pauses.
     */
    uint64_t messages_per_second;
    /**
     * The bytes that are read from the sockets.
     */
    uint64_t read_bytes_per_second;
    /**
     * The bytes that are sent. The rest waits as backlog.
     */
    uint64_t write_bytes_per_second;
    /**
     * For how long an unused rate is saved up. Default 100 ms.
     */
    ferrule_millis burst;
} ferrule_quota_options;

/**
 * Limits for the channels of one tenant. Those that want more than a rate allows get equal parts of it. A
 * channel may be in several quotas, keeps to all of them, and leaves them when it closes.
 */
typedef struct {
    uint64_t id;
} ferrule_quota;

/**
 * A quota's figures at one moment. The totals count from its making.
 */
typedef struct {
    size_t size;
    /**
     * Channels that are in it now.
     */
    uint64_t connections;
    /**
     * The memory that they hold.
     */
    uint64_t buffered_bytes;
    /**
     * Work that is in flight.
     */
    uint64_t work;
    /**
     * The total of channels that were refused.
     */
    uint64_t refused;
    /**
     * The total of messages.
     */
    uint64_t messages;
    /**
     * The total of bytes read.
     */
    uint64_t read_bytes;
    /**
     * The total of bytes sent.
     */
    uint64_t written_bytes;
} ferrule_quota_usage;

/**
 * Until it is released, it counts as one piece of `work` in each quota of its channel.
 */
typedef struct {
    uint64_t id;
} ferrule_work_permit;

/**
 * Gets a new permit, to release when the work is done.
 */
typedef void (*ferrule_work_permit_fn)(ferrule_work_permit permit, void *user);

/**
 * Something that a drain or a stop did not wait for any longer.
 */
typedef struct {
    /**
     * The label of a hold or of other work, or "unsent bytes".
     */
    const char *what;
    /**
     * How many of those there were.
     */
    uint64_t count;
    /**
     * The channel that it belonged to, or the id 0.
     */
    ferrule_channel channel;
    /**
     * That channel's peer as text, or NULL.
     */
    const char *peer;
} ferrule_cut;

/**
 * Receives one cut, which is borrowed until it returns.
 */
typedef void (*ferrule_cut_fn)(const ferrule_cut *cut, void *user);

/**
 * A stage of an engine's life: one of FERRULE_PHASE_*.
 */
typedef int32_t ferrule_phase;

/**
 * All of an engine's metrics, read one after the other while it runs. It never changes, and may outlive the
 * engine. docs/metrics.md lists the names.
 */
typedef struct {
    uint64_t id;
} ferrule_snapshot;

/**
 * Selects the series in which the label `name` has this value.
 */
typedef struct {
    const char *name;
    const char *value;
} ferrule_label;

/**
 * A snapshot's main totals, each summed over its labels.
 */
typedef struct {
    size_t size;
    uint64_t channels_opened;
    uint64_t channels_closed;
    uint64_t received_bytes;
    uint64_t sent_bytes;
    uint64_t received_messages;
    uint64_t written_messages;
    uint64_t dropped_messages;
    uint64_t decode_errors;
} ferrule_totals;

/**
 * The numbers of one channel at one moment. ferrule_channel_inspect_json() has its names too.
 */
typedef struct {
    size_t size;
    ferrule_channel channel;
    /**
     * The time since it was made, to a tenth of a second.
     */
    ferrule_millis age;
    /**
     * The bytes that wait for the kernel.
     */
    uint64_t backlog;
    /**
     * The bytes that wait in an outbox.
     */
    uint64_t outbox_bytes;
    /**
     * The memory held by input that no handler has taken yet.
     */
    uint64_t input_bytes;
    /**
     * How long it has been unwritable, or 0.
     */
    ferrule_millis unwritable_for;
    /**
     * How long it has waited for the rest of a frame, or 0.
     */
    ferrule_millis unfinished_frame_for;
    /**
     * The bytes that the kernel has and the peer has not acknowledged. This and the next two are 0 unless it is TCP.
     */
    uint64_t send_queue;
    /**
     * The smoothed round-trip time, which on a local network is far below a millisecond.
     */
    uint64_t round_trip_micros;
    uint64_t retransmissions;
} ferrule_channel_info;

/**
 * Which channels come first: one of FERRULE_BY_*.
 */
typedef int32_t ferrule_channel_order;

/**
 * Receives one channel's numbers, which are borrowed until it returns.
 */
typedef void (*ferrule_channel_info_fn)(const ferrule_channel_info *info, void *user);

/**
 * Where ids are, and the limits on a channel's requests. Start from ferrule_requests_defaults().
 */
typedef struct {
    size_t size;
    /**
     * How many bytes of a request come before its id. Default 0.
     */
    uint64_t id_offset;
    /**
     * The size of an id. Default 4.
     */
    uint64_t id_length;
    /**
     * How many bytes of a reply come before its id. Default FERRULE_AUTO: as many as in a request.
     */
    uint64_t reply_id_offset;
    /**
     * How many requests may be sent and unanswered. Default 1,024.
     */
    uint64_t window;
    /**
     * How many more may wait for their turn. Default 4,096.
     */
    uint64_t max_waiting;
    /**
     * No more may wait once those that do have this size. Default 16 MiB.
     */
    uint64_t max_waiting_bytes;
    /**
     * While a reply is awaited, the channel's queues pause reading only at this size. Default 16 MiB.
     */
    uint64_t read_ahead;
    /**
     * How long the id of a request with an unknown outcome is kept for its late reply. Default 60 s.
     */
    ferrule_millis late_timeout;
    /**
     * How many such ids are kept; the oldest goes first. Default 4,096.
     */
    uint64_t max_late;
    /**
     * Whether a request may use such an id, and take whichever reply comes first. Default off.
     */
    bool allow_retries;
} ferrule_requests_options;

/**
 * The bytes that a request and its reply have in common.
 */
typedef struct {
    size_t len;
    uint8_t data[FERRULE_MAX_REQUEST_ID];
} ferrule_request_id;

/**
 * Copies the message's id into `id`, or leaves its `len` at 0 if the message has none.
 */
typedef ferrule_status (*ferrule_request_id_fn)(const ferrule_message *message,
                                                ferrule_request_id *id,
                                                void *user);

/**
 * The callbacks of a requests handler. Each may be NULL. A status other than FERRULE_OK fails the call that
 * makes the request, or else is an error in the pipeline.
 */
typedef struct {
    size_t size;
    /**
     * Runs on each thread that makes a request. Without it, the id is where the options say.
     */
    ferrule_request_id_fn request_id;
    /**
     * Runs on the channel's loop. Without it, `request_id` serves for replies too.
     */
    ferrule_request_id_fn reply_id;
    /**
     * Gets the replies to requests that have ended, on the channel's loop. Without it they pass on.
     */
    ferrule_status (*on_late)(ferrule_channel channel, const ferrule_message *reply, void *user);
    ferrule_destructor destroy;
} ferrule_requests_callbacks;

/**
 * When a link connects again, and how long it may take to log in. Start from ferrule_link_defaults().
 */
typedef struct {
    size_t size;
    /**
     * The delay after the first failure. Each further one doubles it. Default 100 ms.
     */
    ferrule_millis min_delay;
    /**
     * The longest delay. Default 30 s.
     */
    ferrule_millis max_delay;
    /**
     * Each delay is cut by a random share of up to this, so that clients spread out. Default 50.
     */
    uint64_t jitter_percent;
    /**
     * How long a connection has to stay ready for the delay to start afresh. Default 10 s.
     */
    ferrule_millis stable_after;
    /**
     * How long the login may take. Default 10 s.
     */
    ferrule_millis login_timeout;
} ferrule_link_options;

/**
 * One handle to a series of connections. The link runs until it is closed or its engine stops, whether or
 * not a handle is kept.
 */
typedef struct {
    uint64_t id;
} ferrule_link;

/**
 * One of FERRULE_LINK_*.
 */
typedef int32_t ferrule_link_phase;

/**
 * Where a link stands.
 */
typedef struct {
    ferrule_link_phase phase;
    /**
     * For FERRULE_LINK_DOWN: why the channel closed.
     */
    ferrule_close_reason reason;
    /**
     * For FERRULE_LINK_DOWN: the time from then until the next attempt.
     */
    ferrule_millis delay;
} ferrule_link_state;

/**
 * The callbacks of a link. They run on its loop, one at a time, and borrow their `link`.
 */
typedef struct {
    size_t size;
    /**
     * Adds each connection's handlers. The only one that must not be NULL.
     */
    ferrule_setup_fn setup;
    /**
     * Begins the login on a channel that has opened; the link is ready only after ferrule_link_end_login().
     * Any status but FERRULE_OK fails the login.
     */
    ferrule_status (*login)(ferrule_link link, ferrule_channel channel, void *user);
    /**
     * Hears each state, in order. `error` is the one behind the reason, or NULL. Without this callback,
     * FERRULE_LINK_DOWN is logged as a warning.
     */
    void (*on_state)(ferrule_link link,
                     const ferrule_link_state *state,
                     const ferrule_error *error,
                     void *user);
    /**
     * Runs after FERRULE_LINK_CLOSED.
     */
    ferrule_destructor destroy;
} ferrule_link_callbacks;

/**
 * The options of a UDP channel. Start from ferrule_udp_defaults().
 */
typedef struct {
    size_t size;
    /**
     * SO_REUSEPORT, so that several channels or processes can share the port. Default off.
     */
    bool reuse_port;
    /**
     * SO_BROADCAST, which allows sending to a broadcast address. Default off.
     */
    bool broadcast;
    /**
     * Whether an IPv6 socket refuses IPv4 peers. Default off.
     */
    bool ipv6_only;
    /**
     * Whether datagrams of one size that follow each other to one peer pass through the kernel together
     * (UDP_SEGMENT). They arrive apart all the same. Default on.
     */
    bool segmentation_offload;
    /**
     * A longer datagram that arrives is dropped and reported. Default 65,535, which none is.
     */
    uint64_t max_datagram_size;
    /**
     * An unwritable channel becomes writable when its backlog falls to this. Default 32 KiB.
     */
    uint64_t low_water_mark;
    /**
     * A channel becomes unwritable when its backlog passes this. Default 64 KiB.
     */
    uint64_t high_water_mark;
    /**
     * A write that finds the backlog past this fails with FERRULE_ERROR_OVERLOADED. Default 16 MiB.
     */
    uint64_t hard_limit;
    /**
     * How long a connect's name lookup may take. Default 30 s.
     */
    ferrule_millis connect_timeout;
    /**
     * SO_SNDBUF, which Linux doubles and caps. Default FERRULE_AUTO.
     */
    uint64_t send_buffer_size;
    /**
     * SO_RCVBUF, which Linux doubles and caps. Default FERRULE_AUTO.
     */
    uint64_t receive_buffer_size;
} ferrule_udp_options;

/**
 * The options of a worker pool. Start from ferrule_worker_pool_defaults().
 */
typedef struct {
    size_t size;
    /**
     * How many threads to run. Default 8.
     */
    uint64_t workers;
    /**
     * How many messages and tasks may wait for a worker before the pool is full. Default 16,384.
     */
    uint64_t queue_limit;
} ferrule_worker_pool_options;

/**
 * Runs first on the worker with that number, and may set `state`, which starts as NULL.
 */
typedef ferrule_status (*ferrule_worker_start_fn)(size_t index, void **state, void *user);

/**
 * Threads for blocking work, with a bounded queue. They run until their engine stops.
 */
typedef struct {
    uint64_t id;
} ferrule_worker_pool;

/**
 * A worker pool's figures at one moment.
 */
typedef struct {
    size_t size;
    /**
     * Messages and tasks that wait for a worker.
     */
    uint64_t queued;
    /**
     * Workers that are busy.
     */
    uint64_t running;
    /**
     * Messages and tasks that were refused because the pool was full.
     */
    uint64_t rejected;
    /**
     * Messages that ran out of time.
     */
    uint64_t timed_out;
} ferrule_worker_pool_stats;

/**
 * A task for a worker. It may block.
 */
typedef ferrule_status (*ferrule_work_fn)(void *user);

/**
 * Hears how a task ended. `error` is borrowed, and NULL if the task returned FERRULE_OK.
 */
typedef void (*ferrule_work_done_fn)(const ferrule_error *error, void *user);

/**
 * The limits of one offloaded handler. Start from ferrule_offload_defaults().
 */
typedef struct {
    size_t size;
    /**
     * How many messages the channel may queue even though the pool is full. Default 8.
     */
    uint64_t queue_ahead;
    /**
     * Reading pauses when the channel has queued this many messages. Default 1,024.
     */
    uint64_t queue_limit;
    /**
     * Reading also pauses when they hold this many bytes. Default 1 MiB.
     */
    uint64_t queue_bytes;
    /**
     * In parallel: how many messages may be running, or waiting to reply. Default 16.
     */
    uint64_t window;
    /**
     * In parallel: how long a message may take, or FERRULE_AUTO for no limit. Default 30 s.
     */
    ferrule_millis timeout;
} ferrule_offload_options;

/**
 * Where and how a handler is offloaded. With all but `size` and `pool` zero, its callbacks run in order and
 * one at a time. `key` and `on_reject` get the handler's state on the loop, while a worker may have it too.
 */
typedef struct {
    /**
     * sizeof(ferrule_offload).
     */
    size_t size;
    ferrule_worker_pool pool;
    /**
     * on_message runs on several workers at once, and what it writes and passes on is put back in order.
     * After a timeout on_error runs on the loop.
     */
    bool parallel;
    /**
     * Sets a message's key, and implies `parallel`. Messages with the same key run one at a time and in
     * order, whichever of the pool's channels they come from.
     */
    ferrule_status (*key)(const ferrule_message *message, uint64_t *key, void *state);
    /**
     * Gets the messages that do not fit in a full pool, which then pauses no reading. What it writes keeps
     * its place among the replies.
     */
    ferrule_message_fn on_reject;
    /**
     * NULL means the defaults.
     */
    const ferrule_offload_options *options;
} ferrule_offload;

/**
 * A certificate chain and its private key. Each is a file's path, or PEM text if it has "-----BEGIN " in it.
 */
typedef struct {
    const char *chain;
    /**
     * NULL if `chain` holds the key too.
     */
    const char *key;
} ferrule_tls_certificate;

/**
 * FERRULE_TLS_1_2 or FERRULE_TLS_1_3.
 */
typedef int32_t ferrule_tls_version;

/**
 * The options of a TLS server. Start from ferrule_tls_server_defaults().
 */
typedef struct {
    size_t size;
    /**
     * At least one. A client gets the first that has the name it asks for, or else the first of all.
     */
    const ferrule_tls_certificate *certificates;
    size_t certificate_count;
    /**
     * The application protocols, best first, with commas between them. Default NULL: none.
     */
    const char *alpn;
    /**
     * A path or PEM text. Unless NULL, each client must show a certificate that one of these CAs has signed.
     */
    const char *client_ca;
    /**
     * With `client_ca`: whether a client may come with no certificate. Default off.
     */
    bool allow_anonymous;
    /**
     * Whether a client that returns may skip the certificates. Default on.
     */
    bool resumption;
    /**
     * Default FERRULE_TLS_1_2.
     */
    ferrule_tls_version min_version;
    /**
     * Default FERRULE_TLS_1_3.
     */
    ferrule_tls_version max_version;
    /**
     * Default 10 s.
     */
    ferrule_millis handshake_timeout;
} ferrule_tls_server_options;

/**
 * A TLS server's certificates and options, for any number of channels, listeners and engines.
 */
typedef struct {
    uint64_t id;
} ferrule_tls_server;

/**
 * The options of a TLS client. Start from ferrule_tls_client_defaults().
 */
typedef struct {
    size_t size;
    /**
     * A path or PEM text: the CAs to trust, or a server's own self-signed certificate. Default NULL: the
     * system's.
     */
    const char *ca;
    /**
     * The name that the server must have. Default NULL: the host of each connect.
     */
    const char *server_name;
    /**
     * What to show to a server that asks for a certificate. Default none.
     */
    ferrule_tls_certificate certificate;
    /**
     * The application protocols, best first, with commas between them. Default NULL: none.
     */
    const char *alpn;
    /**
     * Whether to check the server's certificate. Without that, anyone on the way can pose as the server.
     * Default on.
     */
    bool verify;
    /**
     * Whether to remember sessions, so that the next connect is cheaper. Default on.
     */
    bool resumption;
    /**
     * Default FERRULE_TLS_1_2.
     */
    ferrule_tls_version min_version;
    /**
     * Default FERRULE_TLS_1_3.
     */
    ferrule_tls_version max_version;
    /**
     * Default 10 s.
     */
    ferrule_millis handshake_timeout;
} ferrule_tls_client_options;

/**
 * A TLS client's roots, options and sessions, for any number of channels and engines.
 */
typedef struct {
    uint64_t id;
} ferrule_tls_client;

/**
 * The outcome of a channel's TLS handshake.
 */
typedef struct {
    size_t size;
    ferrule_tls_version version;
    /**
     * Whether an earlier session was resumed.
     */
    bool is_resumed;
    /**
     * Whether the peer has sent close_notify. If its input has ended without, it may have been cut short.
     */
    bool peer_closed_cleanly;
    /**
     * How many certificates the peer sent; 0 for an anonymous client.
     */
    size_t peer_certificates;
    /**
     * The cipher suite, such as "TLS13_AES_256_GCM_SHA384".
     */
    char cipher[64];
    /**
     * The application protocol; empty unless both sides named one.
     */
    char alpn[256];
    /**
     * On a server, the name that the client asked for, if any. On a client, what the server had to have.
     */
    char server_name[256];
} ferrule_tls_info;

/**
 * The options of an HTTP server. Start from ferrule_http_server_defaults().
 */
typedef struct {
    size_t size;
    /**
     * The longest request line and headers together; more gets 414 or 431. Default 64 KiB.
     */
    uint64_t max_head;
    /**
     * The longest body to gather; more gets 413. Default 16 MiB.
     */
    uint64_t max_body;
    /**
     * Reading pauses while this many requests wait for their responses. Default 128.
     */
    uint64_t max_outstanding;
    /**
     * Whether a request is passed on as soon as its head has come, followed by the pieces of its body, of
     * any length, and a message that ferrule_message_is_http_body_end() knows. Default off.
     */
    bool stream_bodies;
    /**
     * How long a head may take, from the connect or from its first byte. Default 10 s.
     */
    ferrule_millis head_timeout;
    /**
     * How long the peer may be silent in the middle of a body. Default 30 s.
     */
    ferrule_millis body_timeout;
    /**
     * How long a connection is kept after its last response. Default 75 s.
     */
    ferrule_millis idle_timeout;
} ferrule_http_server_options;

/**
 * Receives a name and its value, which are borrowed until it returns.
 */
typedef void (*ferrule_http_pair_fn)(ferrule_bytes name, ferrule_bytes value, void *user);

/**
 * Headers to send: names and values in turn, and then NULL. NULL itself means none.
 */
typedef const char *const *ferrule_http_headers;

/**
 * The options of an HTTP client. Start from ferrule_http_client_defaults().
 */
typedef struct {
    size_t size;
    /**
     * The longest status line and headers together. Default 64 KiB.
     */
    uint64_t max_head;
    /**
     * The longest body to gather. Default 16 MiB.
     */
    uint64_t max_body;
    /**
     * A call fails as overloaded while this many wait for their responses. Default 1,024.
     */
    uint64_t max_outstanding;
    /**
     * Whether a promise is kept as soon as the head has come. The body's pieces, of any length, then go to
     * the next handler, followed by a message that ferrule_message_is_http_body_end() knows. Default off.
     */
    bool stream_bodies;
    /**
     * How long no byte may move while a response is due; FERRULE_AUTO for no limit. Default 60 s.
     */
    ferrule_millis response_timeout;
} ferrule_http_client_options;

/**
 * The options of a WebSocket, on either side. Start from ferrule_websocket_defaults().
 */
typedef struct {
    size_t size;
    /**
     * The longest message to accept, joined and inflated. Default 16 MiB.
     */
    uint64_t max_message;
    /**
     * How long the opening handshake may take, with authentication. Default 10 s.
     */
    ferrule_millis handshake_timeout;
    /**
     * How long to wait for the answer to our Close frame. Default 5 s.
     */
    ferrule_millis close_timeout;
    /**
     * A ping goes out when either direction has been silent for this long. Default 20 s; FERRULE_AUTO: never.
     */
    ferrule_millis ping_interval;
    /**
     * How long the peer may stay silent after a ping. Default 20 s; FERRULE_AUTO: for ever.
     */
    ferrule_millis ping_timeout;
    /**
     * Whether to offer or accept permessage-deflate. Default on.
     */
    bool compression;
    /**
     * Whether a compressed message may refer to earlier ones, at about 400 KiB a connection. Default off.
     */
    bool context_takeover;
    /**
     * From 1, the fastest, to 9, the smallest. Default 2.
     */
    uint64_t compression_level;
    /**
     * Shorter messages are sent as they are. Default 256 bytes.
     */
    uint64_t compress_from;
} ferrule_websocket_options;

/**
 * A valid request for a WebSocket. Any thread may answer it, once. If its last handle ends first, the
 * client gets a 500.
 */
typedef struct {
    uint64_t id;
} ferrule_websocket_handshake;

/**
 * Whom a WebSocket server lets in. Every default is zero.
 */
typedef struct {
    /**
     * sizeof(ferrule_websocket_server_options).
     */
    size_t size;
    /**
     * The only path to serve, whatever the query. NULL: all.
     */
    const char *path;
    /**
     * The origins whose web pages may connect, with commas between them, or "*". NULL: those of the host
     * that they connect to. A client that sends no origin is let in either way.
     */
    const char *origins;
    /**
     * The subprotocols to agree to, best first, with commas between them. NULL: none.
     */
    const char *subprotocols;
    /**
     * Decides on each valid request, on the channel's loop, so on several threads at once. It borrows
     * both: it answers the handshake, or retains it to answer later. NULL: all are let in.
     */
    void (*authenticate)(ferrule_websocket_handshake handshake,
                         const ferrule_http_request *request,
                         void *user);
    /**
     * For `authenticate`. It is destroyed once the server has been released and no channel needs it.
     */
    void *user;
    ferrule_destructor destroy;
} ferrule_websocket_server_options;

/**
 * Accepts WebSockets, for any number of channels and engines.
 */
typedef struct {
    uint64_t id;
} ferrule_websocket_server;

/**
 * What a WebSocket client asks for. Every default is zero.
 */
typedef struct {
    /**
     * sizeof(ferrule_websocket_client_options).
     */
    size_t size;
    /**
     * The subprotocols to offer, best first, with commas between them. NULL: none.
     */
    const char *subprotocols;
    /**
     * More headers for the request, such as Authorization.
     */
    ferrule_http_headers headers;
    /**
     * The TLS client for a wss:// URL. All zeroes: the process's own, with the default options.
     */
    ferrule_tls_client tls;
} ferrule_websocket_client_options;

/**
 * Opens WebSockets to one URL, for any number of channels and engines.
 */
typedef struct {
    uint64_t id;
} ferrule_websocket_client;

/**
 * What a Close frame says.
 */
typedef struct {
    /**
     * 1005 if the frame had no code, and 1006 if there was no frame.
     */
    uint16_t code;
    /**
     * UTF-8, with a NUL after it. The peer may also have put NULs in it.
     */
    char reason[124];
    size_t reason_len;
} ferrule_websocket_close_frame;

/**
 * An MQTT message. Everything in it is borrowed, and empty bytes may have NULL as their data.
 */
typedef struct {
    /**
     * UTF-8, never empty, and without wildcards.
     */
    ferrule_bytes topic;
    ferrule_bytes payload;
    /**
     * MQTT 5's: see ferrule_mqtt_property_append() and ferrule_mqtt_property_next().
     */
    ferrule_bytes properties;
    /**
     * For ferrule_mqtt_ack(), in a message that a client has received. It is 0 at QoS 0.
     */
    uint64_t receipt;
    /**
     * 0, 1 or 2.
     */
    uint8_t qos;
    /**
     * Whether the broker keeps it for later subscribers, or has kept it.
     */
    bool retain;
    /**
     * Whether it may have been sent before. A client sets this itself.
     */
    bool duplicate;
} ferrule_mqtt_message;

/**
 * One of MQTT 5's properties. Fields that do not apply to it are zero.
 */
typedef struct {
    /**
     * Its number in the specification, such as 0x03 for the content type and 0x26 for a user property.
     */
    uint8_t id;
    uint32_t number;
    /**
     * Text or bytes.
     */
    ferrule_bytes value;
    /**
     * A user property's name.
     */
    ferrule_bytes name;
} ferrule_mqtt_property;

/**
 * The options of an MQTT client. Start from ferrule_mqtt_defaults().
 */
typedef struct {
    size_t size;
    /**
     * Whether to speak MQTT 5, and not 3.1.1. Default on.
     */
    bool mqtt5;
    /**
     * Whether messages are acknowledged only by ferrule_mqtt_ack(). By default that follows their handling.
     */
    bool manual_ack;
    /**
     * The name of the session. Default NULL: a random one, for the life of the client.
     */
    const char *client_id;
    /**
     * How long the broker keeps the session without a connection; under 3.1.1 that is up to the broker.
     * Default FERRULE_AUTO: each connection starts a clean session.
     */
    ferrule_millis session_expiry;
    /**
     * The silence in either direction before a ping, and the time allowed for its answer, in whole seconds.
     * Default 60 s; FERRULE_AUTO: no pings.
     */
    ferrule_millis keepalive;
    /**
     * How many publishes may await their acknowledgement; the broker's Receive Maximum lowers it.
     * Default FERRULE_AUTO: 1024, and 20 under 3.1.1.
     */
    uint64_t max_in_flight;
    /**
     * How many publishes may be waiting or in flight. Default 65,536.
     */
    uint64_t max_queued;
    /**
     * No further publish is taken while those hold this many bytes. Default 16 MiB.
     */
    uint64_t max_queued_bytes;
    /**
     * How many received messages may await their acknowledgement. Default 1024.
     */
    uint64_t max_unacknowledged;
    /**
     * How many bytes of messages may wait for ferrule_mqtt_receive(). Default 16 MiB.
     */
    uint64_t max_inbox_bytes;
    /**
     * The largest packet in either direction, with its header. Default 1 MiB.
     */
    uint64_t max_packet;
} ferrule_mqtt_options;

/**
 * A session with an MQTT broker. It connects again whenever its connection ends, until it is closed or its
 * engine stops, whether or not a handle is kept.
 */
typedef struct {
    uint64_t id;
} ferrule_mqtt_client;

/**
 * Borrows a message and its client. Any status but FERRULE_OK counts as ferrule_mqtt_fail().
 */
typedef ferrule_status (*ferrule_mqtt_message_fn)(ferrule_mqtt_client client,
                                                  const ferrule_mqtt_message *message,
                                                  void *user);

/**
 * What an MQTT client is made from, beside its options. Every default is zero. The callbacks run on its
 * loop, one at a time, and borrow their `client`.
 */
typedef struct {
    /**
     * sizeof(ferrule_mqtt_settings).
     */
    size_t size;
    /**
     * Gets each message, which is acknowledged once this has returned, unless `manual_ack` is set. Without
     * it, messages wait for ferrule_mqtt_receive().
     */
    ferrule_mqtt_message_fn on_message;
    /**
     * Hears each state, in order. `error` is the one behind the reason, or NULL. Without this callback,
     * FERRULE_LINK_DOWN is logged as a warning.
     */
    void (*on_state)(ferrule_mqtt_client client,
                     const ferrule_link_state *state,
                     const ferrule_error *error,
                     void *user);
    /**
     * Runs after FERRULE_LINK_CLOSED.
     */
    ferrule_destructor destroy;
    /**
     * In place of the URL's.
     */
    const char *username;
    /**
     * In place of the URL's, unless its data is NULL.
     */
    ferrule_bytes password;
    /**
     * What the broker publishes when a connection ends other than by a close or the engine's stop.
     */
    const ferrule_mqtt_message *will;
    /**
     * The TLS client for an mqtts:// URL. All zeroes: the process's own, with the default options.
     */
    ferrule_tls_client tls;
    /**
     * The delays between attempts, and the time that CONNACK may take.
     */
    const ferrule_link_options *link;
    /**
     * The options of each connection.
     */
    const ferrule_connection_options *connection;
} ferrule_mqtt_settings;

/**
 * A filter with its options. All but `qos` are MQTT 5's, and zero by default.
 */
typedef struct {
    /**
     * A topic, in which + stands for one level and a last # for any number.
     */
    ferrule_bytes filter;
    /**
     * The highest QoS at which to get messages.
     */
    uint8_t qos;
    /**
     * Leaves out what this client publishes.
     */
    bool no_local;
    /**
     * Keeps the publisher's retain flag on live messages too.
     */
    bool retain_as_published;
    /**
     * When retained messages are sent: 0 at each subscribe, 1 only for a new subscription, 2 never.
     */
    uint8_t retain_handling;
} ferrule_mqtt_subscription;

/**
 * What an MQTT client holds now, and how its publishes have ended so far.
 */
typedef struct {
    size_t size;
    /**
     * Publishes that wait to be sent, or to be sent again.
     */
    uint64_t queued;
    /**
     * Publishes that await their acknowledgement.
     */
    uint64_t in_flight;
    /**
     * Received messages whose acknowledgement has not gone out.
     */
    uint64_t unacknowledged;
    /**
     * Publishes that the broker has acknowledged or, at QoS 0, that the connection has taken.
     */
    uint64_t published;
    /**
     * Publishes that the broker has refused, or that are past the limits which it has stated.
     */
    uint64_t refused;
    /**
     * Publishes that were never sent.
     */
    uint64_t not_sent;
    /**
     * Publishes that were sent, and given up without an answer.
     */
    uint64_t outcome_unknown;
    /**
     * Received QoS 0 messages that a full inbox has dropped, to reach an answer behind them.
     */
    uint64_t dropped;
} ferrule_mqtt_stats;

/**
 * The options of the MQTT codec. Start from ferrule_mqtt_codec_defaults().
 */
typedef struct {
    size_t size;
    /**
     * The largest packet to take, with its header. Default 1 MiB.
     */
    uint64_t max_packet;
    /**
     * How long a client may take to send CONNECT and have it accepted. Default 10 s.
     */
    ferrule_millis connect_timeout;
} ferrule_mqtt_codec_options;

/**
 * One of FERRULE_MQTT_*: the type's number in the specification. The codec itself deals with pings.
 */
typedef int32_t ferrule_mqtt_kind;

/**
 * Any packet. Everything in it is borrowed, and fields that do not apply to its kind are zero.
 */
typedef struct {
    ferrule_mqtt_kind kind;
    /**
     * The packet identifier.
     */
    uint16_t id;
    /**
     * MQTT 5's reason code, in both versions: 0, or from 0x80 on a failure.
     */
    uint8_t code;
    /**
     * CONNACK.
     */
    bool session_present;
    /**
     * MQTT 5's. Those of a PUBLISH are in its `message`.
     */
    ferrule_bytes properties;
    /**
     * SUBACK and UNSUBACK: one for each filter.
     */
    ferrule_bytes codes;
    /**
     * PUBLISH. In a CONNECT it is the will, unless its topic is empty.
     */
    ferrule_mqtt_message message;
    /**
     * CONNECT, as is the rest.
     */
    ferrule_bytes client_id;
    /**
     * Its data is NULL if there is none.
     */
    ferrule_bytes username;
    /**
     * Its data is NULL if there is none.
     */
    ferrule_bytes password;
    /**
     * In seconds.
     */
    uint16_t keepalive;
    bool clean_start;
    bool mqtt5;
} ferrule_mqtt_packet;

/**
 * Borrows one entry of a SUBSCRIBE or an UNSUBSCRIBE.
 */
typedef void (*ferrule_mqtt_subscription_fn)(const ferrule_mqtt_subscription *subscription, void *user);

/**
 * The options of a bridge. Start from ferrule_redis_bridge_defaults().
 */
typedef struct {
    size_t size;
    /**
     * What the names of the Redis channels start with. Nodes with the same prefix share their groups.
     * NULL: "ferrule:".
     */
    const char *prefix;
    /**
     * The largest message in either direction. Default 16 MiB.
     */
    uint64_t max_message;
    /**
     * With more bytes than this waiting for Redis, a broadcast fails as overloaded. Default 64 MiB.
     */
    uint64_t max_pending;
    /**
     * How long a subscription outlasts its group's last member, in case another joins. Default 1 s.
     */
    ferrule_millis linger;
    /**
     * The time between pings. Default 2 s.
     */
    ferrule_millis ping_interval;
    /**
     * How long a connect, a login or the silence after a ping may last. Default 10 s.
     */
    ferrule_millis timeout;
    /**
     * The delay before connecting again. Each further failure doubles it. Default 100 ms.
     */
    ferrule_millis min_delay;
    /**
     * The longest such delay. Default 5 s.
     */
    ferrule_millis max_delay;
} ferrule_redis_bridge_options;

/**
 * A time in which broadcasts may not have crossed, in either direction. Nothing of it is replayed. Its
 * times are milliseconds since 1970.
 */
typedef struct {
    /**
     * Whatever was published before this has arrived.
     */
    ferrule_millis began;
    /**
     * When every subscription was in force again, or the engine stopped. 0 while the gap lasts.
     */
    ferrule_millis ended;
    /**
     * How many of this node's broadcasts reached its own members only.
     */
    uint64_t unsent;
    /**
     * How many had been written and not answered when the connection ended. They may have crossed.
     */
    uint64_t unconfirmed;
} ferrule_redis_gap;

/**
 * Hears of a gap on the bridge's loop, once when it begins and once when it has ended. `error` is what
 * began it. Both are borrowed.
 */
typedef void (*ferrule_redis_gap_fn)(const ferrule_redis_gap *gap, const ferrule_error *error, void *user);

/**
 * An engine's connection to Redis, which makes its named groups span nodes. It connects again by itself,
 * and runs until the engine stops, whether or not a handle is kept.
 */
typedef struct {
    uint64_t id;
} ferrule_redis_bridge;

/**
 * A bridge's figures at one moment.
 */
typedef struct {
    size_t size;
    /**
     * Whether the bridge has logged in, and has subscribed to the groups that it had then.
     */
    bool is_connected;
    /**
     * Groups that have members here, or had until just now.
     */
    size_t subscriptions;
    /**
     * The bytes of the broadcasts that Redis has not answered yet.
     */
    size_t pending_bytes;
    /**
     * Broadcasts that Redis has taken.
     */
    uint64_t published;
    /**
     * Messages from other nodes and clients that went to a group here.
     */
    uint64_t received;
    /**
     * Broadcasts that reached this node's members only.
     */
    uint64_t unsent;
    /**
     * Broadcasts that had no answer when their connection ended.
     */
    uint64_t unconfirmed;
    /**
     * Messages from Redis that were too large, or had no valid header.
     */
    uint64_t ignored;
    /**
     * Gaps that have begun.
     */
    uint64_t gaps;
} ferrule_redis_bridge_stats;

/**
 * A buffer's indexes and sizes at one moment.
 */
typedef struct {
    size_t size;
    /**
     * The number of readable bytes.
     */
    size_t len;
    size_t read_index;
    size_t write_index;
    /**
     * How far the write index can go before the buffer grows.
     */
    size_t capacity;
    /**
     * How many bytes can be written without growing or copying.
     */
    size_t spare_capacity;
    /**
     * How far the write index can ever go, or FERRULE_UNLIMITED.
     */
    uint64_t max_capacity;
    /**
     * How many pieces hold the readable bytes; more than 1 only for a composite.
     */
    size_t parts;
} ferrule_buffer_info;

/**
 * FERRULE_BIG_ENDIAN or FERRULE_LITTLE_ENDIAN.
 */
typedef int32_t ferrule_byte_order;

/**
 * One of FERRULE_LEAKS_*: which buffers record where they were made or retained. It starts as the
 * environment variable FERRULE_LEAK_TRACKING says: off, sampled or every.
 */
typedef int32_t ferrule_leak_tracking;

/**
 * One of FERRULE_LOG_*.
 */
typedef int32_t ferrule_log_level;

/**
 * Receives one line, borrowed until it returns. It runs on any thread, and on several at once.
 */
typedef void (*ferrule_log_fn)(ferrule_log_level level, const char *line, void *user);

/**
 * A line with its fields. Later versions may add more at the end.
 */
typedef struct {
    size_t size;
    ferrule_log_level level;
    /**
     * As a ferrule_log_fn gets it.
     */
    const char *line;
    /**
     * The index of the loop that it is about, or FERRULE_AUTO.
     */
    uint64_t loop_index;
    /**
     * The channel that it is about, which may have closed. Its id is 0 if there is none.
     */
    ferrule_channel channel;
} ferrule_log_record;

/**
 * Receives one record, borrowed until it returns. It runs on any thread, and on several at once.
 */
typedef void (*ferrule_log_record_fn)(const ferrule_log_record *record, void *user);

/**
 * The pool's figures for the whole process. They are exact while no other thread uses buffers.
 */
typedef struct {
    size_t size;
    /**
     * Allocations in use. Slices and duplicates that share one count once.
     */
    size_t live_buffers;
    /**
     * The size of the allocations in use.
     */
    size_t live_bytes;
    /**
     * Memory that is kept for reuse.
     */
    size_t cached_bytes;
    /**
     * How often nothing cached fitted, and memory came from the system.
     */
    uint64_t system_allocations;
} ferrule_pool_stats;

/**
 * A real channel and pipeline with no socket and no thread. The test is the peer, and moves the clock.
 * Each call first runs whatever is due, on the calling thread, so none can be made from its callbacks.
 */
typedef struct {
    uint64_t id;
} ferrule_test;

/**
 * A message that passed a test channel's last handler.
 */
typedef struct {
    /**
     * FERRULE_KIND_NONE if there was none.
     */
    ferrule_kind kind;
    /**
     * For bytes or text, a new buffer.
     */
    ferrule_buffer buffer;
    /**
     * For an object, a new handle.
     */
    ferrule_object object;
} ferrule_taken;

/**
 * The options of a trace. Start from ferrule_trace_defaults().
 */
typedef struct {
    size_t size;
    /**
     * Show the bytes of messages and the text of errors, which may hold secrets. Default false.
     */
    bool payloads;
    /**
     * How many bytes of each message to show, up to 2048. Default 256.
     */
    uint64_t max_payload;
} ferrule_trace_options;

/**
 * A timeout that never runs out.
 */
#define FERRULE_FOREVER UINT64_MAX

/**
 * Success.
 */
#define FERRULE_OK 0

/**
 * Only from ferrule_promise_result(): the promise has not ended yet.
 */
#define FERRULE_PENDING 1

/**
 * An argument or option is NULL or out of range; the message names it.
 */
#define FERRULE_ERROR_INVALID_ARGUMENT -1

/**
 * The handle was released, or never existed.
 */
#define FERRULE_ERROR_INVALID_HANDLE -2

/**
 * The channel, listener or engine is closing or closed.
 */
#define FERRULE_ERROR_CLOSED -3

/**
 * A system call failed; see ferrule_last_errno().
 */
#define FERRULE_ERROR_IO -4

/**
 * A host name has no address.
 */
#define FERRULE_ERROR_RESOLVE -5

/**
 * The time allowed ran out.
 */
#define FERRULE_ERROR_TIMED_OUT -6

/**
 * The work was cancelled, or whoever had to complete it went away.
 */
#define FERRULE_ERROR_CANCELLED -7

/**
 * A call that waits was made on a loop's thread.
 */
#define FERRULE_ERROR_WOULD_DEADLOCK -8

/**
 * The peer takes bytes too slowly, so the channel was closed.
 */
#define FERRULE_ERROR_SLOW_CONSUMER -9

/**
 * A frame is longer than its limit.
 */
#define FERRULE_ERROR_FRAME_TOO_LONG -10

/**
 * A frame cannot be decoded.
 */
#define FERRULE_ERROR_CORRUPT_FRAME -11

/**
 * The input ended inside a frame.
 */
#define FERRULE_ERROR_TRUNCATED_FRAME -12

/**
 * A message cannot be encoded, or reached the socket as an object.
 */
#define FERRULE_ERROR_UNENCODABLE -13

/**
 * There is no such handler, key or message.
 */
#define FERRULE_ERROR_NOT_FOUND -14

/**
 * An index or length lies outside a buffer.
 */
#define FERRULE_ERROR_OUT_OF_BOUNDS -15

/**
 * A buffer's maximum capacity, or another limit on memory, would be passed.
 */
#define FERRULE_ERROR_CAPACITY -16

/**
 * The user's code failed.
 */
#define FERRULE_ERROR_HANDLER -17

/**
 * The handle was inherited through fork().
 */
#define FERRULE_ERROR_FORKED -18

/**
 * Nothing of the message or request was sent, and it never will be.
 */
#define FERRULE_ERROR_NOT_SENT -19

/**
 * The request may have reached the peer, and no reply came.
 */
#define FERRULE_ERROR_OUTCOME_UNKNOWN -20

/**
 * A queue or a quota is full, so the work was refused. It may succeed later.
 */
#define FERRULE_ERROR_OVERLOADED -21

/**
 * The peer broke its protocol's rules, or refused a handshake.
 */
#define FERRULE_ERROR_PROTOCOL -22

/**
 * A certificate or key was refused, or TLS failed; the message names the cause.
 */
#define FERRULE_ERROR_TLS -23

/**
 * The channel has not closed.
 */
#define FERRULE_CLOSE_NONE 0

/**
 * A close was asked for on this side.
 */
#define FERRULE_CLOSE_LOCAL 1

/**
 * The peer ended its side.
 */
#define FERRULE_CLOSE_PEER_CLOSED 2

/**
 * The socket failed; most often the peer reset it.
 */
#define FERRULE_CLOSE_IO 3

/**
 * An error that no handler took, or a frame that could not be decoded.
 */
#define FERRULE_CLOSE_ERROR 4

/**
 * The peer took bytes too slowly.
 */
#define FERRULE_CLOSE_SLOW_CONSUMER 5

/**
 * The engine was past its memory_budget, and this channel was among the largest holders.
 */
#define FERRULE_CLOSE_MEMORY_BUDGET 6

/**
 * No byte left for too long while closing.
 */
#define FERRULE_CLOSE_CLOSE_TIMEOUT 7

/**
 * ferrule_channel_abort() was called.
 */
#define FERRULE_CLOSE_ABORTED 8

/**
 * The engine stopped.
 */
#define FERRULE_CLOSE_ENGINE_STOPPED 9

/**
 * The connect failed or was cancelled, so the channel never opened.
 */
#define FERRULE_CLOSE_CONNECT_FAILED 10

/**
 * A code of the user's own.
 */
#define FERRULE_CLOSE_USER 11

/**
 * The peer was silent for too long, or missed its heartbeats.
 */
#define FERRULE_CLOSE_IDLE 12

/**
 * A newer connection took this one's key in a registry.
 */
#define FERRULE_CLOSE_REPLACED 13

/**
 * An admission rule or a quota turned the connection away.
 */
#define FERRULE_CLOSE_REFUSED 14

/**
 * The channel was not authenticated in time.
 */
#define FERRULE_CLOSE_LOGIN_TIMEOUT 15

/**
 * The channel's quota was past a limit, and this channel was among the largest holders.
 */
#define FERRULE_CLOSE_OVER_QUOTA 16

/**
 * The channel or its listener was drained.
 */
#define FERRULE_CLOSE_DRAINED 17

/**
 * At the tail.
 */
#define FERRULE_LAST 0

/**
 * At the head.
 */
#define FERRULE_FIRST 1

/**
 * On the head's side of the anchor.
 */
#define FERRULE_BEFORE 2

/**
 * On the tail's side of the anchor.
 */
#define FERRULE_AFTER 3

/**
 * In the anchor's place, which removes it. A decoder takes over the bytes that it had not decoded.
 */
#define FERRULE_INSTEAD_OF 4

/**
 * No message.
 */
#define FERRULE_KIND_NONE 0

/**
 * Bytes.
 */
#define FERRULE_KIND_BINARY 1

/**
 * Bytes that are UTF-8 text.
 */
#define FERRULE_KIND_TEXT 2

/**
 * An object, and no bytes.
 */
#define FERRULE_KIND_OBJECT 3

/**
 * Nothing has arrived.
 */
#define FERRULE_IDLE_READ 1

/**
 * Nothing has left.
 */
#define FERRULE_IDLE_WRITE 2

/**
 * Nothing has arrived or left.
 */
#define FERRULE_IDLE_BOTH 3

/**
 * It serves, and is ready.
 */
#define FERRULE_PHASE_SERVING 0

/**
 * It serves, and is not ready.
 */
#define FERRULE_PHASE_UNREADY 1

/**
 * Its listeners have closed, and its channels are finishing their work.
 */
#define FERRULE_PHASE_DRAINING 2

/**
 * Its loops and workers have ended.
 */
#define FERRULE_PHASE_STOPPED 3

/**
 * Those with the most bytes to send, in their backlog and outbox together.
 */
#define FERRULE_BY_BACKLOG 0

/**
 * The oldest.
 */
#define FERRULE_BY_AGE 1

/**
 * The name lookup, the connect or a handler's handshake is under way.
 */
#define FERRULE_LINK_CONNECTING 1

/**
 * The channel is open, and the login has begun. A link without a login skips this.
 */
#define FERRULE_LINK_LOGGING_IN 2

/**
 * Writes and requests go through.
 */
#define FERRULE_LINK_READY 3

/**
 * The attempt has failed, or the connection has ended.
 */
#define FERRULE_LINK_DOWN 4

/**
 * The link was closed, or its engine stopped. This is the last state.
 */
#define FERRULE_LINK_CLOSED 5

/**
 * TLS 1.2.
 */
#define FERRULE_TLS_1_2 12

/**
 * TLS 1.3.
 */
#define FERRULE_TLS_1_3 13

#define FERRULE_MQTT_CONNECT 1

#define FERRULE_MQTT_CONNACK 2

#define FERRULE_MQTT_PUBLISH 3

#define FERRULE_MQTT_PUBACK 4

#define FERRULE_MQTT_PUBREC 5

#define FERRULE_MQTT_PUBREL 6

#define FERRULE_MQTT_PUBCOMP 7

#define FERRULE_MQTT_SUBSCRIBE 8

#define FERRULE_MQTT_SUBACK 9

#define FERRULE_MQTT_UNSUBSCRIBE 10

#define FERRULE_MQTT_UNSUBACK 11

#define FERRULE_MQTT_DISCONNECT 14

#define FERRULE_MQTT_AUTH 15

/**
 * The most significant byte first, as in most network protocols.
 */
#define FERRULE_BIG_ENDIAN 0

/**
 * The least significant byte first.
 */
#define FERRULE_LITTLE_ENDIAN 1

/**
 * None.
 */
#define FERRULE_LEAKS_OFF 0

/**
 * About one in 1,024, which is cheap enough for production. The default.
 */
#define FERRULE_LEAKS_SAMPLED 1

/**
 * All of them, for tests.
 */
#define FERRULE_LEAKS_EVERY 2

/**
 * Detail that helps to follow a channel.
 */
#define FERRULE_LOG_DEBUG 0

/**
 * Something was lost or refused, and the engine goes on as designed.
 */
#define FERRULE_LOG_WARNING 1

/**
 * The user's code failed, and nothing handled it.
 */
#define FERRULE_LOG_ERROR 2

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * Why this thread's last failed call failed, or NULL. Ask straight after that call: the error is
 * borrowed only until the thread's next call that returns a status. Any thread.
 */
const ferrule_error *ferrule_last_error(void);

/**
 * The message of ferrule_last_error(), borrowed for as long; "" if there is none. Any thread.
 */
const char *ferrule_last_error_message(void);

/**
 * The errno of ferrule_last_error(), or 0. Any thread.
 */
int ferrule_last_errno(void);

/**
 * Makes this the thread's last error, with a copy of `message`, and returns `status`, which is one of
 * FERRULE_ERROR_*. A set-up that returns the result fails with that message. Any thread.
 */
ferrule_status ferrule_set_last_error(ferrule_status status, const char *message);

/**
 * What went wrong; FERRULE_ERROR_INVALID_ARGUMENT for NULL. The error's thread only.
 */
ferrule_status ferrule_error_status(const ferrule_error *error);

/**
 * The text for people, borrowed for as long as the error; "" for NULL. The error's thread only.
 */
const char *ferrule_error_message(const ferrule_error *error);

/**
 * The errno of a failed system call, or else 0. The error's thread only.
 */
int ferrule_error_errno(const ferrule_error *error);

/**
 * For a failed write's promise: whether the kernel had taken some of its bytes. The error's thread only.
 */
bool ferrule_error_partly_sent(const ferrule_error *error);

/**
 * The status's name, such as "timed_out", or "unknown". The string is static. Any thread.
 */
const char *ferrule_status_name(ferrule_status status);

/**
 * The library's version, such as "1.2.3". The string is static. Any thread.
 */
const char *ferrule_version(void);

/**
 * The library's version in the form of FERRULE_VERSION_NUMBER. Any thread.
 */
uint32_t ferrule_version_number(void);

/**
 * Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
 */
ferrule_status ferrule_engine_defaults(ferrule_engine_options *options, size_t size);

/**
 * Starts a new engine, to be ended with ferrule_engine_free(). NULL options mean the defaults. Any thread.
 */
ferrule_status ferrule_engine_start(const ferrule_engine_options *options, ferrule_engine *engine);

/**
 * Fills `options` with those in force, with the number of loops filled in. Any thread.
 */
ferrule_status ferrule_engine_get_options(ferrule_engine engine,
                                          ferrule_engine_options *options,
                                          size_t size);

/**
 * Fills `stats`, whose sizeof is `size`. Any thread.
 */
ferrule_status ferrule_engine_stats(ferrule_engine engine, ferrule_stats *stats, size_t size);

/**
 * Waits until the engine has stopped, or gives FERRULE_ERROR_TIMED_OUT. With on_caller_thread, the loop
 * runs meanwhile. Any thread but a loop's.
 */
ferrule_status ferrule_engine_wait(ferrule_engine engine, ferrule_millis timeout);

/**
 * Starts to stop, and returns at once. Listeners close and channels drain; what is left after
 * `timeout` is logged, reported and cut. Any thread, but not a signal handler.
 */
ferrule_status ferrule_engine_request_stop(ferrule_engine engine, ferrule_millis timeout);

/**
 * Stops within stop_timeout, and waits for that. The handle stays valid. Any thread but a loop's.
 */
ferrule_status ferrule_engine_stop(ferrule_engine engine);

/**
 * Whether the engine has been told to stop; true for a stale handle too. Any thread.
 */
bool ferrule_engine_is_stopping(ferrule_engine engine);

/**
 * Stops the engine, and ends its handle and those of its loops. Any thread; on a loop's thread or one of
 * its workers it does not wait for the stop.
 */
ferrule_status ferrule_engine_free(ferrule_engine engine);

/**
 * With on_caller_thread: runs one turn, waiting at most `timeout` for work. `running`, unless NULL,
 * becomes false once the engine has stopped. One thread at a time, and not from a callback.
 */
ferrule_status ferrule_engine_turn(ferrule_engine engine, ferrule_millis timeout, bool *running);

/**
 * With on_caller_thread: a descriptor that is readable when a turn has work. It stays the engine's.
 * Any thread, between turns.
 */
ferrule_status ferrule_engine_descriptor(ferrule_engine engine, int *descriptor);

/**
 * With on_caller_thread: how long the host may sleep before the next turn, or FERRULE_FOREVER.
 * Any thread, between turns.
 */
ferrule_status ferrule_engine_next_timeout(ferrule_engine engine, ferrule_millis *timeout);

/**
 * The loop with this number, from 0 to below the engine's `loops` option. Any thread.
 */
ferrule_status ferrule_engine_loop(ferrule_engine engine, size_t index, ferrule_loop *event_loop);

/**
 * Each of the engine's loops in turn. Any thread.
 */
ferrule_status ferrule_engine_next_loop(ferrule_engine engine, ferrule_loop *event_loop);

/**
 * The loop that a channel lives on; FERRULE_ERROR_NOT_FOUND for a test channel. Any thread.
 */
ferrule_status ferrule_channel_loop(ferrule_channel channel, ferrule_loop *event_loop);

/**
 * The loop's number within its engine. Any thread.
 */
ferrule_status ferrule_loop_index(ferrule_loop event_loop, size_t *index);

/**
 * Runs `task` on the loop, after those queued before it, and then destroys `user`. A task that is
 * accepted always runs, even if the engine stops first. Any thread.
 */
ferrule_status ferrule_loop_execute(ferrule_loop event_loop,
                                    ferrule_task_fn task,
                                    void *user,
                                    ferrule_destructor destroy);

/**
 * Whether this thread is running a loop's turn, where calls that wait fail. Any thread.
 */
bool ferrule_is_loop_thread(void);

/**
 * Like ferrule_engine_start(), with a copy of `hooks`. `user` goes to each, and last to their `destroy`.
 * Any thread.
 */
ferrule_status ferrule_engine_start_with_hooks(const ferrule_engine_options *options,
                                               const ferrule_engine_hooks *hooks,
                                               void *user,
                                               ferrule_engine *engine);

/**
 * Adds an address to try, after those added before. `host` is an IP address, or a name that the system's
 * resolver then looks up: a hook passes on its own arguments for a name that it does not know.
 * Only in the hook.
 */
ferrule_status ferrule_resolved_add(ferrule_resolved *found, const char *host, uint16_t port);

/**
 * Runs `callback` on the loop until the timer is cancelled or the engine stops, and then destroys `user`.
 * `timer`, unless NULL, gets a new handle. Any thread.
 */
ferrule_status ferrule_loop_schedule(ferrule_loop event_loop,
                                     ferrule_schedule when,
                                     ferrule_task_fn callback,
                                     void *user,
                                     ferrule_destructor destroy,
                                     ferrule_timer *timer);

/**
 * Like ferrule_loop_schedule(), with a context at the channel's tail. The timer ends with the channel.
 * Any thread.
 */
ferrule_status ferrule_channel_schedule(ferrule_channel channel,
                                        ferrule_schedule when,
                                        ferrule_ctx_fn callback,
                                        void *user,
                                        ferrule_destructor destroy,
                                        ferrule_timer *timer);

/**
 * Like ferrule_loop_schedule(), with this handler's context. The timer never runs once the handler is
 * removed, so `user` can be the handler's state, with no destructor. Only in the callback.
 */
ferrule_status ferrule_ctx_schedule(ferrule_ctx *ctx,
                                    ferrule_schedule when,
                                    ferrule_ctx_fn callback,
                                    void *user,
                                    ferrule_destructor destroy,
                                    ferrule_timer *timer);

/**
 * Like ferrule_ctx_schedule(). Any thread.
 */
ferrule_status ferrule_kept_ctx_schedule(ferrule_kept_ctx kept,
                                         ferrule_schedule when,
                                         ferrule_ctx_fn callback,
                                         void *user,
                                         ferrule_destructor destroy,
                                         ferrule_timer *timer);

/**
 * Prevents every run that has not begun. `cancelled`, unless NULL, says whether there was one.
 * The handle still needs its release. Any thread.
 */
ferrule_status ferrule_timer_cancel(ferrule_timer timer, bool *cancelled);

/**
 * Ends the handle, and leaves the timer running. Any thread.
 */
ferrule_status ferrule_timer_release(ferrule_timer timer);

/**
 * Starts to connect to "host:port" or "unix:PATH", trying each address of a name. NULL options mean the
 * defaults. `setup` runs on this thread before the call returns, so `user` is only borrowed.
 *
 * `channel`, unless NULL, gets the channel, which takes writes at once. `promise`, unless NULL, gets a new
 * promise that is kept after the open event; a refusal and a failed `setup` go there, and cancelling it
 * gives up the connect. A failure destroys the state of the handlers that `setup` added, perhaps within
 * this call, so neither result may point into that. Any thread.
 */
ferrule_status ferrule_engine_connect(ferrule_engine engine,
                                      const char *address,
                                      const ferrule_connection_options *options,
                                      ferrule_setup_fn setup,
                                      void *user,
                                      ferrule_channel *channel,
                                      ferrule_promise *promise);

/**
 * Like ferrule_engine_connect(), for a channel that lives on this loop. Any thread.
 */
ferrule_status ferrule_loop_connect(ferrule_loop event_loop,
                                    const char *address,
                                    const ferrule_connection_options *options,
                                    ferrule_setup_fn setup,
                                    void *user,
                                    ferrule_channel *channel,
                                    ferrule_promise *promise);

/**
 * Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
 */
ferrule_status ferrule_connection_defaults(ferrule_connection_options *options, size_t size);

/**
 * Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
 */
ferrule_status ferrule_listener_defaults(ferrule_listener_options *options, size_t size);

/**
 * Listens on "host:port" or "unix:PATH". NULL for either options means the defaults. `setup` runs once for
 * each connection, on that connection's loop, so on several threads at once. `user` is destroyed when
 * the listener has closed. `listener`, unless NULL, gets a new handle.
 * Any thread; a host name cannot be looked up on a loop's.
 */
ferrule_status ferrule_engine_listen(ferrule_engine engine,
                                     const char *address,
                                     const ferrule_listener_options *options,
                                     const ferrule_connection_options *connection_options,
                                     ferrule_setup_fn setup,
                                     void *user,
                                     ferrule_destructor destroy,
                                     ferrule_listener *listener);

/**
 * The address that was bound, with the port that the kernel chose for port 0. Any thread.
 */
ferrule_status ferrule_listener_address(ferrule_listener listener, ferrule_address *address);

/**
 * Fills `options` with the listener's, as the kernel applied them. Those that are pointers read as NULL.
 * Any thread.
 */
ferrule_status ferrule_listener_get_options(ferrule_listener listener,
                                            ferrule_listener_options *options,
                                            size_t size);

/**
 * Fills `options` with those that its connections start with, as the kernel applied them. Any thread.
 */
ferrule_status ferrule_listener_get_connection_options(ferrule_listener listener,
                                                       ferrule_connection_options *options,
                                                       size_t size);

/**
 * Stops accepting, and leaves open connections alone. `promise`, unless NULL, gets a new promise that is
 * kept when the address is free. The handle still needs its release. Any thread.
 */
ferrule_status ferrule_listener_close(ferrule_listener listener, ferrule_promise *promise);

/**
 * Ends the handle, and leaves the socket listening. Any thread.
 */
ferrule_status ferrule_listener_release(ferrule_listener listener);

/**
 * Like ferrule_engine_listen(), on a TCP or Unix socket that listens already: one from systemd, or from a
 * parent that forks its workers. The socket's own options and backlog stay as they are.
 *
 * The engine takes a copy of `descriptor`, which stays the caller's to close, and makes the socket
 * non-blocking for all who share it. Closing the listener closes only that copy. Any thread.
 */
ferrule_status ferrule_engine_adopt_listener(ferrule_engine engine,
                                             int descriptor,
                                             const ferrule_listener_options *options,
                                             const ferrule_connection_options *connection_options,
                                             ferrule_setup_fn setup,
                                             void *user,
                                             ferrule_destructor destroy,
                                             ferrule_listener *listener);

/**
 * Like ferrule_engine_connect(), with a TCP or Unix stream socket that is connected already. The channel
 * behaves as an accepted one.
 *
 * The engine takes a copy of `descriptor`, which stays the caller's to close, and makes the socket
 * non-blocking. Any thread.
 */
ferrule_status ferrule_engine_adopt(ferrule_engine engine,
                                    int descriptor,
                                    const ferrule_connection_options *options,
                                    ferrule_setup_fn setup,
                                    void *user,
                                    ferrule_channel *channel,
                                    ferrule_promise *promise);

/**
 * Like ferrule_engine_adopt(), for a channel that lives on this loop. Any thread.
 */
ferrule_status ferrule_loop_adopt(ferrule_loop event_loop,
                                  int descriptor,
                                  const ferrule_connection_options *options,
                                  ferrule_setup_fn setup,
                                  void *user,
                                  ferrule_channel *channel,
                                  ferrule_promise *promise);

/**
 * Fills `refusals`, whose sizeof is `size`, with the listener's counts. Any thread.
 */
ferrule_status ferrule_listener_refusals(ferrule_listener listener, ferrule_refusals *refusals, size_t size);

/**
 * The address of the proxy whose PROXY header has given the peer's, or FERRULE_ERROR_NOT_FOUND. Any thread.
 */
ferrule_status ferrule_channel_proxy_address(ferrule_channel channel, ferrule_address *address);

/**
 * Marks the channel as authenticated, which lifts its listener's login limits from the very next frame on.
 * The channel keeps a reference of its own to `identity`, in place of an earlier one, until after the
 * closed event. It fails once the channel is closing. Any thread.
 */
ferrule_status ferrule_channel_authenticate(ferrule_channel channel, ferrule_object identity);

/**
 * A new handle to the channel's identity; FERRULE_ERROR_NOT_FOUND until it is authenticated. Any thread.
 */
ferrule_status ferrule_channel_identity(ferrule_channel channel, ferrule_object *identity);

/**
 * Whether the channel has an identity; false after the closed event. Any thread.
 */
bool ferrule_channel_is_authenticated(ferrule_channel channel);

/**
 * The channel's handlers. Any thread.
 */
ferrule_pipeline ferrule_channel_pipeline(ferrule_channel channel);

/**
 * The peer's address; until a connect has succeeded, the one that was asked for. Any thread.
 */
ferrule_status ferrule_channel_peer_address(ferrule_channel channel, ferrule_address *address);

/**
 * This side's address; FERRULE_ERROR_NOT_FOUND until the channel is connected. Any thread.
 */
ferrule_status ferrule_channel_local_address(ferrule_channel channel, ferrule_address *address);

/**
 * Fills `options` with the channel's; those of a connected socket are what the kernel applied. Any thread.
 */
ferrule_status ferrule_channel_get_options(ferrule_channel channel,
                                           ferrule_connection_options *options,
                                           size_t size);

/**
 * Whether the channel is neither closing nor closed. Any thread.
 */
bool ferrule_channel_is_open(ferrule_channel channel);

/**
 * Stops delivering messages, starting with the very next one. Pauses do not add up. Any thread.
 */
ferrule_status ferrule_channel_pause(ferrule_channel channel);

/**
 * Undoes ferrule_channel_pause(). Any thread.
 */
ferrule_status ferrule_channel_resume(ferrule_channel channel);

/**
 * Sends a user event through the pipeline, from the head. It must be an object, and the call takes its
 * own reference. Any thread.
 */
ferrule_status ferrule_channel_fire(ferrule_channel channel, ferrule_payload event);

/**
 * Sends an error with a copy of `message` through the pipeline, from the head. If no handler takes it,
 * the channel closes. Any thread.
 */
ferrule_status ferrule_channel_raise(ferrule_channel channel, ferrule_status status, const char *message);

/**
 * Sends all that was written and then FIN, and goes on reading. Any thread.
 */
ferrule_status ferrule_channel_half_close(ferrule_channel channel);

/**
 * Sends all that was written and then FIN, and closes once the peer has it. No more messages are
 * delivered. Does not wait: see ferrule_channel_closed(). Any thread.
 */
ferrule_status ferrule_channel_close(ferrule_channel channel);

/**
 * Like ferrule_channel_close(), with the reason FERRULE_CLOSE_USER and this code. Any thread.
 */
ferrule_status ferrule_channel_close_with(ferrule_channel channel, uint32_t user_code);

/**
 * Resets the connection without waiting for what is unsent. Any thread.
 */
ferrule_status ferrule_channel_abort(ferrule_channel channel);

/**
 * Like ferrule_channel_abort(), with the reason FERRULE_CLOSE_USER and this code. Any thread.
 */
ferrule_status ferrule_channel_abort_with(ferrule_channel channel, uint32_t user_code);

/**
 * A new promise of the close reason, kept after the last callback. Take it before closing, since the
 * channel's handle ends then. Any thread.
 */
ferrule_status ferrule_channel_closed(ferrule_channel channel, ferrule_promise *promise);

/**
 * Why the channel closed, during its last callbacks; before them, FERRULE_CLOSE_NONE. Any thread.
 */
ferrule_status ferrule_channel_close_reason(ferrule_channel channel, ferrule_close_reason *reason);

/**
 * Stores a reference of its own to `value` under a copy of `key`, in place of what was there. The channel
 * lets go of it after the closed event. Any thread.
 */
ferrule_status ferrule_channel_set_data(ferrule_channel channel, const char *key, ferrule_object value);

/**
 * A new handle to the object under `key`, or FERRULE_ERROR_NOT_FOUND. Any thread.
 */
ferrule_status ferrule_channel_get_data(ferrule_channel channel, const char *key, ferrule_object *value);

/**
 * Lets go of the object under `key`, or gives FERRULE_ERROR_NOT_FOUND. Any thread.
 */
ferrule_status ferrule_channel_remove_data(ferrule_channel channel, const char *key);

/**
 * Calls `visit` with each key, oldest first, before it returns; `user` is borrowed. Any thread.
 */
ferrule_status ferrule_channel_data_keys(ferrule_channel channel, ferrule_name_fn visit, void *user);

/**
 * Writes a copy of the bytes as one message, starting at the tail. It never waits, and nobody needs to
 * flush. It fails if the channel is closing or past its hard_limit. Any thread.
 */
ferrule_status ferrule_channel_write(ferrule_channel channel, const void *data, size_t len);

/**
 * Like ferrule_channel_write(), for any payload; the call takes its own copy or reference. `promise`,
 * unless NULL, gets a new promise that is kept when the kernel has the bytes. Any thread.
 */
ferrule_status ferrule_channel_write_payload(ferrule_channel channel,
                                             ferrule_payload payload,
                                             ferrule_promise *promise);

/**
 * Waits until the channel is writable, and then writes its own copy or reference. After
 * FERRULE_ERROR_TIMED_OUT nothing has been written. Any thread but a loop's.
 */
ferrule_status ferrule_channel_send(ferrule_channel channel, ferrule_payload payload, ferrule_millis timeout);

/**
 * Like ferrule_channel_send(), without the wait: `sent` gets false, and nothing is written, unless the
 * channel is writable. Any thread.
 */
ferrule_status ferrule_channel_try_send(ferrule_channel channel, ferrule_payload payload, bool *sent);

/**
 * Lets handlers write what they hold back, and sends without waiting for the end of the turn. Any thread.
 */
ferrule_status ferrule_channel_flush(ferrule_channel channel);

/**
 * False from when the backlog passes high_water_mark until it falls to low_water_mark, and once the
 * channel takes no more writes. Any thread.
 */
bool ferrule_channel_is_writable(ferrule_channel channel);

/**
 * A new promise that is kept when the channel is writable, and fails if it never will be. Any thread.
 */
ferrule_status ferrule_channel_writable(ferrule_channel channel, ferrule_promise *promise);

/**
 * How many bytes wait for the kernel. Any thread.
 */
ferrule_status ferrule_channel_backlog(ferrule_channel channel, size_t *backlog);

/**
 * The kind's name, such as "peer_closed", or "unknown". The string is static. Any thread.
 */
const char *ferrule_close_kind_name(ferrule_close_kind kind);

/**
 * Takes a new hold. Write the reply, and then release it. Any thread.
 */
ferrule_status ferrule_channel_hold(ferrule_channel channel, ferrule_hold *hold);

/**
 * Takes a new hold that a drain waits for. If it has to be cut, the report names it by a copy of `label`.
 * Any thread.
 */
ferrule_status ferrule_channel_hold_for(ferrule_channel channel, const char *label, ferrule_hold *hold);

/**
 * Like ferrule_channel_hold_for(), for work that needs more from this peer, such as the rest of an upload.
 * While it lives a draining channel goes on delivering messages. Any thread.
 */
ferrule_status ferrule_channel_hold_for_input(ferrule_channel channel,
                                              const char *label,
                                              ferrule_hold *hold);

/**
 * Ends the hold and its handle. Any thread.
 */
ferrule_status ferrule_hold_release(ferrule_hold hold);

/**
 * Writes every message that reaches one channel's tail to the other. Each is paused while the other is
 * unwritable, and the end of one's input half-closes the other. When one closes cleanly so does the other;
 * any other end, such as a reset or a failed connect, aborts it.
 *
 * They may be on different loops. Join a connect's channel in its set-up, before it can read or fail.
 * The call fails, and changes nothing, if either is closing or is joined already. Any thread.
 */
ferrule_status ferrule_channel_join(ferrule_channel channel, ferrule_channel other);

/**
 * Stops delivering messages, starting with the very next one, and gives a new guard. Reading goes on once
 * every guard has been released and any ferrule_channel_pause() has been resumed. Any thread.
 */
ferrule_status ferrule_channel_pause_guard(ferrule_channel channel, ferrule_pause_guard *pause);

/**
 * Ends the pause and its handle. Any thread.
 */
ferrule_status ferrule_pause_guard_release(ferrule_pause_guard pause);

/**
 * Adds a handler at the tail. The table is copied. `state` goes to each callback, and last to the table's
 * `destroy`. Any thread.
 */
ferrule_status ferrule_pipeline_add(ferrule_pipeline pipeline, const ferrule_handler *handler, void *state);

/**
 * Like ferrule_pipeline_add(), at any place and under any name. Any thread.
 */
ferrule_status ferrule_pipeline_insert(ferrule_pipeline pipeline,
                                       const ferrule_place *place,
                                       const ferrule_handler *handler,
                                       void *state);

/**
 * Like ferrule_pipeline_add(), in the named handler's place and under the same name. Any thread.
 */
ferrule_status ferrule_pipeline_replace(ferrule_pipeline pipeline,
                                        const char *name,
                                        const ferrule_handler *handler,
                                        void *state);

/**
 * Removes the named handler, whose state is destroyed on the loop. A decoder's undecoded bytes go on to
 * the next handler. Any thread.
 */
ferrule_status ferrule_pipeline_remove(ferrule_pipeline pipeline, const char *name);

/**
 * Calls `visit` with each handler's name, from head to tail, before it returns; `user` is borrowed.
 * Any thread.
 */
ferrule_status ferrule_pipeline_names(ferrule_pipeline pipeline, ferrule_name_fn visit, void *user);

/**
 * Copies a line that shows the handlers' order into `text`. If it is cut short, the status is
 * FERRULE_ERROR_CAPACITY. `needed`, unless NULL, gets the size that holds it and its NUL. Any thread.
 */
ferrule_status ferrule_pipeline_dump(ferrule_pipeline pipeline, char *text, size_t capacity, size_t *needed);

/**
 * Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
 */
ferrule_status ferrule_length_field_defaults(ferrule_length_field_options *options, size_t size);

/**
 * Adds "length_field", a codec for frames with a length field. NULL means last for `place`, and the
 * defaults for `options`. Everything is copied. Any thread.
 */
ferrule_status ferrule_pipeline_add_length_field(ferrule_pipeline pipeline,
                                                 const ferrule_place *place,
                                                 const ferrule_length_field_options *options);

/**
 * Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
 */
ferrule_status ferrule_lines_defaults(ferrule_lines_options *options, size_t size);

/**
 * Adds "lines", a codec for lines that end in LF or CRLF. NULL means last for `place`, and the defaults
 * for `options`. Everything is copied. Any thread.
 */
ferrule_status ferrule_pipeline_add_lines(ferrule_pipeline pipeline,
                                          const ferrule_place *place,
                                          const ferrule_lines_options *options);

/**
 * Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
 */
ferrule_status ferrule_delimiter_defaults(ferrule_delimiter_options *options, size_t size);

/**
 * Adds "delimiter", a codec for frames that end in one of `count` delimiters; writing adds the first. NULL
 * means last for `place`, and the defaults for `options`. Everything is copied. Any thread.
 */
ferrule_status ferrule_pipeline_add_delimiter(ferrule_pipeline pipeline,
                                              const ferrule_place *place,
                                              const ferrule_bytes *delimiters,
                                              size_t count,
                                              const ferrule_delimiter_options *options);

/**
 * Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
 */
ferrule_status ferrule_fixed_length_defaults(ferrule_fixed_length_options *options, size_t size);

/**
 * Adds "fixed_length", a codec for frames of `length` bytes. NULL means last for `place`, and the defaults
 * for `options`. Everything is copied. Any thread.
 */
ferrule_status ferrule_pipeline_add_fixed_length(ferrule_pipeline pipeline,
                                                 const ferrule_place *place,
                                                 size_t length,
                                                 const ferrule_fixed_length_options *options);

/**
 * Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
 */
ferrule_status ferrule_text_defaults(ferrule_text_options *options, size_t size);

/**
 * Adds "text", a codec for UTF-8 text, which belongs after one that finds the frames. NULL means last for
 * `place`, and the defaults for `options`. Everything is copied. Any thread.
 */
ferrule_status ferrule_pipeline_add_text(ferrule_pipeline pipeline,
                                         const ferrule_place *place,
                                         const ferrule_text_options *options);

/**
 * Writes the bytes as one message, starting with the handler before this one. They are copied or sent
 * before the call returns, and nobody needs to flush. It fails if the channel is closing or past its
 * hard_limit, which a handler need not check; an encoder's failure goes to on_error. Only in the callback.
 */
ferrule_status ferrule_ctx_write(ferrule_ctx *ctx, const void *data, size_t len);

/**
 * Like ferrule_ctx_write(), for a borrowed message of any kind. Only in the callback.
 */
ferrule_status ferrule_ctx_write_message(ferrule_ctx *ctx, const ferrule_message *message);

/**
 * Like ferrule_ctx_write(), for any payload; the call takes its own copy or reference. `promise`, unless
 * NULL, gets a new promise that is kept when the kernel has the bytes. Only in the callback.
 */
ferrule_status ferrule_ctx_write_payload(ferrule_ctx *ctx, ferrule_payload payload, ferrule_promise *promise);

/**
 * Writes a borrowed payload at once, ahead of writes that other threads have queued: for a layer whose
 * output must keep the order in which it was made. In on_write, a write does the same. Only in the callback.
 */
ferrule_status ferrule_ctx_emit(ferrule_ctx *ctx, ferrule_payload payload);

/**
 * Emits a header, `body` and a trailer as one message, without joining them first: an encoder's fastest
 * way. With a file as the body they are three. All are borrowed; give "" and 0 for one that is absent.
 * Only in the callback.
 */
ferrule_status ferrule_ctx_emit_framed(ferrule_ctx *ctx,
                                       const void *header,
                                       size_t header_len,
                                       const ferrule_message *body,
                                       const void *trailer,
                                       size_t trailer_len);

/**
 * Hands bytes to the next handler, once this callback has returned. A part of the callback's own input
 * goes on without a copy, and anything else is copied. Only in the callback.
 */
ferrule_status ferrule_ctx_pass(ferrule_ctx *ctx, const void *data, size_t len);

/**
 * Like ferrule_ctx_pass(), for a borrowed message of any kind. Only in the callback.
 */
ferrule_status ferrule_ctx_pass_message(ferrule_ctx *ctx, const ferrule_message *message);

/**
 * Like ferrule_ctx_pass(), for any payload; the call takes its own copy or reference. Only in the callback.
 */
ferrule_status ferrule_ctx_pass_payload(ferrule_ctx *ctx, ferrule_payload payload);

/**
 * Hands a user event to the next handler, in order with the messages passed on. It must be an object, and
 * the call takes its own reference. Only in the callback.
 */
ferrule_status ferrule_ctx_fire(ferrule_ctx *ctx, ferrule_payload event);

/**
 * Tells the handlers after this one of an error that the channel survives, such as a skipped frame. If
 * none takes it, it is logged. `message` is copied. Only in the callback.
 */
ferrule_status ferrule_ctx_report(ferrule_ctx *ctx, ferrule_status status, const char *message);

/**
 * Makes this callback fail when it returns, even if the arguments are wrong; the first failure counts.
 * Nothing that it passed on is delivered, and the error goes to on_error, starting with this handler's.
 * `status` is one of FERRULE_ERROR_*, and `message` is copied. Only in the callback.
 */
ferrule_status ferrule_ctx_fail(ferrule_ctx *ctx, ferrule_status status, const char *message);

/**
 * Like ferrule_ctx_fail(), with a borrowed error: ferrule_last_error(), or the one that on_error was given,
 * which then goes to the next handler. Only in the callback.
 */
ferrule_status ferrule_ctx_pass_error(ferrule_ctx *ctx, const ferrule_error *error);

/**
 * For a decoder: how many bytes at the start of the input it has seen before and left, so that a search can
 * go on from there. Only in the callback.
 */
size_t ferrule_ctx_seen(const ferrule_ctx *ctx);

/**
 * For a decoder that returns 0: do not call it again until the input has `total` bytes.
 * Only in the callback.
 */
ferrule_status ferrule_ctx_need(ferrule_ctx *ctx, size_t total);

/**
 * For a decoder: whether no more bytes follow. What it leaves now is reported as a truncated frame.
 * Only in the callback.
 */
bool ferrule_ctx_is_last_input(const ferrule_ctx *ctx);

/**
 * Like ferrule_channel_is_writable(), without the look-up. Only in the callback.
 */
bool ferrule_ctx_is_writable(const ferrule_ctx *ctx);

/**
 * Like ferrule_channel_close(), and does nothing if the channel has closed. Only in the callback.
 */
ferrule_status ferrule_ctx_close(ferrule_ctx *ctx);

/**
 * Like ferrule_ctx_close(), with the reason FERRULE_CLOSE_USER and this code. Only in the callback.
 */
ferrule_status ferrule_ctx_close_with(ferrule_ctx *ctx, uint32_t user_code);

/**
 * In on_closing: why the channel is closing; FERRULE_CLOSE_NONE for a half-close or NULL.
 * Only in the callback.
 */
ferrule_close_reason ferrule_ctx_closing_reason(const ferrule_ctx *ctx);

/**
 * For a protocol in which the peer says that it has finished: once what has been passed on is delivered, all
 * goes on as after the peer's FIN. The handler should discard whatever else it gets. Only in the callback.
 */
ferrule_status ferrule_ctx_end_input(ferrule_ctx *ctx);

/**
 * The handler's channel, which can be kept; its id is 0 for NULL. Only in the callback.
 */
ferrule_channel ferrule_ctx_channel(const ferrule_ctx *ctx);

/**
 * The handler's pipeline, which can be kept. Only in the callback.
 */
ferrule_pipeline ferrule_ctx_pipeline(const ferrule_ctx *ctx);

/**
 * Copies the handler's name into `text`, as ferrule_pipeline_dump() does its line; FERRULE_ERROR_NOT_FOUND
 * once it has been removed. Only in the callback.
 */
ferrule_status ferrule_ctx_name(ferrule_ctx *ctx, char *text, size_t capacity, size_t *needed);

/**
 * A new handle to this place in the pipeline. Only in the callback.
 */
ferrule_status ferrule_ctx_retain(const ferrule_ctx *ctx, ferrule_kept_ctx *kept);

/**
 * Ends the handle. Any thread.
 */
ferrule_status ferrule_kept_ctx_release(ferrule_kept_ctx kept);

/**
 * The handler's channel. Any thread.
 */
ferrule_status ferrule_kept_ctx_channel(ferrule_kept_ctx kept, ferrule_channel *channel);

/**
 * Like ferrule_channel_write_payload(), starting with the handler before this one. Any thread.
 */
ferrule_status ferrule_kept_ctx_write(ferrule_kept_ctx kept,
                                      ferrule_payload payload,
                                      ferrule_promise *promise);

/**
 * Like ferrule_channel_send(), starting with the handler before this one. Any thread but a loop's.
 */
ferrule_status ferrule_kept_ctx_send(ferrule_kept_ctx kept, ferrule_payload payload, ferrule_millis timeout);

/**
 * Like ferrule_channel_try_send(), starting with the handler before this one. Any thread.
 */
ferrule_status ferrule_kept_ctx_try_send(ferrule_kept_ctx kept, ferrule_payload payload, bool *sent);

/**
 * Hands the call's own copy or reference of a message to the next handler. Any thread.
 */
ferrule_status ferrule_kept_ctx_pass(ferrule_kept_ctx kept, ferrule_payload payload);

/**
 * Like ferrule_ctx_fire(). Any thread.
 */
ferrule_status ferrule_kept_ctx_fire(ferrule_kept_ctx kept, ferrule_payload event);

/**
 * Like ferrule_ctx_report(). Any thread.
 */
ferrule_status ferrule_kept_ctx_report(ferrule_kept_ctx kept, ferrule_status status, const char *message);

/**
 * Treats an error with a copy of `message` as if one of this handler's callbacks had failed with it.
 * Any thread.
 */
ferrule_status ferrule_kept_ctx_raise(ferrule_kept_ctx kept, ferrule_status status, const char *message);

/**
 * The message's bytes, borrowed for as long as it is; empty for an object or NULL. Only in the callback.
 */
ferrule_bytes ferrule_message_bytes(const ferrule_message *message);

/**
 * What the message holds; FERRULE_KIND_NONE for NULL. Only in the callback.
 */
ferrule_kind ferrule_message_kind(const ferrule_message *message);

/**
 * The value of the message's object if that has this type name, and otherwise NULL. It is borrowed for as
 * long as the message. Only in the callback.
 */
void *ferrule_message_value(const ferrule_message *message, const char *type_name);

/**
 * The type name of the message's object, borrowed for as long as the message; NULL unless it is an object
 * from ferrule_object_new(). Only in the callback.
 */
const char *ferrule_message_type_name(const ferrule_message *message);

/**
 * A new buffer with the message's bytes: shared where they are large, and otherwise copied. It fails for
 * an object. Only in the callback.
 */
ferrule_status ferrule_message_retain(const ferrule_message *message, ferrule_buffer *buffer);

/**
 * A new handle to the message's object. It fails for bytes. Only in the callback.
 */
ferrule_status ferrule_message_retain_object(const ferrule_message *message, ferrule_object *object);

/**
 * A new object. `type_name` is copied; readers ask for it, and errors show it. `value` is destroyed when
 * the last reference has gone. Any thread.
 */
ferrule_status ferrule_object_new(const char *type_name,
                                  void *value,
                                  ferrule_destructor destroy,
                                  ferrule_object *object);

/**
 * The object's value, borrowed until the handle is released. It fails for another type name. Any thread.
 */
ferrule_status ferrule_object_value(ferrule_object object, const char *type_name, void **value);

/**
 * A new handle to the same object. Any thread.
 */
ferrule_status ferrule_object_retain(ferrule_object object, ferrule_object *retained);

/**
 * Ends the handle. Any thread.
 */
ferrule_status ferrule_object_release(ferrule_object object);

/**
 * Borrows bytes as a payload. Any thread.
 */
ferrule_payload ferrule_payload_bytes(const void *data, size_t len);

/**
 * Borrows `len` bytes of UTF-8 as a payload of the kind FERRULE_KIND_TEXT. Any thread.
 */
ferrule_payload ferrule_payload_text(const void *text, size_t len);

/**
 * Borrows a message or a user event as a payload. Only in the callback.
 */
ferrule_payload ferrule_payload_message(const ferrule_message *message);

/**
 * Borrows a buffer's readable bytes as a payload. Using it leaves the indexes alone, and shares large
 * contents instead of copying them. Any thread.
 */
ferrule_payload ferrule_payload_buffer(ferrule_buffer buffer);

/**
 * Borrows an object as a payload. Any thread.
 */
ferrule_payload ferrule_payload_object(ferrule_object object);

/**
 * Marks a payload: an outbox that is full may drop it. Without an outbox, no mark has any effect. Any thread.
 */
ferrule_payload ferrule_payload_droppable(ferrule_payload payload);

/**
 * Marks a payload: in an outbox it replaces the waiting message with the same key. It borrows `key`.
 * Any thread.
 */
ferrule_payload ferrule_payload_latest(const char *key, ferrule_payload payload);

/**
 * Marks a payload: in an outbox it goes ahead of the waiting messages that are not urgent. Any thread.
 */
ferrule_payload ferrule_payload_urgent(ferrule_payload payload);

/**
 * FERRULE_PENDING, FERRULE_OK or the promise's error, without waiting. `outcome` may be NULL. Any thread.
 */
ferrule_status ferrule_promise_result(ferrule_promise promise, ferrule_outcome *outcome);

/**
 * Waits for the promise, and gives FERRULE_OK or its error. When `timeout` passes first, it gives
 * FERRULE_ERROR_TIMED_OUT and the promise stays pending. `outcome` may be NULL. Any thread but a loop's.
 */
ferrule_status ferrule_promise_wait(ferrule_promise promise,
                                    ferrule_millis timeout,
                                    ferrule_outcome *outcome);

/**
 * Calls `callback` once, even if the handle is released first, and then destroys `user`. For a channel's
 * promise it runs on the channel's loop; for a user's, on the thread that completes it, or at once.
 * Any thread.
 */
ferrule_status ferrule_promise_on_done(ferrule_promise promise,
                                       ferrule_done_fn callback,
                                       void *user,
                                       ferrule_destructor destroy);

/**
 * Fails a connect's or a user's promise as cancelled, and gives up the connect. A request fails as not sent
 * or with an unknown outcome. `cancelled`, unless NULL, becomes false if it is too late or the promise is of
 * another kind. Any thread.
 */
ferrule_status ferrule_promise_cancel(ferrule_promise promise, bool *cancelled);

/**
 * A new handle to the same promise. Any thread.
 */
ferrule_status ferrule_promise_retain(ferrule_promise promise, ferrule_promise *retained);

/**
 * Ends the handle. Any thread.
 */
ferrule_status ferrule_promise_release(ferrule_promise promise);

/**
 * A new promise for the user to complete, and a new completer for it. Any thread.
 */
ferrule_status ferrule_promise_new(ferrule_promise *promise, ferrule_completer *completer);

/**
 * Keeps the promise, with a reference of its own to `value` unless that is NULL. `completed`, unless NULL,
 * becomes false if it had ended already. Any thread.
 */
ferrule_status ferrule_completer_succeed(ferrule_completer completer,
                                         const ferrule_object *value,
                                         bool *completed);

/**
 * Fails the promise with one of FERRULE_ERROR_* and a copy of `message`. `completed`, unless NULL, becomes
 * false if it had ended already. Any thread.
 */
ferrule_status ferrule_completer_fail(ferrule_completer completer,
                                      ferrule_status status,
                                      const char *message,
                                      bool *completed);

/**
 * Ends the handle. A promise that is still pending fails as cancelled. Any thread.
 */
ferrule_status ferrule_completer_release(ferrule_completer completer);

/**
 * A new handle to the whole file, at the size that it has now. `path` need not be UTF-8. Any thread.
 */
ferrule_status ferrule_file_open(const char *path, ferrule_file *file);

/**
 * A new handle to `len` bytes from `offset` on; FERRULE_ERROR_OUT_OF_BOUNDS if the file is shorter. It takes
 * a copy of `descriptor`, and neither uses nor moves its position. Any thread.
 */
ferrule_status ferrule_file_from_descriptor(int descriptor,
                                            uint64_t offset,
                                            uint64_t len,
                                            ferrule_file *file);

/**
 * A new handle to the file that a message is, in the on_write of a handler with FERRULE_HANDLER_WANTS_FILES;
 * FERRULE_ERROR_NOT_FOUND for any other message. Only in the callback.
 */
ferrule_status ferrule_message_file(const ferrule_message *message, ferrule_file *file);

/**
 * A new handle to `len` bytes of this range, from `offset` on. Any thread.
 */
ferrule_status ferrule_file_part(ferrule_file file, uint64_t offset, uint64_t len, ferrule_file *part);

/**
 * The number of bytes in the range. Any thread.
 */
ferrule_status ferrule_file_length(ferrule_file file, uint64_t *len);

/**
 * Ends the handle. The file stays open until every write of it has ended. Any thread.
 */
ferrule_status ferrule_file_release(ferrule_file file);

/**
 * Borrows a file as a payload. Any thread.
 */
ferrule_payload ferrule_payload_file(ferrule_file file);

/**
 * A new, empty group that no name leads to. Any thread.
 */
ferrule_status ferrule_group_new(ferrule_group *group);

/**
 * A new handle to the engine's group of this name, which exists for as long as it has a member or a handle.
 * Any thread.
 */
ferrule_status ferrule_engine_group(ferrule_engine engine, const char *name, ferrule_group *group);

/**
 * Like ferrule_engine_group(), in the channel's engine. The channel does not join it. Any thread.
 */
ferrule_status ferrule_channel_group(ferrule_channel channel, const char *name, ferrule_group *group);

/**
 * Calls `visit` with the name of each group that the channel is in, before it returns. Any thread.
 */
ferrule_status ferrule_channel_group_names(ferrule_channel channel, ferrule_name_fn visit, void *user);

/**
 * Ends the handle. The members stay in the group. Any thread.
 */
ferrule_status ferrule_group_release(ferrule_group group);

/**
 * Copies the group's name, which may be empty, into `text`, as ferrule_pipeline_dump() does its line.
 * Any thread.
 */
ferrule_status ferrule_group_name(ferrule_group group, char *text, size_t capacity, size_t *needed);

/**
 * Adds a channel, which gets what is broadcast from now on, or once it is connected. `added`, unless NULL,
 * gets false if it was a member already. Any thread.
 */
ferrule_status ferrule_group_add(ferrule_group group, ferrule_channel channel, bool *added);

/**
 * Takes a channel out; it still gets what was broadcast before. `removed`, unless NULL, gets whether it was
 * a member. Any thread.
 */
ferrule_status ferrule_group_remove(ferrule_group group, ferrule_channel channel, bool *removed);

/**
 * Whether the channel is a member; false for a stale handle. Any thread.
 */
bool ferrule_group_contains(ferrule_group group, ferrule_channel channel);

/**
 * The number of members. Any thread.
 */
ferrule_status ferrule_group_count(ferrule_group group, size_t *count);

/**
 * Calls `visit` with each channel that is a member now, before it returns; `visit` may change the group.
 * Any thread.
 */
ferrule_status ferrule_group_channels(ferrule_group group, ferrule_channel_fn visit, void *user);

/**
 * Writes a payload to every member, from the tail of each pipeline; the call takes one copy or reference for
 * them all. It never waits. While 1 MiB waits for the loops, a channel whose callback broadcasts stops
 * reading; at 64 MiB the call gives FERRULE_ERROR_OVERLOADED, and nobody gets the message. Any thread.
 */
ferrule_status ferrule_group_broadcast(ferrule_group group, ferrule_payload payload);

/**
 * Like ferrule_group_broadcast(), leaving out one channel, which may have closed. Any thread.
 */
ferrule_status ferrule_group_broadcast_except(ferrule_group group,
                                              ferrule_payload payload,
                                              ferrule_channel except);

/**
 * Like ferrule_group_broadcast(), to this node's members only, even if the group spans nodes. Any thread.
 */
ferrule_status ferrule_group_broadcast_locally(ferrule_group group, ferrule_payload payload);

/**
 * Waits until the loops have caught up and some member is writable, and then broadcasts. After
 * FERRULE_ERROR_TIMED_OUT nothing has been written. Any thread but a loop's.
 */
ferrule_status ferrule_group_send(ferrule_group group, ferrule_payload payload, ferrule_millis timeout);

/**
 * Like ferrule_group_send(), without the wait: `sent` gets false, and nothing is written, if there is no
 * room. Any thread.
 */
ferrule_status ferrule_group_try_send(ferrule_group group, ferrule_payload payload, bool *sent);

/**
 * A new promise that is kept when ferrule_group_try_send() is worth another try. Any thread.
 */
ferrule_status ferrule_group_writable(ferrule_group group, ferrule_promise *promise);

/**
 * A new promise that is kept as soon as what other nodes broadcast reaches the members here. Add a member
 * first: it fails as FERRULE_ERROR_NOT_FOUND if the group has none, or loses its last. For a group that does
 * not span nodes it is kept at once. Any thread.
 */
ferrule_status ferrule_group_subscribed(ferrule_group group, ferrule_promise *promise);

/**
 * Closes every member, after what has been broadcast. Any thread.
 */
ferrule_status ferrule_group_close_members(ferrule_group group);

/**
 * A new, empty registry. Any thread.
 */
ferrule_status ferrule_registry_new(ferrule_registry *registry);

/**
 * Ends the handle. The channels stay open. Any thread.
 */
ferrule_status ferrule_registry_release(ferrule_registry registry);

/**
 * Gives the key to `channel`, and closes another that had it with FERRULE_CLOSE_REPLACED. `old`, unless NULL,
 * gets that channel, or the id 0. A channel that is closing is refused, and displaces nobody. Any thread.
 */
ferrule_status ferrule_registry_register(ferrule_registry registry,
                                         const void *key,
                                         size_t key_len,
                                         ferrule_channel channel,
                                         ferrule_channel *old);

/**
 * Like ferrule_registry_register(), but leaves the old channel open, to be told why it has to go. Any thread.
 */
ferrule_status ferrule_registry_swap(ferrule_registry registry,
                                     const void *key,
                                     size_t key_len,
                                     ferrule_channel channel,
                                     ferrule_channel *old);

/**
 * The channel that has the key, or FERRULE_ERROR_NOT_FOUND. Any thread.
 */
ferrule_status ferrule_registry_get(ferrule_registry registry,
                                    const void *key,
                                    size_t key_len,
                                    ferrule_channel *channel);

/**
 * Frees the key. `old`, unless NULL, gets the channel that had it, which stays open, or the id 0. Any thread.
 */
ferrule_status ferrule_registry_remove(ferrule_registry registry,
                                       const void *key,
                                       size_t key_len,
                                       ferrule_channel *old);

/**
 * The number of keys. Any thread.
 */
ferrule_status ferrule_registry_count(ferrule_registry registry, size_t *count);

/**
 * Calls `visit` with each key that is taken now, before it returns; `visit` may change the registry.
 * Any thread.
 */
ferrule_status ferrule_registry_entries(ferrule_registry registry, ferrule_entry_fn visit, void *user);

/**
 * How long the channel has been quiet. This asks the kernel, so it belongs in a timer. Only in the callback.
 */
ferrule_status ferrule_ctx_idle_times(ferrule_ctx *ctx, ferrule_idle_times *times);

/**
 * Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
 */
ferrule_status ferrule_idle_defaults(ferrule_idle_options *options, size_t size);

/**
 * Adds "idle", which fires a user event whenever the channel has been quiet for another of the given times;
 * see ferrule_message_idle_event(). NULL means last for `place`. Everything is copied. Any thread.
 */
ferrule_status ferrule_pipeline_add_idle(ferrule_pipeline pipeline,
                                         const ferrule_place *place,
                                         const ferrule_idle_options *options);

/**
 * Whether a user event is the idle handler's; if so it fills `idle`, unless that is NULL. Only in the callback.
 */
bool ferrule_message_idle_event(const ferrule_message *event,
                                ferrule_idle_event *idle);

/**
 * Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
 */
ferrule_status ferrule_heartbeat_defaults(ferrule_heartbeat_options *options, size_t size);

/**
 * Adds "heartbeat", which sends `ping` while the channel is quiet and answers the peer's with `pong`. They are
 * whole messages, may be the same, and are not passed on; it belongs after the codec that finds the frames.
 * NULL means last for `place`, and the defaults for `options`. Everything is copied. Any thread.
 */
ferrule_status ferrule_pipeline_add_heartbeat(ferrule_pipeline pipeline,
                                              const ferrule_place *place,
                                              ferrule_payload ping,
                                              ferrule_payload pong,
                                              const ferrule_heartbeat_options *options);

/**
 * Starts an exchange with the peer, such as a login, that the later handlers wait for. Until it ends, or the
 * handler is removed, they hear no open event, a connect's promise is not kept, and their writes wait; this
 * handler writes with ferrule_ctx_emit(). The channel closes after `timeout`, or if the peer ends its side,
 * with an error that names `what`, which is copied. A second call sets a new deadline. Only in the callback.
 */
ferrule_status ferrule_ctx_begin_handshake(ferrule_ctx *ctx, const char *what, ferrule_millis timeout);

/**
 * Ends this handler's handshake. What it passes on from here comes after the open event, and what it has
 * emitted goes ahead of the writes that have waited. Only in the callback.
 */
ferrule_status ferrule_ctx_end_handshake(const ferrule_ctx *ctx);

/**
 * Like ferrule_ctx_end_handshake(). Any thread.
 */
ferrule_status ferrule_kept_ctx_end_handshake(ferrule_kept_ctx kept);

/**
 * Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
 */
ferrule_status ferrule_outbox_defaults(ferrule_outbox_options *options, size_t size);

/**
 * Adds "outbox", which queues writes while the peer is behind. It belongs after the encoders. Payloads
 * marked with ferrule_payload_droppable(), _latest() or _urgent() can be dropped, be replaced or go first;
 * if others overflow it, the channel closes as a slow consumer. NULL means last for `place`, and the
 * defaults for `options`. Any thread.
 */
ferrule_status ferrule_pipeline_add_outbox(ferrule_pipeline pipeline,
                                           const ferrule_place *place,
                                           const ferrule_outbox_options *options);

/**
 * Fills `stats`, whose sizeof is `size`. All are zero until a message has had to wait. Any thread.
 */
ferrule_status ferrule_channel_outbox_stats(ferrule_channel channel,
                                            ferrule_outbox_stats *stats,
                                            size_t size);

/**
 * Whether a user event is an outbox's report that it has dropped or replaced messages;
 * ferrule_channel_outbox_stats() says how many. Only in the callback.
 */
bool ferrule_message_is_outbox_report(const ferrule_message *event);

/**
 * Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
 */
ferrule_status ferrule_batching_defaults(ferrule_batching_options *options, size_t size);

/**
 * Adds "batching", which holds small writes back for a short time so that they leave in one send. A flush,
 * a close, an edit and a write with a promise send the batch at once. NULL means last for `place`, and the
 * defaults for `options`. Any thread.
 */
ferrule_status ferrule_pipeline_add_batching(ferrule_pipeline pipeline,
                                             const ferrule_place *place,
                                             const ferrule_batching_options *options);

/**
 * In on_write: keeps a copy of or a reference to `message` under a new handle, and takes over the promise of
 * the write that it belongs to. Only in the callback.
 */
ferrule_status ferrule_ctx_postpone(ferrule_ctx *ctx,
                                    const ferrule_message *message,
                                    ferrule_postponed *write);

/**
 * Emits a write that this handler has postponed, once. The handle still needs its release.
 * Only in the callback.
 */
ferrule_status ferrule_ctx_resume_write(ferrule_ctx *ctx, ferrule_postponed write);

/**
 * Gives the write up, and fails its promise with one of FERRULE_ERROR_* and a copy of `message`. `failed`,
 * unless NULL, becomes false if it had ended already. The handle still needs its release. Any thread.
 */
ferrule_status ferrule_postponed_fail(ferrule_postponed write,
                                      ferrule_status status,
                                      const char *message,
                                      bool *failed);

/**
 * Ends the handle. A write that still waits fails as FERRULE_ERROR_NOT_SENT. Any thread.
 */
ferrule_status ferrule_postponed_release(ferrule_postponed write);

/**
 * Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
 */
ferrule_status ferrule_quota_defaults(ferrule_quota_options *options, size_t size);

/**
 * A new quota that no name leads to. NULL options mean no limits. Any thread.
 */
ferrule_status ferrule_quota_new(const ferrule_quota_options *options, ferrule_quota *quota);

/**
 * Defines the quota with this name, or replaces its limits. `quota`, unless NULL, gets a new handle to it.
 * Any thread.
 */
ferrule_status ferrule_engine_set_quota(ferrule_engine engine,
                                        const char *name,
                                        const ferrule_quota_options *options,
                                        ferrule_quota *quota);

/**
 * A new handle to the quota with this name, or FERRULE_ERROR_NOT_FOUND. Any thread.
 */
ferrule_status ferrule_engine_quota(ferrule_engine engine, const char *name, ferrule_quota *quota);

/**
 * Forgets a name. The quota goes on binding the channels that are in it. `removed`, unless NULL, gets
 * whether the name was known. Any thread.
 */
ferrule_status ferrule_engine_remove_quota(ferrule_engine engine, const char *name, bool *removed);

/**
 * Calls `visit` with the name of each of the engine's quotas, in order, before it returns. Any thread.
 */
ferrule_status ferrule_engine_quota_names(ferrule_engine engine, ferrule_name_fn visit, void *user);

/**
 * Changes the memory_budget, which is the engine's own quota of bytes. Any thread.
 */
ferrule_status ferrule_engine_set_memory_budget(ferrule_engine engine, uint64_t bytes);

/**
 * ferrule_quota_add() on the quota with this name in the channel's engine. An unknown name gives
 * FERRULE_ERROR_NOT_FOUND. Any thread.
 */
ferrule_status ferrule_channel_join_quota(ferrule_channel channel, const char *name);

/**
 * Sets or replaces the limits of this channel alone, which apply beside those of its quotas. Any thread.
 */
ferrule_status ferrule_channel_set_limits(ferrule_channel channel, const ferrule_quota_options *options);

/**
 * Calls `visit` with the name of each quota that the channel is in, before it returns. That of its own
 * limits is empty. Any thread.
 */
ferrule_status ferrule_channel_quota_names(ferrule_channel channel, ferrule_name_fn visit, void *user);

/**
 * Ends the handle. The members stay in the quota. Any thread.
 */
ferrule_status ferrule_quota_release(ferrule_quota quota);

/**
 * Copies the quota's name, which may be empty, like ferrule_group_name(). Any thread.
 */
ferrule_status ferrule_quota_name(ferrule_quota quota, char *text, size_t capacity, size_t *needed);

/**
 * Fills `options` with the limits in force. Any thread.
 */
ferrule_status ferrule_quota_get_options(ferrule_quota quota, ferrule_quota_options *options, size_t size);

/**
 * Replaces the limits, at once and for every channel. Any thread.
 */
ferrule_status ferrule_quota_set_options(ferrule_quota quota, const ferrule_quota_options *options);

/**
 * Holds the channel to these limits, from its next message or write on. It gives FERRULE_ERROR_OVERLOADED if
 * the quota has all its connections. Adding a member again changes nothing. Any thread.
 */
ferrule_status ferrule_quota_add(ferrule_quota quota, ferrule_channel channel);

/**
 * Frees the channel from these limits. `removed`, unless NULL, gets whether it was a member. Any thread.
 */
ferrule_status ferrule_quota_remove(ferrule_quota quota, ferrule_channel channel, bool *removed);

/**
 * Calls `visit` with each member, before it returns. Any thread.
 */
ferrule_status ferrule_quota_channels(ferrule_quota quota, ferrule_channel_fn visit, void *user);

/**
 * Fills `usage`, whose sizeof is `size`. Any thread.
 */
ferrule_status ferrule_quota_get_usage(ferrule_quota quota, ferrule_quota_usage *usage, size_t size);

/**
 * Calls `start` once, and then destroys `user`: within this call if the channel's quotas have room for one
 * more piece of work, and otherwise on the channel's loop, after those who asked before. Once that
 * loop has ended, it runs on the thread that makes room. Any thread.
 */
ferrule_status ferrule_channel_start_work(ferrule_channel channel,
                                          ferrule_work_permit_fn start,
                                          void *user,
                                          ferrule_destructor destroy);

/**
 * Ends the work and its handle. Any thread.
 */
ferrule_status ferrule_work_permit_release(ferrule_work_permit permit);

/**
 * Closes the channel in good order within `timeout`: takes no new messages, calls on_draining, waits for
 * labelled holds, and closes with FERRULE_CLOSE_DRAINED. `promise`, unless NULL, gets a new promise that is
 * kept once it has closed, with a ferrule_drain_report. Any thread.
 */
ferrule_status ferrule_channel_drain(ferrule_channel channel,
                                     ferrule_millis timeout,
                                     ferrule_promise *promise);

/**
 * Whether the channel, its listener or its engine has begun to drain it; false once it has closed. Any thread.
 */
bool ferrule_channel_is_draining(ferrule_channel channel);

/**
 * Stops accepting, and drains every channel that the listener has accepted. `promise`, unless NULL, gets a new
 * promise that is kept once they have all closed, with a ferrule_drain_report. Any thread.
 */
ferrule_status ferrule_listener_drain(ferrule_listener listener,
                                      ferrule_millis timeout,
                                      ferrule_promise *promise);

/**
 * Calls `visit` with each cut of the report, before it returns. Any thread.
 */
ferrule_status ferrule_drain_report_cuts(const ferrule_drain_report *report,
                                         ferrule_cut_fn visit,
                                         void *user);

/**
 * Calls `visit` with each thing that stopping has had to cut so far, before it returns. Any thread.
 */
ferrule_status ferrule_engine_stop_report(ferrule_engine engine, ferrule_cut_fn visit, void *user);

/**
 * What a health check should answer: false once the engine has been told to stop, while it is marked so, and
 * for a stale handle. Any thread.
 */
bool ferrule_engine_is_ready(ferrule_engine engine);

/**
 * Marks the engine as ready or not. It serves either way. Any thread.
 */
ferrule_status ferrule_engine_set_ready(ferrule_engine engine, bool ready);

/**
 * How far the engine has come. Any thread.
 */
ferrule_status ferrule_engine_phase(ferrule_engine engine, ferrule_phase *phase);

/**
 * A new snapshot. It looks at every channel, and waits for no loop. Any thread.
 */
ferrule_status ferrule_engine_snapshot(ferrule_engine engine, ferrule_snapshot *snapshot);

/**
 * Ends the handle. Any thread.
 */
ferrule_status ferrule_snapshot_release(ferrule_snapshot snapshot);

/**
 * The sum of the metric's series that have all `count` labels, which may be NULL if that is 0. A histogram
 * gives its count. An unknown metric gives FERRULE_ERROR_NOT_FOUND. Any thread.
 */
ferrule_status ferrule_snapshot_value(ferrule_snapshot snapshot,
                                      const char *name,
                                      const ferrule_label *labels,
                                      size_t count,
                                      double *value);

/**
 * Fills `totals`, whose sizeof is `size`. Any thread.
 */
ferrule_status ferrule_snapshot_totals(ferrule_snapshot snapshot, ferrule_totals *totals, size_t size);

/**
 * Copies the text that Prometheus scrapes, as ferrule_pipeline_dump() does its line. Any thread.
 */
ferrule_status ferrule_snapshot_to_prometheus(ferrule_snapshot snapshot,
                                              char *text,
                                              size_t capacity,
                                              size_t *needed);

/**
 * The same for JSON: an object with a member for each metric, which has its kind, help and series. Any thread.
 */
ferrule_status ferrule_snapshot_to_json(ferrule_snapshot snapshot,
                                        char *text,
                                        size_t capacity,
                                        size_t *needed);

/**
 * Serves /metrics, /metrics.json, /healthz and /channels from a thread of its own, with no login, until the
 * engine has stopped. A NULL host means 127.0.0.1. `listener`, unless NULL, gets a new handle that tells the
 * port, and whose closing ends the endpoint. Any thread.
 */
ferrule_status ferrule_engine_serve_admin(ferrule_engine engine,
                                          const char *host,
                                          uint16_t port,
                                          ferrule_listener *listener);

/**
 * Fills `info`, whose sizeof is `size`, without waiting for the channel's loop. Any thread.
 */
ferrule_status ferrule_channel_inspect(ferrule_channel channel, ferrule_channel_info *info, size_t size);

/**
 * Copies the channel's state as JSON, as ferrule_pipeline_dump() does its line: the same numbers, with times in
 * seconds, and its pipeline, addresses, pauses and holds. Its length may change between calls. Any thread.
 */
ferrule_status ferrule_channel_inspect_json(ferrule_channel channel,
                                            char *text,
                                            size_t capacity,
                                            size_t *needed);

/**
 * From now on, counts the inbound messages that each handler gets, for ferrule_channel_inspect_json(). Any thread.
 */
ferrule_status ferrule_channel_count_messages(ferrule_channel channel);

/**
 * Calls `visit` for the first `limit` channels in this order, before it returns. Any thread.
 */
ferrule_status ferrule_engine_inspect_channels(ferrule_engine engine,
                                               ferrule_channel_order order,
                                               size_t limit,
                                               ferrule_channel_info_fn visit,
                                               void *user);

/**
 * Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
 */
ferrule_status ferrule_requests_defaults(ferrule_requests_options *options, size_t size);

/**
 * Adds "requests", which lets the channel make requests, takes their replies and passes all else on. It goes
 * after the codecs. NULL means last for `place`, the defaults for `options`, and none for `callbacks`, which
 * are copied. `user` goes to each callback, and last to their `destroy`. Any thread.
 */
ferrule_status ferrule_pipeline_add_requests(ferrule_pipeline pipeline,
                                             const ferrule_place *place,
                                             const ferrule_requests_options *options,
                                             const ferrule_requests_callbacks *callbacks,
                                             void *user);

/**
 * Writes the call's own copy or reference of a request from the place of the channel's requests handler, or
 * lets it wait for room in the window. `promise` gets a new promise that ends within `timeout`: with the
 * reply as its outcome's `value`, as FERRULE_ERROR_NOT_SENT, or as FERRULE_ERROR_OUTCOME_UNKNOWN. Its
 * callbacks run on the channel's loop, or on a thread that cancels it.
 *
 * The call itself fails only if it is wrong: there is no such handler, or the id is missing or in use.
 * Any thread.
 */
ferrule_status ferrule_channel_request(ferrule_channel channel,
                                       ferrule_payload payload,
                                       ferrule_millis timeout,
                                       ferrule_promise *promise);

/**
 * Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
 */
ferrule_status ferrule_link_defaults(ferrule_link_options *options, size_t size);

/**
 * Starts a link to "host:port" or "unix:PATH" on the next loop. A name is looked up again for each attempt.
 * NULL for either options means the defaults. The callbacks are copied; `user` goes to each, and last to
 * their `destroy`. `link`, unless NULL, gets a new handle. Any thread.
 */
ferrule_status ferrule_engine_link(ferrule_engine engine,
                                   const char *address,
                                   const ferrule_link_options *options,
                                   const ferrule_connection_options *connection_options,
                                   const ferrule_link_callbacks *callbacks,
                                   void *user,
                                   ferrule_link *link);

/**
 * The state at this moment. Any thread.
 */
ferrule_status ferrule_link_get_state(ferrule_link link, ferrule_link_state *state);

/**
 * The current connection if the link is ready, and otherwise FERRULE_ERROR_NOT_SENT. Any thread.
 */
ferrule_status ferrule_link_channel(ferrule_link link, ferrule_channel *channel);

/**
 * A new promise of the connection, kept as soon as the link is ready. It fails if the link closes first.
 * Any thread.
 */
ferrule_status ferrule_link_ready(ferrule_link link, ferrule_promise *promise);

/**
 * Writes the call's own copy or reference to the current connection. Unless the link is ready it gives
 * FERRULE_ERROR_NOT_SENT, and keeps nothing for later. Any thread.
 */
ferrule_status ferrule_link_write(ferrule_link link, ferrule_payload payload);

/**
 * Like ferrule_channel_request(), on the current connection. Unless the link is ready, the promise fails as
 * FERRULE_ERROR_NOT_SENT. No request is repeated on a later connection. Any thread.
 */
ferrule_status ferrule_link_request(ferrule_link link,
                                    ferrule_payload payload,
                                    ferrule_millis timeout,
                                    ferrule_promise *promise);

/**
 * Ends the login on `channel`. With FERRULE_OK the link is ready at once, and `message` may be NULL. One of
 * FERRULE_ERROR_* closes that connection, with a copy of `message`. `in_time`, unless NULL, becomes false if
 * that login was over already. Any thread.
 */
ferrule_status ferrule_link_end_login(ferrule_link link,
                                      ferrule_channel channel,
                                      ferrule_status status,
                                      const char *message,
                                      bool *in_time);

/**
 * Stops connecting, and closes the connection as ferrule_channel_close() does. Closing again does nothing.
 * The handle still needs its release. Any thread.
 */
ferrule_status ferrule_link_close(ferrule_link link);

/**
 * A new promise that is kept after FERRULE_LINK_CLOSED and the callbacks' `destroy`. Any thread.
 */
ferrule_status ferrule_link_closed(ferrule_link link, ferrule_promise *promise);

/**
 * A new handle to the same link. Any thread.
 */
ferrule_status ferrule_link_retain(ferrule_link link, ferrule_link *retained);

/**
 * Ends the handle, and leaves the link running. Any thread.
 */
ferrule_status ferrule_link_release(ferrule_link link);

/**
 * Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
 */
ferrule_status ferrule_udp_defaults(ferrule_udp_options *options, size_t size);

/**
 * Binds a UDP socket to "host:port", for any peer. Its messages, in and out, are datagram objects: see
 * ferrule_ctx_reply() and ferrule_datagram_*(). An error that no handler takes is logged and closes nothing.
 *
 * The socket is bound when the call returns, so the channel has its local address. `options`, `setup`,
 * `user`, `channel` and `promise` are as for ferrule_engine_connect(). Any thread, but a loop's cannot bind
 * to a host name.
 */
ferrule_status ferrule_engine_bind_udp(ferrule_engine engine,
                                       const char *address,
                                       const ferrule_udp_options *options,
                                       ferrule_setup_fn setup,
                                       void *user,
                                       ferrule_channel *channel,
                                       ferrule_promise *promise);

/**
 * Like ferrule_engine_bind_udp(), for a channel that lives on this loop. Any thread.
 */
ferrule_status ferrule_loop_bind_udp(ferrule_loop event_loop,
                                     const char *address,
                                     const ferrule_udp_options *options,
                                     ferrule_setup_fn setup,
                                     void *user,
                                     ferrule_channel *channel,
                                     ferrule_promise *promise);

/**
 * Like ferrule_engine_connect(), for a UDP socket that talks to this one peer. Its messages are plain
 * bytes, one datagram each. Nothing is sent to connect, so it succeeds even if nobody listens. Any thread.
 */
ferrule_status ferrule_engine_connect_udp(ferrule_engine engine,
                                          const char *address,
                                          const ferrule_udp_options *options,
                                          ferrule_setup_fn setup,
                                          void *user,
                                          ferrule_channel *channel,
                                          ferrule_promise *promise);

/**
 * Like ferrule_engine_connect_udp(), for a channel that lives on this loop. Any thread.
 */
ferrule_status ferrule_loop_connect_udp(ferrule_loop event_loop,
                                        const char *address,
                                        const ferrule_udp_options *options,
                                        ferrule_setup_fn setup,
                                        void *user,
                                        ferrule_channel *channel,
                                        ferrule_promise *promise);

/**
 * Writes the bytes as a datagram to the sender of `datagram`, from the address that that came to. It is
 * otherwise like ferrule_ctx_write(), and fails if the message is no datagram. Only in the callback.
 */
ferrule_status ferrule_ctx_reply(ferrule_ctx *ctx,
                                 const ferrule_message *datagram,
                                 const void *data,
                                 size_t len);

/**
 * The bytes of a datagram, given as a message or an object. They are borrowed for as long as the message,
 * or until the object's release. Any thread.
 */
ferrule_status ferrule_datagram_bytes(ferrule_payload datagram, ferrule_bytes *bytes);

/**
 * The peer that a datagram came from or goes to. Any thread.
 */
ferrule_status ferrule_datagram_address(ferrule_payload datagram, ferrule_address *address);

/**
 * A new datagram for "IP:port" or "[IPv6]:port", with its own copy of or reference to `data`. Write it
 * with ferrule_payload_object(). Any thread.
 */
ferrule_status ferrule_datagram_new(const char *address, ferrule_payload data, ferrule_object *datagram);

/**
 * Like ferrule_datagram_new(), for the sender of `datagram` and from the address that that came to: for a
 * reply that is written later, or with a promise. Any thread.
 */
ferrule_status ferrule_datagram_new_reply(ferrule_payload datagram,
                                          ferrule_payload data,
                                          ferrule_object *reply);

/**
 * Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
 */
ferrule_status ferrule_worker_pool_defaults(ferrule_worker_pool_options *options, size_t size);

/**
 * Starts a pool, and gives a new handle. NULL options mean the defaults. Unless `start` is NULL, the call
 * waits while every worker runs it with the borrowed `user`, and fails if one does. `stop`, unless NULL,
 * gets the state last on each worker that started. Any thread; with `start`, not a loop's.
 */
ferrule_status ferrule_engine_worker_pool(ferrule_engine engine,
                                          const ferrule_worker_pool_options *options,
                                          ferrule_worker_start_fn start,
                                          ferrule_destructor stop,
                                          void *user,
                                          ferrule_worker_pool *pool);

/**
 * Ends the handle, and leaves the pool running. Any thread.
 */
ferrule_status ferrule_worker_pool_release(ferrule_worker_pool pool);

/**
 * Fills `stats`, whose sizeof is `size`. Any thread.
 */
ferrule_status ferrule_worker_pool_get_stats(ferrule_worker_pool pool,
                                             ferrule_worker_pool_stats *stats,
                                             size_t size);

/**
 * The state that this worker's start set, borrowed until its stop; NULL on any other thread. Any thread.
 */
void *ferrule_worker_state(void);

/**
 * Runs `work` on a worker, and then destroys `user`. `promise`, unless NULL, gets a new promise of its
 * status; cancelling that takes back a task that has not begun. A full pool gives FERRULE_ERROR_OVERLOADED.
 * Any thread.
 */
ferrule_status ferrule_worker_pool_submit(ferrule_worker_pool pool,
                                          ferrule_work_fn work,
                                          void *user,
                                          ferrule_destructor destroy,
                                          ferrule_promise *promise);

/**
 * Runs `work` on a worker, then `done` once on the channel's loop, even if the channel has closed, and then
 * destroys `user`. The channel has a hold until then. If the pool is full, a call from a loop pauses the
 * channel until `work` starts, and any other gives FERRULE_ERROR_OVERLOADED. Any thread.
 */
ferrule_status ferrule_worker_pool_submit_for(ferrule_worker_pool pool,
                                              ferrule_channel channel,
                                              ferrule_work_fn work,
                                              ferrule_work_done_fn done,
                                              void *user,
                                              ferrule_destructor destroy);

/**
 * Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
 */
ferrule_status ferrule_offload_defaults(ferrule_offload_options *options, size_t size);

/**
 * Like ferrule_pipeline_insert(), for a handler whose callbacks and timers run on workers, and may block. It
 * can have neither `decode` nor `on_write`. `offload` is copied. Any thread.
 */
ferrule_status ferrule_pipeline_add_offloaded(ferrule_pipeline pipeline,
                                              const ferrule_place *place,
                                              const ferrule_offload *offload,
                                              const ferrule_handler *handler,
                                              void *state);

/**
 * Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
 */
ferrule_status ferrule_tls_server_defaults(ferrule_tls_server_options *options, size_t size);

/**
 * A new TLS server. It reads and checks the files, and copies everything. Any thread.
 */
ferrule_status ferrule_tls_server_new(const ferrule_tls_server_options *options, ferrule_tls_server *server);

/**
 * Reads the files again, for new connections; open ones go on. `options`, unless NULL, replace all of the
 * old ones. If it fails, nothing changes. Any thread.
 */
ferrule_status ferrule_tls_server_reload(ferrule_tls_server server,
                                         const ferrule_tls_server_options *options);

/**
 * Ends the handle. Channels that use the server go on. Any thread.
 */
ferrule_status ferrule_tls_server_release(ferrule_tls_server server);

/**
 * Adds "tls", the server's side of TLS, which belongs ahead of the codecs. NULL means last for `place`.
 * Any thread.
 */
ferrule_status ferrule_pipeline_add_tls_server(ferrule_pipeline pipeline,
                                               const ferrule_place *place,
                                               ferrule_tls_server server);

/**
 * Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
 */
ferrule_status ferrule_tls_client_defaults(ferrule_tls_client_options *options, size_t size);

/**
 * A new TLS client; NULL means the default options. It reads the roots to trust, which takes
 * milliseconds, and copies everything. Any thread.
 */
ferrule_status ferrule_tls_client_new(const ferrule_tls_client_options *options, ferrule_tls_client *client);

/**
 * A new handle to the same client and its sessions, for a server that must have this DNS name or IP address.
 * Any thread.
 */
ferrule_status ferrule_tls_client_with_server_name(ferrule_tls_client client,
                                                   const char *server_name,
                                                   ferrule_tls_client *named);

/**
 * Ends the handle. Channels that use the client go on. Any thread.
 */
ferrule_status ferrule_tls_client_release(ferrule_tls_client client);

/**
 * Adds "tls", the client's side of TLS, which belongs ahead of the codecs. NULL means last for `place`. A
 * `client` of all zeroes is the process's own, with the default options. `server_name`, unless NULL,
 * replaces the client's option. Any thread.
 */
ferrule_status ferrule_pipeline_add_tls_client(ferrule_pipeline pipeline,
                                               const ferrule_place *place,
                                               ferrule_tls_client client,
                                               const char *server_name);

/**
 * Fills `info`, whose sizeof is `size`. FERRULE_ERROR_NOT_FOUND until a TLS handshake is done. Any thread.
 */
ferrule_status ferrule_channel_tls_info(ferrule_channel channel, ferrule_tls_info *info, size_t size);

/**
 * Copies the subject of the peer's certificate into `text`, as in "CN=alice,O=Example", or gives
 * FERRULE_ERROR_NOT_FOUND. If it is cut short, the status is FERRULE_ERROR_CAPACITY. `needed`, unless NULL,
 * gets the size that holds it and its NUL. Any thread.
 */
ferrule_status ferrule_channel_tls_peer_subject(ferrule_channel channel,
                                                char *text,
                                                size_t capacity,
                                                size_t *needed);

/**
 * Like ferrule_channel_tls_peer_subject(), for the common name (CN) alone. Any thread.
 */
ferrule_status ferrule_channel_tls_peer_common_name(ferrule_channel channel,
                                                    char *text,
                                                    size_t capacity,
                                                    size_t *needed);

/**
 * Calls `visit` with each alternative name in the peer's certificate before it returns; `user` is
 * borrowed. Each starts with "DNS:", "IP:", "URI:" or "email:". Any thread.
 */
ferrule_status ferrule_channel_tls_peer_names(ferrule_channel channel, ferrule_name_fn visit, void *user);

/**
 * A new buffer with one of the peer's certificates in DER, or FERRULE_ERROR_NOT_FOUND. Index 0 is its own.
 * Any thread.
 */
ferrule_status ferrule_channel_tls_peer_certificate(ferrule_channel channel,
                                                    size_t index,
                                                    ferrule_buffer *der);

/**
 * Whether this user event says that TLS, added to an open channel, has finished its handshake. False for
 * NULL. Only in the callback.
 */
bool ferrule_message_is_tls_info(const ferrule_message *event);

/**
 * Whether the message is the one that follows the last piece of a streamed HTTP body. Only in the callback.
 */
bool ferrule_message_is_http_body_end(const ferrule_message *message);

/**
 * What a client writes to its channel to end a request from ferrule_http_start_call(). Any thread.
 */
ferrule_payload ferrule_payload_http_body_end(void);

/**
 * Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
 */
ferrule_status ferrule_http_server_defaults(ferrule_http_server_options *options, size_t size);

/**
 * Adds "http", which passes on each request; see ferrule_message_http_request(). NULL means last for
 * `place`, and the defaults for `options`. Any thread.
 */
ferrule_status ferrule_pipeline_add_http_server(ferrule_pipeline pipeline,
                                                const ferrule_place *place,
                                                const ferrule_http_server_options *options);

/**
 * The request that the message is, or NULL. To answer after the callback, keep it with
 * ferrule_message_retain_object(). Only in the callback.
 */
const ferrule_http_request *ferrule_message_http_request(const ferrule_message *message);

/**
 * The request that the object is, borrowed until the handle is released. Releasing the last handle to an
 * unanswered request answers it with a 500. Any thread.
 */
ferrule_status ferrule_object_http_request(ferrule_object object, const ferrule_http_request **request);

/**
 * The method, such as GET. Any thread.
 */
ferrule_bytes ferrule_http_request_method(const ferrule_http_request *request);

/**
 * The percent-decoded path, as UTF-8 with no NUL and no ".." segment. Any thread.
 */
ferrule_bytes ferrule_http_request_path(const ferrule_http_request *request);

/**
 * The path and the query as they were sent. Any thread.
 */
ferrule_bytes ferrule_http_request_target(const ferrule_http_request *request);

/**
 * The host and port that were asked for: those of a target that is a URL, or else the Host header.
 * Any thread.
 */
ferrule_bytes ferrule_http_request_host(const ferrule_http_request *request);

/**
 * The gathered body; empty if bodies are streamed. Any thread.
 */
ferrule_bytes ferrule_http_request_body(const ferrule_http_request *request);

/**
 * The value of the first header with this name, in any case. Any thread.
 */
ferrule_bytes ferrule_http_request_header(const ferrule_http_request *request, const char *name);

/**
 * Calls `visit` for each header, in order. Any thread.
 */
ferrule_status ferrule_http_request_visit_headers(const ferrule_http_request *request,
                                                  ferrule_http_pair_fn visit,
                                                  void *user);

/**
 * The value of the first cookie with this name. Any thread.
 */
ferrule_bytes ferrule_http_request_cookie(const ferrule_http_request *request, const char *name);

/**
 * Copies the first decoded value with this name in the query into `text`, as ferrule_pipeline_dump() does
 * its line. FERRULE_ERROR_NOT_FOUND if there is none, and FERRULE_ERROR_PROTOCOL if it holds NUL. Any thread.
 */
ferrule_status ferrule_http_request_query(const ferrule_http_request *request,
                                          const char *name,
                                          char *text,
                                          size_t capacity,
                                          size_t *needed);

/**
 * Calls `visit` for each decoded name and value in the query, in order. Any thread.
 */
ferrule_status ferrule_http_request_visit_query(const ferrule_http_request *request,
                                                ferrule_http_pair_fn visit,
                                                void *user);

/**
 * Whether it asks to switch protocols, and has no body. Any thread.
 */
bool ferrule_http_request_is_upgrade(const ferrule_http_request *request);

/**
 * The channel that it came on; its id is 0 for NULL. Any thread.
 */
ferrule_channel ferrule_http_request_channel(const ferrule_http_request *request);

/**
 * Answers a request with a whole body: bytes, text or a file. The response leaves once all earlier ones
 * have. `ctx` is the running callback's, or NULL on any thread. `reason` is NULL for the usual status text.
 * Everything is copied or shared. After FERRULE_ERROR_INVALID_ARGUMENT, as for CR or LF in a header,
 * nothing has been sent.
 */
ferrule_status ferrule_http_respond(ferrule_ctx *ctx,
                                    const ferrule_http_request *request,
                                    int32_t status,
                                    const char *reason,
                                    ferrule_http_headers headers,
                                    ferrule_payload body);

/**
 * Like ferrule_http_respond(), for a body that follows in pieces and ends with ferrule_http_finish(). It is
 * chunked unless `headers` has a Content-Length. Any thread.
 */
ferrule_status ferrule_http_start(const ferrule_http_request *request,
                                  int32_t status,
                                  const char *reason,
                                  ferrule_http_headers headers);

/**
 * Adds a copy of, or a reference to, bytes, text or a file to a started response. It never waits. Any thread.
 */
ferrule_status ferrule_http_write(const ferrule_http_request *request, ferrule_payload piece);

/**
 * Waits until the request is writable, and then does as ferrule_http_write(). After a timeout nothing has
 * been written. Any thread but a loop's.
 */
ferrule_status ferrule_http_send(const ferrule_http_request *request,
                                 ferrule_payload piece,
                                 ferrule_millis timeout);

/**
 * Whether the request has a response, whole or started. Any thread.
 */
bool ferrule_http_is_answered(const ferrule_http_request *request);

/**
 * Whether all earlier responses have been written, and the channel is writable. Any thread.
 */
bool ferrule_http_is_writable(const ferrule_http_request *request);

/**
 * A new promise that is kept when the request is writable, and fails if it never will be. Any thread.
 */
ferrule_status ferrule_http_writable(const ferrule_http_request *request, ferrule_promise *promise);

/**
 * Ends a started response. If it is shorter than its Content-Length, this fails and the channel closes.
 * Any thread.
 */
ferrule_status ferrule_http_finish(const ferrule_http_request *request);

/**
 * Answers an upgrade with a 101 and `headers`, which must have Upgrade. Before it returns it calls `setup`
 * to add the new protocol's handlers, and removes the HTTP server. The bytes after the request go on to
 * those handlers. Any thread.
 */
ferrule_status ferrule_http_switch_protocols(const ferrule_http_request *request,
                                             ferrule_http_headers headers,
                                             ferrule_setup_fn setup,
                                             void *user);

/**
 * Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
 */
ferrule_status ferrule_http_client_defaults(ferrule_http_client_options *options, size_t size);

/**
 * Adds "http_client". `host` is copied for the Host header. NULL means last for `place`, and the defaults
 * for `options`. Any thread.
 */
ferrule_status ferrule_pipeline_add_http_client(ferrule_pipeline pipeline,
                                                const ferrule_place *place,
                                                const char *host,
                                                const ferrule_http_client_options *options);

/**
 * Sends a request through the channel's HTTP client, and gives a new promise of the response. `target` is
 * the percent-encoded path with any query. The server cannot have seen a request that fails as
 * FERRULE_ERROR_NOT_SENT or FERRULE_ERROR_OVERLOADED. Any thread.
 */
ferrule_status ferrule_http_call(ferrule_channel channel,
                                 const char *method,
                                 const char *target,
                                 ferrule_http_headers headers,
                                 ferrule_payload body,
                                 ferrule_promise *promise);

/**
 * Like ferrule_http_call(), for a body that is then written to the channel in pieces, and ended by writing
 * ferrule_payload_http_body_end(). Any thread.
 */
ferrule_status ferrule_http_start_call(ferrule_channel channel,
                                       const char *method,
                                       const char *target,
                                       ferrule_http_headers headers,
                                       ferrule_promise *promise);

/**
 * The status, such as 200; 0 for NULL. Any thread.
 */
int32_t ferrule_http_response_status(const ferrule_http_response *response);

/**
 * The status text. Any thread.
 */
ferrule_bytes ferrule_http_response_reason(const ferrule_http_response *response);

/**
 * The value of the first header with this name, in any case. Any thread.
 */
ferrule_bytes ferrule_http_response_header(const ferrule_http_response *response, const char *name);

/**
 * Calls `visit` for each header, in order. Any thread.
 */
ferrule_status ferrule_http_response_visit_headers(const ferrule_http_response *response,
                                                   ferrule_http_pair_fn visit,
                                                   void *user);

/**
 * The gathered body; empty if bodies are streamed. Any thread.
 */
ferrule_bytes ferrule_http_response_body(const ferrule_http_response *response);

/**
 * Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
 */
ferrule_status ferrule_websocket_defaults(ferrule_websocket_options *options, size_t size);

/**
 * Lets the client in. `identity`, unless it is all zeroes, goes to ferrule_channel_authenticate().
 * Gives FERRULE_ERROR_CLOSED if the client has gone, or the handshake has timed out. Any thread.
 */
ferrule_status ferrule_websocket_handshake_accept(ferrule_websocket_handshake handshake,
                                                  ferrule_object identity);

/**
 * Answers with an HTTP status from 400 to 599, and closes. Any thread.
 */
ferrule_status ferrule_websocket_handshake_refuse(ferrule_websocket_handshake handshake, int status);

/**
 * The client's channel. Any thread.
 */
ferrule_status ferrule_websocket_handshake_channel(ferrule_websocket_handshake handshake,
                                                   ferrule_channel *channel);

/**
 * A new handle to the same handshake, to answer it later. Any thread.
 */
ferrule_status ferrule_websocket_handshake_retain(ferrule_websocket_handshake handshake,
                                                  ferrule_websocket_handshake *retained);

/**
 * Ends the handle. Any thread.
 */
ferrule_status ferrule_websocket_handshake_release(ferrule_websocket_handshake handshake);

/**
 * A new WebSocket server. NULL for either options means the defaults. Strings are copied. Any thread.
 */
ferrule_status ferrule_websocket_server_new(const ferrule_websocket_server_options *options,
                                            const ferrule_websocket_options *websocket_options,
                                            ferrule_websocket_server *server);

/**
 * Ends the handle. Channels that use the server go on. Any thread.
 */
ferrule_status ferrule_websocket_server_release(ferrule_websocket_server server);

/**
 * Adds all that a WebSocket port needs. The handlers after it hear the open event once a client has been
 * let in, and then get whole messages. NULL means last for `place`. Any thread.
 */
ferrule_status ferrule_pipeline_add_websocket_server(ferrule_pipeline pipeline,
                                                     const ferrule_place *place,
                                                     ferrule_websocket_server server);

/**
 * Adds a handler that belongs after an HTTP server, and passes on all requests but this server's. At an
 * upgrade, the HTTP server and all handlers after it are removed, and `setup` adds the WebSocket's, on the
 * channel's loop. NULL means last for `place`. `user` is destroyed after the handler. Any thread.
 */
ferrule_status ferrule_pipeline_add_websocket_upgrade(ferrule_pipeline pipeline,
                                                      const ferrule_place *place,
                                                      ferrule_websocket_server server,
                                                      ferrule_setup_fn setup,
                                                      void *user,
                                                      ferrule_destructor destroy);

/**
 * A new WebSocket client for a ws:// or wss:// URL. NULL for either options means the defaults.
 * Everything is copied. Any thread.
 */
ferrule_status ferrule_websocket_client_new(const char *url,
                                            const ferrule_websocket_client_options *options,
                                            const ferrule_websocket_options *websocket_options,
                                            ferrule_websocket_client *client);

/**
 * Ends the handle. Channels that use the client go on. Any thread.
 */
ferrule_status ferrule_websocket_client_release(ferrule_websocket_client client);

/**
 * The URL's host and port, to connect to. Any thread.
 */
ferrule_status ferrule_websocket_client_address(ferrule_websocket_client client, ferrule_address *address);

/**
 * Adds the client's side of a WebSocket, with TLS for wss://. The handlers after it hear the open event, and
 * a connect's promise is kept, once the server has agreed. NULL means last for `place`. Any thread.
 */
ferrule_status ferrule_pipeline_add_websocket_client(ferrule_pipeline pipeline,
                                                     const ferrule_place *place,
                                                     ferrule_websocket_client client);

/**
 * Like ferrule_channel_close(), with a code for the peer: from 1000 to 1003, 1007 to 1014, or 3000 to 4999.
 * `reason`, unless NULL, has at most 123 bytes. Any thread.
 */
ferrule_status ferrule_websocket_close(ferrule_channel channel, uint16_t code, const char *reason);

/**
 * What the peer said as it closed; in on_closed there is always an answer. Gives FERRULE_ERROR_NOT_FOUND
 * while the channel is open and the peer has said nothing. Any thread.
 */
ferrule_status ferrule_websocket_peer_close(ferrule_channel channel, ferrule_websocket_close_frame *close);

/**
 * Copies the agreed subprotocol, or "" for none, into `text`. If it is cut short, the status is
 * FERRULE_ERROR_CAPACITY. `needed`, unless NULL, gets the size that holds it and its NUL. Any thread.
 */
ferrule_status ferrule_websocket_subprotocol(ferrule_channel channel,
                                             char *text,
                                             size_t capacity,
                                             size_t *needed);

/**
 * A message that borrows its arguments, is not retained and has no properties. The call that takes it
 * checks it. Any thread.
 */
ferrule_mqtt_message ferrule_mqtt_message_of(const char *topic, const void *data, size_t len, uint8_t qos);

/**
 * Appends a property to a buffer, whose bytes can then be the `properties` of a message or a packet.
 * Any thread.
 */
ferrule_status ferrule_mqtt_property_append(ferrule_buffer list, const ferrule_mqtt_property *property);

/**
 * Reads the first property of `list`, from which it borrows, and moves `list` past it. Call it while
 * `list->len` is not 0. Any thread.
 */
ferrule_status ferrule_mqtt_property_next(ferrule_bytes *list, ferrule_mqtt_property *property);

/**
 * Makes any UTF-8 safe as exactly one level of a topic or a filter, and writes that to `level` with a NUL.
 * `needed`, unless NULL, gets the size for all of it. A smaller `capacity` gives FERRULE_ERROR_CAPACITY.
 * Any thread.
 */
ferrule_status ferrule_mqtt_escape_level(ferrule_bytes text, char *level, size_t capacity, size_t *needed);

/**
 * Undoes ferrule_mqtt_escape_level(), and fills `text` as that does. Any thread.
 */
ferrule_status ferrule_mqtt_unescape_level(ferrule_bytes level, char *text, size_t capacity, size_t *needed);

/**
 * Whether a subscription to `filter` gets what is published to `topic`. Any thread.
 */
ferrule_status ferrule_mqtt_matches(ferrule_bytes filter, ferrule_bytes topic, bool *matches);

/**
 * Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
 */
ferrule_status ferrule_mqtt_defaults(ferrule_mqtt_options *options, size_t size);

/**
 * Starts a client for mqtt://user:password@host:1883 or mqtts://host:8883 on the next loop, and does not
 * wait for a connection. NULL for the options or the settings means the defaults. Everything is copied;
 * `user` goes to each callback, and last to `destroy`. `client`, unless NULL, gets a new handle. Any thread.
 */
ferrule_status ferrule_mqtt_client_new(ferrule_engine engine,
                                       const char *url,
                                       const ferrule_mqtt_options *options,
                                       const ferrule_mqtt_settings *settings,
                                       void *user,
                                       ferrule_mqtt_client *client);

/**
 * Queues a copy of the message, and never waits: a full queue gives FERRULE_ERROR_OVERLOADED.
 *
 * `promise`, unless NULL, gets a new one. It is kept when the broker has acknowledged the message or, at
 * QoS 0, when the kernel has it. It fails as FERRULE_ERROR_PROTOCOL if the broker refuses, and as
 * FERRULE_ERROR_NOT_SENT or FERRULE_ERROR_OUTCOME_UNKNOWN if it has to be given up. Without a promise a
 * failure is logged. Any thread.
 */
ferrule_status ferrule_mqtt_publish(ferrule_mqtt_client client,
                                    const ferrule_mqtt_message *message,
                                    ferrule_promise *promise);

/**
 * Like ferrule_mqtt_publish(), but it waits for room in the queue. After FERRULE_ERROR_TIMED_OUT nothing is
 * queued. Any thread but a loop's.
 */
ferrule_status ferrule_mqtt_send(ferrule_mqtt_client client,
                                 const ferrule_mqtt_message *message,
                                 ferrule_millis timeout,
                                 ferrule_promise *promise);

/**
 * A new promise that is kept when the queue has room, and fails if the client closes first. Any thread.
 */
ferrule_status ferrule_mqtt_writable(ferrule_mqtt_client client, ferrule_promise *promise);

/**
 * Subscribes, now and whenever the broker has lost the session. `promise`, unless NULL, gets a new one,
 * which fails if the broker refuses. Any thread.
 */
ferrule_status ferrule_mqtt_subscribe(ferrule_mqtt_client client,
                                      const char *filter,
                                      uint8_t qos,
                                      ferrule_promise *promise);

/**
 * Like ferrule_mqtt_subscribe(), with MQTT 5's options. Any thread.
 */
ferrule_status ferrule_mqtt_subscribe_with(ferrule_mqtt_client client,
                                           const ferrule_mqtt_subscription *subscription,
                                           ferrule_promise *promise);

/**
 * Ends a subscription. `promise`, unless NULL, gets a new one. Any thread.
 */
ferrule_status ferrule_mqtt_unsubscribe(ferrule_mqtt_client client,
                                        const char *filter,
                                        ferrule_promise *promise);

/**
 * Waits for the next message of a client without `on_message`, and gives it to `callback` on this thread,
 * just as that would get it. It returns the callback's status, FERRULE_ERROR_TIMED_OUT, or
 * FERRULE_ERROR_CLOSED once the client is closing. One thread at a time, unless `manual_ack` is set, and
 * not a loop's.
 */
ferrule_status ferrule_mqtt_receive(ferrule_mqtt_client client,
                                    ferrule_millis timeout,
                                    ferrule_mqtt_message_fn callback,
                                    void *user);

/**
 * Acknowledges a message, in any order. The broker hears of it once all that came before it are
 * acknowledged too. `in_time`, unless NULL, becomes false at QoS 0, for a second call, and at QoS 1 if the
 * connection that brought the message has ended. Any thread.
 */
ferrule_status ferrule_mqtt_ack(ferrule_mqtt_client client, uint64_t receipt, bool *in_time);

/**
 * Logs that a message could not be handled, with one of FERRULE_ERROR_* and `text`, and leaves it
 * unacknowledged. At QoS 1 and 2 it ends the connection, so that a persistent session brings the message
 * again. Any thread.
 */
ferrule_status ferrule_mqtt_fail(ferrule_mqtt_client client,
                                 uint64_t receipt,
                                 ferrule_status status,
                                 const char *text);

/**
 * A new promise that is kept once the broker has accepted a connection. It fails if the client closes, or
 * if the broker or TLS refuses an attempt. The client itself goes on trying. Any thread.
 */
ferrule_status ferrule_mqtt_ready(ferrule_mqtt_client client, ferrule_promise *promise);

/**
 * The state at this moment. FERRULE_LINK_LOGGING_IN lasts from CONNECT to CONNACK. Any thread.
 */
ferrule_status ferrule_mqtt_get_state(ferrule_mqtt_client client, ferrule_link_state *state);

/**
 * Copies the name of the session into `text`, as ferrule_pipeline_dump() does its line. Any thread.
 */
ferrule_status ferrule_mqtt_client_id(ferrule_mqtt_client client,
                                      char *text,
                                      size_t capacity,
                                      size_t *needed);

/**
 * Fills `stats`, whose sizeof is `size`. Any thread.
 */
ferrule_status ferrule_mqtt_get_stats(ferrule_mqtt_client client, ferrule_mqtt_stats *stats, size_t size);

/**
 * Takes no more publishes and delivers no more messages. Once every publish has ended, or after `timeout`,
 * it sends DISCONNECT. It does not wait; `promise`, unless NULL, gets that of ferrule_mqtt_closed(). The
 * handle still needs its release. Any thread.
 */
ferrule_status ferrule_mqtt_close(ferrule_mqtt_client client,
                                  ferrule_millis timeout,
                                  ferrule_promise *promise);

/**
 * Ends the client at once, with no DISCONNECT, so the broker publishes the will. Any thread.
 */
ferrule_status ferrule_mqtt_abort(ferrule_mqtt_client client);

/**
 * A new promise that ends after FERRULE_LINK_CLOSED and `destroy`. If publishes were left it fails, as
 * FERRULE_ERROR_OUTCOME_UNKNOWN or FERRULE_ERROR_NOT_SENT. Any thread.
 */
ferrule_status ferrule_mqtt_closed(ferrule_mqtt_client client, ferrule_promise *promise);

/**
 * A new handle to the same client. Any thread.
 */
ferrule_status ferrule_mqtt_client_retain(ferrule_mqtt_client client, ferrule_mqtt_client *retained);

/**
 * Ends the handle, and leaves the client running. Any thread.
 */
ferrule_status ferrule_mqtt_client_release(ferrule_mqtt_client client);

/**
 * Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
 */
ferrule_status ferrule_mqtt_codec_defaults(ferrule_mqtt_codec_options *options, size_t size);

/**
 * Adds the server's side of MQTT, which passes each packet on as a message. Nothing follows the CONNECT
 * until a CONNACK has accepted it. The codec answers pings, enforces the keepalive, and closes after a
 * DISCONNECT. NULL means last for `place`, and the defaults for `options`. Any thread.
 */
ferrule_status ferrule_pipeline_add_mqtt(ferrule_pipeline pipeline,
                                         const ferrule_place *place,
                                         const ferrule_mqtt_codec_options *options);

/**
 * The packet that the message is, borrowed for as long as the message. Only in the callback.
 */
ferrule_status ferrule_mqtt_packet_of(const ferrule_message *message, ferrule_mqtt_packet *packet);

/**
 * Shows `visit` each entry of a SUBSCRIBE, or each filter of an UNSUBSCRIBE. The filters are borrowed for as
 * long as the message. Only in the callback.
 */
ferrule_status ferrule_mqtt_packet_subscriptions(const ferrule_message *message,
                                                 ferrule_mqtt_subscription_fn visit,
                                                 void *user);

/**
 * A new object with a copy of a packet that servers send, to write or broadcast with
 * ferrule_payload_object(). Each codec puts it into its own client's version. Any thread.
 */
ferrule_status ferrule_mqtt_packet_new(const ferrule_mqtt_packet *packet, ferrule_object *object);

/**
 * Writes a packet, as ferrule_channel_write() would the object from ferrule_mqtt_packet_new(). Any thread.
 */
ferrule_status ferrule_mqtt_write(ferrule_channel channel, const ferrule_mqtt_packet *packet);

/**
 * Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
 */
ferrule_status ferrule_redis_bridge_defaults(ferrule_redis_bridge_options *options, size_t size);

/**
 * Begins to connect to "redis://user:password@host:port", of which only the host is needed, or to
 * "rediss://" with TLS. From here on the engine's named groups span nodes; it can have one bridge. NULL for
 * `options` or `tls` means the defaults. Without `on_gap`, gaps are logged as warnings. `user` goes to it,
 * and last to `destroy`. `bridge`, unless NULL, gets a new handle. Any thread.
 */
ferrule_status ferrule_redis_bridge_new(ferrule_engine engine,
                                        const char *url,
                                        const ferrule_redis_bridge_options *options,
                                        const ferrule_tls_client *tls,
                                        ferrule_redis_gap_fn on_gap,
                                        void *user,
                                        ferrule_destructor destroy,
                                        ferrule_redis_bridge *bridge);

/**
 * The URL's host and port. Any thread.
 */
ferrule_status ferrule_redis_bridge_address(ferrule_redis_bridge bridge, ferrule_address *address);

/**
 * A new promise that is kept as soon as the bridge has logged in and subscribed. It waits while Redis cannot
 * be reached, and fails if a login or a TLS handshake does. The bridge goes on trying even then. Any thread.
 */
ferrule_status ferrule_redis_bridge_ready(ferrule_redis_bridge bridge, ferrule_promise *promise);

/**
 * Fills `stats`, whose sizeof is `size`. Any thread.
 */
ferrule_status ferrule_redis_bridge_get_stats(ferrule_redis_bridge bridge,
                                              ferrule_redis_bridge_stats *stats,
                                              size_t size);

/**
 * Ends the handle, and leaves the bridge running. Any thread.
 */
ferrule_status ferrule_redis_bridge_release(ferrule_redis_bridge bridge);

/**
 * A new, empty buffer with room for `capacity` bytes, which never grows past `max_capacity`. Any thread.
 */
ferrule_status ferrule_buffer_new(size_t capacity, uint64_t max_capacity, ferrule_buffer *buffer);

/**
 * A new buffer with a copy of the bytes. Any thread.
 */
ferrule_status ferrule_buffer_from_bytes(const void *data, size_t len, ferrule_buffer *buffer);

/**
 * A new handle to a duplicate: the same bytes, with indexes of its own. Any thread.
 */
ferrule_status ferrule_buffer_retain(ferrule_buffer buffer, ferrule_buffer *retained);

/**
 * Ends the handle. The memory goes back to the pool with its last reference. Any thread.
 */
ferrule_status ferrule_buffer_release(ferrule_buffer buffer);

/**
 * A new handle that shares `len` readable bytes from `offset` on. Any thread.
 */
ferrule_status ferrule_buffer_slice(ferrule_buffer buffer, size_t offset, size_t len, ferrule_buffer *slice);

/**
 * Reads `len` bytes as a new handle that shares them. Any thread.
 */
ferrule_status ferrule_buffer_read_slice(ferrule_buffer buffer, size_t len, ferrule_buffer *slice);

/**
 * A new buffer with a copy of the readable bytes. Any thread.
 */
ferrule_status ferrule_buffer_copy(ferrule_buffer buffer, ferrule_buffer *copy);

/**
 * Appends the readable bytes of `other` by a reference of its own, which makes `buffer` a composite.
 * Writing into a composite, or asking for its bytes, joins it again. Any thread.
 */
ferrule_status ferrule_buffer_push(ferrule_buffer buffer, ferrule_buffer other);

/**
 * Fills `info`, whose sizeof is `size`. Any thread.
 */
ferrule_status ferrule_buffer_get_info(ferrule_buffer buffer, ferrule_buffer_info *info, size_t size);

/**
 * The readable bytes, borrowed until this handle is changed or released. They must not be written to, nor
 * given to a call that changes this handle. Any thread.
 */
ferrule_status ferrule_buffer_bytes(ferrule_buffer buffer, ferrule_bytes *bytes);

/**
 * Appends a copy of the bytes. Any thread.
 */
ferrule_status ferrule_buffer_write(ferrule_buffer buffer, const void *data, size_t len);

/**
 * Overwrites `len` bytes from `index` on, all below the write index, with a copy. Any thread.
 */
ferrule_status ferrule_buffer_set(ferrule_buffer buffer, size_t index, const void *data, size_t len);

/**
 * Copies exactly `len` bytes to `target`, and moves the read index past them. Any thread.
 */
ferrule_status ferrule_buffer_read(ferrule_buffer buffer, void *target, size_t len);

/**
 * Copies exactly `len` bytes from `offset` on to `target`, and leaves the read index alone. Any thread.
 */
ferrule_status ferrule_buffer_peek(ferrule_buffer buffer, size_t offset, void *target, size_t len);

/**
 * Moves the read index past `len` readable bytes. Any thread.
 */
ferrule_status ferrule_buffer_skip(ferrule_buffer buffer, size_t len);

/**
 * Moves the read index, back to 0 or on as far as the write index. Any thread.
 */
ferrule_status ferrule_buffer_set_read_index(ferrule_buffer buffer, size_t index);

/**
 * Moves the write index, back as far as the read index or forward over zeroes. Any thread.
 */
ferrule_status ferrule_buffer_set_write_index(ferrule_buffer buffer, size_t index);

/**
 * Sets the maximum capacity, which must cover the bytes already written. Any thread.
 */
ferrule_status ferrule_buffer_set_max_capacity(ferrule_buffer buffer, uint64_t max_capacity);

/**
 * Makes the spare capacity at least `additional`. Any thread.
 */
ferrule_status ferrule_buffer_reserve(ferrule_buffer buffer, size_t additional);

/**
 * Drops the bytes already read, so that the read index is 0. Any thread.
 */
ferrule_status ferrule_buffer_compact(ferrule_buffer buffer);

/**
 * Sets both indexes to 0. Any thread.
 */
ferrule_status ferrule_buffer_clear(ferrule_buffer buffer);

/**
 * Appends an unsigned integer of `width` bytes, from 1 to 8, if it fits. Any thread.
 */
ferrule_status ferrule_buffer_write_uint(ferrule_buffer buffer,
                                         size_t width,
                                         ferrule_byte_order order,
                                         uint64_t value);

/**
 * Overwrites an unsigned integer at `index`. Any thread.
 */
ferrule_status ferrule_buffer_set_uint(ferrule_buffer buffer,
                                       size_t index,
                                       size_t width,
                                       ferrule_byte_order order,
                                       uint64_t value);

/**
 * Reads an unsigned integer, and moves the read index past it. Any thread.
 */
ferrule_status ferrule_buffer_read_uint(ferrule_buffer buffer,
                                        size_t width,
                                        ferrule_byte_order order,
                                        uint64_t *value);

/**
 * Reads an unsigned integer at `offset`, and leaves the read index alone. Any thread.
 */
ferrule_status ferrule_buffer_peek_uint(ferrule_buffer buffer,
                                        size_t offset,
                                        size_t width,
                                        ferrule_byte_order order,
                                        uint64_t *value);

/**
 * Appends a two's complement integer of `width` bytes, from 1 to 8, if it fits. Any thread.
 */
ferrule_status ferrule_buffer_write_int(ferrule_buffer buffer,
                                        size_t width,
                                        ferrule_byte_order order,
                                        int64_t value);

/**
 * Overwrites a two's complement integer at `index`. Any thread.
 */
ferrule_status ferrule_buffer_set_int(ferrule_buffer buffer,
                                      size_t index,
                                      size_t width,
                                      ferrule_byte_order order,
                                      int64_t value);

/**
 * Reads a two's complement integer, and moves the read index past it. Any thread.
 */
ferrule_status ferrule_buffer_read_int(ferrule_buffer buffer,
                                       size_t width,
                                       ferrule_byte_order order,
                                       int64_t *value);

/**
 * Reads a two's complement integer at `offset`, and leaves the read index alone. Any thread.
 */
ferrule_status ferrule_buffer_peek_int(ferrule_buffer buffer,
                                       size_t offset,
                                       size_t width,
                                       ferrule_byte_order order,
                                       int64_t *value);

/**
 * Sets the mode for the whole process. Buffers that exist stay as they are. Any thread.
 */
ferrule_status ferrule_leaks_set_tracking(ferrule_leak_tracking mode);

/**
 * The current mode. Any thread.
 */
ferrule_leak_tracking ferrule_leaks_tracking(void);

/**
 * How many tracked buffers are unreleased. Any thread, but it is too slow for a loop's.
 */
ferrule_status ferrule_leaks_count(size_t *count);

/**
 * Copies a list of the tracked buffers that are unreleased into `text`, as ferrule_pipeline_dump() does its
 * line. Each comes with the user's functions that made or retained it, innermost first; compile with -g
 * for files and lines. Any thread, but it is too slow for a loop's.
 */
ferrule_status ferrule_leaks_report(char *text, size_t capacity, size_t *needed);

/**
 * Sends the lines of all engines, from the level `lowest` up, to `callback` and not to stderr. `user` is
 * destroyed once the callback has been replaced or reset. Any thread.
 */
ferrule_status ferrule_log_set_callback(ferrule_log_level lowest,
                                        ferrule_log_fn callback,
                                        void *user,
                                        ferrule_destructor destroy);

/**
 * Like ferrule_log_set_callback(), for a callback that wants the loop and the channel as fields. There is one
 * callback of either kind at a time. Any thread.
 */
ferrule_status ferrule_log_set_record_callback(ferrule_log_level lowest,
                                               ferrule_log_record_fn callback,
                                               void *user,
                                               ferrule_destructor destroy);

/**
 * Sends warnings and errors to stderr again. Any thread.
 */
ferrule_status ferrule_log_reset(void);

/**
 * Logs a line as Ferrule does its own: for a task or a timer, which has no caller to fail to. Lines that
 * are alike up to their first colon or digit share a rate limit. Any thread, but not from the log's callback.
 */
ferrule_status ferrule_log_write(ferrule_log_level level, const char *line);

/**
 * Fills `stats`, whose sizeof is `size`. Any thread.
 */
ferrule_status ferrule_pool_get_stats(ferrule_pool_stats *stats, size_t size);

/**
 * Gives the shared cache and this thread's back to the system. Any thread.
 */
ferrule_status ferrule_pool_trim(void);

/**
 * Sets up and opens a new test channel, to be ended with ferrule_test_free(). NULL options mean the
 * defaults. `setup` runs before the call returns, which gives its error; `user` is only borrowed.
 * Any thread.
 */
ferrule_status ferrule_test_new(const ferrule_connection_options *options,
                                ferrule_setup_fn setup,
                                void *user,
                                ferrule_test *test);

/**
 * Aborts the channel if it is open, and ends the handle. Any thread.
 */
ferrule_status ferrule_test_free(ferrule_test test);

/**
 * The channel under test. One thread at a time.
 */
ferrule_status ferrule_test_channel(ferrule_test test, ferrule_channel *channel);

/**
 * Runs whatever is due, such as calls made on the channel. One thread at a time.
 */
ferrule_status ferrule_test_run(ferrule_test test);

/**
 * The peer sends a copy of the bytes, in one piece. One thread at a time.
 */
ferrule_status ferrule_test_receive(ferrule_test test, const void *data, size_t len);

/**
 * The peer ends its side. One thread at a time.
 */
ferrule_status ferrule_test_end_input(ferrule_test test);

/**
 * The peer resets the connection. One thread at a time.
 */
ferrule_status ferrule_test_reset(ferrule_test test);

/**
 * Lets the peer take only this many more bytes; at the start it is FERRULE_UNLIMITED. One thread at a time.
 */
ferrule_status ferrule_test_set_send_window(ferrule_test test, uint64_t window);

/**
 * Moves the clock, and runs each timer at its own time. One thread at a time.
 */
ferrule_status ferrule_test_advance(ferrule_test test, ferrule_millis time);

/**
 * A new buffer with the bytes that the peer has taken since the last call. One thread at a time.
 */
ferrule_status ferrule_test_take_sent(ferrule_test test, ferrule_buffer *sent);

/**
 * The oldest message that passed the last handler, with a new handle. One thread at a time.
 */
ferrule_status ferrule_test_take_message(ferrule_test test, ferrule_taken *taken);

/**
 * Fails with the oldest error that no handler took, or gives FERRULE_OK if there is none. One thread at a
 * time.
 */
ferrule_status ferrule_test_take_error(ferrule_test test);

/**
 * Whether the peer has seen FIN. One thread at a time.
 */
ferrule_status ferrule_test_has_ended_output(ferrule_test test, bool *ended);

/**
 * Why the channel closed, or FERRULE_CLOSE_NONE. One thread at a time.
 */
ferrule_status ferrule_test_close_reason(ferrule_test test, ferrule_close_reason *reason);

/**
 * Fills `options`, whose sizeof is `size`, with the defaults. Any thread.
 */
ferrule_status ferrule_trace_defaults(ferrule_trace_options *options, size_t size);

/**
 * Adds "trace", which logs each event that passes its place, as a warning and without a rate limit. NULL
 * means last for `place`, and the defaults for `options`. Any thread.
 */
ferrule_status ferrule_pipeline_add_trace(ferrule_pipeline pipeline,
                                          const ferrule_place *place,
                                          const ferrule_trace_options *options);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* FERRULE_H */
