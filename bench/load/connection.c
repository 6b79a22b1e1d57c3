/* Connections to 127.0.0.1: TCP or UDP, with the handshakes of TLS and WebSocket. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "load.h"

static connection open_socket(int port, int type) {
    struct sockaddr_in server = {.sin_family = AF_INET, .sin_port = htons(port)};
    server.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    int descriptor = socket(AF_INET, type, 0);
    if (descriptor < 0) fail(strerror(errno));
    if (type == SOCK_STREAM) {
        setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        /* Closing resets the connection, or ports in TIME_WAIT would run out. */
        setsockopt(descriptor, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    }
    if (connect(descriptor, (struct sockaddr *)&server, sizeof server)) fail(strerror(errno));
    return (connection){.socket = descriptor};
}

/* Every server gets the same cipher and key exchange, and a full handshake. */
static void start_tls(connection *peer) {
    static SSL_CTX *context;
    if (!context) {
        context = SSL_CTX_new(TLS_client_method());
        SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION);
        SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256");
        SSL_CTX_set1_groups_list(context, "X25519:P-256");
        SSL_CTX_set_read_ahead(context, 1);
    }
    peer->tls = SSL_new(context);
    SSL_set_fd(peer->tls, peer->socket);
    if (SSL_connect(peer->tls) != 1) fail("the TLS handshake failed");
    /* Records gather in memory, so that a round still leaves in one write. */
    SSL_set0_wbio(peer->tls, BIO_new(BIO_s_mem()));
}

/* Sends `request`, and returns what comes back up to `ending`. It is valid until the next call. */
static const char *ask(connection *peer, const char *request, const char *ending, size_t ending_len) {
    static bytes answer;
    answer.len = 0;
    start_sending(peer, (bytes){.data = (uint8_t *)request, .len = strlen(request)});
    while (answer.len < ending_len || memcmp(answer.data + answer.len - ending_len, ending, ending_len)) {
        bytes piece = receive(peer);
        append(&answer, piece.data, piece.len);
    }
    append(&answer, "", 1);
    return (const char *)answer.data;
}

#define UPGRADE                                                                          \
    "GET /ws HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n" \
    "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: MDEyMzQ1Njc4OWFiY2RlZg==\r\n"
#define OFFER \
    "Sec-WebSocket-Extensions: permessage-deflate; server_no_context_takeover; client_no_context_takeover\r\n"

connection connect_to_server(int port, unsigned traits, size_t size) {
    connection peer = open_socket(port, traits & DATAGRAMS ? SOCK_DGRAM : SOCK_STREAM);
    if (traits & DATAGRAMS) peer.datagram_size = size;
    if (traits & TLS) start_tls(&peer);
    if (traits & WEBSOCKET) {
        const char *answer =
            ask(&peer, traits & DEFLATE ? UPGRADE OFFER "\r\n" : UPGRADE "\r\n", "\r\n\r\n", 4);
        if (strncmp(answer, "HTTP/1.1 101", 12)) fail("the server refused the WebSocket");
    }
    if (traits & VIA_REDIS) ask(&peer, "", "\0\0\0\0", 4);
    fcntl(peer.socket, F_SETFL, O_NONBLOCK);
    return peer;
}

connection connect_to_redis(int port) {
    connection peer = open_socket(port, SOCK_STREAM);
    char question[128];
    snprintf(question, sizeof question, "PUBSUB CHANNELS ferrule:group:%s\r\n", setting("BENCH_TOPIC"));
    while (strncmp(ask(&peer, question, "\r\n", 2), "*0", 2) == 0) usleep(1000);
    const char *silence = "CLIENT REPLY OFF\r\n";
    start_sending(&peer, (bytes){.data = (uint8_t *)silence, .len = strlen(silence)});
    return peer;
}

void disconnect(connection *peer) {
    SSL_free(peer->tls);
    close(peer->socket);
}

bool start_sending(connection *peer, bytes data) {
    peer->unsent = data;
    if (peer->tls) {
        BIO *records = SSL_get_wbio(peer->tls);
        (void)BIO_reset(records);
        if (SSL_write(peer->tls, data.data, data.len) <= 0) fail("cannot encrypt");
        peer->unsent.len = BIO_get_mem_data(records, &peer->unsent.data);
    }
    return send_more(peer);
}

bool send_more(connection *peer) {
    while (peer->unsent.len) {
        size_t len = peer->datagram_size ? peer->datagram_size : peer->unsent.len;
        ssize_t sent = send(peer->socket, peer->unsent.data, len, MSG_NOSIGNAL);
        if (sent < 0 && errno == EAGAIN) return false;
        if (sent < 0) fail(strerror(errno));
        peer->unsent.data += sent, peer->unsent.len -= sent;
    }
    return true;
}

bytes receive(connection *peer) {
    static uint8_t input[1 << 18];
    int len =
        peer->tls ? SSL_read(peer->tls, input, sizeof input) : recv(peer->socket, input, sizeof input, 0);
    if (len > 0) return (bytes){.data = input, .len = len};
    bool must_wait =
        peer->tls ? SSL_get_error(peer->tls, len) == SSL_ERROR_WANT_READ : len && errno == EAGAIN;
    if (!must_wait) fail("the server closed a connection");
    return (bytes){.data = input};
}
