/* Worker pools, tasks and offloaded handlers. */
#include "loopback.h"

static ferrule_worker_pool pool;
static ferrule_offload offload;
static ferrule_offload_options limits;
static int started, stopped, destroyed, blocked, is_open, finished;

static ferrule_status open_state(size_t index, void **state, void *failing) {
    if (failing && index == 1) return ferrule_set_last_error(FERRULE_ERROR_IO, "no database");
    *state = strcpy(malloc(8), "state");
    count(&started);
    return FERRULE_OK;
}

static void close_state(void *state) {
    free(state);
    count(&stopped);
}

static void wait_at_gate(void) {
    count(&blocked);
    EVENTUALLY(counted(&is_open));
}

static ferrule_worker_pool_stats figures(void) {
    ferrule_worker_pool_stats stats;
    OK(ferrule_worker_pool_get_stats(pool, &stats, sizeof stats));
    return stats;
}

static void write_tick(ferrule_ctx *ctx, void *user) {
    (void)user;
    CHECK(ferrule_worker_state());
    OK(ferrule_ctx_write(ctx, BYTES("tick")));
}

/* Answers with the line, unless its first letter says otherwise. */
static void on_line(ferrule_ctx *ctx, const ferrule_message *line, void *state) {
    CHECK(state == &destroyed && !ferrule_is_loop_thread());
    SAME(ferrule_worker_state(), "state");
    switch (ferrule_message_bytes(line).data[0]) {
    case 'w': wait_at_gate(); break;
    case 'f': ferrule_ctx_fail(ctx, FERRULE_ERROR_HANDLER, "it failed"); return;
    case 't': OK(ferrule_ctx_schedule(ctx, (ferrule_schedule){1, 0}, write_tick, NULL, NULL, NULL)); return;
    }
    ferrule_ctx_write_message(ctx, line);
}

static void on_error(ferrule_ctx *ctx, const ferrule_error *error, void *state) {
    (void)state;
    const char *name = ferrule_error_status(error) == FERRULE_ERROR_TIMED_OUT ? "late" : "error";
    ferrule_ctx_write(ctx, name, strlen(name));
}

static const ferrule_handler WORK = {
    .size = sizeof WORK, .name = "work", .destroy = count, .on_message = on_line, .on_error = on_error};

static ferrule_status setup(ferrule_pipeline pipeline, void *user) {
    (void)user;
    OK(ferrule_pipeline_add(pipeline, &PUBLISH, NULL));
    OK(ferrule_pipeline_add_lines(pipeline, NULL, NULL));
    return ferrule_pipeline_add_offloaded(pipeline, NULL, &offload, &WORK, &destroyed);
}

static void begin(uint64_t workers, uint64_t queue_limit) {
    started = stopped = destroyed = blocked = is_open = finished = 0;
    ferrule_worker_pool_options options;
    OK(ferrule_worker_pool_defaults(&options, sizeof options));
    options.workers = workers, options.queue_limit = queue_limit;
    start_engine(1);
    OK(ferrule_engine_worker_pool(engine, &options, open_state, close_state, NULL, &pool));
    CHECK(counted(&started) == (int)workers && !ferrule_worker_state());
    OK(ferrule_offload_defaults(&limits, sizeof limits));
    offload = (ferrule_offload){.size = sizeof offload, .pool = pool, .options = &limits};
}

static int serve_and_dial(void) {
    listen_with(setup, NULL);
    return dial_server();
}

static void end(int peer, int states) {
    shutdown(peer, SHUT_WR);
    expect_end_and_close(peer);
    OK(ferrule_worker_pool_release(pool));
    stop_server();
    CHECK(counted(&stopped) == counted(&started) && counted(&destroyed) == states);
    EVENTUALLY(thread_count() == 1);
}

static void a_handler_runs_in_order_with_its_errors_and_timers(void) {
    begin(2, 100);
    int peer = serve_and_dial();
    PUT(peer, "a\nfail\nb\ntimer\n");
    GET(peer, "a\nerror\nb\ntick\n");
    end(peer, 1);
}

static void parallel_replies_keep_their_order(void) {
    begin(2, 100);
    offload.parallel = true;
    int peer = serve_and_dial();
    PUT(peer, "wait 1\na\nwait 2\n");
    EVENTUALLY(counted(&blocked) == 2);
    count(&is_open);
    GET(peer, "wait 1\na\nwait 2\n");
    end(peer, 1);
}

static void a_timeout_takes_the_replys_place(void) {
    begin(1, 100);
    offload.parallel = true, limits.timeout = 20;
    int peer = serve_and_dial();
    PUT(peer, "wait\n");
    GET(peer, "late\n");
    CHECK(figures().timed_out == 1);
    count(&is_open);
    end(peer, 1);
}

static ferrule_status last_byte(const ferrule_message *line, uint64_t *key, void *state) {
    ferrule_bytes bytes = ferrule_message_bytes(line);
    CHECK(state == &destroyed && ferrule_is_loop_thread());
    *key = bytes.data[bytes.len - 1];
    return FERRULE_OK;
}

static void one_key_runs_one_at_a_time(void) {
    begin(3, 100);
    offload.key = last_byte;
    int peer = serve_and_dial();
    PUT(peer, "wait x\nwait x\nwait y\n");
    EVENTUALLY(counted(&blocked) == 2);
    CHECK(figures().queued == 1 && figures().running == 2);
    count(&is_open);
    GET(peer, "wait x\nwait x\nwait y\n");
    end(peer, 1);
}

static void say_busy(ferrule_ctx *ctx, const ferrule_message *line, void *state) {
    (void)line, (void)state;
    OK(ferrule_ctx_write(ctx, BYTES("busy")));
}

static void a_full_pool_rejects(void) {
    begin(1, 1);
    offload.on_reject = say_busy, limits.queue_ahead = 0;
    int peer = serve_and_dial();
    PUT(peer, "wait\n");
    EVENTUALLY(counted(&blocked));
    PUT(peer, "a\nb\n");
    EVENTUALLY(figures().rejected == 1);
    count(&is_open);
    GET(peer, "wait\na\nbusy\n");
    end(peer, 1);
}

static ferrule_status block(void *user) {
    (void)user;
    wait_at_gate();
    return FERRULE_OK;
}

static ferrule_status fail(void *user) {
    (void)user;
    return ferrule_set_last_error(FERRULE_ERROR_IO, "the disk is full");
}

static void done(const ferrule_error *error, void *user) {
    (void)user;
    CHECK(ferrule_is_loop_thread());
    const char *text = error ? ferrule_error_message(error) : "done";
    OK(ferrule_channel_write(newest, text, strlen(text)));
}

static void tasks_end_once(void) {
    begin(1, 1);
    int peer = serve_and_dial();
    ferrule_promise failed;
    OK(ferrule_worker_pool_submit_for(pool, newest, block, done, &finished, count));
    EVENTUALLY(counted(&blocked));
    OK(ferrule_worker_pool_submit(pool, fail, &finished, count, &failed));
    FAILS(OVERLOADED, ferrule_worker_pool_submit(pool, fail, &finished, count, NULL));
    FAILS(OVERLOADED, ferrule_worker_pool_submit_for(pool, newest, fail, done, &finished, count));
    count(&is_open);
    FAILS(IO, await(failed, NULL));
    OK(ferrule_worker_pool_submit_for(pool, newest, fail, done, &finished, count));
    GET(peer, "done\nthe disk is full\n");
    end(peer, 1);
    CHECK(counted(&finished) == 3);
}

static void refusals_leave_the_state_with_the_caller(void) {
    static const ferrule_handler ENCODER = {
        .size = sizeof ENCODER, .destroy = count, .on_write = echo_message};
    begin(1, 1);
    int peer = serve_and_dial();
    ferrule_pipeline pipeline = ferrule_channel_pipeline(newest);
    FAILS(INVALID_ARGUMENT, ferrule_pipeline_add_offloaded(pipeline, NULL, NULL, &WORK, &destroyed));
    FAILS(INVALID_ARGUMENT, ferrule_pipeline_add_offloaded(pipeline, NULL, &offload, &ENCODER, &destroyed));
    limits.window = 0, offload.parallel = true;
    FAILS(INVALID_ARGUMENT, ferrule_pipeline_add_offloaded(pipeline, NULL, &offload, &WORK, &destroyed));
    ERROR_SAYS("window");
    offload.pool.id = 0;
    FAILS(INVALID_HANDLE, ferrule_pipeline_add_offloaded(pipeline, NULL, &offload, &WORK, &destroyed));
    FAILS(INVALID_ARGUMENT, ferrule_worker_pool_submit(pool, NULL, &destroyed, count, NULL));

    ferrule_worker_pool other;
    FAILS(IO, ferrule_engine_worker_pool(engine, NULL, open_state, close_state, "failing", &other));
    ERROR_SAYS("no database");
    end(peer, 1);
    FAILS(INVALID_HANDLE, ferrule_worker_pool_release(pool));
}

int main(void) {
    RUN(a_handler_runs_in_order_with_its_errors_and_timers);
    RUN(parallel_replies_keep_their_order);
    RUN(a_timeout_takes_the_replys_place);
    RUN(one_key_runs_one_at_a_time);
    RUN(a_full_pool_rejects);
    RUN(tasks_end_once);
    RUN(refusals_leave_the_state_with_the_caller);
    return 0;
}
