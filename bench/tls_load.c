/* Sends batches of frames over TLS to a server on loopback, checks each reply, and prints the server's CPU
 * nanoseconds per frame. Usage: tls_load PORT SERVER_PID CONNECTIONS DEPTH SIZE SECONDS */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { HEADER = 4, ANSWER = 8 };

static void need(int condition, const char *what) {
    if (!condition) {
        fprintf(stderr, "tls_load: cannot %s\n", what);
        exit(1);
    }
}

static double seconds_on(clockid_t clock) {
    struct timespec now;
    need(clock_gettime(clock, &now) == 0, "read the server's clock");
    return now.tv_sec + now.tv_nsec * 1e-9;
}

static SSL *dial(SSL_CTX *context, int port) {
    struct sockaddr_in to = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int descriptor = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    need(connect(descriptor, (struct sockaddr *)&to, sizeof to) == 0, "connect");
    SSL *tls = SSL_new(context);
    SSL_set_fd(tls, descriptor);
    /* All of a batch's records leave in one send. */
    BIO *gathering = BIO_new(BIO_f_buffer());
    BIO_set_write_buffer_size(gathering, 1 << 17);
    SSL_set0_wbio(tls, BIO_push(gathering, BIO_new_socket(descriptor, BIO_NOCLOSE)));
    need(SSL_connect(tls) == 1, "finish a handshake");
    return tls;
}

/* `depth` frames, each with the first `size` bytes of a payload of its own. */
static unsigned char *frames(int depth, int size) {
    unsigned char *all = malloc((size_t)depth * (HEADER + size)), *next = all;
    for (int frame = 0; frame < depth; frame++) {
        memcpy(next, &(uint32_t){htonl(size)}, HEADER);
        next += HEADER;
        for (int index = 0; index < size; index++) *next++ = frame + index;
    }
    return all;
}

int main(int argc, char **argv) {
    need(argc == 7, "run without PORT SERVER_PID CONNECTIONS DEPTH SIZE SECONDS");
    int count = atoi(argv[3]), depth = atoi(argv[4]), size = atoi(argv[5]);
    int reply_size = depth * (HEADER + ANSWER);
    unsigned char *request = frames(depth, size), *reply = frames(depth, ANSWER), *got = malloc(reply_size);
    clockid_t server;
    need(clock_getcpuclockid(atoi(argv[2]), &server) == 0, "find the server's process");

    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256");
    SSL_CTX_set_read_ahead(context, 1);
    SSL **peers = calloc(count, sizeof *peers);
    for (int i = 0; i < count; i++) peers[i] = dial(context, atoi(argv[1]));

    double end = seconds_on(CLOCK_MONOTONIC) + atof(argv[6]), before = seconds_on(server), sent = 0;
    /* A round is encrypted before any of it is sent, or a fast server would sleep between its batches. */
    for (; seconds_on(CLOCK_MONOTONIC) < end; sent += count * depth) {
        for (int i = 0; i < count; i++)
            need(SSL_write(peers[i], request, depth * (HEADER + size)) > 0, "send");
        for (int i = 0; i < count; i++) need(BIO_flush(SSL_get_wbio(peers[i])) == 1, "send");
        for (int i = 0; i < count; i++) {
            for (int at = 0, read; at < reply_size; at += read)
                need((read = SSL_read(peers[i], got + at, reply_size - at)) > 0, "read a reply");
            need(memcmp(got, reply, reply_size) == 0, "accept a wrong reply");
        }
    }
    printf("%.1f\n", (seconds_on(server) - before) / sent * 1e9);
}
