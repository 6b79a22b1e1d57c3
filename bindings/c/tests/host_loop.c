/* A host that polls the engine's descriptor from a loop of its own. */
#include <poll.h>

#include "hosted.h"

static bool is_readable(int within_ms) {
    struct pollfd watch = {.events = POLLIN};
    OK(ferrule_engine_descriptor(engine, &watch.fd));
    return poll(&watch, 1, within_ms) == 1;
}

static ferrule_millis next_timeout(void) {
    ferrule_millis timeout;
    OK(ferrule_engine_next_timeout(engine, &timeout));
    return timeout;
}

static void settle(void) {
    for (int turns = 0; is_readable(0); turns++) {
        CHECK(turns < 100);
        OK(ferrule_engine_turn(engine, 0, NULL));
    }
}

static void on_another_thread(void *(*call)(void *), void *argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, call, argument) == 0 && pthread_join(thread, NULL) == 0);
}

static void *post_task(void *runs) {
    OK(ferrule_loop_execute(only_loop(), count_at_home, runs, count_at_home));
    return NULL;
}

static void *write_to_newest(void *unused) {
    OK(ferrule_channel_write(newest, BYTES("news")));
    return unused;
}

static void each_kind_of_work_makes_the_descriptor_readable(void) {
    int runs = 0;
    start_hosted(0);
    listen_with(add_and_publish, &ECHO_AT_HOME);
    CHECK(is_readable(0));
    settle();

    on_another_thread(post_task, &runs);
    CHECK(is_readable(0) && runs == 0);
    settle();
    CHECK(runs == 2);

    int before = opened, peer = dial(bound.port);
    CHECK(is_readable(PATIENCE_MS));
    settle();
    CHECK(opened == before + 1);

    PUT(peer, "hello");
    CHECK(is_readable(PATIENCE_MS));
    settle();
    GET(peer, "hello");

    on_another_thread(write_to_newest, NULL);
    CHECK(is_readable(0));
    settle();
    GET(peer, "news");
    EVENTUALLY(thread_count() == 1);
    close(peer);
    stop_server();
}

static void an_earlier_timer_wakes_the_host_and_shortens_its_sleep(void) {
    enum { HOUR = 3600000 };
    int runs = 0;
    start_hosted(0);
    settle();
    CHECK(next_timeout() == FERRULE_FOREVER);
    OK(ferrule_loop_schedule(only_loop(), (ferrule_schedule){HOUR, 0}, count_at_home, &runs, NULL, NULL));
    settle();
    CHECK(next_timeout() <= HOUR);

    OK(ferrule_loop_schedule(only_loop(), (ferrule_schedule){20, 0}, count_at_home, &runs, NULL, NULL));
    CHECK(is_readable(0));
    for (settle(); runs == 0; OK(ferrule_engine_turn(engine, 0, NULL))) {
        CHECK(next_timeout() <= 20);
        is_readable(next_timeout());
    }
    CHECK(runs == 1);
    stop_engine();
}

static void work_that_a_budget_cut_off_keeps_the_descriptor_readable(void) {
    enum { TASKS = 2500 };
    int runs = 0;
    start_hosted(0);
    for (int i = 0; i < TASKS; i++) OK(ferrule_loop_execute(only_loop(), count_at_home, &runs, NULL));
    OK(ferrule_engine_turn(engine, 0, NULL));
    CHECK(runs < TASKS);
    settle();
    CHECK(runs == TASKS);
    stop_engine();
}

int main(void) {
    /* First, while the pool has nothing cached, for which the loop would set a timer of its own. */
    RUN(an_earlier_timer_wakes_the_host_and_shortens_its_sleep);
    RUN(each_kind_of_work_makes_the_descriptor_readable);
    RUN(work_that_a_budget_cut_off_keeps_the_descriptor_readable);
}
