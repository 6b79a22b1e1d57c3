/* Structs from programs that were built against an older or a newer header. */
#include "socketless.h"

/* On the heap and no larger than it says, so that valgrind sees any access past its end. */
static void *older(const void *whole, size_t size) {
    size_t *cut = memcpy(malloc(size), whole, size);
    *cut = size;
    return cut;
}

static void older_options_get_defaults_for_the_rest(void) {
    size_t size = offsetof(ferrule_connection_options, high_water_mark);
    ferrule_connection_options *options = malloc(size), applied;
    OK(ferrule_connection_defaults(options, size));
    *(uint64_t *)((char *)options + offsetof(ferrule_connection_options, low_water_mark)) = 5;
    open_with(options, (const ferrule_handler *[]){NULL});
    OK(ferrule_channel_get_options(channel, &applied, sizeof applied));
    CHECK(applied.low_water_mark == 5 && applied.high_water_mark == 64 << 10 && applied.no_delay);
    free(options);
    finish();
}

static void an_older_handler_lacks_the_later_callbacks(void) {
    ferrule_handler *handler = older(&SINK, offsetof(ferrule_handler, on_write));
    OPEN(handler);
    free(handler);
    RECEIVE("x");
    OK(ferrule_channel_raise(channel, FERRULE_ERROR_HANDLER, "not taken"));
    FAILS(HANDLER, ferrule_test_take_error(test));
    NOTED("[x]");
    finish();
}

static void a_newer_struct_works_while_its_new_fields_are_zero(void) {
    struct {
        ferrule_lines_options known;
        uint64_t future;
    } options = {.future = 1};
    struct {
        ferrule_handler known;
        uint64_t future;
    } handler = {SINK, 0};
    OK(ferrule_lines_defaults(&options.known, sizeof options));
    CHECK(options.known.size == sizeof options && options.future == 0);
    handler.known.size = sizeof handler;
    OPEN(NULL);
    OK(ferrule_pipeline_add_lines(pipeline, NULL, &options.known));
    OK(ferrule_pipeline_add(pipeline, &handler.known, NULL));
    RECEIVE("x\n");
    NOTED("[x]");
    options.future = handler.future = 1;
    FAILS(INVALID_ARGUMENT, ferrule_pipeline_add_lines(pipeline, NULL, &options.known));
    FAILS(INVALID_ARGUMENT, ferrule_pipeline_add(pipeline, &handler.known, NULL));
    ERROR_SAYS("this version");
    finish();
}

static void a_size_that_no_version_has_is_refused(void) {
    size_t sizes[] = {0, 1, sizeof(ferrule_engine_options *), sizeof(size_t) + 3, SIZE_MAX - 7};
    ferrule_engine engine;
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        ferrule_engine_options options = {.size = sizes[i]};
        FAILS(INVALID_ARGUMENT, ferrule_engine_start(&options, &engine));
        ERROR_SAYS("sizeof");
        FAILS(INVALID_ARGUMENT, ferrule_engine_defaults(&options, sizes[i]));
    }
}

static void the_version_is_the_same_in_every_form(void) {
#if FERRULE_VERSION_NUMBER < 1000
#error "the number must work in the preprocessor"
#endif
    unsigned number = ferrule_version_number();
    note("%u.%u.%u", number / 1000000, number / 1000 % 1000, number % 1000);
    NOTED(ferrule_version());
    note("%d.%d.%d", FERRULE_VERSION_MAJOR, FERRULE_VERSION_MINOR, FERRULE_VERSION_PATCH);
    NOTED(FERRULE_VERSION);
    CHECK(number == FERRULE_VERSION_NUMBER);
}

int main(void) {
    RUN(the_version_is_the_same_in_every_form);
    RUN(older_options_get_defaults_for_the_rest);
    RUN(an_older_handler_lacks_the_later_callbacks);
    RUN(a_newer_struct_works_while_its_new_fields_are_zero);
    RUN(a_size_that_no_version_has_is_refused);
}
