/* Promises that the user completes. */
#include "check.h"

static ferrule_promise promise;
static ferrule_completer completer;

static void note_done(const ferrule_outcome *outcome, const ferrule_error *error, void *user) {
    (void)user;
    CHECK(!outcome != !error);
    note("%s", error            ? ferrule_status_name(ferrule_error_status(error))
               : outcome->value ? outcome->value
                                : "kept");
}

static void note_destroyed(void *user) {
    note("~%s", (char *)user);
}

static void begin(void) {
    OK(ferrule_promise_new(&promise, &completer));
    OK(ferrule_promise_on_done(promise, note_done, "first", note_destroyed));
}

static void end(void) {
    OK(ferrule_completer_release(completer));
    OK(ferrule_promise_release(promise));
}

static void a_promise_ends_exactly_once(void) {
    ferrule_object value;
    ferrule_outcome outcome;
    bool first, second, cancelled;
    begin();
    OK(ferrule_object_new("text", "value", note_destroyed, &value));
    OK(ferrule_completer_succeed(completer, &value, &first));
    OK(ferrule_object_release(value));
    OK(ferrule_completer_fail(completer, FERRULE_ERROR_IO, "late", &second));
    OK(ferrule_promise_cancel(promise, &cancelled));
    CHECK(first && !second && !cancelled);
    OK(ferrule_promise_on_done(promise, note_done, "second", note_destroyed));
    OK(ferrule_promise_result(promise, &outcome));
    SAME(outcome.value, "value");
    end();
    NOTED("value ~first value ~second ~value");
}

static void *fail_it(void *unused) {
    OK(ferrule_completer_fail(completer, FERRULE_ERROR_NOT_FOUND, "no such user", NULL));
    SAME(ferrule_last_error_message(), "");
    return unused;
}

static void a_wait_is_bounded_and_errors_belong_to_their_thread(void) {
    pthread_t thread;
    begin();
    FAILS(TIMED_OUT, ferrule_promise_wait(promise, 1, NULL));
    CHECK(ferrule_promise_result(promise, NULL) == FERRULE_PENDING);
    CHECK(pthread_create(&thread, NULL, fail_it, NULL) == 0);
    FAILS(NOT_FOUND, ferrule_promise_wait(promise, FERRULE_FOREVER, NULL));
    SAME(ferrule_last_error_message(), "no such user");
    pthread_join(thread, NULL);
    end();
    NOTED("not_found ~first");
}

static void a_promise_can_be_cancelled(void) {
    bool cancelled, completed;
    begin();
    OK(ferrule_promise_cancel(promise, &cancelled));
    OK(ferrule_completer_succeed(completer, NULL, &completed));
    CHECK(cancelled && !completed);
    end();
    NOTED("cancelled ~first");
}

static void releasing_cancels_only_from_the_completers_end(void) {
    ferrule_promise second;
    begin();
    OK(ferrule_promise_retain(promise, &second));
    OK(ferrule_promise_release(promise));
    FAILS(INVALID_HANDLE, ferrule_promise_result(promise, NULL));
    NOTED("");
    OK(ferrule_completer_release(completer));
    FAILS(CANCELLED, ferrule_promise_result(second, NULL));
    OK(ferrule_promise_release(second));
    NOTED("cancelled ~first");
}

int main(void) {
    RUN(a_promise_ends_exactly_once);
    RUN(a_wait_is_bounded_and_errors_belong_to_their_thread);
    RUN(a_promise_can_be_cancelled);
    RUN(releasing_cancels_only_from_the_completers_end);
}
