//! What a job's outputs are compared with.

use spvfuzz_job::{Buffer, DeviceInfo, Field, Job, Numeric, Outputs, ScalarType};
use spvfuzz_reference::{Coverage, Judgement, Options, Refusal, judge};

use crate::target::{Mode, Output};

/// How far apart two floats may be, in absolute or in relative terms, where there is no judgement.
const FLOAT_TOLERANCE: f64 = 1e-3;
/// The same for the stored levels of a normalized channel.
const LEVEL_TOLERANCE: u64 = 2;

#[derive(Clone, Debug)]
pub enum Oracle {
    /// What the reference allows, for each input set.
    Judged(Vec<Judgement>),
    /// What the original gave on the same device. A difference proves nothing.
    Baseline(Vec<Outputs>),
    /// The job's behaviour is undefined, so it is compiled and not run.
    CompileOnly,
}

/// Some drivers end long loops early by design. A judgement does not hold for such a driver if the
/// shader reaches the driver's limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the shader may exceed this driver's limit of {0} loop iterations, so its outputs were not compared"
)]
pub struct LoopCap(u64);

impl LoopCap {
    pub fn reached(judgement: &Judgement, device: &DeviceInfo) -> Option<Self> {
        device.loop_cap.filter(|&cap| judgement.loop_work >= cap).map(Self)
    }
}

impl Oracle {
    pub fn judge(job: &Job, device: &DeviceInfo) -> Result<Self, Refusal> {
        let judgements =
            (0..job.input_count()).map(|input| judge(job, input, device, &Options::default()));
        Ok(Self::Judged(judgements.collect::<Result<_, _>>()?))
    }

    /// The oracle of [`Job::with_only_input`].
    pub fn with_only_input(&self, input: usize) -> Self {
        match self {
            Self::Judged(judgements) => Self::Judged(vec![judgements[input].clone()]),
            Self::Baseline(outputs) => Self::Baseline(vec![outputs[input].clone()]),
            Self::CompileOnly => Self::CompileOnly,
        }
    }

    pub fn judgements(&self) -> &[Judgement] {
        if let Self::Judged(judgements) = self { judgements } else { &[] }
    }

    pub fn coverage(&self) -> Coverage {
        let each = self
            .judgements()
            .iter()
            .flat_map(|judgement| &judgement.outputs)
            .map(|output| output.coverage());
        each.fold(Coverage::default(), |sum, each| Coverage {
            written: sum.written + each.written,
            compared: sum.compared + each.compared,
        })
    }

    pub(crate) fn mode(&self) -> Mode {
        match self {
            Self::Judged(_) => Mode::Bound,
            Self::Baseline(_) => Mode::Run,
            Self::CompileOnly => Mode::Compile,
        }
    }

    /// The input sets that came out wrong, each with its outputs.
    pub(crate) fn wrong_outputs(&self, job: &Job, output: Output) -> Vec<(usize, Outputs)> {
        match output {
            Output::Compiled => Vec::new(),
            Output::Values(each) => (each.into_iter().enumerate())
                .filter(|(input, own)| self.rules_out(job, *input, own))
                .collect(),
            Output::Bounds(each) => (self.judgements().iter().zip(&each).enumerate())
                .filter_map(|(at, (expected, own))| Some((at, expected.conflicting_outputs(own)?)))
                .collect(),
        }
    }

    fn rules_out(&self, job: &Job, input: usize, actual: &Outputs) -> bool {
        match self {
            Self::Judged(judgements) => violates(&judgements[input], actual),
            Self::Baseline(baseline) => {
                let buffers = job.observations().into_iter().map(|seen| &job.buffers[seen.buffer]);
                buffers.zip(baseline[input].iter().zip(actual)).any(
                    |(buffer, (expected, actual))| {
                        !differences(buffer, expected, actual).is_empty()
                    },
                )
            }
            Self::CompileOnly => false,
        }
    }
}

/// Whether the reference rules out any of these outputs.
pub fn violates(judgement: &Judgement, outputs: &Outputs) -> bool {
    judgement
        .outputs
        .iter()
        .zip(outputs)
        .any(|(expected, actual)| expected.mismatches(actual).next().is_some())
}

/// The values of a buffer that differ by more than rounding can explain: offset, expected and actual.
pub fn differences(buffer: &Buffer, expected: &[u8], actual: &[u8]) -> Vec<(usize, u64, u64)> {
    if expected == actual {
        return Vec::new();
    }
    let (mut layout, format) = (buffer.element.layout(), buffer.format());
    layout.stride = format.map_or(layout.stride, |format| format.texel_bytes());
    let is_close = |field: Field, left, right| {
        let numeric = match (field.scalar, format) {
            (ScalarType::Float(_), _) => Numeric::Sfloat,
            (_, Some(format)) if !format.is_packed() => format.numeric(),
            _ => Numeric::Uint,
        };
        are_close(left, right, field.scalar.bytes(), numeric)
    };
    let values = layout
        .fields_from(0)
        .map_while(|field| Some((field, field.read(expected)?, field.read(actual)?)));
    let differing = values.filter(|&(field, left, right)| !is_close(field, left, right));
    differing.map(|(field, left, right)| (field.offset, left, right)).collect()
}

fn are_close(left: u64, right: u64, width: usize, numeric: Numeric) -> bool {
    let float = |bits: u64| match width {
        2 => half::f16::from_bits(bits as u16).into(),
        4 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    };
    left == right
        || match numeric {
            Numeric::Sfloat => {
                let (left, right) = (float(left), float(right));
                // Where the original gives an infinity or a NaN, its value may be undefined.
                !left.is_finite()
                    || right.is_finite()
                        && (left - right).abs()
                            <= FLOAT_TOLERANCE * left.abs().max(right.abs()).max(1.0)
            }
            Numeric::Unorm | Numeric::Srgb => left.abs_diff(right) <= LEVEL_TOLERANCE,
            Numeric::Snorm => {
                let sign = 1 << (width * 8 - 1);
                (left ^ sign).abs_diff(right ^ sign) <= LEVEL_TOLERANCE
            }
            _ => false,
        }
}

#[cfg(test)]
mod tests {
    use spvfuzz_job::{DataType, Element, Format};

    use super::*;

    fn offsets(element: Element, expected: &[u8], actual: &[u8]) -> Vec<usize> {
        let buffer = Buffer { name: String::new(), element, bytes: Vec::new().into(), image: None };
        differences(&buffer, expected, actual).into_iter().map(|(offset, ..)| offset).collect()
    }

    #[test]
    fn without_a_judgement_only_floats_and_levels_get_a_tolerance() {
        let floats = |values: [f32; 2]| values.map(f32::to_le_bytes).concat();
        let (expected, actual) = (floats([100.0, 100.0]), floats([100.001, 101.0]));
        let data = |scalar| Element::Data(DataType::scalar(scalar));
        assert_eq!(offsets(data(ScalarType::Float(32)), &expected, &actual), [4]);
        assert_eq!(offsets(data(ScalarType::Uint(32)), &expected, &actual), [0, 4]);
        let (finite, lost) = (floats([1.0, 2.0]), floats([f32::NAN, f32::INFINITY]));
        assert_eq!(offsets(data(ScalarType::Float(32)), &finite, &lost), [0, 4]);
        let texel = |name| Element::Texel(Format::from_name(name).unwrap());
        assert_eq!(offsets(texel("R8G8_UNORM"), &[10, 10], &[11, 14]), [1]);
        assert_eq!(offsets(texel("R8G8_UINT"), &[10, 10], &[11, 14]), [0, 1]);
    }
}
