/* Serves /hello, and sends back what is posted to /echo. Usage: http_hello [PORT] */
#include <string.h>

#include "serve.h"

static inline bool is(ferrule_bytes bytes, const char *text) {
    return bytes.len == strlen(text) && memcmp(bytes.data, text, bytes.len) == 0;
}

static void reply(ferrule_ctx *ctx, const ferrule_http_request *request, int status, const char *text) {
    ferrule_payload body = ferrule_payload_text(text, strlen(text)); /* goes out as text/plain */
    ferrule_http_respond(ctx, request, status, /* reason */ NULL, /* headers */ NULL, body);
}

static void on_request(ferrule_ctx *ctx, const ferrule_message *message, void *state) {
    (void)state;
    const ferrule_http_request *request = ferrule_message_http_request(message); /* only borrowed */
    ferrule_bytes path = ferrule_http_request_path(request);
    if (is(path, "/hello")) {
        reply(ctx, request, 200, "Hello, World!");
    } else if (is(path, "/echo") && is(ferrule_http_request_method(request), "POST")) {
        ferrule_bytes body = ferrule_http_request_body(request);
        ferrule_http_respond(ctx, request, 200, NULL, NULL, ferrule_payload_bytes(body.data, body.len));
    } else {
        reply(ctx, request, 404, "Not found");
    }
}

static const ferrule_handler PAGES = {.size = sizeof PAGES, .name = "pages", .on_message = on_request};

static ferrule_status setup(ferrule_pipeline pipeline, void *user) {
    (void)user;
    ferrule_status status = ferrule_pipeline_add_http_server(pipeline, /* place */ NULL, /* options */ NULL);
    return status ? status : ferrule_pipeline_add(pipeline, &PAGES, /* state */ NULL);
}

int main(int argc, char **argv) {
    return serve(argc, argv, setup);
}
