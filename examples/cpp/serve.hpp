// What the example servers share: listen on the port in argv[1], and serve until SIGINT or SIGTERM.
#ifndef SERVE_HPP
#define SERVE_HPP

#include <csignal>
#include <cstdio>
#include <ferrule.hpp>

template <class Setup>
int serve(int argc, char **argv, Setup setup) try {
    // The engine's own threads take no signals, so blocking these here keeps them for sigwait().
    sigset_t stopping;
    sigemptyset(&stopping);
    for (int signal : {SIGINT, SIGTERM}) sigaddset(&stopping, signal);
    pthread_sigmask(SIG_BLOCK, &stopping, nullptr);

    ferrule::Engine engine;  // its destructor sends what is still queued, within a deadline
    auto listener = engine.listen(std::string("127.0.0.1:") + (argc > 1 ? argv[1] : "9000"), setup);
    std::printf("listening on %s\n", listener.address().text);
    std::fflush(stdout);

    int received;
    return sigwait(&stopping, &received);
} catch (const ferrule::Error &error) {
    std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
    return 1;
}

#endif
