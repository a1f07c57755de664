// Right outcome: a compiler that drops the gather's offsets gives a confirmed finding, since the colour does not depend on the counter.
#version 450
layout(set = 0, binding = 0) uniform sampler2D heights;
layout(set = 0, binding = 1) buffer Tally { uint seen; };
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 around;
void main() { atomicAdd(seen, 1u); around = textureGatherOffsets(heights, uv, ivec2[](ivec2(-2, 0), ivec2(2, 0), ivec2(0, -2), ivec2(0, 2))); }
