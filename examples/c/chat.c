/* A chat server to talk to with `nc 127.0.0.1 PORT`. Usage: chat [PORT]
 *
 * The first line is a nickname, and a newer connection takes it over. After that a line goes to the room,
 * unless it is `/join ROOM` or `/tell NICKNAME TEXT`. A client answers PING with PONG, or with anything. */
#include <stdlib.h>
#include <string.h>

#include "serve.h"

enum { LONGEST_NAME = 20, LONGEST_LINE = 1000 };

typedef struct {
    char nickname[LONGEST_NAME + 1];
    ferrule_group room; /* its id is 0 outside a room */
} chatter;

static ferrule_registry nicknames;

static ferrule_payload text(const char *string) {
    return ferrule_payload_bytes(string, strlen(string));
}

static void reply(ferrule_ctx *ctx, const char *line) {
    ferrule_ctx_write(ctx, line, strlen(line));
}

static bool is_name(const char *name) {
    size_t len = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
    return len > 0 && len <= LONGEST_NAME && name[len] == 0;
}

/* Control characters would let one peer rewrite another's screen, or forge a line. The text codec has
 * checked the UTF-8, in which those past ASCII are C2 80 to C2 9F. */
static void copy_printable(char *to, ferrule_bytes from) {
    for (size_t at = 0; at < from.len; at++) {
        uint8_t byte = from.data[at];
        bool is_long_control = byte == 0xC2 && from.data[at + 1] < 0xA0;
        *to++ = byte < ' ' || byte == 0x7F || is_long_control ? '?' : (char)byte;
        at += is_long_control;
    }
    *to = 0;
}

static void leave(ferrule_ctx *ctx, chatter *self) {
    if (!self->room.id) return;
    char news[64];
    snprintf(news, sizeof news, "* %s leaves", self->nickname);
    ferrule_group_remove(self->room, ferrule_ctx_channel(ctx), NULL);
    ferrule_group_broadcast(self->room, text(news));
    ferrule_group_release(self->room);
    self->room.id = 0;
}

static void join(ferrule_ctx *ctx, chatter *self, const char *room) {
    char news[64];
    snprintf(news, sizeof news, "* %s joins %.20s", self->nickname, room);
    leave(ctx, self);
    ferrule_channel channel = ferrule_ctx_channel(ctx);
    if (ferrule_channel_group(channel, room, &self->room) || ferrule_group_add(self->room, channel, NULL) ||
        ferrule_group_broadcast(self->room, text(news)))
        ferrule_ctx_pass_error(ctx, ferrule_last_error());
}

static void log_in(ferrule_ctx *ctx, chatter *self, const char *nickname) {
    if (!is_name(nickname)) {
        reply(ctx, "* a name has 1 to 20 letters, digits or underscores");
        return;
    }
    strcpy(self->nickname, nickname);
    ferrule_registry_register(nicknames, nickname, strlen(nickname), ferrule_ctx_channel(ctx), NULL);
    join(ctx, self, "lobby");
}

static void on_line(ferrule_ctx *ctx, const ferrule_message *message, void *state) {
    chatter *self = state;
    char line[LONGEST_LINE + 1], said[LONGEST_LINE + LONGEST_NAME + 4], *words;
    copy_printable(line, ferrule_message_bytes(message));
    if (!self->nickname[0]) {
        log_in(ctx, self, line);
    } else if (strncmp(line, "/join ", 6) == 0 && is_name(line + 6)) {
        join(ctx, self, line + 6);
    } else if (strncmp(line, "/tell ", 6) == 0 && (words = strchr(line + 6, ' '))) {
        ferrule_channel other;
        snprintf(said, sizeof said, "[%s] %s", self->nickname, words + 1);
        if (ferrule_registry_get(nicknames, line + 6, (size_t)(words - line - 6), &other) ||
            ferrule_channel_write(other, said, strlen(said)))
            reply(ctx, "* nobody has that nickname");
    } else if (line[0] == '/') {
        reply(ctx, "* try /join ROOM or /tell NICKNAME TEXT");
    } else {
        snprintf(said, sizeof said, "<%s> %s", self->nickname, line);
        if (ferrule_group_broadcast_except(self->room, text(said), ferrule_ctx_channel(ctx)))
            ferrule_ctx_pass_error(ctx, ferrule_last_error());
    }
}

static void on_open(ferrule_ctx *ctx, void *state) {
    (void)state;
    reply(ctx, "* your nickname?");
}

static void on_removed(ferrule_ctx *ctx, void *state) {
    leave(ctx, state);
}

static const ferrule_handler CHATTER = {.size = sizeof CHATTER,
                                        .name = "chatter",
                                        .destroy = free,
                                        .on_open = on_open,
                                        .on_message = on_line,
                                        .on_removed = on_removed};

static ferrule_status setup(ferrule_pipeline pipeline, void *user) {
    (void)user;
    ferrule_lines_options lines;
    ferrule_lines_defaults(&lines, sizeof lines);
    lines.max_frame = LONGEST_LINE;
    ferrule_heartbeat_options heartbeat;
    ferrule_heartbeat_defaults(&heartbeat, sizeof heartbeat);
    heartbeat.interval = 120 * 1000;

    chatter *self = calloc(1, sizeof *self);
    ferrule_status status = self ? ferrule_pipeline_add_lines(pipeline, NULL, &lines) : FERRULE_ERROR_HANDLER;
    if (!status) status = ferrule_pipeline_add_text(pipeline, NULL, NULL);
    if (!status)
        status = ferrule_pipeline_add_heartbeat(pipeline, NULL, text("PING"), text("PONG"), &heartbeat);
    if (!status) status = ferrule_pipeline_add(pipeline, &CHATTER, self);
    if (status) free(self);
    return status;
}

int main(int argc, char **argv) {
    if (ferrule_registry_new(&nicknames)) return 1;
    int result = serve(argc, argv, setup);
    ferrule_registry_release(nicknames);
    return result;
}
