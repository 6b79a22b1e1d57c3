/* The load generator: protocols say what to send and expect, connections carry it, and main.c drives them. */
#ifndef LOAD_H
#define LOAD_H

#include <openssl/ssl.h>
#include <stdbool.h>
#include <stdint.h>

#include "../settings.h"

typedef struct {
    uint8_t *data;
    size_t len, capacity;
} bytes;

void append(bytes *to, const void *data, size_t len);
void append_text(bytes *to, const char *text);

enum trait {
    TLS = 1 << 0,
    WEBSOCKET = 1 << 1,
    DEFLATE = 1 << 2,
    DATAGRAMS = 1 << 3,
    NOT_ASCII = 1 << 4,
    ONE_REQUEST = 1 << 5, /* a round has one request, whose reply comes `depth` times */
    BROADCAST = 1 << 6,   /* one sender, and every connection gets the replies */
    VIA_REDIS = 1 << 7,   /* that sender talks to Redis, and the server greets each member */
};

typedef struct {
    const char *name;
    void (*request)(bytes *to, bytes payload);
    void (*reply)(bytes *to, bytes payload);
    unsigned traits;
    /* For replies whose bytes differ between servers: gives the content of the first reply in `input`, which
     * is what `reply` describes. Returns the reply's length, or 0 if it is incomplete. */
    size_t (*unwrap)(bytes input, bytes *content);
} protocol;

/* What a connection sends in one write, and must get back. */
typedef struct {
    bytes requests, replies;
} script;

const protocol *protocol_named(const char *name);
script write_script(const protocol *spoken, size_t depth, size_t size);

size_t unwrap_http(bytes input, bytes *content);
size_t unwrap_deflated(bytes input, bytes *content);
bytes deflated(bytes payload);

typedef struct {
    int socket;
    SSL *tls;
    size_t datagram_size; /* 0 for a stream */
    bytes unsent;         /* borrowed, from a script or from `tls` */
} connection;

/* These two block until the peer is ready for messages. */
connection connect_to_server(int port, unsigned traits, size_t size);
connection connect_to_redis(int port);
void disconnect(connection *peer);

/* These return whether all has been sent. */
bool start_sending(connection *peer, bytes data);
bool send_more(connection *peer);

/* What has arrived, if anything. It is valid until the next call. */
bytes receive(connection *peer);

#endif
