/* Engines, loops, tasks and their timers. */
#include <poll.h>

#include "loopback.h"

static ferrule_loop next_loop(void) {
    ferrule_loop loop;
    OK(ferrule_engine_next_loop(engine, &loop));
    return loop;
}

static void an_engine_has_the_loops_it_was_asked_for(void) {
    ferrule_engine_options options;
    ferrule_loop loop;
    size_t index;
    SAME(ferrule_version(), FERRULE_VERSION);
    start_engine(3);
    OK(ferrule_engine_get_options(engine, &options, sizeof options));
    CHECK(options.loops == 3 && options.stop_timeout == 10000);
    for (size_t i = 0; i < 6; i++) {
        OK(ferrule_engine_loop(engine, i % 3, &loop));
        OK(ferrule_loop_index(loop, &index));
        CHECK(index == i % 3 && next_loop().id == loop.id);
    }
    FAILS(INVALID_ARGUMENT, ferrule_engine_loop(engine, 3, &loop));
    stop_engine();
    FAILS(INVALID_HANDLE, ferrule_loop_index(loop, &index));
    FAILS(INVALID_HANDLE, ferrule_engine_free(engine));
}

static void count_on_a_loop(void *counter) {
    CHECK(ferrule_is_loop_thread());
    count(counter);
}

static void every_accepted_task_runs_and_is_destroyed(void) {
    int calls = 0;
    start_engine(2);
    CHECK(!ferrule_is_loop_thread());
    for (int i = 0; i < 1000; i++) OK(ferrule_loop_execute(next_loop(), count_on_a_loop, &calls, count));
    stop_engine();
    CHECK(calls == 2000);
}

static void a_loops_timer_repeats_until_it_is_cancelled(void) {
    int runs = 0, destroyed = 0;
    ferrule_timer timer;
    start_engine(1);
    OK(ferrule_loop_schedule(next_loop(), (ferrule_schedule){0, 1}, count_on_a_loop, &runs, NULL, &timer));
    OK(ferrule_loop_schedule(next_loop(), (ferrule_schedule){.delay = 3600000}, count, &destroyed, count,
                             NULL));
    EVENTUALLY(counted(&runs) >= 3);
    CHECK(engine_stats().timers == 2);
    OK(ferrule_timer_cancel(timer, NULL));
    OK(ferrule_timer_release(timer));
    CHECK(engine_stats().timers == 1);
    stop_engine();
    CHECK(destroyed == 1);
}

static void request_stop(void *unused) {
    (void)unused;
    OK(ferrule_engine_request_stop(engine, 1000));
}

static void a_wait_ends_when_a_task_stops_the_engine(void) {
    start_engine(1);
    FAILS(TIMED_OUT, ferrule_engine_wait(engine, 1));
    CHECK(!ferrule_engine_is_stopping(engine));
    OK(ferrule_loop_execute(next_loop(), request_stop, NULL, NULL));
    OK(ferrule_engine_wait(engine, FERRULE_FOREVER));
    CHECK(ferrule_engine_is_stopping(engine));
    stop_engine();
}

static void *wait_for_engine(void *unused) {
    ferrule_status status = ferrule_engine_wait(engine, FERRULE_FOREVER);
    CHECK(status == FERRULE_OK || status == FERRULE_ERROR_INVALID_HANDLE);
    return unused;
}

static void freeing_ends_another_threads_wait(void) {
    pthread_t waiter;
    start_server(&ECHO);
    CHECK(pthread_create(&waiter, NULL, wait_for_engine, NULL) == 0);
    int peer = dial_server();
    OK(ferrule_listener_release(listener));
    OK(ferrule_engine_free(engine));
    FAILS(CLOSED, ferrule_channel_flush(newest));
    expect_end_and_close(peer);
    pthread_join(waiter, NULL);
}

static void start_on_this_thread(void) {
    ferrule_engine_options options;
    OK(ferrule_engine_defaults(&options, sizeof options));
    options.on_caller_thread = true;
    OK(ferrule_engine_start(&options, &engine));
}

static void a_host_can_drive_the_loop(void) {
    struct pollfd watched = {.events = POLLIN};
    ferrule_millis timeout;
    bool running = true;
    int runs = 0;
    start_on_this_thread();
    OK(ferrule_engine_descriptor(engine, &watched.fd));
    OK(ferrule_loop_schedule(next_loop(), (ferrule_schedule){.delay = 3600000}, count, &runs, NULL, NULL));
    OK(ferrule_engine_turn(engine, 0, NULL));
    OK(ferrule_engine_next_timeout(engine, &timeout));
    CHECK(timeout <= 3600000);

    listen_with(add_and_publish, &ECHO);
    int peer = dial(bound.port);
    PUT(peer, "hello");
    CHECK(shutdown(peer, SHUT_WR) == 0);
    while (engine_stats().closed_channels == 0) {
        OK(ferrule_engine_next_timeout(engine, &timeout));
        CHECK(poll(&watched, 1, timeout < PATIENCE_MS ? (int)timeout : PATIENCE_MS) == 1 ||
              timeout < PATIENCE_MS);
        OK(ferrule_engine_turn(engine, 0, &running));
        CHECK(running);
    }
    GET(peer, "hello");
    expect_end_and_close(peer);
    OK(ferrule_engine_request_stop(engine, 0));
    while (running) OK(ferrule_engine_turn(engine, FERRULE_FOREVER, &running));
    stop_server();
    CHECK(runs == 0);
}

static void free_engine(void *unused) {
    (void)unused;
    OK(ferrule_engine_free(engine));
}

static void a_task_can_free_the_engine_that_runs_it(void) {
    start_on_this_thread();
    OK(ferrule_loop_execute(next_loop(), free_engine, NULL, NULL));
    OK(ferrule_engine_wait(engine, PATIENCE_MS));
    FAILS(INVALID_HANDLE, ferrule_engine_stop(engine));
}

int main(void) {
    RUN(an_engine_has_the_loops_it_was_asked_for);
    RUN(every_accepted_task_runs_and_is_destroyed);
    RUN(a_loops_timer_repeats_until_it_is_cancelled);
    RUN(a_wait_ends_when_a_task_stops_the_engine);
    RUN(freeing_ends_another_threads_wait);
    RUN(a_host_can_drive_the_loop);
    RUN(a_task_can_free_the_engine_that_runs_it);
}
