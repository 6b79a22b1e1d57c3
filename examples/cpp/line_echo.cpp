// Answers each line with the same line. Usage: line_echo [PORT]
#include "serve.hpp"

int main(int argc, char **argv) {
    return serve(argc, argv, [](ferrule::Pipeline pipeline) {
        // The codec takes LF or CRLF off each line, and puts LF on each reply.
        pipeline.add(ferrule::codec::Lines());
        pipeline.add([](ferrule::Context ctx, ferrule::Message line) { ctx.write(line); });
    });
}
