//! `EXPECT`.

use super::Reader;
use super::command::channel;
use super::contents::fitting;
use super::lexer::{Lexer, Token, unexpected};
use crate::amber::Error;
use crate::{Check, Comparator, Expectation, Layout, Tolerance};

impl Reader<'_> {
    pub(super) fn expectation(&mut self) -> Result<Expectation, Error> {
        let line = self.lexer.line;
        let buffer = self.buffers.take(&mut self.lexer)?;
        let check = match self.lexer.take() {
            Token::Word("IDX") => self.probe(buffer)?,
            Token::Word("EQ_BUFFER") => Check::EqualBuffer { other: self.comparable_with(buffer)? },
            Token::Word("RMSE_BUFFER") => Check::RootMeanSquareError {
                other: self.comparable_with(buffer)?,
                tolerance: buffer_tolerance(&mut self.lexer)?,
            },
            Token::Word("EQ_HISTOGRAM_EMD_BUFFER") => Check::HistogramDistance {
                other: self.comparable_with(buffer)?,
                tolerance: buffer_tolerance(&mut self.lexer)?,
            },
            token => return Err(unexpected("IDX or a comparison of buffers", token)),
        };
        Ok(Expectation { line, buffer, check })
    }

    fn probe(&mut self, buffer: usize) -> Result<Check, Error> {
        let first: u32 = self.lexer.int()?;
        if !self.lexer.at_number() {
            return values(
                &mut self.lexer,
                first.into(),
                &self.buffers.items[buffer].element.layout(),
            );
        }
        self.use_as_image(buffer)?;
        let lexer = &mut self.lexer;
        let origin = [first, lexer.int()?];
        lexer.require("SIZE")?;
        let size = [lexer.positive()?, lexer.positive()?];
        let has_alpha = match lexer.take() {
            Token::Word("EQ_RGB") => false,
            Token::Word("EQ_RGBA") => true,
            token => return Err(unexpected("EQ_RGB or EQ_RGBA", token)),
        };
        let rgb = [channel(lexer)?, channel(lexer)?, channel(lexer)?];
        let alpha = has_alpha.then(|| channel(lexer)).transpose()?;
        Ok(Check::Pixels { origin, size, rgb, alpha, tolerances: tolerances(lexer)? })
    }

    /// The buffer that the next word names, if it is like `buffer`.
    fn comparable_with(&mut self, buffer: usize) -> Result<usize, Error> {
        let other = self.buffers.take(&mut self.lexer)?;
        let [left, right] = [buffer, other].map(|index| &self.buffers.items[index]);
        let formats = [left, right].map(|draft| super::types::format_of(&draft.element).ok());
        let difference =
            if left.element.layout() != right.element.layout() || formats[0] != formats[1] {
                "type"
            } else if left.elements != right.elements {
                "size"
            } else {
                return Ok(other);
            };
        Err(Error::bad(format!("{} and {} differ in {difference}", left.name, right.name)))
    }
}

fn values(lexer: &mut Lexer, offset: u64, layout: &Layout) -> Result<Check, Error> {
    let tolerances = tolerances(lexer)?;
    let comparator = lexer.keyword()?;
    if comparator != Comparator::Eq && !tolerances.is_empty() {
        return Err(Error::bad("TOLERANCE goes only with EQ"));
    }
    let mut values = Vec::new();
    for field in layout.fields.iter().cycle() {
        values.push(fitting(lexer.number()?, field.scalar)?);
        if lexer.at_line_end() {
            break;
        }
    }
    Ok(Check::Values { offset, comparator, values, tolerances })
}

fn tolerances(lexer: &mut Lexer) -> Result<Vec<Tolerance>, Error> {
    let mut tolerances = Vec::new();
    if lexer.accept("TOLERANCE") {
        while tolerances.is_empty() || lexer.at_number() && tolerances.len() < 4 {
            tolerances
                .push(Tolerance { amount: lexer.number()?.to_f64(), percent: lexer.accept("%") });
        }
    }
    Ok(tolerances)
}

fn buffer_tolerance(lexer: &mut Lexer) -> Result<f64, Error> {
    lexer.require("TOLERANCE")?;
    lexer.float().map(f64::from)
}
