// Right outcome: a compiler that drops the count gives a confirmed finding. No number of shadings leaves it as it was.
#version 450
layout(set = 0, binding = 0) buffer Tally { uint seen; };
layout(location = 0) out vec4 colour;
void main() {
  atomicAdd(seen, 1u);
  colour = vec4(1.0);
  discard;
}
