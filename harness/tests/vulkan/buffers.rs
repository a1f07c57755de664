//! Compute pipelines on buffers.

use spvfuzz_job::{InputSet, SubgroupSize};

use crate::{LAVAPIPE, SWIFTSHADER, buffer_named, bytes, compute, lock, parse, passes, passes_on};

#[test]
fn every_kind_of_buffer_binding_shows_its_own_bytes() {
    passes(&compute(
        "int",
        "layout(binding = 1) uniform A { int a; };
         layout(binding = 2) uniform B { int b; };
         layout(set = 2, binding = 5) buffer C { int c[]; } cs[2];
         layout(set = 2, binding = 1) buffer D { int d[]; };
         layout(binding = 3) uniform isamplerBuffer texels;
         layout(binding = 4, r32i) uniform iimageBuffer cells;
         layout(push_constant) uniform P { layout(offset = 4) int p; };
         void main() {
           o[0] = a; o[1] = b; o[2] = cs[0].c[0]; o[3] = cs[1].c[0]; o[4] = cs[1].c.length();
           o[5] = d[0]; o[6] = d.length(); o[7] = texelFetch(texels, 1).y;
           imageAtomicAdd(cells, 1, 5); o[8] = imageAtomicAdd(cells, 1, 0); o[9] = p;
         }",
        "BUFFER count DATA_TYPE int32 SIZE 256 SERIES_FROM 0 INC_BY 1
         BUFFER more DATA_TYPE int32 SIZE 256 SERIES_FROM 1000 INC_BY 1
         IMAGE pairs FORMAT R16G16_SINT DIM_1D WIDTH 2 DATA 1 2 3 -4 END
         IMAGE cells FORMAT R32_SINT DIM_1D WIDTH 2 DATA 10 20 END
         BUFFER pushed DATA_TYPE int32 DATA 7 8 END",
        "BIND BUFFER count AS uniform DESCRIPTOR_SET 0 BINDING 1 DESCRIPTOR_OFFSET 256
         BIND BUFFER_ARRAY count more AS storage_dynamic DESCRIPTOR_SET 2 BINDING 5 OFFSET 256 768
         BIND BUFFER count AS uniform_dynamic DESCRIPTOR_SET 0 BINDING 2 \
           OFFSET 256 DESCRIPTOR_OFFSET 256
         BIND BUFFER more AS storage DESCRIPTOR_SET 2 BINDING 1 \
           DESCRIPTOR_OFFSET 512 DESCRIPTOR_RANGE 12
         BIND BUFFER pairs AS uniform_texel_buffer DESCRIPTOR_SET 0 BINDING 3
         BIND BUFFER cells AS storage_texel_buffer DESCRIPTOR_SET 0 BINDING 4
         BIND BUFFER more AS uniform DESCRIPTOR_SET 0 BINDING 9
         BIND BUFFER pushed AS push_constant",
        "64 128 64 1192 64 1128 3 -4 25 8",
    ));
}

#[test]
fn commands_see_what_earlier_ones_wrote() {
    passes(&parse(
        "SHADER compute step GLSL
         #version 450
         layout(constant_id = 3) const int factor = 1;
         layout(binding = 0) buffer Data { int value; };
         layout(push_constant) uniform Push { int pushed; };
         void main() { value = value * factor + pushed; }
         END
         BUFFER a DATA_TYPE int32 DATA 1 END
         BUFFER b DATA_TYPE int32 DATA 2 END
         BUFFER saved DATA_TYPE int32 DATA 0 END
         PIPELINE compute first
           ATTACH step SPECIALIZE 3 AS int32 10
           BIND BUFFER a AS storage DESCRIPTOR_SET 0 BINDING 0
           BIND BUFFER b AS push_constant
         END
         PIPELINE compute second
           ATTACH step
           BIND BUFFER b AS storage DESCRIPTOR_SET 0 BINDING 0
           BIND BUFFER a AS push_constant
         END
         RUN first 1 1 1
         EXPECT a IDX 0 EQ 12
         COPY a TO saved
         RUN second 1 1 1
         RUN first 1 1 1
         EXPECT a IDX 0 EQ 134
         EXPECT b IDX 0 EQ 14
         EXPECT saved IDX 0 EQ 12",
    ));
}

#[test]
fn each_input_set_starts_from_its_own_contents() {
    let mut job = compute(
        "int",
        "layout(binding = 1) uniform U { int u; };
         layout(push_constant) uniform P { int p; };
         void main() { o[0] += u * p; }",
        "BUFFER u DATA_TYPE int32 DATA 2 END\nBUFFER p DATA_TYPE int32 DATA 3 END",
        "BIND BUFFER u AS uniform DESCRIPTOR_SET 0 BINDING 1\nBIND BUFFER p AS push_constant",
        "6",
    );
    let set = |name, value| InputSet { buffers: vec![(buffer_named(&job, name), bytes(&[value]))] };
    job.further_inputs = vec![set("u", 5), set("p", 7), InputSet::default()];
    for outputs in passes(&job) {
        let firsts: Vec<u8> = outputs.iter().map(|set| set[0][0]).collect();
        assert_eq!(firsts, [6, 15, 14, 6]);
    }
}

#[test]
fn robust_access_is_on_when_the_job_asks() {
    let mut job = compute(
        "int",
        "layout(binding = 1) buffer D { int d[]; };
         void main() { d[o[1] + 100000000] = 1; o[0] = 9; }",
        "BUFFER d DATA_TYPE int32 DATA 2 END",
        "BIND BUFFER d AS storage DESCRIPTOR_SET 0 BINDING 1",
        "9",
    );
    job.features.push("robustBufferAccess".to_owned());
    passes(&job);
}

#[test]
fn features_are_on_without_being_asked_for() {
    let job = compute(
        "int",
        "#extension GL_EXT_shader_explicit_arithmetic_types : require
         void main() {
           int64_t wide = int64_t(o[0] + 3) << 40;
           o[0] = int(wide >> 39) + int(int8_t(o[1] + 257)) + int(double(o[2]) + 0.5lf);
         }",
        "",
        "",
        "7",
    );
    passes_on(&mut **lock(&LAVAPIPE), &job);
}

#[test]
fn a_required_subgroup_size_is_what_the_shader_gets() {
    let mut job = compute(
        "int",
        "#extension GL_KHR_shader_subgroup_arithmetic : require
         layout(local_size_x = 64) in;
         void main() {
           int lanes = subgroupAdd(1);
           if (gl_LocalInvocationIndex == 0) o[1] = lanes;
         }",
        "",
        "",
        "0",
    );
    let control = &mut job.pipelines[0].stages[0].subgroup;
    (control.required_size, control.fully_populated) = (Some(SubgroupSize::Max), true);
    for device in [&LAVAPIPE, &SWIFTSHADER] {
        let mut device = lock(device);
        let lanes = passes_on(&mut **device, &job)[0][0][4];
        assert_eq!(u32::from(lanes), device.info().subgroup_size_range.1);
    }
}

#[test]
fn the_probed_loop_cap_is_where_loops_stop() {
    const WANTED: u64 = 200_000;
    let job = compute(
        "int",
        "void main() {
           int i = 0, x = 1;
           for (; i < o[2] + 200000; i++) x = x * x + i;
           o[1] = i; o[3] = x;
         }",
        "",
        "",
        "0",
    );
    for device in [&LAVAPIPE, &SWIFTSHADER] {
        let mut device = lock(device);
        let out = &passes_on(&mut **device, &job)[0][0];
        let count = u64::from(u32::from_le_bytes([out[4], out[5], out[6], out[7]]));
        let promised = device.info().loop_cap.unwrap_or(WANTED).min(WANTED);
        assert!((promised..=promised + 1).contains(&count), "{count} of {promised}");
    }
}

#[test]
fn the_tour_of_amberscript_and_its_written_form_pass() {
    use spvfuzz_job::amber;
    let job = amber::parse(include_str!("../../../job/src/amber/tour.amber"), "".as_ref()).unwrap();
    for job in [amber::parse(&amber::write(&job).unwrap(), "".as_ref()).unwrap(), job] {
        crate::passes_on(&mut **crate::lock(&crate::LAVAPIPE), &job);
    }
}
