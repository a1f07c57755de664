#version 460
layout(local_size_x = 1, local_size_y = 1, local_size_z = 1) in;

layout(set = 0, binding = 1, std430) buffer observed
{
    uint _m0;
} observed_1;

void main()
{
    observed_1._m0 = 3u | 12u;
}

