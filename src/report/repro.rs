//! `repro.amber`: the reduced job, with `EXPECT` lines that every conforming device meets.

use spvfuzz_harness::runner::{Oracle, differences};
use spvfuzz_job::amber::{self, WriteError};
use spvfuzz_job::{
    Buffer, Check, Command, Comparator, DataType, Element, Expectation, Field, Job, Number,
    ScalarType, vkrunner,
};
use spvfuzz_reference::{Allowed, Expected, Pin, Span};
use spvfuzz_triage::{Finding, Witness};

use crate::text::printable;

/// Of a larger buffer, only this many elements around the first wrong one are checked.
const MAX_ELEMENTS: usize = 1024;
const VALUES_PER_LINE: usize = 16;

/// The least and the most that a field may hold.
#[derive(Clone, Copy)]
struct Bound {
    field: Field,
    low: Number,
    high: Number,
}

pub fn script(witness: &Witness, finding: &Finding) -> Result<String, WriteError> {
    let script = amber::write(&with_expectations(witness))?;
    let mut remarks = vec![
        format!("Found by spvfuzz-diff {}: {}.", finding.version, finding.symptom),
        format!("Device: {}", finding.device),
    ];
    remarks.extend(finding.wrong.first().map(|wrong| format!("First wrong value: {wrong}")));
    remarks.extend(finding.via.as_ref().map(|via| {
        format!("It fails once the shader `{}` has been through: {}", finding.shader, via.command)
    }));
    remarks.extend(
        (finding.compile_only && witness.oracle.judgements().is_empty())
            .then(|| "It fails in compiling. What it does when run may be undefined.".to_owned()),
    );
    let comment: String = remarks
        .iter()
        .map(|remark| format!("# {}\n", printable(remark).replace('\n', " ")))
        .collect();
    Ok(script.replacen("#!amber\n", &format!("#!amber\n{comment}"), 1))
}

/// For piglit. `None` if the job does not fit, or if only its pixels are wrong.
pub fn vkrunner_script(witness: &Witness, finding: &Finding) -> Option<String> {
    let script = vkrunner::write(&with_expectations(witness))?;
    let remark = printable(&finding.title()).replace('\n', " ");
    finding
        .wrong
        .first()
        .is_none_or(|own| own.texel.is_none())
        .then(|| format!("# {remark}\n{script}"))
}

fn with_expectations(witness: &Witness) -> Job {
    let source = &witness.case.job;
    let mut job = Job { commands: Vec::new(), ..source.with_only_input(0) };
    let observations = source.observations();
    if matches!(witness.oracle, Oracle::Judged(_)) {
        observations
            .iter()
            .for_each(|seen| view_as_words(source, seen.buffer, &mut job.buffers[seen.buffer]));
    }
    for (done, command) in source.commands.iter().enumerate() {
        job.commands.extend((!matches!(command, Command::Expect(_))).then(|| command.clone()));
        for (index, seen) in
            observations.iter().enumerate().filter(|(_, seen)| seen.commands_run == done + 1)
        {
            let (buffer, actual) = (
                &job.buffers[seen.buffer],
                witness.actual.as_ref().map(|actual| &actual[index][..]),
            );
            let checks = match (&witness.oracle, actual) {
                (Oracle::Judged(judgements), _) => {
                    judged_checks(buffer, &judgements[0].outputs[index], actual)
                }
                (Oracle::Baseline(outputs), Some(actual)) => {
                    baseline_checks(buffer, &outputs[0][index], actual)
                }
                _ => Vec::new(),
            };
            job.commands.extend(
                checks.into_iter().map(|check| {
                    Command::Expect(Expectation { line: 0, buffer: seen.buffer, check })
                }),
            );
        }
    }
    job
}

/// Amber compares floats loosely and cannot spell every one, and a buffer's declared type need not
/// be what the shader writes. So where nothing else depends on the type, it becomes 32-bit words.
fn view_as_words(job: &Job, index: usize, buffer: &mut Buffer) {
    let is_copied = job
        .commands
        .iter()
        .any(|each| matches!(*each, Command::Copy { from, to } if from == index || to == index));
    let mut graphics = job.pipelines.iter().filter_map(|pipeline| pipeline.graphics.as_ref());
    let is_index_data = graphics.any(|each| each.index_buffer == Some(index));
    let scalar = match buffer.element {
        Element::Data(DataType { scalar: ScalarType::Int(32), .. }) => ScalarType::Int(32),
        Element::Data(_) | Element::Struct(_) => ScalarType::Uint(32),
        Element::Texel(_) => return,
    };
    if !is_copied && !is_index_data && buffer.bytes.len().is_multiple_of(4) {
        buffer.element = Element::Data(DataType::scalar(scalar));
    }
}

/// The fields of each element of a buffer. An `EXPECT` can start only where an element does.
fn elements(buffer: &Buffer) -> impl Iterator<Item = Vec<Field>> + use<> {
    let layout = buffer.element.layout();
    let stride = buffer.format().map_or(layout.stride, |format| format.texel_bytes());
    let starts = (0..buffer.bytes.len() / stride).map(move |index| index * stride);
    starts.filter(move |start| start.is_multiple_of(layout.stride)).map(move |start| {
        layout.fields.iter().map(|field| Field { offset: start + field.offset, ..*field }).collect()
    })
}

/// Bounds on an element's fields, up to the last that has any. An integer before that which has
/// none gets its whole range; a float cannot, since it may be a NaN.
fn element_bounds(fields: &[Field], bound: impl Fn(Field) -> Option<Bound>) -> Vec<Bound> {
    let whole_range = |field: Field| {
        let (low, high) = match field.scalar {
            ScalarType::Uint(width) => (0, (1 << width) - 1),
            ScalarType::Int(width) => (-1 << (width - 1), (1 << (width - 1)) - 1),
            ScalarType::Float(_) => return None,
        };
        Some(Bound { field, low: Number::Int(low), high: Number::Int(high) })
    };
    let needed =
        fields.iter().rposition(|&field| bound(field).is_some()).map_or(0, |last| last + 1);
    fields[..needed]
        .iter()
        .map_while(|&field| bound(field).or_else(|| whole_range(field)))
        .collect()
}

fn number(scalar: ScalarType, bits: u64) -> Option<Number> {
    let float = |value: f64| value.is_finite().then_some(Number::Float(value));
    match scalar {
        ScalarType::Uint(_) => Some(Number::Int(bits.into())),
        ScalarType::Int(width) => {
            Some(Number::Int(((bits << (64 - width)) as i64 >> (64 - width)).into()))
        }
        ScalarType::Float(16) => float(half::f16::from_bits(bits as u16).into()),
        ScalarType::Float(32) => float(f32::from_bits(bits as u32).into()),
        ScalarType::Float(_) => float(f64::from_bits(bits)),
    }
}

fn value(number: Number) -> f64 {
    match number {
        Number::Int(int) => int as f64,
        Number::Float(float) => float,
    }
}

fn bound(field: Field, span: &Span, sample: &[u8]) -> Option<Bound> {
    let is_float = matches!(field.scalar, ScalarType::Float(_));
    let mask = u64::MAX >> (64 - field.scalar.bytes() * 8);
    let ends = match span.pin {
        Pin::Exact if field.bytes().end <= span.offset + span.len => [field.read(sample)?; 2],
        Pin::Ranged(_) if (span.offset..span.offset + span.len) != field.bytes() => return None,
        Pin::Ranged(Allowed::Float { low, high, nan: false }) if is_float => {
            return (low.is_finite() && high.is_finite()).then_some(Bound {
                field,
                low: Number::Float(low),
                high: Number::Float(high),
            });
        }
        // Floats of one sign are ordered as their bits are.
        Pin::Ranged(Allowed::Float { low, high, nan: false })
            if span.len == 4 && (low as f32 > 0.0 || (high as f32) < 0.0) =>
        {
            let [low, high] = [low, high].map(|end| u64::from((end as f32).to_bits()));
            [low.min(high), low.max(high)]
        }
        Pin::Ranged(Allowed::Unsigned { low, high }) if !is_float => [low, high],
        Pin::Ranged(Allowed::Signed { low, high }) if !is_float => {
            [low as u64 & mask, high as u64 & mask]
        }
        _ => return None,
    };
    let (low, high) = (number(field.scalar, ends[0])?, number(field.scalar, ends[1])?);
    (value(low) <= value(high)).then_some(Bound { field, low, high })
}

fn judged_checks(buffer: &Buffer, expected: &Expected, actual: Option<&[u8]>) -> Vec<Check> {
    let (spans, sample) = (expected.spans(), expected.sample());
    let wrong = actual.and_then(|actual| expected.mismatches(actual).next());
    let ends_before = |fields: &Vec<Field>| {
        wrong.is_some_and(|wrong| fields.iter().all(|field| field.bytes().end <= wrong.offset))
    };
    let centre = elements(buffer).take_while(ends_before).count();
    let bound_of = |field: Field| {
        let span =
            spans.get(spans.partition_point(|span| span.offset + span.len <= field.offset))?;
        bound(field, span, &sample)
    };
    let near = elements(buffer).skip(centre.saturating_sub(MAX_ELEMENTS / 2)).take(MAX_ELEMENTS);
    // A line that only repeats what the buffer was given says nothing, unless the device changed that.
    let is_telling = |&Bound { field, low, high }: &Bound| {
        let given = field.read(&buffer.bytes);
        low != high
            || field.read(&sample) != given
            || actual.is_some_and(|actual| field.read(actual) != given)
    };
    let bounds = near.map(|fields| element_bounds(&fields, bound_of));
    let mut checks = checks_for(bounds.collect(), is_telling);
    // Where no pair of bounds says what is allowed, the value that came is at least known not to be.
    let first_field = elements(buffer).nth(centre).map(|fields| fields[0]);
    if let (Some(wrong), Some(field), Some(actual)) = (wrong, first_field, actual)
        && field.offset <= wrong.offset
        && wrong.offset + wrong.width <= field.bytes().end
        && bound_of(field).is_none()
        && let Some(got @ Number::Int(_)) =
            field.read(actual).and_then(|bits| number(field.scalar, bits))
    {
        checks.push(values(field.offset, Comparator::Ne, vec![got]));
    }
    checks
}

/// Each wrong value has to be nearer to the original's than it was.
fn baseline_checks(buffer: &Buffer, expected: &[u8], actual: &[u8]) -> Vec<Check> {
    let wrong = differences(buffer, expected, actual);
    let bound_of = |field: Field| {
        let (_, expected, actual) =
            wrong[wrong.binary_search_by_key(&field.offset, |each| each.0).ok()?];
        let (low, high) = match (number(field.scalar, expected)?, number(field.scalar, actual)?) {
            (Number::Float(expected), Number::Float(actual)) => {
                let margin = (expected - actual).abs() / 2.0;
                (Number::Float(expected - margin), Number::Float(expected + margin))
            }
            (expected, _) => (expected, expected),
        };
        Some(Bound { field, low, high })
    };
    let bounded = elements(buffer).map(|fields| element_bounds(&fields, bound_of));
    checks_for(bounded.filter(|bounds| !bounds.is_empty()).take(MAX_ELEMENTS).collect(), |_| true)
}

/// Takes the bounds of each element, and puts neighbours on one line. Only lines with a telling
/// bound are kept.
fn checks_for(mut elements: Vec<Vec<Bound>>, is_telling: impl Fn(&Bound) -> bool) -> Vec<Check> {
    elements.retain(|bounds| !bounds.is_empty());
    let is_exact = |bounds: &[Bound]| {
        bounds.iter().all(|bound| bound.low == bound.high && matches!(bound.low, Number::Int(_)))
    };
    let runs = elements.chunk_by(|left, right| {
        left[left.len() - 1].field.bytes().end == right[0].field.offset
            && is_exact(left) == is_exact(right)
    });
    let lines = runs.flat_map(|run| run.chunks(VALUES_PER_LINE.div_ceil(run[0].len())));
    let lines = lines.map(<[Vec<Bound>]>::concat).filter(|line| line.iter().any(&is_telling));
    let checks = lines.flat_map(|line| {
        let check = |comparator, end: fn(&Bound) -> Number| {
            values(line[0].field.offset, comparator, line.iter().map(end).collect())
        };
        match is_exact(&line) {
            true => vec![check(Comparator::Eq, |bound| bound.low)],
            false => vec![
                check(Comparator::Ge, |bound| bound.low),
                check(Comparator::Le, |bound| bound.high),
            ],
        }
    });
    checks.collect()
}

fn values(offset: usize, comparator: Comparator, values: Vec<Number>) -> Check {
    Check::Values { offset: offset as u64, comparator, values, tolerances: Vec::new() }
}

#[cfg(test)]
mod tests {
    use spvfuzz_harness::runner::Case;
    use spvfuzz_harness::{Target, testing};
    use spvfuzz_job::expect;

    use super::*;

    /// Exact, ranged, ranged around zero and undefined values, in a buffer and in an image.
    const SCRIPT: &str = "#!amber
SHADER compute shader GLSL
#version 450
layout(binding = 0) buffer B { float x; int whole; float inexact; float near_zero; int unwritten; };
layout(binding = 1, rgba8) uniform image2D picture;
void main() {
  int nothing;
  whole = int(x) * -7; inexact = sqrt(x); near_zero = sqrt(x) * sqrt(x) - x; unwritten = nothing;
  imageStore(picture, ivec2(1, 0), vec4(0.5, 1, 0, 1));
}
END
BUFFER data DATA_TYPE float DATA 3 0 0 0 0 END
IMAGE picture FORMAT R8G8B8A8_UNORM DIM_2D WIDTH 2 HEIGHT 1 FILL 0
PIPELINE compute pipeline
  ATTACH shader
  BIND BUFFER data AS storage DESCRIPTOR_SET 0 BINDING 0
  BIND BUFFER picture AS storage_image DESCRIPTOR_SET 0 BINDING 1
END
RUN pipeline 1 1 1
";

    #[test]
    fn the_script_passes_a_sound_result_and_fails_the_wrong_one() {
        let job = amber::parse(SCRIPT, "test.amber".as_ref()).unwrap();
        let mut device = testing::swiftshader();
        let oracle = Oracle::judge(&job, device.info()).unwrap();
        let sound = device.run(&job).unwrap().remove(0);
        for (output, byte, is_caught) in
            [(0, 4, true), (0, 10, true), (0, 15, true), (1, 4, true), (1, 0, true), (0, 16, false)]
        {
            let mut wrong = sound.clone();
            wrong[output][byte] = if byte == 15 { 0x40 } else { wrong[output][byte] ^ 0x10 };
            let witness = Witness {
                case: Case { job: job.clone(), shader: 0 },
                oracle: oracle.clone(),
                actual: Some(wrong.clone()),
            };
            let written = amber::write(&with_expectations(&witness)).unwrap();
            let repro = amber::parse(&written, "repro.amber".as_ref()).unwrap();
            assert_eq!(expect::check(&repro, &sound), [], "{written}");
            assert_eq!(
                !expect::check(&repro, &wrong).is_empty(),
                is_caught,
                "byte {byte}:\n{written}"
            );
        }
    }
}
