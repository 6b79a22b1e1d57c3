/* The engine as a source in a GLib main loop. */
#include <glib.h>

#include "../hosted.h"

static GMainLoop *main_loop;

static gboolean prepare(GSource *source, gint *timeout) {
    ferrule_millis next;
    (void)source;
    OK(ferrule_engine_next_timeout(engine, &next));
    *timeout = next == FERRULE_FOREVER ? -1 : (gint)MIN(next, G_MAXINT);
    return next == 0;
}

/* GLib dispatches by itself when the descriptor is readable. */
static gboolean is_due(GSource *source) {
    gint timeout;
    return prepare(source, &timeout);
}

static gboolean dispatch(GSource *source, GSourceFunc callback, gpointer user) {
    bool running;
    (void)source, (void)callback, (void)user;
    OK(ferrule_engine_turn(engine, 0, &running));
    if (!running) g_main_loop_quit(main_loop);
    return running ? G_SOURCE_CONTINUE : G_SOURCE_REMOVE;
}

static void attach_engine(void) {
    static GSourceFuncs functions = {.prepare = prepare, .check = is_due, .dispatch = dispatch};
    int descriptor;
    GSource *source = g_source_new(&functions, sizeof *source);
    OK(ferrule_engine_descriptor(engine, &descriptor));
    g_source_add_unix_fd(source, descriptor, G_IO_IN);
    g_source_attach(source, NULL);
    g_source_unref(source);
}

static int peer, stops;

static void check_and_stop(void *counter) {
    count_at_home(counter);
    CHECK(thread_count() == 1);
    OK(ferrule_engine_request_stop(engine, PATIENCE_MS));
}

/* One of GLib's own timers. It ends here, so only the engine's timeout can wake the loop for the stop. */
static gboolean look_for_echo(gpointer unused) {
    (void)unused;
    if (echoed == 0) return G_SOURCE_CONTINUE;
    GET(peer, "hello");
    close(peer);
    OK(ferrule_loop_schedule(only_loop(), (ferrule_schedule){30, 0}, check_and_stop, &stops, NULL, NULL));
    return G_SOURCE_REMOVE;
}

static void glib_serves_an_adopted_port_and_runs_timers_on_its_own_thread(void) {
    uint16_t port;
    int own = plain_listener(&port);
    main_loop = g_main_loop_new(NULL, FALSE);
    start_hosted(FD_SETSIZE / 2);
    OK(ferrule_engine_adopt_listener(engine, own, NULL, NULL, add_one, (void *)&ECHO_AT_HOME, NULL, NULL));
    attach_engine();
    peer = dial(port);
    PUT(peer, "hello");
    g_timeout_add(1, look_for_echo, NULL);
    g_main_loop_run(main_loop);
    CHECK(echoed == 1 && stops == 1 && engine_stats().closed_channels == 1);
    g_main_loop_unref(main_loop);
    close(own);
    stop_engine();
}

int main(void) {
    RUN(glib_serves_an_adopted_port_and_runs_timers_on_its_own_thread);
}
