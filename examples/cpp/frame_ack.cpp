// Answers each length-prefixed frame with a frame of its first 8 bytes. Usage: frame_ack [PORT]
#include "serve.hpp"

struct Ack {
    void on_message(ferrule::Context ctx, ferrule::Message frame) { ctx.write(frame.bytes().substr(0, 8)); }
};

int main(int argc, char **argv) {
    // By default the codec takes a 4-byte big-endian length off each frame, and puts one on each reply.
    return serve(argc, argv,
                 [](ferrule::Pipeline pipeline) { pipeline.add(ferrule::codec::LengthField(), Ack()); });
}
