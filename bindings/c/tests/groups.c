/* Groups, the registry, and the chat example. */
#include <signal.h>
#include <sys/wait.h>

#include "loopback.h"

static void count_channel(ferrule_channel channel, void *counter) {
    CHECK(ferrule_channel_is_open(channel));
    count(counter);
}

static void a_group_spans_loops_and_outlives_its_handles(void) {
    ferrule_group room, same;
    ferrule_promise writable;
    bool done;
    size_t members;
    int visited = 0;
    char name[8];
    start_server(&ECHO);
    int first = dial_server();
    ferrule_channel one = newest;
    int second = dial_server();
    ferrule_channel two = newest;

    OK(ferrule_channel_group(one, "room", &same));
    OK(ferrule_group_add(same, one, NULL));
    OK(ferrule_group_release(same));
    FAILS(INVALID_HANDLE, ferrule_group_broadcast(same, PAYLOAD("stale")));
    OK(ferrule_engine_group(engine, "room", &room));
    OK(ferrule_group_add(room, one, &done));
    CHECK(!done);
    OK(ferrule_group_add(room, two, &done));
    CHECK(done && ferrule_group_contains(room, two) && !ferrule_group_contains(same, two));
    OK(ferrule_group_channels(room, count_channel, &visited));
    OK(ferrule_group_count(room, &members));
    CHECK(visited == 2 && members == 2);
    OK(ferrule_group_name(room, name, sizeof name, NULL));
    SAME(name, "room");
    OK(ferrule_channel_group_names(two, note_name, NULL));
    NOTED("room");

    OK(ferrule_group_broadcast(room, PAYLOAD("a")));
    OK(ferrule_group_broadcast_except(room, PAYLOAD("b"), one));
    OK(ferrule_group_send(room, PAYLOAD("c"), PATIENCE_MS));
    OK(ferrule_group_writable(room, &writable));
    OK(await(writable, NULL));
    OK(ferrule_group_remove(room, two, &done));
    CHECK(done);
    OK(ferrule_group_try_send(room, PAYLOAD("d"), &done));
    CHECK(done);
    OK(ferrule_group_close_members(room));
    GET(first, "acd");
    expect_end_and_close(first);
    GET(second, "abc");

    EVENTUALLY(engine_stats().open_channels == 1 && ferrule_channel_flush(one) == FERRULE_ERROR_CLOSED);
    OK(ferrule_group_remove(room, one, &done));
    CHECK(!done);
    OK(ferrule_group_broadcast_except(room, PAYLOAD("to nobody"), one));
    close(second);
    stop_server();
    OK(ferrule_group_release(room));
}

static void note_entry(ferrule_bytes key, ferrule_channel channel, void *wanted) {
    note("%.*s:%d", (int)key.len, key.data, channel.id == ((ferrule_channel *)wanted)->id);
}

static void a_registry_replaces_the_old_channel(void) {
    ferrule_registry devices;
    ferrule_channel found;
    size_t keys;
    OK(ferrule_registry_new(&devices));
    start_server(&ECHO);
    int first = dial_server();
    ferrule_channel old = newest;
    int second = dial_server();

    FAILS(NOT_FOUND, ferrule_registry_get(devices, BYTES("id"), &found));
    OK(ferrule_registry_register(devices, BYTES("id"), newest, &found));
    CHECK(found.id == 0);
    OK(ferrule_registry_swap(devices, BYTES("id"), old, &found));
    CHECK(found.id == newest.id && ferrule_channel_is_open(newest));
    OK(ferrule_registry_register(devices, BYTES("id"), newest, NULL));
    expect_end_and_close(first);
    OK(ferrule_registry_get(devices, BYTES("id"), &found));
    OK(ferrule_registry_entries(devices, note_entry, &found));
    NOTED("id:1");
    OK(ferrule_registry_remove(devices, BYTES("id"), &found));
    OK(ferrule_registry_count(devices, &keys));
    CHECK(found.id == newest.id && keys == 0);

    FAILS(INVALID_ARGUMENT, ferrule_registry_register(devices, NULL, 0, newest, NULL));
    FAILS(INVALID_ARGUMENT, ferrule_registry_entries(devices, NULL, NULL));
    OK(ferrule_registry_release(devices));
    FAILS(INVALID_HANDLE, ferrule_registry_count(devices, &keys));
    close(second);
    stop_server();
}

static void wrong_arguments_give_errors(void) {
    ferrule_group group;
    FAILS(INVALID_ARGUMENT, ferrule_group_new(NULL));
    FAILS(INVALID_ARGUMENT, ferrule_registry_new(NULL));
    OK(ferrule_group_new(&group));
    FAILS(INVALID_HANDLE, ferrule_group_add(group, (ferrule_channel){0}, NULL));
    FAILS(INVALID_ARGUMENT, ferrule_group_broadcast(group, ferrule_payload_bytes(NULL, 1)));
    FAILS(INVALID_ARGUMENT, ferrule_group_channels(group, NULL, NULL));
    FAILS(INVALID_ARGUMENT, ferrule_group_try_send(group, PAYLOAD("x"), NULL));
    OK(ferrule_group_release(group));
    FAILS(INVALID_HANDLE, ferrule_group_release(group));
    start_engine(1);
    FAILS(INVALID_ARGUMENT, ferrule_engine_group(engine, NULL, &group));
    FAILS(INVALID_ARGUMENT, ferrule_engine_group(engine, "caf\xe9", &group));
    stop_engine();
}

static void the_chat_example_has_rooms_and_nicknames(void) {
    uint16_t port;
    int output[2], status;
    CHECK(pipe(output) == 0);
    pid_t server = fork();
    if (server == 0) {
        dup2(output[1], STDOUT_FILENO);
        alarm(PATIENCE_MS / 1000); /* ends the server if the test dies first */
        execl("build/examples/c/chat", "chat", "0", (char *)NULL);
        _exit(127);
    }
    close(output[1]);
    FILE *lines = fdopen(output[0], "r");
    CHECK(fscanf(lines, "listening on 127.0.0.1:%hu", &port) == 1);

    int ann = dial(port), bob = dial(port), new_bob = dial(port);
    PUT(ann, "not a name\nann\n");
    GET(ann, "* your nickname?\n* a name has 1 to 20 letters, digits or underscores\n* ann joins lobby\n");
    PUT(bob, "bob\r\nPING\n%s caf\xc3\xa9\r\x1b[2J\0\xc2\x9b\n");
    PUT(bob, "/join den\nunheard\n/tell ann psst\n/tell eve hi\n");
    GET(bob, "* your nickname?\n* bob joins lobby\nPONG\n* bob joins den\n* nobody has that nickname\n");
    GET(ann, "* bob joins lobby\n<bob> %s caf\xc3\xa9??[2J??\n* bob leaves\n[bob] psst\n");
    PUT(new_bob, "bob\n");
    expect_end_and_close(bob);
    GET(ann, "* bob joins lobby\n");
    close(new_bob);
    GET(ann, "* bob leaves\n");

    kill(server, SIGTERM);
    expect_end_and_close(ann);
    CHECK(waitpid(server, &status, 0) == server && WIFEXITED(status) && WEXITSTATUS(status) == 0);
    fclose(lines);
}

int main(void) {
    RUN(a_group_spans_loops_and_outlives_its_handles);
    RUN(a_registry_replaces_the_old_channel);
    RUN(wrong_arguments_give_errors);
    RUN(the_chat_example_has_rooms_and_nicknames);
}
