/* Replies that each server may wrap in its own way: HTTP responses and compressed WebSocket messages. */
#define _GNU_SOURCE
#include <zlib.h>

#include "load.h"

size_t unwrap_http(bytes input, bytes *content) {
    static const char LENGTH[] = "content-length:";
    uint8_t *end = input.data + input.len, *line = input.data, *line_end;
    size_t length = 0;
    for (; (line_end = memchr(line, '\n', end - line)); line = line_end + 1) {
        if (line == input.data && strncmp((char *)line, "HTTP/1.1 200", 12)) fail("the status is not 200");
        if (strncasecmp((char *)line, LENGTH, strlen(LENGTH)) == 0) {
            length = strtoul((char *)line + strlen(LENGTH), NULL, 10);
        } else if (*line == '\r') {
            *content = (bytes){.data = line_end + 1, .len = length};
            return length <= (size_t)(end - content->data) ? content->data - input.data + length : 0;
        }
    }
    return 0;
}

/* RFC 7692 leaves this end of a flushed block off the wire. */
static uint8_t FLUSH_MARK[] = {0, 0, 0xff, 0xff};

bytes deflated(bytes payload) {
    z_stream stream = {.next_in = payload.data, .avail_in = payload.len};
    deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, -MAX_WBITS, 8, Z_DEFAULT_STRATEGY);
    stream.avail_out = deflateBound(&stream, payload.len) + 16;
    uint8_t *output = stream.next_out = malloc(stream.avail_out);
    if (deflate(&stream, Z_SYNC_FLUSH) != Z_OK) fail("cannot compress a request");
    size_t len = stream.total_out - sizeof FLUSH_MARK;
    deflateEnd(&stream);
    return (bytes){.data = output, .len = len};
}

static bytes inflated(uint8_t *data, size_t len) {
    static uint8_t output[1 << 22];
    static z_stream stream;
    if (inflateReset(&stream) != Z_OK) inflateInit2(&stream, -MAX_WBITS);
    stream.next_in = data, stream.avail_in = len;
    stream.next_out = output, stream.avail_out = sizeof output;
    if (inflate(&stream, Z_SYNC_FLUSH) < Z_OK) fail("a reply does not inflate");
    return (bytes){.data = output, .len = stream.total_out};
}

size_t unwrap_deflated(bytes input, bytes *content) {
    if (input.len < 2) return 0;
    if (input.data[0] != 0xc1) fail("a reply is not one frame of compressed text");
    size_t length = input.data[1], header = length == 127 ? 10 : length == 126 ? 4 : 2;
    if (input.len < header) return 0;
    if (header > 2) length = 0;
    for (size_t at = 2; at < header; at++) length = length << 8 | input.data[at];
    if (input.len - header < length) return 0;
    *content = inflated(input.data + header, length);
    return header + length;
}
