// Sends lines to a server such as line_echo, and prints its replies. Usage: client HOST:PORT LINE...
#include <ferrule.hpp>
#include <iostream>

using namespace std::chrono_literals;

int main(int argc, char **argv) try {
    if (argc < 2) {
        std::cerr << "usage: " << argv[0] << " HOST:PORT LINE...\n";
        return 2;
    }
    ferrule::Engine engine;
    ferrule::Promise<ferrule::CloseReason> closed;
    // This runs before the connect starts, so the promise of the close cannot come too late.
    auto setup = [&](ferrule::Pipeline pipeline) {
        pipeline.add(ferrule::codec::Lines());
        pipeline.add([](ferrule::Context, ferrule::Message reply) { std::cout << reply.bytes() << '\n'; });
        closed = pipeline.channel().closed();
    };
    ferrule::Channel channel = engine.connect(argv[1], setup).wait(10s);

    for (int i = 2; i < argc; i++) channel.send(argv[i], 10s);
    // The server sees the end of our input, finishes its replies and closes.
    channel.half_close();
    closed.wait(10s);
} catch (const ferrule::Error &error) {
    std::cerr << "client: " << error.what() << '\n';
    return 1;
}
