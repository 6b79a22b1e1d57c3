/* What the servers do with a message. */
#include <pthread.h>

#include "must.h"

static ferrule_group room;
static ferrule_file file;
static ferrule_worker_pool pool;

static void echo(ferrule_ctx *ctx, const ferrule_message *message, void *state) {
    ferrule_ctx_write_message(ctx, message);
}

static void ack(ferrule_ctx *ctx, const ferrule_message *frame, void *state) {
    ferrule_bytes payload = ferrule_message_bytes(frame);
    ferrule_ctx_write(ctx, payload.data, payload.len < 8 ? payload.len : 8);
}

static void serve_page(ferrule_ctx *ctx, const ferrule_message *message, void *state) {
    const ferrule_http_request *request = ferrule_message_http_request(message);
    if (equals(ferrule_http_request_path(request), "/hello", 6)) {
        ferrule_http_respond(ctx, request, 200, NULL, NULL, ferrule_payload_text("Hello, World!", 13));
    } else {
        ferrule_bytes body = ferrule_http_request_body(request);
        ferrule_http_respond(ctx, request, 200, NULL, NULL, ferrule_payload_bytes(body.data, body.len));
    }
}

static void send_file(ferrule_ctx *ctx, const ferrule_message *request, void *state) {
    ferrule_ctx_write_payload(ctx, ferrule_payload_file(file), NULL);
}

static void echo_datagram(ferrule_ctx *ctx, const ferrule_message *datagram, void *state) {
    ferrule_bytes bytes;
    ferrule_datagram_bytes(ferrule_payload_message(datagram), &bytes);
    ferrule_ctx_reply(ctx, datagram, bytes.data, bytes.len);
}

static void join(ferrule_ctx *ctx, void *state) {
    ferrule_group_add(room, ferrule_ctx_channel(ctx), NULL);
}

static void join_and_greet(ferrule_ctx *ctx, void *state) {
    join(ctx, state);
    ferrule_ctx_write(ctx, "", 0);
}

static void broadcast(ferrule_ctx *ctx, const ferrule_message *message, void *state) {
    ferrule_group_broadcast(room, ferrule_payload_message(message));
}

static void tick(ferrule_ctx *ctx, void *state) {
    ferrule_ctx_write(ctx, "tick", 4);
}

static void tick_later(ferrule_ctx *ctx, const ferrule_message *frame, void *state) {
    ferrule_ctx_schedule(ctx, (ferrule_schedule){.delay = 1}, tick, NULL, NULL, NULL);
}

static void give_up(ferrule_ctx *ctx, void *state) {
    ferrule_ctx_close(ctx);
}

static void renew_deadline(ferrule_ctx *ctx, const ferrule_message *frame, void *state) {
    ferrule_timer *deadline = state;
    if (deadline->id) {
        ferrule_timer_cancel(*deadline, NULL);
        ferrule_timer_release(*deadline);
    }
    ferrule_ctx_schedule(ctx, (ferrule_schedule){.delay = 60000}, give_up, NULL, NULL, deadline);
    ack(ctx, frame, NULL);
}

static void free_deadline(void *state) {
    ferrule_timer_release(*(ferrule_timer *)state);
    free(state);
}

static ferrule_status do_nothing(void *channel) {
    return FERRULE_OK;
}

static void tick_when_done(const ferrule_error *error, void *channel) {
    if (!error) ferrule_channel_write(*(ferrule_channel *)channel, "tick", 4);
}

static void submit_task(ferrule_ctx *ctx, const ferrule_message *frame, void *state) {
    ferrule_channel *channel = malloc(sizeof *channel);
    *channel = ferrule_ctx_channel(ctx);
    must(ferrule_worker_pool_submit_for(pool, *channel, do_nothing, tick_when_done, channel, free));
}

/* Asks the producer's thread to write a payload to a channel. */
typedef struct order {
    struct order *next;
    ferrule_channel channel;
    size_t len;
    char payload[];
} order;

static order *orders, **end_of_orders = &orders;
static pthread_mutex_t orders_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_orders = PTHREAD_COND_INITIALIZER;

static void place_order(ferrule_ctx *ctx, const ferrule_message *frame, void *state) {
    ferrule_bytes payload = ferrule_message_bytes(frame);
    order *placed = malloc(sizeof *placed + payload.len);
    *placed = (order){.channel = ferrule_ctx_channel(ctx), .len = payload.len};
    memcpy(placed->payload, payload.data, payload.len);
    pthread_mutex_lock(&orders_lock);
    *end_of_orders = placed;
    end_of_orders = &placed->next;
    pthread_mutex_unlock(&orders_lock);
    pthread_cond_signal(&has_orders);
}

static order *take_order(void) {
    pthread_mutex_lock(&orders_lock);
    while (!orders) pthread_cond_wait(&has_orders, &orders_lock);
    order *taken = orders;
    if (!(orders = taken->next)) end_of_orders = &orders;
    pthread_mutex_unlock(&orders_lock);
    return taken;
}

static void produce(size_t copies) {
    for (;;) {
        order *next = take_order();
        for (size_t left = copies; left; left--)
            ferrule_channel_write(next->channel, next->payload, next->len);
        free(next);
    }
}
