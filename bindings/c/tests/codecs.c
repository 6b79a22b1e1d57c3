/* The built-in codecs, and edits of a pipeline. */
#include "socketless.h"

static const ferrule_place FIRST = {.position = FERRULE_FIRST};

static void a_length_field_takes_every_option(void) {
    ferrule_length_field_options options;
    char magic[] = "M";
    OK(ferrule_length_field_defaults(&options, sizeof options));
    CHECK(options.width == 4 && options.strip == FERRULE_AUTO && options.max_frame == 1 << 20);
    options.offset = 1, options.width = 2, options.adjustment = -3, options.max_frame = 8;
    options.little_endian = true;
    options.prefix = (ferrule_bytes){(uint8_t *)magic, 1};
    OPEN(&SINK);
    OK(ferrule_pipeline_add_length_field(pipeline, &FIRST, &options));
    magic[0] = '?';
    RECEIVE("M\5\0hiM\4");
    RECEIVE("\0!");
    NOTED("[hi] [!]");
    OK(ferrule_channel_write(channel, BYTES("abc")));
    SENT("M\6\0abc");
    RECEIVE("M\11\0");
    NOTED("error:frame_too_long");
    CHECK(close_reason().kind == FERRULE_CLOSE_ERROR &&
          close_reason().status == FERRULE_ERROR_FRAME_TOO_LONG);
    finish();
}

static void lines_can_skip_and_become_text(void) {
    ferrule_lines_options lines;
    ferrule_text_options text;
    OK(ferrule_lines_defaults(&lines, sizeof lines));
    OK(ferrule_text_defaults(&text, sizeof text));
    lines.max_frame = 4, lines.skip_too_long = true, lines.crlf = true;
    OPEN(&SINK);
    OK(ferrule_pipeline_add_text(pipeline, &FIRST, &text));
    OK(ferrule_pipeline_add_lines(pipeline, &FIRST, &lines));
    RECEIVE("caf\r\ntoo long\n\xff\nok\n");
    NOTED("'caf' error:frame_too_long error:corrupt_frame 'ok'");
    OK(ferrule_channel_write_payload(channel, ferrule_payload_text(BYTES("é")), NULL));
    SENT("é\r\n");
    finish();
}

static void delimiters_and_fixed_lengths_cut_frames(void) {
    ferrule_delimiter_options options;
    ferrule_fixed_length_options fixed;
    ferrule_bytes delimiters[] = {{(const uint8_t *)"\0", 1}, {(const uint8_t *)"--", 2}};
    OK(ferrule_delimiter_defaults(&options, sizeof options));
    OK(ferrule_fixed_length_defaults(&fixed, sizeof fixed));
    OPEN(&SINK);
    OK(ferrule_pipeline_add_delimiter(pipeline, &FIRST, delimiters, 2, &options));
    RECEIVE("a--b\0cde");
    OK(ferrule_channel_write(channel, BYTES("x")));
    SENT("x\0");
    OK(ferrule_pipeline_add_fixed_length(pipeline, &(ferrule_place){FERRULE_INSTEAD_OF, "delimiter", NULL}, 2,
                                         &fixed));
    OK(ferrule_test_end_input(test));
    NOTED("[a] [b] [cd] error:truncated_frame");
    finish();
}

static void upgrade(ferrule_ctx *ctx, const ferrule_message *line, void *state) {
    (void)line, (void)state;
    ferrule_place place = {.position = FERRULE_INSTEAD_OF, .anchor = "lines"};
    OK(ferrule_pipeline_add_length_field(ferrule_ctx_pipeline(ctx), &place, NULL));
    OK(ferrule_pipeline_replace(ferrule_ctx_pipeline(ctx), "upgrade", &SINK, NULL));
}

static void a_swapped_decoder_takes_the_bytes_over_at_every_split(void) {
    const ferrule_handler handler = {.size = sizeof handler, .name = "upgrade", .on_message = upgrade};
    const char input[] = "BIN\n\0\0\0\2hi";
    for (size_t split = 0; split < sizeof input; split++) {
        OPEN(&handler);
        OK(ferrule_pipeline_add_lines(pipeline, &FIRST, NULL));
        OK(ferrule_test_receive(test, input, split));
        OK(ferrule_test_receive(test, input + split, sizeof input - 1 - split));
        OK(ferrule_pipeline_names(pipeline, note_name, NULL));
        NOTED("[hi] length_field upgrade");
        finish();
    }
}

static void handlers_go_where_they_are_put(void) {
    const ferrule_handler nameless = {.size = sizeof nameless, .destroy = count};
    int destroyed = 0;
    char dump[100];
    size_t needed;
    OPEN(&SINK, &SINK);
    OK(ferrule_pipeline_insert(pipeline, &FIRST, &nameless, &destroyed));
    OK(ferrule_pipeline_insert(pipeline, &(ferrule_place){FERRULE_BEFORE, "sink", "b"}, &nameless,
                               &destroyed));
    OK(ferrule_pipeline_insert(pipeline, &(ferrule_place){FERRULE_AFTER, "sink", "a"}, &nameless,
                               &destroyed));
    OK(ferrule_pipeline_add_lines(pipeline, &(ferrule_place){.name = "z"}, NULL));
    OK(ferrule_pipeline_dump(pipeline, dump, sizeof dump, &needed));
    SAME(dump, "head > handler > b > sink > a > sink#2 > z > tail");
    FAILS(CAPACITY, ferrule_pipeline_dump(pipeline, dump, needed - 1, NULL));

    OK(ferrule_pipeline_remove(pipeline, "b"));
    FAILS(NOT_FOUND, ferrule_pipeline_remove(pipeline, "b"));
    OK(ferrule_test_run(test));
    CHECK(destroyed == 1);
    finish();
    CHECK(destroyed == 3);
}

int main(void) {
    RUN(a_length_field_takes_every_option);
    RUN(lines_can_skip_and_become_text);
    RUN(delimiters_and_fixed_lengths_cut_frames);
    RUN(a_swapped_decoder_takes_the_bytes_over_at_every_split);
    RUN(handlers_go_where_they_are_put);
}
