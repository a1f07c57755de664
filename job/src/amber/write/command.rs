//! Commands and expectations.

use super::values::{double, float};
use super::{WriteError, Writer, inexpressible};
use crate::amber::keywords::Keyword;
use crate::{
    Check, Command, Comparator, DataType, Draw, Element, Expectation, Field, Number, ScalarType,
    Tolerance, expect,
};

/// Channels from 0 to 1, as integers from 0 to 255.
fn levels(channels: impl IntoIterator<Item = f32>) -> Result<String, WriteError> {
    let level = |channel: f32| match (channel * 255.0).round() as u8 {
        level if (f32::from(level) / 255.0 - channel).abs() < 1e-6 => Ok(level.to_string()),
        _ => {
            inexpressible(format!("the colour channel {channel}, which is not a multiple of 1/255"))
        }
    };
    Ok(channels.into_iter().map(level).collect::<Result<Vec<_>, _>>()?.join(" "))
}

fn tolerance_clause(tolerances: &[Tolerance]) -> String {
    let each = tolerances
        .iter()
        .map(|it| format!(" {}{}", double(it.amount), if it.percent { "%" } else { "" }));
    if tolerances.is_empty() {
        String::new()
    } else {
        format!(" TOLERANCE{}", String::from_iter(each))
    }
}

impl Writer<'_> {
    pub(super) fn commands(&mut self) -> Result<(), WriteError> {
        for run in self.job.commands.chunk_by(|left, right| left == right) {
            let Some(text) = self.command(&run[0])? else { continue };
            self.lines.push(if run.len() == 1 {
                text
            } else {
                format!("REPEAT {}\n{text}\nEND", run.len())
            });
        }
        Ok(())
    }

    /// `None` for a command that does nothing.
    fn command(&mut self, command: &Command) -> Result<Option<String>, WriteError> {
        let names = &self.names;
        Ok(Some(match *command {
            Command::Dispatch { pipeline, groups: [x, y, z] } => {
                format!("RUN {} {x} {y} {z}", names.pipelines[pipeline])
            }
            Command::Draw {
                draw: Draw::Arrays { count: 0, .. } | Draw::Arrays { instances: 0, .. },
                ..
            } => return Ok(None),
            Command::Draw { pipeline, draw } => {
                let how = self.draw(draw);
                format!("RUN {} {how}", self.names.pipelines[pipeline])
            }
            Command::Compile { pipeline, .. }
                if self.job.pipelines[pipeline].recording.is_some() =>
            {
                format!("RUN {}", names.pipelines[pipeline])
            }
            Command::Compile { pipeline, .. } => {
                self.extend(true, "COMPILE");
                format!("COMPILE {}", self.attachment(&self.job.pipelines[pipeline].stages[0])?)
            }
            Command::Clear { pipeline, color, others } => {
                let name = &names.pipelines[pipeline];
                let mut text = format!("CLEAR_COLOR {name} {}\n", levels(color)?);
                if let Some(graphics) = &self.job.pipelines[pipeline].graphics {
                    let (depth, stencil) = (float(others.depth.into()), others.stencil);
                    text.extend(graphics.depth.map(|_| format!("CLEAR_DEPTH {name} {depth}\n")));
                    text.extend(
                        graphics.stencil.map(|_| format!("CLEAR_STENCIL {name} {stencil}\n")),
                    );
                }
                format!("{text}CLEAR {name}")
            }
            Command::Copy { from, to } => {
                format!("COPY {} TO {}", names.buffers[from], names.buffers[to])
            }
            Command::Expect(ref expectation) => self.expectation(expectation)?,
        }))
    }

    fn draw(&mut self, draw: Draw) -> String {
        let mut place = |[x, y]: [f32; 2], [width, height]: [f32; 2]| {
            self.extend(
                [x, y, width, height].iter().any(|n| n.fract() != 0.0),
                "rectangles between pixels",
            );
            format!("POS {x} {y} SIZE {width} {height}")
        };
        match draw {
            Draw::Rect { origin, size } => format!("DRAW_RECT {}", place(origin, size)),
            Draw::Grid { origin, size, cells: [columns, rows] } => {
                format!("DRAW_GRID {} CELLS {columns} {rows}", place(origin, size))
            }
            Draw::Mesh { groups: [x, y, z] } => {
                self.extend(true, "mesh shaders");
                format!("DRAW_MESH {x} {y} {z}")
            }
            Draw::Arrays { topology, indexed, first, count, first_instance, instances } => {
                let indexed = if indexed { " INDEXED" } else { "" };
                let line = format!(
                    "DRAW_ARRAY AS {}{indexed} START_IDX {first} COUNT {count}",
                    topology.word()
                );
                match (first_instance, instances) {
                    (0, 1) => line,
                    _ => {
                        format!("{line} START_INSTANCE {first_instance} INSTANCE_COUNT {instances}")
                    }
                }
            }
        }
    }

    fn expectation(&mut self, expectation: &Expectation) -> Result<String, WriteError> {
        let buffers = &self.names.buffers;
        let check = match expectation.check {
            Check::Probe { field: Field { offset, scalar }, comparator, bits, tolerance } => {
                let Expectation { line, buffer, .. } = *expectation;
                if self.job.buffers[buffer].element != Element::Data(DataType::scalar(scalar))
                    || !offset.is_multiple_of(scalar.bytes())
                {
                    return Ok(format!(
                        "# Amber cannot express the probe of line {line}, which is not of a whole \
                         element of its buffer."
                    ));
                }
                let tolerances =
                    Vec::from_iter(tolerance.map(|amount| Tolerance { amount, percent: false }));
                let (offset, values) = (offset as u64, vec![expect::decode(bits, scalar)]);
                let check = Check::Values { offset, comparator, values, tolerances };
                return self.expectation(&Expectation { line, buffer, check });
            }
            Check::Values { offset, comparator, ref values, ref tolerances } => {
                if comparator != Comparator::Eq && !tolerances.is_empty() {
                    return inexpressible("a tolerance on a test other than EQ");
                }
                let values = self.expected_values(expectation.buffer, offset, values)?;
                format!(
                    "IDX {offset}{} {} {values}",
                    tolerance_clause(tolerances),
                    comparator.word()
                )
            }
            Check::Pixels { origin: [x, y], size: [width, height], rgb, alpha, ref tolerances } => {
                let word = if alpha.is_some() { "EQ_RGBA" } else { "EQ_RGB" };
                let color = levels(rgb.into_iter().chain(alpha))?;
                format!(
                    "IDX {x} {y} SIZE {width} {height} {word} {color}{}",
                    tolerance_clause(tolerances)
                )
            }
            Check::EqualBuffer { other } => format!("EQ_BUFFER {}", buffers[other]),
            Check::RootMeanSquareError { other, tolerance } => {
                format!("RMSE_BUFFER {} TOLERANCE {}", buffers[other], float(tolerance))
            }
            Check::HistogramDistance { other, tolerance } => {
                format!("EQ_HISTOGRAM_EMD_BUFFER {} TOLERANCE {}", buffers[other], float(tolerance))
            }
        };
        Ok(format!("EXPECT {} {check}", self.names.buffers[expectation.buffer]))
    }

    fn expected_values(
        &mut self,
        buffer: usize,
        offset: u64,
        values: &[Number],
    ) -> Result<String, WriteError> {
        let buffer = &self.job.buffers[buffer];
        let layout = buffer.element.layout();
        let last = offset as usize / layout.stride + values.len().div_ceil(layout.fields.len());
        let goes_past_first_level =
            buffer.image.is_some_and(|shape| shape.mip_levels > 1 && last > shape.texels_before(1));
        self.extend(goes_past_first_level, "contents for each mip level");
        let token = |(&value, field): (&Number, &Field)| match (value, field.scalar) {
            (Number::Int(value), _) => Ok(value.to_string()),
            (Number::Float(value), ScalarType::Float(64)) => Ok(double(value)),
            (Number::Float(value), ScalarType::Float(_)) => Ok(float(value)),
            (Number::Float(_), _) => {
                inexpressible(format!("a float among the integers of {}", buffer.name))
            }
        };
        let tokens = values
            .iter()
            .zip(layout.fields.iter().cycle())
            .map(token)
            .collect::<Result<Vec<_>, _>>()?;
        Ok(Vec::from_iter(tokens.chunks(16).map(|line| line.join(" "))).join(" \\\n  "))
    }
}
