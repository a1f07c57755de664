#version 450
layout(location = 0) in vec3 position;
layout(location = 1) in uvec4 joints;
layout(location = 2) in vec4 weights;
layout(binding = 0) uniform Scene { mat4 view; mat4 bones[4]; vec4 plane; };
layout(location = 0) out vec3 posed;
layout(location = 1) flat out uint used;
out gl_PerVertex { vec4 gl_Position; float gl_ClipDistance[1]; };

void main() {
    vec4 sum = vec4(0);
    used = 0u;
    for (int i = 0; i < 4; i++) {
        if (weights[i] < 0.1) continue;
        sum += bones[joints[i] & 3u] * vec4(position, 1) * weights[i];
        used |= 1u << (joints[i] & 31u);
    }
    posed = sum.xyz;
    gl_ClipDistance[0] = dot(sum, plane);
    gl_Position = view * sum;
}
