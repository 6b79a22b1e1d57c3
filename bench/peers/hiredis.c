/* Publishes with hiredis, in pipelines. Usage: hiredis redis-publish */
#include <hiredis/hiredis.h>

#include "../settings.h"

int main(void) {
    size_t size = number("BENCH_SIZE"), depth = number("BENCH_DEPTH");
    const char *words[] = {"PUBLISH", setting("BENCH_TOPIC"), new_payload(size)};
    size_t lengths[] = {strlen(words[0]), strlen(words[1]), size};
    redisContext *redis = redisConnect("127.0.0.1", number("BENCH_UPSTREAM"));
    for (size_t count = 0; (count = next_batch(count));) {
        for (size_t sent = 0, answered = 0; sent < count;) {
            while (sent < count && sent < answered + depth) {
                redisAppendCommandArgv(redis, 3, words, lengths);
                sent++;
            }
            for (void *reply; answered < sent; answered++) {
                if (redisGetReply(redis, &reply) != REDIS_OK) fail(redis->errstr);
                freeReplyObject(reply);
            }
        }
    }
    return 0;
}
