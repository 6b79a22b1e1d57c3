/* A redis-server of the test's own, on loopback. For C and C++. */
#ifndef REDIS_SERVER_H
#define REDIS_SERVER_H

#include <arpa/inet.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

#define TLS_DATA "engine/tests/data/tls/"

static pid_t redis_process;
static uint16_t redis_port, redis_tls_port;

/* A port that stays reserved while the server is down. */
static inline uint16_t reserve_port(void) {
    struct sockaddr_in at;
    socklen_t size = sizeof at;
    int own = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), yes = 1;
    memset(&at, 0, sizeof at);
    at.sin_family = AF_INET;
    at.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    CHECK(bind(own, (struct sockaddr *)&at, size) == 0 && getsockname(own, (struct sockaddr *)&at, &size) == 0);
    CHECK(setsockopt(own, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) == 0);
    return ntohs(at.sin_port);
}

/* Chooses the ports, or ends the program if there is no server. */
static inline void need_redis(void) {
    if (system("command -v redis-server > /dev/null") != 0) {
        puts("skipped: it needs Debian's redis-server");
        exit(getenv("CI") != NULL);
    }
    redis_port = reserve_port();
    redis_tls_port = reserve_port();
}

/* Its password is "p@ss". This does not wait: a bridge does. */
static inline void start_redis(void) {
    char command[512];
    snprintf(command, sizeof command,
             "exec redis-server --bind 127.0.0.1 --port %d --tls-port %d --save '' --requirepass p@ss"
             " --tls-auth-clients no --tls-cert-file " TLS_DATA "server.pem"
             " --tls-key-file " TLS_DATA "server-key.pem > /dev/null",
             redis_port, redis_tls_port);
    CHECK((redis_process = fork()) >= 0);
    if (redis_process == 0) {
        /* A test that fails leaves no server behind. */
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execl("/bin/sh", "sh", "-c", command, (char *)NULL);
        _exit(127);
    }
}

static inline void stop_redis(void) {
    CHECK(kill(redis_process, SIGKILL) == 0 && waitpid(redis_process, NULL, 0) == redis_process);
}

/* Valid until the next call. */
static inline const char *redis_url(bool secure, const char *password) {
    static char url[128];
    snprintf(url, sizeof url, "%s://:%s@127.0.0.1:%d", secure ? "rediss" : "redis", password,
             secure ? redis_tls_port : redis_port);
    return url;
}

static inline void redis_cli(const char *arguments) {
    char command[256];
    snprintf(command, sizeof command, "REDISCLI_AUTH=p@ss redis-cli -h 127.0.0.1 -p %d %s > /dev/null",
             redis_port, arguments);
    CHECK(system(command) == 0);
}

#endif
