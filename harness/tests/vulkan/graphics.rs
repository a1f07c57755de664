//! Draws, vertex data and attachments.

use crate::{parse, passes};

#[test]
fn rectangles_and_grids_land_on_several_attachments() {
    passes(&parse(
        "SHADER vertex vertex PASSTHROUGH
         SHADER fragment fragment GLSL
         #version 450
         layout(location = 0) out vec4 color;
         layout(location = 3) out ivec2 place;
         void main() { color = vec4(1, 0, 0, 1); place = ivec2(gl_FragCoord.xy); }
         END
         BUFFER color FORMAT B8G8R8A8_UNORM
         BUFFER untouched FORMAT R8G8B8A8_UNORM
         BUFFER place FORMAT R32G32_SINT
         PIPELINE graphics pipeline
           ATTACH vertex
           ATTACH fragment
           FRAMEBUFFER_SIZE 8 4
           BIND BUFFER color AS color LOCATION 0
           BIND BUFFER untouched AS color LOCATION 1
           BIND BUFFER place AS color LOCATION 3
         END
         CLEAR_COLOR pipeline 0 0 255 255
         CLEAR pipeline
         RUN pipeline DRAW_RECT POS 0 0 SIZE 4 2
         EXPECT color IDX 4 2 SIZE 4 2 EQ_RGBA 0 0 255 255
         RUN pipeline DRAW_GRID POS 4 2 SIZE 4 2 CELLS 2 2
         EXPECT color IDX 0 0 SIZE 4 2 EQ_RGBA 255 0 0 255
         EXPECT color IDX 4 2 SIZE 4 2 EQ_RGBA 255 0 0 255
         EXPECT color IDX 4 0 SIZE 4 2 EQ_RGBA 0 0 255 255
         EXPECT untouched IDX 0 0 SIZE 8 4 EQ_RGBA 0 0 255 255
         EXPECT place IDX 248 EQ 7 3",
    ));
}

#[test]
fn vertex_index_and_instance_data_reach_the_shaders() {
    passes(&parse(
        "SHADER vertex vertex GLSL
         #version 450
         layout(location = 0) in vec2 corner;
         layout(location = 2) in int column;
         layout(location = 1) flat out int value;
         void main() {
           gl_Position = vec4((corner.x + float(gl_InstanceIndex)) * 0.5 - 1.0, corner.y, 0, 1);
           value = column;
         }
         END
         SHADER fragment fragment GLSL
         #version 450
         layout(location = 1) flat in int value;
         layout(location = 0) out int color;
         void main() { color = gl_FrontFacing ? value : -value; }
         END
         BUFFER corners DATA_TYPE vec2<float> DATA 9 9  0 -1  0 1  1 1  1 -1 END
         BUFFER columns DATA_TYPE int32 DATA 0 10  0 20  0 30  0 40 END
         BUFFER indices DATA_TYPE uint32 DATA 0 3 1 2 0 END
         BUFFER color FORMAT R32_SINT
         PIPELINE graphics pipeline
           ATTACH vertex
           ATTACH fragment
           FRAMEBUFFER_SIZE 6 1
           VIEWPORT 2 0 SIZE 4 1
           VERTEX_DATA corners LOCATION 0
           VERTEX_DATA corners LOCATION 1
           VERTEX_DATA columns LOCATION 2 RATE instance OFFSET 4 STRIDE 8
           INDEX_DATA indices
           BIND BUFFER color AS color LOCATION 0
         END
         RUN pipeline DRAW_ARRAY AS TRIANGLE_FAN START_IDX 1 COUNT 4
         RUN pipeline DRAW_ARRAY AS TRIANGLE_STRIP INDEXED START_IDX 1 COUNT 4 \
           START_INSTANCE 2 INSTANCE_COUNT 2
         EXPECT color IDX 0 EQ 0 0 10 0 -30 -40",
    ));
}

#[test]
fn a_fragment_shader_reads_earlier_draws_and_writes_buffers() {
    passes(&parse(
        "SHADER vertex vertex PASSTHROUGH
         SHADER fragment fragment GLSL
         #version 450
         layout(binding = 0, input_attachment_index = 1) uniform isubpassInput below;
         layout(binding = 1) uniform isampler2D own_target;
         layout(binding = 2) buffer Count { int count; };
         layout(location = 0) out int color;
         void main() {
           color = subpassLoad(below).x + texelFetch(own_target, ivec2(0), 0).x;
           atomicAdd(count, 1);
         }
         END
         IMAGE below FORMAT R32_SINT DIM_2D WIDTH 2 HEIGHT 1 DATA 1 20 END
         IMAGE color FORMAT R32_SINT DIM_2D WIDTH 2 HEIGHT 1 FILL 300
         BUFFER count DATA_TYPE int32 DATA 0 END
         SAMPLER s
         PIPELINE graphics pipeline
           ATTACH vertex
           ATTACH fragment
           FRAMEBUFFER_SIZE 2 1
           BIND BUFFER below AS input_attachment DESCRIPTOR_SET 0 BINDING 0
           BIND BUFFER color AS combined_image_sampler SAMPLER s DESCRIPTOR_SET 0 BINDING 1
           BIND BUFFER count AS storage DESCRIPTOR_SET 0 BINDING 2
           BIND BUFFER color AS color LOCATION 0
         END
         REPEAT 2
           RUN pipeline DRAW_RECT POS 0 0 SIZE 2 1
         END
         EXPECT color IDX 0 EQ 302 321
         EXPECT count IDX 0 EQ 4",
    ));
}
