use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::{BufferRange, Command, Element, Format, ImageShape};

/// Uses most of the language. The mutation test starts from it too.
const TOUR: &str = include_str!("tour.amber");

const DRAWING: &str =
    "SHADER vertex v PASSTHROUGH\nBUFFER d FORMAT D16_UNORM\nPIPELINE graphics p\nATTACH v\n";
const RECT: &str = "END\nRUN p DRAW_RECT POS 0 0 SIZE 1 1\n";

fn parse_body(body: &str) -> Result<Job, Error> {
    parse(&format!("#!amber\n{body}"), Path::new("test.amber"))
}

fn bytes_of(declarations: &str) -> Vec<u8> {
    parse_body(declarations).unwrap().buffers.pop().unwrap().bytes.to_vec()
}

fn words_of(declarations: &str) -> Vec<u32> {
    bytes_of(declarations).as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

#[test]
fn data_is_laid_out_as_in_amber() {
    assert_eq!(
        words_of("BUFFER b DATA_TYPE vec3<int32> DATA 1 2 3\n4 0x5 -1 END"),
        [1, 2, 3, 0, 4, 5, !0, 0]
    );
    assert_eq!(
        words_of("BUFFER b DATA_TYPE uint32[] STD140 SIZE 2 FILL 7"),
        [7, 0, 0, 0, 7, 0, 0, 0]
    );
    assert_eq!(
        words_of("BUFFER b DATA_TYPE mat2x2<uint32> STD140 DATA 1 2 3 4 END"),
        [1, 2, 0, 0, 3, 4, 0, 0]
    );
    assert_eq!(
        words_of("BUFFER b DATA_TYPE float SIZE 2 SERIES_FROM 1 INC_BY .5"),
        [1.0_f32, 1.5].map(f32::to_bits)
    );
    assert_eq!(bytes_of("BUFFER b DATA_TYPE uint8 SIZE 3 SERIES_FROM 1 INC_BY -1"), [1, 0, 255]);
    assert_eq!(bytes_of("BUFFER b DATA_TYPE float16 DATA 1.0009 END"), [0, 0x3c]);
    let structs = "STRUCT inner\nuint32 a OFFSET 4\nEND\nSTRUCT outer\nvec3<uint32> b\nuint32 c\nuint32 d\ninner e\nEND";
    let words =
        words_of(&format!("{structs}\nBUFFER b DATA_TYPE outer STD140 DATA 1 2 3 4 5 6 END"));
    assert_eq!(words, [1, 2, 3, 4, 5, 0, 0, 0, 0, 6, 0, 0]);
}

#[test]
fn files_are_read_from_beside_the_script() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a b.txt"), "1 2 # two\n3").unwrap();
    image::RgbImage::from_pixel(2, 1, [4, 5, 6].into()).save(folder.path().join("c.png")).unwrap();
    let text = "#!amber\nBUFFER a DATA_TYPE int8 SIZE 3 FILE TEXT \"a b.txt\"\nBUFFER c FORMAT R8G8B8A8_UNORM FILE PNG c.png";
    let job = parse(text, &folder.path().join("test.amber")).unwrap();
    assert_eq!(
        (&job.buffers[0].bytes[..], &job.buffers[1].bytes[..]),
        (&[1, 2, 3][..], &[4, 5, 6, 255, 4, 5, 6, 255][..])
    );
}

#[test]
fn the_tour_reads_the_same_however_it_was_saved() {
    let job = parse(TOUR, Path::new("")).unwrap();
    let derived = &job.pipelines[1];
    assert_eq!(derived.stages[0].specialization, [(3, 2.0_f32.to_bits())]);
    assert_ne!(derived.stages[0].shader, job.pipelines[0].stages[0].shader, "it is optimized");
    assert_eq!(
        derived.bindings[0].descriptors[1].range,
        BufferRange { offset: 0, dynamic_offset: 256, size: Some(16) }
    );
    let clears = job
        .commands
        .iter()
        .filter_map(|it| if let Command::Clear { color, .. } = it { Some(color[0]) } else { None });
    assert_eq!(Vec::from_iter(clears), [0.0, 1.0]);
    let default = job.buffers.last().unwrap();
    assert_eq!(
        (default.name.as_str(), default.image),
        ("framebuffer", Some(ImageShape::flat(250, 250)))
    );
    let saved = format!("\u{feff}{}", TOUR.replace('\n', "\r\n").replace(' ', "\t"));
    assert_eq!(parse(&saved, Path::new("")), Ok(job));
}

#[test]
fn a_written_job_reads_back() {
    let job = parse(TOUR, Path::new("")).unwrap();
    let text = write(&job).unwrap();
    assert_eq!(extensions_needed(&job), Ok(Vec::new()));
    assert!(
        text.contains("DEVICE_FEATURE shaderFloat64") && text.contains("SIZE 128 FILL 0\n"),
        "{text}"
    );
    assert_eq!(
        text.matches("END").count(),
        text.matches("\nEND\n").count(),
        "Amber stops at any END"
    );
    let reread = parse(&text, Path::new("")).unwrap();
    assert!(
        reread
            .buffers
            .iter()
            .zip(&job.buffers)
            .all(|(a, b)| (&a.bytes, a.image) == (&b.bytes, b.image))
    );
    assert_eq!((&reread.pipelines, &reread.samplers), (&job.pipelines, &job.samplers));
    let without_lines = |job: &Job| {
        let mut commands = job.commands.clone();
        commands.iter_mut().for_each(|it| {
            if let Command::Expect(expectation) = it {
                expectation.line = 0
            }
        });
        commands
    };
    assert_eq!(without_lines(&reread), without_lines(&job));
}

#[test]
fn writing_keeps_every_bit() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(2);
    for ty in
        ["float", "double", "float16", "vec3<float>", "mat3x3<float16>", "int8", "R16G16_SFLOAT"]
    {
        for extra in ["", "\nEXPECT b EQ_BUFFER b"] {
            let mut job =
                parse_body(&format!("BUFFER b DATA_TYPE {ty} SIZE 8 FILL 0{extra}")).unwrap();
            // Many high bits make NaNs and infinities; few make denormals.
            for choices in [&[0xff, 0x7f, 0x80, 0][..], &[0, 1], &[0x3c, 0x55, 0xc1]] {
                job.buffers[0].bytes.fill_with(|| choices[rng.random_range(0..choices.len())]);
                let reread = parse(&write(&job).unwrap(), Path::new("")).unwrap();
                let source = if let Some(Command::Copy { from, .. }) = reread.commands.first() {
                    *from
                } else {
                    0
                };
                assert_eq!(reread.buffers[source].bytes, job.buffers[0].bytes, "{ty}");
            }
        }
    }
}

#[test]
fn mip_contents_need_our_extension() {
    let body = "IMAGE i FORMAT R8_UINT DIM_2D WIDTH 2 HEIGHT 2 MIP_LEVELS 2 DATA 1 2 3 4 END\nEXPECT i IDX 0 0 SIZE 1 1 EQ_RGB 0 0 0";
    let mut job = parse_body(body).unwrap();
    assert_eq!(job.buffers[0].element, Element::Texel(Format::from_name("R8_UINT").unwrap()));
    assert_eq!(
        (&job.buffers[0].bytes[..], extensions_needed(&job)),
        (&[1, 2, 3, 4, 1][..], Ok(Vec::new()))
    );
    job.buffers[0].bytes[4] = 9;
    assert_eq!(extensions_needed(&job), Ok(vec!["contents for each mip level"]));
    assert_eq!(parse(&write(&job).unwrap(), Path::new("")).unwrap().buffers, job.buffers);
}

#[test]
fn an_image_with_mip_levels_keeps_a_nan_payload() {
    let body =
        "IMAGE i FORMAT R32_SFLOAT DIM_2D WIDTH 2 HEIGHT 2 MIP_LEVELS 2 ALL_MIP_LEVELS FILL 0";
    let mut job = parse_body(body).unwrap();
    for last_byte in [0xff, 0x7f] {
        job.buffers[0].bytes.fill(0xff);
        job.buffers[0].bytes[19] = last_byte;
        let text = write(&job).unwrap() + "EXPECT i IDX 0 0 SIZE 1 1 EQ_RGB 0 0 0";
        let reread = parse(&text, Path::new("")).unwrap();
        assert_eq!(reread.commands[0], Command::Copy { from: 0, to: 1 });
        assert_eq!(reread.buffers[0].bytes, job.buffers[0].bytes);
    }
}

#[test]
fn what_has_no_effect_is_not_refused() {
    for state in [
        "DEPTH\nTEST on\nEND",
        "BIND BUFFER d AS depth_stencil",
        "BLEND\nCOLOR_OP add\nEND",
        "POLYGON_MODE fill",
    ] {
        parse_body(&format!("{DRAWING}{state}\n{RECT}CLEAR_DEPTH p 1.0")).unwrap();
    }
    parse_body(&format!(
        "SHADER geometry g GLSL\nunused\nEND\n{DRAWING}POLYGON_MODE line\nEND\nCLEAR p"
    ))
    .unwrap();
}

#[test]
fn a_refusal_gives_its_kind_line_and_cause() {
    use ErrorKind::{Bad, Unsupported};
    let drawing = |state: &str| format!("{DRAWING}{state}\n{RECT}");
    let two = "BUFFER b DATA_TYPE vec2<float> SIZE 2 FILL 0\n";
    let cases = [
        (drawing("BLEND\nCOLOR_OP multiply\nEND"), Unsupported, 7, "advanced blend"),
        (drawing("FRAMEBUFFER_SIZE 99999 1"), Unsupported, 4, "limit"),
        (drawing("") + "REPEAT 4000000000\nCLEAR p\nEND", Unsupported, 9, "limit"),
        (
            "BUFFER b DATA_TYPE mat4x4<double> SIZE 4000000000 FILL 1".into(),
            Unsupported,
            2,
            "limit",
        ),
        (
            (0..9).map(|n| format!("BUFFER b{n} DATA_TYPE int8 SIZE 250000000 FILL 1\n")).collect(),
            Unsupported,
            6,
            "limit",
        ),
        ("BUFFER b DATA_TYPE int8 DATA 1\n2.5 END".into(), Bad, 3, "an integer"),
        ("SHADER compute s GLSL\n#version 450".into(), Bad, 2, "no END"),
        (
            "SHADER compute s GLSL\n#version 450\noops\nEND\nPIPELINE compute p\nATTACH s\nEND"
                .into(),
            Bad,
            4,
            "shader s",
        ),
        (drawing("ATTACH v ENTRY_POINT other"), Bad, 4, "entry point"),
        (
            two.to_owned()
                + &drawing(
                    "BIND BUFFER b AS uniform DESCRIPTOR_SET 0 BINDING 0 DESCRIPTOR_OFFSET 16",
                ),
            Bad,
            7,
            "16 bytes",
        ),
        (
            two.to_owned()
                + &drawing("VERTEX_DATA b LOCATION 0")
                + "RUN p DRAW_ARRAY AS TRIANGLE_LIST COUNT 3",
            Bad,
            10,
            "past the end",
        ),
    ];
    for (body, kind, line, cause) in cases {
        let error = parse_body(&body).unwrap_err();
        assert!(
            (error.kind, error.line) == (kind, Some(line)) && error.message.contains(cause),
            "{body}\n{error:?}"
        );
    }
}

#[test]
fn a_mutated_script_is_accepted_or_refused_with_a_line() {
    let original: Vec<_> = TOUR.split_inclusive([' ', '\n']).collect();
    let odd = [
        "0 ",
        "-1 ",
        "4294967295 ",
        "18446744073709551615 ",
        "1e999 ",
        "nan ",
        "\"",
        "\\",
        "é",
        "\n",
        "END\n",
        "0x",
        "65536 ",
        "33 ",
    ];
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(3);
    let mut accepted = 0;
    for _ in 0..3000 {
        let mut tokens = original.clone();
        for _ in 0..rng.random_range(1..3) {
            let [at, other] = [(); 2].map(|()| rng.random_range(0..tokens.len()));
            let next_number =
                (at..tokens.len()).find(|&at| tokens[at].trim().parse::<f64>().is_ok());
            match rng.random_range(0..5) {
                0 => tokens[at] = "",
                1 => tokens.swap(at, other),
                2 => tokens.insert(at, odd[other % odd.len()]),
                3 => tokens[next_number.unwrap_or(at)] = odd[other % odd.len()],
                _ => tokens.truncate(at + 1),
            }
        }
        let text = tokens.concat();
        match check_syntax(&text) {
            Ok(()) => accepted += 1,
            Err(error) => assert!(
                error.line.is_some_and(|line| line as usize <= text.lines().count().max(1)),
                "{error}"
            ),
        }
    }
    assert!((100..2900).contains(&accepted), "{accepted}");
}
