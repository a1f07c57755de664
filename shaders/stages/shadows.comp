#version 460
#extension GL_EXT_ray_query : require
layout(local_size_x = 8) in;
layout(binding = 0) uniform accelerationStructureEXT scene;
layout(binding = 1) buffer Points { vec4 points[]; };

void main() {
    rayQueryEXT query;
    rayQueryInitializeEXT(query, scene, 0u, 255u, points[gl_GlobalInvocationID.x].xyz, 0.01, vec3(0, 1, 0), 50.0);
    while (rayQueryProceedEXT(query)) {
        if (rayQueryGetIntersectionTypeEXT(query, false) != gl_RayQueryCandidateIntersectionTriangleEXT) continue;
        if ((rayQueryGetIntersectionPrimitiveIndexEXT(query, false) & 1) == 0) rayQueryConfirmIntersectionEXT(query);
    }
    bool is_lit = rayQueryGetIntersectionTypeEXT(query, true) == gl_RayQueryCommittedIntersectionNoneEXT;
    points[gl_GlobalInvocationID.x].w = is_lit ? -1.0 : rayQueryGetIntersectionTEXT(query, true);
}
