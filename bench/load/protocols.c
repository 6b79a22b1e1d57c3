/* The requests of each scenario, and the replies that they must get. */
#include "load.h"

void append(bytes *to, const void *data, size_t len) {
    if (to->len + len >= to->capacity) {
        to->capacity = 2 * (to->len + len) + 1;
        to->data = realloc(to->data, to->capacity);
        if (!to->data) fail("out of memory");
    }
    memcpy(to->data + to->len, data, len);
    to->len += len;
}

void append_text(bytes *to, const char *text) {
    append(to, text, strlen(text));
}

static void append_big_endian(bytes *to, uint64_t value, int width) {
    for (int shift = 8 * (width - 1); shift >= 0; shift -= 8) append(to, &(uint8_t){value >> shift}, 1);
}

static void append_decimal(bytes *to, const char *before, size_t value, const char *after) {
    char text[128];
    snprintf(text, sizeof text, "%s%zu%s", before, value, after);
    append_text(to, text);
}

static void plain(bytes *to, bytes payload) {
    append(to, payload.data, payload.len);
}

static void frame(bytes *to, bytes payload) {
    append_big_endian(to, payload.len, 4);
    plain(to, payload);
}

static void ack(bytes *to, bytes payload) {
    if (payload.len > 8) payload.len = 8;
    frame(to, payload);
}

static void tick(bytes *to, bytes payload) {
    (void)payload;
    append(to, "\0\0\0\4tick", 8);
}

static void file(bytes *to, bytes payload) {
    FILE *source = fopen(setting("BENCH_FILE"), "rb");
    if (!source || fread(payload.data, 1, payload.len, source) != payload.len) fail("cannot read the file");
    fclose(source);
    frame(to, payload);
}

static void line(bytes *to, bytes payload) {
    plain(to, payload);
    append_text(to, "\n");
}

static void crlf_line(bytes *to, bytes payload) {
    plain(to, payload);
    append_text(to, "\r\n");
}

static void nul_ended(bytes *to, bytes payload) {
    plain(to, payload);
    append(to, "", 1);
}

#define HEADERS "Host: localhost\r\nUser-Agent: bench/1.0\r\nAccept: */*\r\nAccept-Language: en;q=0.8\r\n"

static void get(bytes *to, bytes payload) {
    (void)payload;
    append_text(to, "GET /hello HTTP/1.1\r\n" HEADERS "\r\n");
}

static void hello(bytes *to, bytes payload) {
    (void)payload;
    append_text(to, "Hello, World!");
}

static void post(bytes *to, bytes payload) {
    append_text(to, "POST /echo HTTP/1.1\r\n" HEADERS);
    append_decimal(to, "Content-Length: ", payload.len, "\r\n\r\n");
    plain(to, payload);
}

enum { FINAL_BINARY = 0x82, FINAL_DEFLATED_TEXT = 0xc1, MASKED = 0x80 };

static void websocket_frame(bytes *to, uint8_t kind, uint8_t mask_bit, bytes payload) {
    int length_width = payload.len > UINT16_MAX ? 8 : payload.len > 125 ? 2 : 0;
    append(to, &kind, 1);
    append_big_endian(to, mask_bit | (length_width == 8 ? 127 : length_width ? 126 : payload.len), 1);
    append_big_endian(to, payload.len, length_width);
    if (mask_bit) append_big_endian(to, (uint32_t)rand() + 1, 4);
    plain(to, payload);
    uint8_t *content = to->data + to->len - payload.len;
    for (size_t at = 0; mask_bit && at < payload.len; at++) content[at] ^= (content - 4)[at % 4];
}

static void masked(bytes *to, bytes payload) {
    websocket_frame(to, FINAL_BINARY, MASKED, payload);
}

static void unmasked(bytes *to, bytes payload) {
    websocket_frame(to, FINAL_BINARY, 0, payload);
}

static void compressed(bytes *to, bytes payload) {
    bytes smaller = deflated(payload);
    websocket_frame(to, FINAL_DEFLATED_TEXT, MASKED, smaller);
    free(smaller.data);
}

static void publish(bytes *to, bytes payload) {
    const char *prefix = "ferrule:group:", *topic = setting("BENCH_TOPIC");
    append_decimal(to, "*3\r\n$7\r\nPUBLISH\r\n$", strlen(prefix) + strlen(topic), "\r\n");
    append_text(to, prefix);
    append_text(to, topic);
    append_decimal(to, "\r\n$", payload.len, "\r\n");
    crlf_line(to, payload);
}

static const protocol PROTOCOLS[] = {
    {"echo", plain, plain, 0, NULL},
    {"frames", frame, ack, 0, NULL},
    {"lines", crlf_line, line, 0, NULL},
    {"delimiter", nul_ended, nul_ended, 0, NULL},
    {"fixed", plain, plain, 0, NULL},
    {"text", line, line, NOT_ASCII, NULL},
    {"tls", frame, frame, TLS, NULL},
    {"http", get, hello, 0, unwrap_http},
    {"post", post, plain, 0, unwrap_http},
    {"ws", masked, unmasked, WEBSOCKET, NULL},
    {"wss", masked, unmasked, TLS | WEBSOCKET, NULL},
    {"deflate", compressed, plain, WEBSOCKET | DEFLATE, unwrap_deflated},
    {"fanout", masked, unmasked, WEBSOCKET | BROADCAST, NULL},
    {"threads", frame, frame, ONE_REQUEST, NULL},
    {"offload", frame, ack, 0, NULL},
    {"tasks", frame, tick, 0, NULL},
    {"timers", frame, tick, 0, NULL},
    {"deadlines", frame, ack, 0, NULL},
    {"udp", plain, plain, DATAGRAMS, NULL},
    {"proxy", plain, plain, 0, NULL},
    {"file", tick, file, 0, NULL},
    {"redis-receive", publish, frame, BROADCAST | VIA_REDIS, NULL},
};

const protocol *protocol_named(const char *name) {
    for (size_t index = 0; index < sizeof PROTOCOLS / sizeof *PROTOCOLS; index++) {
        if (strcmp(PROTOCOLS[index].name, name) == 0) return &PROTOCOLS[index];
    }
    fail("the load generator has no such scenario");
    return NULL;
}

/* Words and numbers, which compress about as well as JSON does. */
static bytes random_text(size_t size, bool is_ascii) {
    static const char *const WORDS[] = {"meter=",  "power=", "station=", "status=", "voltage=",
                                        "session=", "größe=", "цена=",    "温度="};
    enum { ASCII_WORDS = 6, ALL_WORDS = sizeof WORDS / sizeof *WORDS };
    bytes text = {0};
    append_decimal(&text, "", rand(), " ");
    while (text.len <= size) {
        append_decimal(&text, WORDS[rand() % (is_ascii ? ASCII_WORDS : ALL_WORDS)], rand() % 1000, " ");
    }
    /* Blanks the character at the cut, which may have begun before it. */
    size_t start = size;
    while ((text.data[start] & 0xc0) == 0x80) start--;
    memset(text.data + start, ' ', size - start);
    text.len = size;
    return text;
}

script write_script(const protocol *spoken, size_t depth, size_t size) {
    script written = {{0}, {0}};
    bytes payload = {0};
    for (size_t index = 0; index < depth; index++) {
        if (index == 0 || !(spoken->traits & ONE_REQUEST)) {
            free(payload.data);
            payload = random_text(size, !(spoken->traits & NOT_ASCII));
            spoken->request(&written.requests, payload);
        }
        spoken->reply(&written.replies, payload);
    }
    free(payload.data);
    return written;
}
