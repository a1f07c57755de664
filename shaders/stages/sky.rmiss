#version 460
#extension GL_EXT_ray_tracing : require
struct Bounce { vec3 light; vec3 towards; uint seed; bool ended; };
layout(location = 0) rayPayloadInEXT Bounce bounce;

void main() {
    switch (int(gl_WorldRayDirectionEXT.y * 3.0)) {
        case 0: bounce.light = vec3(0.8); break;
        case 1: bounce.seed++;
        case 2: bounce.light = vec3(0.2, 0.4, float(bounce.seed & 7u)); break;
        default: return;
    }
    bounce.ended = true;
}
