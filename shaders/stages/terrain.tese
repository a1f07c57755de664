#version 450
layout(quads, fractional_even_spacing, cw) in;
layout(location = 0) in vec3 lifted[];
layout(location = 2) patch in ivec4 seams;
layout(binding = 0) uniform sampler2D heights;
layout(push_constant) uniform Frame { mat4 view; int octaves; };
layout(location = 0) out vec4 shade;

void main() {
    vec2 at = gl_TessCoord.xy;
    vec3 point = mix(mix(lifted[0], lifted[1], at.x), mix(lifted[3], lifted[2], at.x), at.y);
    for (int i = 0; i < 4; i++) {
        if (i >= octaves || (seams[i] != 0 && at[i & 1] == 0.0)) break;
        point.y += textureLod(heights, point.xz * float(1 << i), float(i)).r;
    }
    shade = vec4(point, gl_TessLevelOuter[seams.x & 3]);
    gl_Position = view * vec4(point, 1);
}
