/* The host's hooks, and who may free an engine. */
#include <signal.h>
#include <sys/resource.h>

#include "loopback.h"

static int turns, threads_ended, destroyed, masks_kept;

static ferrule_status resolve(const char *host, uint16_t port, ferrule_resolved *found, void *user) {
    CHECK(user == &destroyed && !ferrule_is_loop_thread());
    FAILS(INVALID_ARGUMENT, ferrule_resolved_add(found, NULL, port));
    if (strcmp(host, "echo.test") == 0) return ferrule_resolved_add(found, "127.0.0.1", bound.port);
    if (strcmp(host, "localhost") == 0) return ferrule_resolved_add(found, host, port);
    return ferrule_set_last_error(FERRULE_ERROR_NOT_FOUND, "not in the catalogue");
}

static void end_turn(void *user) {
    (void)user;
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    if (!sigismember(&blocked, SIGUSR1)) count(&masks_kept);
    count(&turns);
}

static void end_thread(void *user) {
    (void)user, count(&threads_ended);
}

static const ferrule_engine_hooks HOOKS = {.size = sizeof HOOKS,
                                           .keep_signal_mask = true,
                                           .resolve = resolve,
                                           .turn_ended = end_turn,
                                           .thread_ending = end_thread,
                                           .destroy = count};

static ferrule_status connect_to(const char *address) {
    ferrule_promise connected;
    ferrule_outcome outcome;
    OK(ferrule_engine_connect(engine, address, NULL, add_one, (void *)&ECHO, NULL, &connected));
    ferrule_status status = await(connected, &outcome);
    return status ? status : ferrule_channel_close(outcome.channel);
}

static void hooks_resolve_names_and_follow_the_threads(void) {
    ferrule_engine_options options;
    char by_name[32];
    OK(ferrule_engine_defaults(&options, sizeof options));
    options.loops = 0;
    FAILS(INVALID_ARGUMENT, ferrule_engine_start_with_hooks(&options, &HOOKS, &destroyed, &engine));
    FAILS(INVALID_ARGUMENT, ferrule_engine_start_with_hooks(NULL, NULL, NULL, &engine));
    FAILS(INVALID_ARGUMENT, ferrule_resolved_add(NULL, "127.0.0.1", 1));
    options.loops = 1;
    OK(ferrule_engine_start_with_hooks(&options, &HOOKS, &destroyed, &engine));
    listen_with(add_one, &ECHO);

    OK(connect_to("echo.test:1"));
    sprintf(by_name, "localhost:%d", bound.port);
    OK(connect_to(by_name));
    FAILS(RESOLVE, connect_to("other.test:1"));
    ERROR_SAYS("cannot resolve other.test: not in the catalogue");
    /* So far only the lookups' threads can have ended. */
    EVENTUALLY(counted(&threads_ended) > 0);
    CHECK(counted(&destroyed) == 0);
    stop_server();
    EVENTUALLY(counted(&destroyed) == 1);
    CHECK(turns > 0 && masks_kept == turns && threads_ended > 0);
}

static int count_threads(void) {
    int entries = 0;
    DIR *threads = opendir("/proc/self/task");
    while (readdir(threads)) entries++;
    closedir(threads);
    return entries;
}

/* On a loop, where the call cannot wait for the loops that it did start. */
static void start_with_too_few_descriptors(void *failed) {
    ferrule_engine_options options;
    ferrule_engine other;
    struct rlimit usual, low;
    int lowest_free = dup(STDERR_FILENO);
    close(lowest_free);
    CHECK(getrlimit(RLIMIT_NOFILE, &usual) == 0);
    low = (struct rlimit){lowest_free + 16, usual.rlim_max};
    OK(ferrule_engine_defaults(&options, sizeof options));
    options.loops = 64;
    CHECK(setrlimit(RLIMIT_NOFILE, &low) == 0);
    CHECK(ferrule_engine_start_with_hooks(&options, &HOOKS, &destroyed, &other) != FERRULE_OK);
    CHECK(setrlimit(RLIMIT_NOFILE, &usual) == 0);
    count(failed);
}

static void a_start_that_fails_halfway_leaves_the_data_alone(void) {
    ferrule_loop loop;
    int failed = 0, threads_before = count_threads();
    turns = threads_ended = destroyed = 0;
    start_engine(1);
    OK(ferrule_engine_loop(engine, 0, &loop));
    OK(ferrule_loop_execute(loop, start_with_too_few_descriptors, &failed, NULL));
    EVENTUALLY(counted(&failed) == 1);
    OK(ferrule_engine_free(engine));
    EVENTUALLY(count_threads() <= threads_before);
    CHECK(counted(&destroyed) == 0 && counted(&turns) == 0 && counted(&threads_ended) == 0);
}

static ferrule_status free_engine(void *freed) {
    EVENTUALLY(counted(&turns) > 0);
    OK(ferrule_engine_free(engine));
    count(freed);
    return FERRULE_OK;
}

static void a_worker_frees_the_engine_that_another_thread_waits_for(void) {
    const ferrule_engine_hooks hooks = {.size = sizeof hooks};
    ferrule_engine_options options;
    ferrule_worker_pool pool;
    ferrule_loop loop;
    int freed = 0;
    OK(ferrule_engine_defaults(&options, sizeof options));
    options.on_caller_thread = true;
    OK(ferrule_engine_start_with_hooks(&options, &hooks, NULL, &engine));
    OK(ferrule_engine_worker_pool(engine, NULL, NULL, NULL, NULL, &pool));
    /* The loop runs only inside the wait, so its task shows that the wait has begun. */
    turns = 0;
    OK(ferrule_engine_loop(engine, 0, &loop));
    OK(ferrule_loop_execute(loop, count, &turns, NULL));
    OK(ferrule_worker_pool_submit(pool, free_engine, &freed, NULL, NULL));
    OK(ferrule_engine_wait(engine, PATIENCE_MS));
    CHECK(counted(&freed) == 1);
    OK(ferrule_worker_pool_release(pool));
}

int main(void) {
    RUN(hooks_resolve_names_and_follow_the_threads);
    RUN(a_start_that_fails_halfway_leaves_the_data_alone);
    RUN(a_worker_frees_the_engine_that_another_thread_waits_for);
}
