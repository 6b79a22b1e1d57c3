/* A host that loads the library, uses it and unloads it. Nothing here is linked against it. */
#undef NDEBUG
#include <assert.h>
#include <dlfcn.h>
#include <ferrule.h>
#include <pthread.h>
#include <stdio.h>

#define LIBRARY "build/lib/libferrule.so"
#define CALL(name) (__extension__(__typeof__(&name)) dlsym(library, #name))

static ferrule_status no_handlers(ferrule_pipeline pipeline, void *user) {
    (void)pipeline, (void)user;
    return FERRULE_OK;
}

/* Leaves a cache of buffers and a last error on this thread, whose destructors run after the unloading. */
static void *use_and_unload(void *unused) {
    ferrule_engine engine;
    ferrule_buffer buffer;
    ferrule_listener listener;
    ferrule_address bound;
    ferrule_promise connected;
    char by_name[32];
    void *library = dlopen(LIBRARY, RTLD_NOW);
    assert(library);
    assert(!CALL(ferrule_engine_start)(NULL, &engine));
    assert(!CALL(ferrule_engine_listen)(engine, "127.0.0.1:0", NULL, NULL, no_handlers, NULL, NULL,
                                        &listener));
    assert(!CALL(ferrule_listener_address)(listener, &bound));
    snprintf(by_name, sizeof by_name, "localhost:%d", bound.port); /* starts the thread that looks names up */
    assert(!CALL(ferrule_engine_connect)(engine, by_name, NULL, no_handlers, NULL, NULL, &connected));
    assert(!CALL(ferrule_promise_wait)(connected, FERRULE_FOREVER, NULL));
    assert(!CALL(ferrule_promise_release)(connected) && !CALL(ferrule_listener_release)(listener));
    assert(!CALL(ferrule_buffer_from_bytes)("x", 1, &buffer) && !CALL(ferrule_buffer_release)(buffer));
    assert(CALL(ferrule_buffer_release)(buffer) == FERRULE_ERROR_INVALID_HANDLE);
    assert(!CALL(ferrule_engine_free)(engine));
    assert(dlclose(library) == 0);
    return unused;
}

int main(void) {
    /* Threads that the library does not wait for, such as one in a name lookup, need its code to stay. */
    assert(dlclose(dlopen(LIBRARY, RTLD_NOW)) == 0);
    void *still_loaded = dlopen(LIBRARY, RTLD_NOW | RTLD_NOLOAD);
    assert(still_loaded && dlclose(still_loaded) == 0);
    puts("ok the_code_stays_mapped_after_dlclose");
    for (int round = 0; round < 3; round++) {
        pthread_t thread;
        assert(pthread_create(&thread, NULL, use_and_unload, NULL) == 0 && pthread_join(thread, NULL) == 0);
    }
    puts("ok a_thread_ends_after_it_has_unloaded_the_library");
}
