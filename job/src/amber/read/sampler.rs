//! `SAMPLER`.

use super::Reader;
use super::lexer::{Token, unexpected};
use crate::amber::Error;
use crate::{CompareOp, Sampler};

impl Reader<'_> {
    pub(super) fn sampler(&mut self) -> Result<(), Error> {
        let lexer = &mut self.lexer;
        let name = lexer.word("a name for the sampler")?;
        let mut sampler = Sampler { name: name.to_owned(), max_lod: 1.0, ..Sampler::default() };
        let (mut compares, mut compare_op) = (false, CompareOp::Never);
        while let Some(option) = lexer.option()? {
            match option {
                "MAG_FILTER" => sampler.mag_filter = lexer.keyword()?,
                "MIN_FILTER" => sampler.min_filter = lexer.keyword()?,
                "MIPMAP_FILTER" => sampler.mipmap_filter = lexer.keyword()?,
                "ADDRESS_MODE_U" => sampler.address_modes[0] = lexer.keyword()?,
                "ADDRESS_MODE_V" => sampler.address_modes[1] = lexer.keyword()?,
                "ADDRESS_MODE_W" => sampler.address_modes[2] = lexer.keyword()?,
                "BORDER_COLOR" => sampler.border_color = lexer.keyword()?,
                "MIN_LOD" => sampler.min_lod = lexer.float()?,
                "MAX_LOD" => sampler.max_lod = lexer.float()?,
                "NORMALIZED_COORDS" => sampler.unnormalized = false,
                "UNNORMALIZED_COORDS" => sampler.unnormalized = true,
                "COMPARE" => compares = lexer.keyword()?,
                "COMPARE_OP" => compare_op = lexer.keyword()?,
                _ => return Err(unexpected("an option of a sampler", Token::Word(option))),
            }
        }
        sampler.compare = compares.then_some(compare_op);
        if sampler.unnormalized {
            (sampler.min_lod, sampler.max_lod) = (0.0, 0.0);
        }
        if sampler.max_lod < sampler.min_lod {
            return Err(Error::bad("MAX_LOD is less than MIN_LOD"));
        }
        self.samplers.declare(name, sampler)
    }
}
