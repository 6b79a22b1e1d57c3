/* The host's log callback, and its levels. */
#include "loopback.h"

static void note_line(ferrule_log_level level, const char *line, void *lines) {
    note("%d:%s", level, line);
    count(lines);
}

static void the_callback_gets_the_lines_from_its_level_up(void) {
    const char *wanted[] = {"0:x\\n 1:x\\n 2:x\\n", "1:x\\n 2:x\\n", "2:x\\n"};
    int lines = 0;
    for (ferrule_log_level lowest = FERRULE_LOG_DEBUG; lowest <= FERRULE_LOG_ERROR; lowest++) {
        OK(ferrule_log_set_callback(lowest, note_line, &lines, NULL));
        for (ferrule_log_level level = 0; level < 3; level++) OK(ferrule_log_write(level, "x\n"));
        NOTED(wanted[lowest]);
    }
    FAILS(INVALID_ARGUMENT, ferrule_log_write(9999, "x"));
    FAILS(INVALID_ARGUMENT, ferrule_log_write(FERRULE_LOG_ERROR, NULL));
    FAILS(INVALID_ARGUMENT, ferrule_log_write(FERRULE_LOG_ERROR, "caf\xe9"));
    CHECK(lines == 6);
    OK(ferrule_log_reset());
}

static ferrule_status refuse(ferrule_pipeline pipeline, void *message) {
    (void)pipeline;
    return ferrule_set_last_error(FERRULE_ERROR_CAPACITY, message);
}

static void a_failed_setup_is_an_error_in_its_own_words(void) {
    int lines = 0;
    OK(ferrule_log_set_callback(FERRULE_LOG_ERROR, note_line, &lines, NULL));
    start_engine(1);
    listen_with(refuse, "too many guests");
    /* Unlike a plain connect, this one does not mind how soon the reset comes. */
    OK(ferrule_engine_connect(engine, bound.text, NULL, add_one, (void *)&ECHO, NULL, NULL));
    EVENTUALLY(counted(&lines) == 1);
    stop_server();
    CHECK(notes[0] == '0' + FERRULE_LOG_ERROR);
    CONTAINS(notes, "too many guests");
    OK(ferrule_log_reset());
    FAILS(INVALID_ARGUMENT, ferrule_set_last_error(FERRULE_OK, "x"));
    FAILS(INVALID_ARGUMENT, ferrule_set_last_error(FERRULE_ERROR_IO, NULL));
}

static void a_message_that_nobody_takes_is_a_warning(void) {
    const ferrule_handler deaf = {.size = sizeof deaf};
    int lines = 0;
    OK(ferrule_log_set_callback(FERRULE_LOG_WARNING, note_line, &lines, NULL));
    start_server(&deaf);
    int peer = dial_server();
    PUT(peer, "unheard");
    EVENTUALLY(counted(&lines) == 1);
    close(peer);
    stop_server();
    CHECK(notes[0] == '0' + FERRULE_LOG_WARNING);
    OK(ferrule_log_reset());
}

int main(void) {
    RUN(the_callback_gets_the_lines_from_its_level_up);
    RUN(a_failed_setup_is_an_error_in_its_own_words);
    RUN(a_message_that_nobody_takes_is_a_warning);
}
