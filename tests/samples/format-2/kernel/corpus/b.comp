#version 450
layout(local_size_x = 4) in;
layout(push_constant) uniform Settings { uint count, mask; };
layout(binding = 0) buffer Data { uint data[]; };
void main() { uint i = gl_GlobalInvocationID.x; if (i < count) data[i] |= mask; }
