//! `RUN`, `CLEAR`, `COPY` and `REPEAT`.

use super::lexer::{Lexer, Token, unexpected};
use super::pipeline::PipelineDraft;
use super::{Reader, limits};
use crate::amber::Error;
use crate::{Check, Command, Draw, Expectation};

#[derive(Clone)]
pub enum Step {
    Command(Command),
    /// These three hold for the later clears of a pipeline, also those of a repeat's next round.
    ClearColor(usize, [f32; 4]),
    ClearDepth(usize, f32),
    ClearStencil(usize, u8),
}

/// A channel given from 0 to 255.
pub fn channel(lexer: &mut Lexer) -> Result<f32, Error> {
    Ok(f32::from(lexer.int::<u8>()?) / 255.0)
}

fn expected_values(steps: &[(u32, Step)]) -> usize {
    let count = |(_, step): &(u32, Step)| match step {
        Step::Command(Command::Expect(Expectation {
            check: Check::Values { values, .. }, ..
        })) => values.len(),
        _ => 0,
    };
    steps.iter().map(count).sum()
}

impl Reader<'_> {
    pub(super) fn repeat(&mut self) -> Result<(), Error> {
        let (line, start) = (self.lexer.line, self.steps.len());
        let rounds = self.lexer.positive()? as usize;
        while let Some(word) = self.lexer.block_word()? {
            self.command(word)?;
            self.lexer.end_line()?;
        }
        let (before, body) = self.steps.split_at(start);
        let total =
            limits::COMMANDS.check(start + body.len() * rounds).map_err(|error| error.at(line))?;
        if expected_values(body) > 0 {
            let values = expected_values(before) + expected_values(body) * rounds;
            limits::EXPECTED_VALUES.check(values).map_err(|error| error.at(line))?;
        }
        let round = start..self.steps.len();
        while self.steps.len() < total {
            self.steps.extend_from_within(round.clone());
        }
        Ok(())
    }

    pub(super) fn command(&mut self, word: &str) -> Result<(), Error> {
        let line = self.lexer.line;
        let step = match word {
            "RUN" => Step::Command(self.run()?),
            "COMPILE" => Step::Command(self.compile()?),
            "COPY" => Step::Command(self.copy()?),
            "EXPECT" => Step::Command(Command::Expect(self.expectation()?)),
            "CLEAR" => Step::Command(Command::clear(self.graphics_pipeline()?)),
            "CLEAR_COLOR" => {
                let (pipeline, mut color) = (self.graphics_pipeline()?, [0.0; 4]);
                for each in &mut color {
                    *each = channel(&mut self.lexer)?;
                }
                Step::ClearColor(pipeline, color)
            }
            "CLEAR_DEPTH" => match (self.graphics_pipeline()?, self.lexer.float()?) {
                (pipeline, depth @ 0.0..=1.0) => Step::ClearDepth(pipeline, depth),
                _ => return Err(Error::bad("a depth is from 0 to 1")),
            },
            "CLEAR_STENCIL" => Step::ClearStencil(self.graphics_pipeline()?, self.lexer.int()?),
            _ => return Err(unexpected("a command", Token::Word(word))),
        };
        self.steps.push((line, step));
        limits::COMMANDS.check(self.steps.len()).map(drop)
    }

    fn graphics_pipeline(&mut self) -> Result<usize, Error> {
        let index = self.pipelines.take(&mut self.lexer)?;
        if self.pipelines.items[index].is_compute || self.pipelines.items[index].is_made_up {
            return Err(Error::bad("this command needs a graphics pipeline"));
        }
        Ok(index)
    }

    fn copy(&mut self) -> Result<Command, Error> {
        let from = self.buffers.take(&mut self.lexer)?;
        self.lexer.require("TO")?;
        let to = self.buffers.take(&mut self.lexer)?;
        let Ok([source, target]) = self.buffers.items.get_disjoint_mut([from, to]) else {
            return Err(Error::bad("a buffer cannot be copied to itself"));
        };
        (target.elements, target.shape) = (source.elements, source.shape);
        Ok(Command::Copy { from, to })
    }

    fn run(&mut self) -> Result<Command, Error> {
        let lexer = &mut self.lexer;
        lexer.accept("TIMED_EXECUTION");
        let pipeline = self.pipelines.take(lexer)?;
        let draft = &self.pipelines.items[pipeline];
        if draft.is_made_up {
            return Ok(Command::Compile {
                pipeline,
                why: "the script only compiles it".to_owned(),
            });
        } else if draft.is_compute {
            return Ok(Command::Dispatch {
                pipeline,
                groups: [lexer.int()?, lexer.int()?, lexer.int()?],
            });
        }
        let draw = match lexer.take() {
            Token::Word("DRAW_ARRAY") => {
                draw_arrays(lexer, draft, |buffer| self.buffers.items[buffer].elements)?
            }
            Token::Word("DRAW_RECT") if draft.graphics.vertex_inputs.len() > 1 => {
                return Err(Error::bad("DRAW_RECT cannot use a pipeline with several VERTEX_DATA"));
            }
            Token::Word("DRAW_RECT") => {
                Draw::Rect { origin: pair(lexer, "POS")?, size: pair(lexer, "SIZE")? }
            }
            Token::Word("DRAW_GRID") => {
                let (origin, size) = (pair(lexer, "POS")?, pair(lexer, "SIZE")?);
                lexer.require("CELLS")?;
                let cells = [lexer.positive()?, lexer.positive()?];
                limits::VERTICES.check(u128::from(cells[0]) * u128::from(cells[1]) * 6)?;
                Draw::Grid { origin, size, cells }
            }
            Token::Word("DRAW_MESH") => {
                Draw::Mesh { groups: [lexer.int()?, lexer.int()?, lexer.int()?] }
            }
            token => {
                return Err(unexpected("DRAW_RECT, DRAW_GRID, DRAW_ARRAY or DRAW_MESH", token));
            }
        };
        Ok(Command::Draw { pipeline, draw })
    }
}

fn pair(lexer: &mut Lexer, label: &str) -> Result<[f32; 2], Error> {
    lexer.require(label)?;
    Ok([lexer.float()?, lexer.float()?])
}

fn draw_arrays(
    lexer: &mut Lexer,
    draft: &PipelineDraft,
    elements: impl Fn(usize) -> usize,
) -> Result<Draw, Error> {
    lexer.require("AS")?;
    let topology = lexer.keyword()?;
    let (mut indexed, mut first, mut count, mut first_instance, mut instances) =
        (false, 0_u32, None, 0_u32, 1);
    while let Some(option) = lexer.option()? {
        match option {
            "INDEXED" => indexed = true,
            "START_IDX" => first = lexer.int()?,
            "COUNT" => count = Some(lexer.positive()?),
            "START_INSTANCE" => first_instance = lexer.int()?,
            "INSTANCE_COUNT" => instances = lexer.positive()?,
            _ => return Err(unexpected("an option of DRAW_ARRAY", Token::Word(option))),
        }
    }
    let source = if indexed {
        Some(
            draft
                .graphics
                .index_buffer
                .ok_or_else(|| Error::bad("an INDEXED draw needs INDEX_DATA"))?,
        )
    } else {
        draft.graphics.vertex_inputs.first().map(|input| input.buffer)
    };
    let rest = source.and_then(|buffer| (elements(buffer) as u32).checked_sub(first));
    let count =
        count.or(rest).ok_or_else(|| Error::bad("there are no vertices from START_IDX on"))?;
    limits::VERTICES.check(u64::from(count) * u64::from(instances))?;
    if first.checked_add(count).and(first_instance.checked_add(instances)).is_none() {
        return Err(Error::bad("the last vertex or instance has an index of over 32 bits"));
    }
    Ok(Draw::Arrays { topology, indexed, first, count, first_instance, instances })
}
