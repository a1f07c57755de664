//! The `DEPTH`, `STENCIL` and `BLEND` blocks of a pipeline.

use super::lexer::{Lexer, Token, unexpected};
use crate::amber::Error;
use crate::{Blend, DepthState, FixedFunction, StencilFace};

/// Labelled numbers, as in `min 0.0 max 1.0`.
fn labelled<const N: usize>(lexer: &mut Lexer, labels: [&str; N]) -> Result<[f32; N], Error> {
    let mut numbers = [0.0; N];
    for (number, label) in numbers.iter_mut().zip(labels) {
        lexer.require(label)?;
        *number = lexer.float()?;
    }
    Ok(numbers)
}

pub fn depth(lexer: &mut Lexer, state: &mut DepthState) -> Result<(), Error> {
    while let Some(setting) = lexer.block_word()? {
        match setting {
            "TEST" => state.tests = lexer.keyword()?,
            "WRITE" => state.writes = lexer.keyword()?,
            "COMPARE_OP" => state.compare = lexer.keyword()?,
            "CLAMP" => state.clamps = lexer.keyword()?,
            "BIAS" => state.bias = labelled(lexer, ["constant", "clamp", "slope"])?,
            // AmberScript has no way to turn the bounds test on.
            "BOUNDS" => labelled(lexer, ["min", "max"]).map(drop)?,
            _ => return Err(unexpected("a depth setting", Token::Word(setting))),
        }
    }
    Ok(())
}

pub fn stencil(lexer: &mut Lexer, state: &mut FixedFunction) -> Result<(), Error> {
    let faces = match lexer.take() {
        Token::Word("front") => &mut state.stencil[..1],
        Token::Word("back") => &mut state.stencil[1..],
        Token::Word("front_and_back") => &mut state.stencil[..],
        token => return Err(unexpected("front, back or front_and_back", token)),
    };
    while let Some(setting) = lexer.block_word()? {
        if setting == "TEST" {
            state.has_stencil_test = lexer.keyword()?;
            continue;
        }
        let value = *lexer;
        for face in faces.iter_mut() {
            *lexer = value;
            stencil_setting(lexer, setting, face)?;
        }
    }
    Ok(())
}

/// A stencil has 8 bits, so the higher bits of a number have no effect.
fn stencil_setting(lexer: &mut Lexer, setting: &str, face: &mut StencilFace) -> Result<(), Error> {
    match setting {
        "FAIL_OP" => face.fail = lexer.keyword()?,
        "PASS_OP" => face.pass = lexer.keyword()?,
        "DEPTH_FAIL_OP" => face.depth_fail = lexer.keyword()?,
        "COMPARE_OP" => face.compare = lexer.keyword()?,
        "COMPARE_MASK" => face.compare_mask = lexer.int::<u32>()? as u8,
        "WRITE_MASK" => face.write_mask = lexer.int::<u32>()? as u8,
        "REFERENCE" => face.reference = lexer.int::<u32>()? as u8,
        _ => return Err(unexpected("a stencil setting", Token::Word(setting))),
    }
    Ok(())
}

pub fn blend(lexer: &mut Lexer, [color, alpha]: &mut [Blend; 2]) -> Result<(), Error> {
    while let Some(setting) = lexer.block_word()? {
        let own = if setting.contains("ALPHA") { &mut *alpha } else { &mut *color };
        match setting {
            "SRC_COLOR_FACTOR" | "SRC_ALPHA_FACTOR" => own.source = lexer.keyword()?,
            "DST_COLOR_FACTOR" | "DST_ALPHA_FACTOR" => own.destination = lexer.keyword()?,
            "COLOR_OP" | "ALPHA_OP" => {
                let is_advanced = |_| Error::unsupported("advanced blend operations");
                own.op = lexer.keyword().map_err(is_advanced)?;
            }
            _ => return Err(unexpected("a blend setting", Token::Word(setting))),
        }
    }
    Ok(())
}
