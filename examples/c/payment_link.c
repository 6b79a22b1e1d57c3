/* Pays over a link to a bank that loses a reply, and asks again with the same id. Usage: payment_link
 * An order is a line such as "0002 450": four digits of id, and the cents. */
#include <ferrule.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TIMEOUT_MS = 10000, ID_LENGTH = 4 };

static void check(ferrule_status status) {
    if (status != FERRULE_OK) {
        fprintf(stderr, "payment_link: %s\n", ferrule_last_error_message());
        exit(1);
    }
}

/* The bank charges for each id once, and answers as often as it is asked. */
static void on_order(ferrule_ctx *ctx, const ferrule_message *message, void *state) {
    static bool is_charged[10000];
    char order[32] = "";
    unsigned id, cents;
    ferrule_bytes line = ferrule_message_bytes(message);
    memcpy(order, line.data, line.len < sizeof order ? line.len : sizeof order - 1);
    (void)state;
    if (sscanf(order, "%4u %u", &id, &cents) != 2 || id > 9999) return;
    if (!__atomic_exchange_n(&is_charged[id], true, __ATOMIC_SEQ_CST)) {
        printf("bank: charged %u for %04u\n", cents, id);
        if (id == 2) {
            ferrule_channel_abort(ferrule_ctx_channel(ctx)); /* The money has moved, and the reply is lost. */
            return;
        }
    }
    ferrule_ctx_write(ctx, order, (size_t)snprintf(order, sizeof order, "%04u paid", id));
}

static ferrule_status set_up_bank(ferrule_pipeline pipeline, void *user) {
    static const ferrule_handler BANK = {.size = sizeof BANK, .name = "bank", .on_message = on_order};
    check(ferrule_pipeline_add_lines(pipeline, NULL, NULL));
    return ferrule_pipeline_add(pipeline, &BANK, user);
}

static ferrule_status set_up_client(ferrule_pipeline pipeline, void *user) {
    ferrule_requests_options options;
    check(ferrule_requests_defaults(&options, sizeof options));
    options.id_length = ID_LENGTH;
    options.allow_retries = true; /* One id always means one payment. */
    check(ferrule_pipeline_add_lines(pipeline, NULL, NULL));
    return ferrule_pipeline_add_requests(pipeline, NULL, &options, NULL, user);
}

static void pay(ferrule_link link, const char *order) {
    for (ferrule_status status = FERRULE_ERROR_NOT_SENT; status != FERRULE_OK;) {
        ferrule_promise ready, request;
        ferrule_outcome outcome;
        check(ferrule_link_ready(link, &ready));
        check(ferrule_promise_wait(ready, TIMEOUT_MS, NULL));
        check(ferrule_link_request(link, ferrule_payload_bytes(order, strlen(order)), TIMEOUT_MS, &request));
        status = ferrule_promise_wait(request, FERRULE_FOREVER, &outcome);
        if (status == FERRULE_OK) {
            ferrule_bytes reply = ferrule_message_bytes(outcome.value);
            printf("%.*s\n", (int)reply.len, (const char *)reply.data);
        } else if (status == FERRULE_ERROR_OUTCOME_UNKNOWN) {
            printf("%.*s outcome unknown, asking again\n", ID_LENGTH, order);
        }
        ferrule_promise_release(ready);
        ferrule_promise_release(request);
    }
}

int main(void) {
    ferrule_engine engine;
    ferrule_listener bank;
    ferrule_address address;
    ferrule_link link;
    ferrule_link_callbacks callbacks = {.size = sizeof callbacks, .setup = set_up_client};
    check(ferrule_engine_start(NULL, &engine));
    check(ferrule_engine_listen(engine, "127.0.0.1:0", NULL, NULL, set_up_bank, NULL, NULL, &bank));
    check(ferrule_listener_address(bank, &address));
    check(ferrule_engine_link(engine, address.text, NULL, NULL, &callbacks, NULL, &link));

    pay(link, "0001 1200");
    pay(link, "0002 450");
    pay(link, "0003 99");

    ferrule_link_close(link);
    ferrule_link_release(link);
    ferrule_listener_release(bank);
    ferrule_engine_free(engine);
    return 0;
}
