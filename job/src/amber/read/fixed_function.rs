//! Pipeline state that jobs cannot express. It is refused only where it would have an effect.

use super::lexer::{Lexer, Token, unexpected};
use crate::CompareOp;
use crate::amber::Error;

/// The line on which each feature was turned on, if it is on.
#[derive(Clone, Default)]
pub struct FixedFunction {
    pub has_depth_attachment: bool,
    depth_test: Option<u32>,
    stencil_test: Option<u32>,
    depth_clamp: Option<u32>,
    depth_bias: Option<u32>,
    lines: Option<u32>,
    points: Option<u32>,
    /// One for each of [`PLAIN_BLEND`].
    blending: [Option<u32>; 6],
}

/// The settings under which blending just writes the fragment's colour. They are the defaults.
const PLAIN_BLEND: [(&str, &str); 6] = [
    ("SRC_COLOR_FACTOR", "one"),
    ("DST_COLOR_FACTOR", "zero"),
    ("COLOR_OP", "add"),
    ("SRC_ALPHA_FACTOR", "one"),
    ("DST_ALPHA_FACTOR", "zero"),
    ("ALPHA_OP", "add"),
];

fn switch(lexer: &mut Lexer) -> Result<Option<u32>, Error> {
    Ok(lexer.keyword::<bool>()?.then_some(lexer.line))
}

/// Whether any of some labelled numbers, as in `min 0.0 max 1.0`, is not zero.
fn any_nonzero(lexer: &mut Lexer, labels: &[&str]) -> Result<bool, Error> {
    labels.iter().try_fold(false, |any, label| {
        lexer.require(label)?;
        Ok(any | (lexer.float()? != 0.0))
    })
}

impl FixedFunction {
    pub fn check_can_draw(&self) -> Result<(), Error> {
        let features = [
            (self.depth_test.filter(|_| self.has_depth_attachment), "depth test"),
            (self.stencil_test.filter(|_| self.has_depth_attachment), "stencil test"),
            (self.depth_clamp, "depth clamp"),
            (self.depth_bias, "depth bias"),
            (self.lines, "polygons drawn as lines"),
            (self.points, "polygons drawn as points"),
            (self.blending.into_iter().flatten().min(), "blending"),
        ];
        let first = features.into_iter().filter_map(|(line, name)| Some((line?, name))).min();
        first.map_or(Ok(()), |(line, name)| Err(Error::unsupported(name).at(line)))
    }

    pub fn polygon_mode(&mut self, lexer: &mut Lexer) -> Result<(), Error> {
        (self.lines, self.points) = match lexer.take() {
            Token::Word("fill") => (None, None),
            Token::Word("line") => (Some(lexer.line), None),
            Token::Word("point") => (None, Some(lexer.line)),
            token => return Err(unexpected("fill, line or point", token)),
        };
        Ok(())
    }

    pub fn depth(&mut self, lexer: &mut Lexer) -> Result<(), Error> {
        while let Some(setting) = lexer.block_word()? {
            match setting {
                "TEST" => self.depth_test = switch(lexer)?,
                "CLAMP" => self.depth_clamp = switch(lexer)?,
                "BIAS" => {
                    self.depth_bias =
                        any_nonzero(lexer, &["constant", "clamp", "slope"])?.then_some(lexer.line);
                }
                "WRITE" => switch(lexer).map(drop)?,
                "COMPARE_OP" => lexer.keyword::<CompareOp>().map(drop)?,
                // AmberScript has no way to turn the bounds test on.
                "BOUNDS" => any_nonzero(lexer, &["min", "max"]).map(drop)?,
                _ => return Err(unexpected("a depth setting", Token::Word(setting))),
            }
        }
        Ok(())
    }

    pub fn stencil(&mut self, lexer: &mut Lexer) -> Result<(), Error> {
        lexer.word("front, back or front_and_back")?;
        while let Some(setting) = lexer.block_word()? {
            match setting {
                "TEST" => self.stencil_test = switch(lexer)?,
                "FAIL_OP" | "PASS_OP" | "DEPTH_FAIL_OP" | "COMPARE_OP" => {
                    lexer.word("an operation").map(drop)?
                }
                "COMPARE_MASK" | "WRITE_MASK" | "REFERENCE" => lexer.int::<u32>().map(drop)?,
                _ => return Err(unexpected("a stencil setting", Token::Word(setting))),
            }
        }
        Ok(())
    }

    pub fn blend(&mut self, lexer: &mut Lexer) -> Result<(), Error> {
        while let Some(setting) = lexer.block_word()? {
            let index = PLAIN_BLEND.iter().position(|&(known, _)| known == setting);
            let index = index.ok_or_else(|| unexpected("a blend setting", Token::Word(setting)))?;
            let is_plain = lexer.word("a factor or an operation")? == PLAIN_BLEND[index].1;
            self.blending[index] = (!is_plain).then_some(lexer.line);
        }
        Ok(())
    }
}
