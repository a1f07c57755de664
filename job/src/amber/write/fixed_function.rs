//! The settings of a pipeline that are not Amber's defaults.

use super::values::float;
use crate::amber::keywords::Keyword;
use crate::{DepthState, FixedFunction, StencilFace};

pub fn lines(state: &FixedFunction) -> Vec<String> {
    let (plain, mut lines) = (FixedFunction::default(), Vec::new());
    if state.patch_size != plain.patch_size {
        lines.push(format!("  PATCH_CONTROL_POINTS {}", state.patch_size));
    }
    if state.polygon_mode != plain.polygon_mode {
        lines.push(format!("  POLYGON_MODE {}", state.polygon_mode.word()));
    }
    let mut block = |head: &str, settings: Vec<String>| {
        lines.push(format!("  {head}\n    {}\n  END", settings.join("\n    ")));
    };
    if state.depth != plain.depth {
        block("DEPTH", depth(state.depth));
    }
    match state.stencil {
        _ if !state.has_stencil_test => {}
        [front, back] if front == back => block("STENCIL front_and_back", stencil(front)),
        [front, back] => {
            block("STENCIL front", stencil(front));
            block("STENCIL back", stencil(back));
        }
    }
    if let Some(blend) = state.blend {
        let settings = ["COLOR", "ALPHA"].into_iter().zip(blend).flat_map(|(part, own)| {
            [
                format!("SRC_{part}_FACTOR {}", own.source.word()),
                format!("DST_{part}_FACTOR {}", own.destination.word()),
                format!("{part}_OP {}", own.op.word()),
            ]
        });
        block("BLEND", settings.collect());
    }
    lines
}

fn depth(DepthState { tests, writes, compare, clamps, bias }: DepthState) -> Vec<String> {
    let mut settings = vec![
        format!("TEST {}", tests.word()),
        format!("WRITE {}", writes.word()),
        format!("COMPARE_OP {}", compare.word()),
        format!("CLAMP {}", clamps.word()),
    ];
    if bias != [0.0; 3] {
        let [constant, clamp, slope] = bias.map(|number| float(number.into()));
        settings.push(format!("BIAS constant {constant} clamp {clamp} slope {slope}"));
    }
    settings
}

fn stencil(face: StencilFace) -> Vec<String> {
    vec![
        "TEST on".to_owned(),
        format!("FAIL_OP {}", face.fail.word()),
        format!("PASS_OP {}", face.pass.word()),
        format!("DEPTH_FAIL_OP {}", face.depth_fail.word()),
        format!("COMPARE_OP {}", face.compare.word()),
        format!("COMPARE_MASK {}", face.compare_mask),
        format!("WRITE_MASK {}", face.write_mask),
        format!("REFERENCE {}", face.reference),
    ]
}
