#version 450
layout(triangles, invocations = 2) in;
layout(triangle_strip, max_vertices = 12) out;
layout(location = 0) in vec3 normal[];
layout(location = 1) flat in uint creases[];
layout(binding = 0) uniform Style { mat4 view[2]; float height; };
layout(location = 0) out vec2 along;
layout(location = 1) flat out int edge;

void emit(int corner, float lift, int side) {
    along = vec2(corner, lift);
    edge = side + gl_PrimitiveIDIn * 3;
    gl_Layer = gl_InvocationID;
    gl_Position = view[gl_InvocationID] * (gl_in[corner].gl_Position + vec4(normal[corner] * lift, 0));
    EmitVertex();
}

void main() {
    for (int side = 0; side < 3; side++) {
        int next = (side + 1) % 3;
        if ((creases[side] & creases[next]) == 0u) continue;
        if (normal[side].z * normal[next].z > 0.5) return;
        for (int i = 0; i < 4; i++) emit(i < 2 ? side : next, float(i & 1) * height, side);
        EndPrimitive();
    }
}
