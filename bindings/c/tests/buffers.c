/* Buffers, the pool and leak tracking. */
#include "check.h"

static ferrule_buffer buffer_of(const char *text) {
    ferrule_buffer buffer;
    OK(ferrule_buffer_from_bytes(text, strlen(text), &buffer));
    return buffer;
}

static ferrule_buffer_info info_of(ferrule_buffer buffer) {
    ferrule_buffer_info info;
    OK(ferrule_buffer_get_info(buffer, &info, sizeof info));
    return info;
}

static void indexes_follow_reads_and_writes(void) {
    ferrule_buffer buffer = buffer_of("hello");
    char got[3] = "";
    OK(ferrule_buffer_write(buffer, BYTES(" world")));
    OK(ferrule_buffer_read(buffer, got, 2));
    SAME(got, "he");
    OK(ferrule_buffer_peek(buffer, 4, got, 2));
    SAME(got, "wo");
    OK(ferrule_buffer_skip(buffer, 4));
    ferrule_buffer_info info = info_of(buffer);
    CHECK(info.read_index == 6 && info.write_index == 11 && info.len == 5 &&
          info.max_capacity == FERRULE_UNLIMITED);
    FAILS(OUT_OF_BOUNDS, ferrule_buffer_skip(buffer, 6));

    OK(ferrule_buffer_set(buffer, 6, BYTES("W")));
    OK(ferrule_buffer_set_read_index(buffer, 4));
    OK(ferrule_buffer_set_write_index(buffer, 8));
    OK(ferrule_buffer_compact(buffer));
    HOLDS(buffer, "o Wo");
    CHECK(info_of(buffer).read_index == 0);
    OK(ferrule_buffer_clear(buffer));
    CHECK(info_of(buffer).write_index == 0);
    OK(ferrule_buffer_release(buffer));
}

static void a_buffer_grows_only_to_its_maximum(void) {
    ferrule_buffer buffer;
    OK(ferrule_buffer_new(2, 4, &buffer));
    OK(ferrule_buffer_write(buffer, BYTES("abc")));
    FAILS(CAPACITY, ferrule_buffer_write(buffer, BYTES("de")));
    HOLDS(buffer, "abc");
    OK(ferrule_buffer_set_max_capacity(buffer, 100000));
    OK(ferrule_buffer_reserve(buffer, 50000));
    ferrule_buffer_info info = info_of(buffer);
    CHECK(info.spare_capacity >= 50000 && info.capacity >= 50003 && info.max_capacity == 100000);
    OK(ferrule_buffer_release(buffer));
}

static void integers_have_a_width_a_sign_and_an_order(void) {
    ferrule_buffer buffer = buffer_of("");
    uint64_t u;
    int64_t s;
    OK(ferrule_buffer_write_uint(buffer, 3, FERRULE_BIG_ENDIAN, 0x010203));
    OK(ferrule_buffer_write_int(buffer, 2, FERRULE_LITTLE_ENDIAN, -2));
    FAILS(INVALID_ARGUMENT, ferrule_buffer_write_uint(buffer, 1, FERRULE_BIG_ENDIAN, 256));
    HOLDS(buffer, "\1\2\3\xfe\xff");
    OK(ferrule_buffer_peek_uint(buffer, 3, 2, FERRULE_LITTLE_ENDIAN, &u));
    OK(ferrule_buffer_peek_int(buffer, 3, 2, FERRULE_LITTLE_ENDIAN, &s));
    CHECK(u == 0xfffe && s == -2);

    OK(ferrule_buffer_set_write_index(buffer, 16));
    OK(ferrule_buffer_set_uint(buffer, 0, 8, FERRULE_LITTLE_ENDIAN, UINT64_MAX - 1));
    OK(ferrule_buffer_set_int(buffer, 8, 8, FERRULE_BIG_ENDIAN, INT64_MIN));
    OK(ferrule_buffer_read_uint(buffer, 8, FERRULE_LITTLE_ENDIAN, &u));
    OK(ferrule_buffer_read_int(buffer, 8, FERRULE_BIG_ENDIAN, &s));
    CHECK(u == UINT64_MAX - 1 && s == INT64_MIN);
    FAILS(OUT_OF_BOUNDS, ferrule_buffer_read_uint(buffer, 1, FERRULE_BIG_ENDIAN, &u));
    OK(ferrule_buffer_release(buffer));
}

static void shared_bytes_never_change_under_a_holder(void) {
    ferrule_buffer first = buffer_of("abcdef"), duplicate, slice, front, copy;
    OK(ferrule_buffer_retain(first, &duplicate));
    OK(ferrule_buffer_slice(first, 1, 3, &slice));
    OK(ferrule_buffer_read_slice(duplicate, 2, &front));
    CHECK(pool_stats().live_buffers == 1);
    FAILS(OUT_OF_BOUNDS, ferrule_buffer_slice(first, SIZE_MAX, 2, &copy));
    OK(ferrule_buffer_copy(slice, &copy));
    CHECK(pool_stats().live_buffers == 2);

    OK(ferrule_buffer_set(first, 0, BYTES("ABCDEF")));
    HOLDS(first, "ABCDEF");
    OK(ferrule_buffer_release(first));
    HOLDS(duplicate, "cdef");
    HOLDS(front, "ab");
    HOLDS(slice, "bcd");
    HOLDS(copy, "bcd");
    ferrule_buffer rest[] = {duplicate, slice, front, copy};
    for (int i = 0; i < 4; i++) OK(ferrule_buffer_release(rest[i]));
}

static void a_composite_reads_across_its_parts(void) {
    ferrule_buffer whole = buffer_of("\1"), part = buffer_of("\2\3");
    uint64_t value;
    OK(ferrule_buffer_push(whole, part));
    OK(ferrule_buffer_release(part));
    OK(ferrule_buffer_peek_uint(whole, 0, 2, FERRULE_BIG_ENDIAN, &value));
    CHECK(value == 0x0102 && info_of(whole).parts == 2);
    HOLDS(whole, "\1\2\3");
    CHECK(info_of(whole).parts == 1);
    OK(ferrule_buffer_release(whole));
}

static void a_released_handle_reaches_nothing(void) {
    ferrule_buffer stale = buffer_of("old"), other_holder;
    OK(ferrule_buffer_retain(stale, &other_holder));
    OK(ferrule_buffer_release(stale));
    ferrule_buffer successor = buffer_of("new");
    FAILS(INVALID_HANDLE, ferrule_buffer_release(stale));
    FAILS(INVALID_HANDLE, ferrule_buffer_write(stale, BYTES("x")));
    HOLDS(other_holder, "old");
    HOLDS(successor, "new");
    OK(ferrule_buffer_release(other_holder));
    OK(ferrule_buffer_release(successor));
}

static void the_pool_reuses_memory_and_gives_it_back(void) {
    OK(ferrule_buffer_release(buffer_of("warm")));
    ferrule_pool_stats idle = pool_stats();
    ferrule_buffer buffer = buffer_of("used");
    CHECK(idle.cached_bytes > 0 && pool_stats().live_bytes > 0);
    CHECK(pool_stats().system_allocations == idle.system_allocations);
    OK(ferrule_buffer_release(buffer));
    OK(ferrule_pool_trim());
    CHECK(pool_stats().cached_bytes == 0);
}

static void a_leak_report_names_the_users_function_first(void) {
    ferrule_buffer made = buffer_of("leak"), kept;
    char report[4096];
    size_t needed, unreleased;
    OK(ferrule_buffer_retain(made, &kept));
    OK(ferrule_buffer_release(made));
    OK(ferrule_leaks_count(&unreleased));
    OK(ferrule_leaks_report(report, sizeof report, &needed));
    CHECK(unreleased == 1 && needed == strlen(report) + 1);
    CONTAINS(report, "made or retained in:\n    a_leak_report_names_the_users_function_first at ");
    CONTAINS(report, "buffers.c:");
    FAILS(CAPACITY, ferrule_leaks_report(report, 11, NULL));
    SAME(report, "unreleased");
    OK(ferrule_buffer_release(kept));
}

static void tracking_can_be_turned_off(void) {
    size_t unreleased;
    OK(ferrule_leaks_set_tracking(FERRULE_LEAKS_OFF));
    CHECK(ferrule_leaks_tracking() == FERRULE_LEAKS_OFF);
    ferrule_buffer buffer = buffer_of("unseen");
    OK(ferrule_leaks_count(&unreleased));
    CHECK(unreleased == 0);
    OK(ferrule_buffer_release(buffer));
    OK(ferrule_leaks_set_tracking(FERRULE_LEAKS_EVERY));
}

int main(void) {
    OK(ferrule_leaks_set_tracking(FERRULE_LEAKS_EVERY));
    RUN(indexes_follow_reads_and_writes);
    RUN(a_buffer_grows_only_to_its_maximum);
    RUN(integers_have_a_width_a_sign_and_an_order);
    RUN(shared_bytes_never_change_under_a_holder);
    RUN(a_composite_reads_across_its_parts);
    RUN(a_released_handle_reaches_nothing);
    RUN(the_pool_reuses_memory_and_gives_it_back);
    RUN(a_leak_report_names_the_users_function_first);
    RUN(tracking_can_be_turned_off);
}
