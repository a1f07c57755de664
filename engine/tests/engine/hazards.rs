//! Shaders at the edge of what the specifications allow, which no variant may cross.

use spvfuzz_engine::{FuzzOptions, Shader, Variant, kinds};
use spvfuzz_ir::{MAX_ID_BOUND, Module, Op};
use spvfuzz_job::corpus::{self, Loaded};
use spvfuzz_job::{Stage, amber, tools};
use spvfuzz_reference::{Options, Reference, judge};

use crate::options;

fn compile(source: &str, stage: Stage) -> Vec<u32> {
    tools::compile_glsl(&format!("#version 450\n{source}"), stage, None).unwrap()
}

fn variants(words: &[u32], options: FuzzOptions) -> impl Iterator<Item = Variant> {
    let shader = Shader::from_words(words).unwrap();
    (0..8).map(move |seed| shader.fuzz(&options.clone().seed(seed)).unwrap())
}

#[test]
fn a_loop_with_an_index_that_has_to_be_uniform_stays_in_step() {
    for (read, may_part) in [
        ("pushed[i]", false),
        ("blocks[i].x[0]", false),
        ("texelFetch(images[i], 0).x", false),
        ("indirectly(i)", false),
        ("pushed[1] + blocks[1].x[i] + texelFetch(images[1], i).x", true),
    ] {
        let source = format!(
            "layout(local_size_x = 8) in;
            layout(push_constant) uniform P {{ int pushed[4]; }};
            layout(binding = 0) buffer B {{ int x[]; }} blocks[4];
            layout(binding = 1) uniform isamplerBuffer images[4];
            int sum;
            int indirectly(int i) {{ return pushed[i]; }}
            void main() {{ for (int i = 0; i < 4; i++) sum += {read}; }}"
        );
        for kind in ["add_divergent_idle_trips", "split_loop_divergently"] {
            let only = options().only(&[kind]).unwrap().steps(1);
            let variant = variants(&compile(&source, Stage::Compute), only).next().unwrap();
            assert_eq!(!variant.log().steps().is_empty(), may_part, "{kind} on {read}");
        }
    }
}

#[test]
fn the_coordinate_of_a_subpass_read_stays_constant() {
    let source = "layout(input_attachment_index = 0, binding = 0) uniform subpassInput before;
        layout(location = 0) out vec4 color;
        void main() { color = subpassLoad(before); }";
    let kinds = ["apply_integer_identity", "send_through_array", "send_through_other_width"];
    for variant in variants(&compile(source, Stage::Fragment), options().only(&kinds).unwrap()) {
        let module = Module::from_words(variant.words()).unwrap();
        let mut insts = module.body(module.functions()[0]).map(|inst| &module[inst]);
        let read = insts.find(|inst| inst.op == Op::ImageRead).unwrap();
        assert!(module.is_fixed_constant(read.id(1).unwrap()) && !variant.log().steps().is_empty());
    }
}

#[test]
fn no_variant_passes_the_limit_on_ids() {
    let mut words = compile("void main() {}", Stage::Compute);
    words[3] = MAX_ID_BOUND;
    let only = FuzzOptions::default().only(&["split_block"]).unwrap();
    let variant = variants(&words, only).next().unwrap();
    tools::validate(variant.words()).unwrap();
}

#[test]
fn no_donated_call_returns_apart_before_a_barrier() {
    let source = "layout(local_size_x = 8) in;
        layout(binding = 0) buffer B { uint x[8]; };
        void main() { uint me = gl_LocalInvocationIndex * 1u; x[gl_LocalInvocationIndex] = me + gl_LocalInvocationIndex; barrier(); }";
    let donor = "layout(binding = 0) buffer B { uint x; };
        uint pick(const uint n) { if (n == 1u) return 7u; return n; }
        void main() { x = pick(x); }";
    let donors = vec![Shader::from_words(&compile(donor, Stage::Compute)).unwrap()];
    let only =
        FuzzOptions::default().donors(donors).only(&["add_function", "function_call"]).unwrap();
    let script = format!(
        "#!amber\nSHADER compute s GLSL\n#version 450\n{source}\nEND\nBUFFER x DATA_TYPE uint32 SIZE 8 FILL 0
        PIPELINE compute p\nATTACH s\nBIND BUFFER x AS storage DESCRIPTOR_SET 0 BINDING 0\nEND\nRUN p 1 1 1\n"
    );
    let job = amber::parse(&script, "".as_ref()).unwrap();
    let mut calls = 0;
    for variant in variants(&job.shaders[0].words, only.steps(30)) {
        calls += variant
            .log()
            .steps()
            .iter()
            .filter(|step| step.kind().name() == "function_call")
            .count();
        let job = job.with_shader(0, variant.words(), None);
        judge(&job, 0, Reference::new(8).info(), &Options::default()).unwrap();
    }
    assert!(calls > 20, "{calls}");
}

#[test]
fn what_all_invocations_of_another_stage_do_together_stays_in_uniform_flow() {
    let together = [Op::ControlBarrier, Op::SetMeshOutputsEXT, Op::EmitMeshTasksEXT];
    for name in ["levels.tesc", "cull.task", "strips.mesh"] {
        let path = crate::in_repository("shaders/stages").join(name);
        let Ok(Loaded::Module(words)) = corpus::load(&path) else { panic!("{name}") };
        let counts = |words: &[u32]| {
            let module = Module::from_words(words).unwrap();
            let own = module.all_insts().filter(|&inst| together.contains(&module[inst].op));
            let blocks = Vec::from_iter(own.filter_map(|inst| module.block_of(inst)));
            (blocks.iter().filter(|&&label| module.is_uniform_block(label)).count(), blocks.len())
        };
        assert_eq!(counts(&words).0, counts(&words).1, "{name}");
        // The other kinds make flow that is uniform though no analysis can tell.
        let parting = kinds().iter().map(|kind| kind.name()).filter(|it| it.contains("divergent"));
        for variant in variants(&words, options().only(&Vec::from_iter(parting)).unwrap().steps(12))
        {
            let (uniform, all) = counts(variant.words());
            assert!(uniform == all && !variant.log().steps().is_empty(), "{name}");
        }
    }
}

#[test]
fn variants_are_safe_for_an_invocation_that_runs_on_after_a_kill() {
    let script = "#!amber\nSHADER vertex v PASSTHROUGH\nSHADER fragment f GLSL TARGET_ENV spv1.3
#version 450
layout(location = 0) out int color;
int step(int x) { if (x == 5) discard; return 1 + x % 2; }
void main() {
    int table[12] = int[](3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8), sum = 0;
    for (int i = int(gl_FragCoord.x); i < 12; i += step(i)) {
        if (i + int(gl_FragCoord.y) == 2) discard;
        sum += table[i];
    }
    color = sum;
}
END
BUFFER frame FORMAT R32_SINT
PIPELINE graphics p\nATTACH v\nATTACH f\nFRAMEBUFFER_SIZE 8 2\nBIND BUFFER frame AS color LOCATION 0
END
RUN p DRAW_RECT POS 0 0 SIZE 8 2\n";
    let job = amber::parse(script, "".as_ref()).unwrap();
    let how = Options { fixed_subgroups: true, max_steps: 20_000_000, ..Options::default() };
    let judged = |job| judge(&job, 0, Reference::new(8).info(), &how);
    let (shader, expected) =
        (Shader::from_words(&job.shaders[1].words).unwrap(), judged(job.clone()).unwrap());
    assert!(expected.reaches_kill);
    for seed in 0..40 {
        let variant = shader.fuzz(&options().seed(seed).steps(120)).unwrap();
        let buffer = variant.opaque_buffer().map(|own| (own.set, own.binding, &own.words[..]));
        let actual = judged(job.with_shader(1, variant.words(), buffer));
        let actual = actual.unwrap_or_else(|refusal| panic!("seed {seed}: {refusal}"));
        assert_eq!(expected.change_in(&actual), None, "seed {seed}");
    }
}

#[test]
fn no_subgroup_operation_is_added_after_a_kill() {
    let source = "#version 450
        layout(location = 0) flat in int n;
        layout(location = 0) out int color;
        void main() { color = n * 3; if (color > 1) discard; color = n * 5 + 7; }";
    let words = tools::compile_glsl(source, Stage::Fragment, Some(spvfuzz_ir::Version(1, 3)));
    let kinds = [
        "add_vote_identity",
        "broadcast_uniform_value",
        "reduce_in_own_cluster",
        "shuffle_to_own_lane",
    ];
    for variant in variants(&words.unwrap(), options().only(&kinds).unwrap().steps(10)) {
        let module = Module::from_words(variant.words()).unwrap();
        let ops = Vec::from_iter(module.body(module.functions()[0]).map(|inst| module[inst].op));
        let last = ops.iter().rposition(|op| format!("{op:?}").starts_with("GroupNonUniform"));
        assert!(last.unwrap() < ops.iter().position(|&op| op == Op::Kill).unwrap());
    }
}
