/* Calls on buffers, objects and promises, and the release of any handle. */
#ifndef VALUES_H
#define VALUES_H

#include "callbacks.h"

/* Text that gives the codecs something to find. */
static char filler[LARGEST_PAYLOAD];

static uint64_t checksum(ferrule_buffer buffer) {
    ferrule_buffer_info info;
    uint8_t start[64];
    OK(ferrule_buffer_get_info(buffer, &info, sizeof info));
    size_t len = info.len < sizeof start ? info.len : sizeof start;
    OK(ferrule_buffer_peek(buffer, 0, start, len));
    uint64_t sum = info.len;
    while (len > 0) sum = sum * 31 + start[--len];
    return sum;
}

static void note_buffer(ferrule_buffer buffer) {
    note_handle(BUFFER, buffer.id)->detail = checksum(buffer);
}

static ferrule_payload any_payload(const ferrule_message *message) {
    ferrule_payload payload;
    size_t source = below(6);
    if (source == 0 || source == 1) {
        const char *bytes = required(filler);
        payload = (source ? ferrule_payload_text : ferrule_payload_bytes)(bytes, any_size());
    } else if (source == 2) {
        payload = ferrule_payload_buffer((ferrule_buffer){any_handle(BUFFER)->id});
    } else if (source == 3) {
        payload = ferrule_payload_object((ferrule_object){any_handle(OBJECT)->id});
    } else {
        payload = ferrule_payload_message(required(message));
    }
    switch (below(8)) {
    case 5: return ferrule_payload_droppable(payload);
    case 6: return ferrule_payload_urgent(payload);
    case 7: return ferrule_payload_latest(required("key"), payload);
    default: return payload;
    }
}

static void release(kind of, handle *it) {
    uint64_t id = it->id;
    /* First, since the release may run a destructor that goes on with the script. */
    it->is_live = false;
    switch (of) {
    case TEST:
        ledger.ending = it;
        judge(ferrule_test_free((ferrule_test){id}));
        ledger.ending = NULL;
        break;
    case BUFFER: judge(ferrule_buffer_release((ferrule_buffer){id})); break;
    case OBJECT: judge(ferrule_object_release((ferrule_object){id})); break;
    case PROMISE: judge(ferrule_promise_release((ferrule_promise){id})); break;
    case COMPLETER: judge(ferrule_completer_release((ferrule_completer){id})); break;
    case TIMER: judge(ferrule_timer_release((ferrule_timer){id})); break;
    case HOLD: judge(ferrule_hold_release((ferrule_hold){id})); break;
    case KEPT: judge(ferrule_kept_ctx_release((ferrule_kept_ctx){id})); break;
    case GROUP: judge(ferrule_group_release((ferrule_group){id})); break;
    default: judge(ferrule_registry_release((ferrule_registry){id}));
    }
}

static void make_value(void) {
    ferrule_buffer buffer;
    ferrule_object object;
    ferrule_promise promise;
    ferrule_completer completer;
    ferrule_group group;
    ferrule_registry registry;
    size_t what = below(6), size = any_size();
    if (what == 0 && judge(ferrule_buffer_from_bytes(required(filler), size, &buffer))) note_buffer(buffer);
    if (what == 1 && judge(ferrule_buffer_new(size, any_size(), &buffer))) note_buffer(buffer);
    if (what == 2) {
        user *data = new_user();
        if (hand_over(data, ferrule_object_new(any_name(), data, destroy, &object))) note_handle(OBJECT, object.id);
    }
    if (what == 3 && judge(ferrule_promise_new(&promise, required(&completer)))) {
        note_handle(PROMISE, promise.id);
        note_handle(COMPLETER, completer.id);
    }
    if (what == 4 && judge(ferrule_group_new(required(&group)))) note_handle(GROUP, group.id);
    if (what == 5 && judge(ferrule_registry_new(required(&registry)))) note_handle(REGISTRY, registry.id);
}

/* A buffer's bytes change only through its own handle, and not by a call that fails. */
static void call_on_buffer(void) {
    static char room[LARGEST_PAYLOAD];
    handle *it = any_handle(BUFFER);
    ferrule_buffer buffer = {it->id}, made = {0};
    size_t what = below(16), index = any_index(), size = any_size();
    ferrule_bytes bytes;
    ferrule_buffer_info info = {0};
    ferrule_status status;
    int64_t number;
    CHECK(!it->is_live || it->detail == checksum(buffer));
    /* Pushing doubles a buffer, which a script could do for ever. */
    ferrule_buffer other = {what == 4 ? any_handle(BUFFER)->id : 0};
    ferrule_buffer_get_info(other, &info, sizeof info);
    if (info.len > LARGEST_PAYLOAD || info.parts > 64) return;
    switch (what) {
    case 0: status = ferrule_buffer_retain(buffer, required(&made)); break;
    case 1: status = ferrule_buffer_slice(buffer, index, size, &made); break;
    case 2: status = ferrule_buffer_read_slice(buffer, index, &made); break;
    case 3: status = ferrule_buffer_copy(buffer, &made); break;
    case 4: status = ferrule_buffer_push(buffer, other); break;
    case 5: status = ferrule_buffer_bytes(buffer, required(&bytes)); break;
    case 6: status = ferrule_buffer_write(buffer, required(filler + 1), size); break;
    case 7: status = ferrule_buffer_set(buffer, index, filler + 2, size); break;
    case 8: status = ferrule_buffer_read(buffer, required(room), size); break;
    case 9: status = ferrule_buffer_set_read_index(buffer, index); break;
    case 10: status = ferrule_buffer_set_write_index(buffer, index); break;
    case 11: status = ferrule_buffer_reserve(buffer, index); break;
    case 12: status = size % 2 ? ferrule_buffer_compact(buffer) : ferrule_buffer_clear(buffer); break;
    case 13: status = ferrule_buffer_set_max_capacity(buffer, index); break;
    case 14: status = ferrule_buffer_set_int(buffer, index, size % 10, (int32_t)below(4), -2); break;
    default: status = ferrule_buffer_peek_int(buffer, index, size % 10, (int32_t)below(4), &number);
    }
    if (judge(status)) it->detail = checksum(buffer);
    if (made.id) note_buffer(made);
}

static void call_on_promise(void) {
    size_t what = below(8);
    if (what < 2) {
        ferrule_completer completer = {any_handle(COMPLETER)->id};
        ferrule_object value = {what ? any_handle(OBJECT)->id : 0};
        judge(what ? ferrule_completer_succeed(completer, &value, NULL)
                   : ferrule_completer_fail(completer, FERRULE_ERROR_IO, required("failed"), NULL));
        return;
    }
    ferrule_promise promise = {any_handle(PROMISE)->id}, made;
    ferrule_outcome outcome;
    if (what == 2) judge(ferrule_promise_result(promise, &outcome));
    if (what == 3) judge(ferrule_promise_wait(promise, 0, &outcome));
    if (what == 4) judge(ferrule_promise_cancel(promise, NULL));
    if (what == 5 && judge(ferrule_promise_retain(promise, required(&made)))) note_handle(PROMISE, made.id);
    if (what > 5) {
        user *data = new_user();
        data->is_once = true;
        hand_over(data, ferrule_promise_on_done(promise, on_done, data, destroy));
    }
}

#endif
