#version 450
layout(vertices = 4) out;
layout(location = 0) in vec3 corner[];
layout(location = 1) in ivec2 cell[];
layout(binding = 0) uniform Camera { vec4 eye; float detail; int steps; };
layout(location = 0) out vec3 lifted[];
layout(location = 1) out float reach[];
layout(location = 2) patch out ivec4 seams;

void main() {
    vec3 point = corner[gl_InvocationID];
    for (int i = 0; i < (steps & 7); i++) point.y += float((cell[gl_InvocationID].x >> i) & 1) / float(i + 1);
    lifted[gl_InvocationID] = point;
    reach[gl_InvocationID] = distance(point, eye.xyz);
    gl_out[gl_InvocationID].gl_Position = gl_in[gl_InvocationID].gl_Position;
    barrier();
    int next = (gl_InvocationID + 1) % 4;
    gl_TessLevelOuter[gl_InvocationID] = clamp(detail / min(reach[gl_InvocationID], reach[next]), 1.0, 32.0);
    if (gl_InvocationID == 0) {
        seams = ivec4(cell[0] ^ cell[1], cell[2] - cell[3]);
        gl_TessLevelInner[0] = gl_TessLevelInner[1] = detail / (reach[0] + reach[2]);
    }
}
