#version 460
#extension GL_EXT_ray_tracing : require
struct Bounce { vec3 light; vec3 towards; uint seed; bool ended; };
layout(binding = 0) readonly buffer Mesh { vec4 normals[]; };
layout(location = 0) rayPayloadInEXT Bounce bounce;
layout(location = 1) callableDataEXT vec4 material;
hitAttributeEXT vec2 weights;

void main() {
    vec3 normal = vec3(0), share = vec3(1.0 - weights.x - weights.y, weights);
    for (int i = 0; i < 3; i++) normal += normals[gl_PrimitiveID * 3 + i].xyz * share[i];
    material = vec4(gl_ObjectToWorldEXT * vec4(normal, 0), gl_HitTEXT);
    if (gl_InstanceCustomIndexEXT > 0) executeCallableEXT(bounce.seed % 3u, 1);
    bounce = Bounce(material.rgb, reflect(gl_WorldRayDirectionEXT, normal), bounce.seed * 69069u + 1u, false);
}
