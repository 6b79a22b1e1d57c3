/* The fuzzer's harness for the C interface: its seeds and kept cases, and scripts from a fixed seed. */
#include "../../../fuzz/c_api/calls.c"

static void the_seeds_and_kept_cases_pass(void) {
    FILE *inputs = fopen("fuzz/inputs/c_api.txt", "r");
    char line[4 * LONGEST_SCRIPT + 8];
    uint8_t script[sizeof line];
    int cases = 0;
    CHECK(inputs);
    while (fgets(line, sizeof line, inputs)) {
        if (strncmp(line, "seed ", 5) != 0) continue;
        size_t len = 0;
        for (const char *at = line + 5; *at != '\n'; at++, len++) {
            script[len] = (uint8_t)*at;
            if (*at != '\\') continue;
            CHECK(sscanf(at, "\\x%2hhx", &script[len]) == 1);
            at += 3;
        }
        run_calls(script, len);
        cases++;
    }
    CHECK(fclose(inputs) == 0 && cases > 0);
}

static void random_scripts_pass(void) {
    uint64_t state = 1;
    uint8_t script[400];
    for (int round = 0; round < 300; round++) {
        for (size_t i = 0; i < sizeof script; i++) {
            state = state * 6364136223846793005u + 1442695040888963407u;
            /* Small numbers choose the latest handles and valid places. */
            script[i] = (uint8_t)('0' + (state >> 56) % (state >> 40 & 1 ? 256 : 3));
        }
        run_calls(script, sizeof script);
    }
}

int main(void) {
    RUN(the_seeds_and_kept_cases_pass);
    RUN(random_scripts_pass);
}
