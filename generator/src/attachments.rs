//! What a fragment shader writes besides its buffers, and the attachments and state that show it.

use rand::RngExt;
use spirv::{BuiltIn, Capability, Decoration, ExecutionMode, Op, StorageClass};
use spvfuzz_job::{
    Attachment, Blend, BlendFactor, BlendOp, Buffer, ClearValues, Command, CompareOp, DepthState,
    Element, Format, Graphics, ImageShape, Job, StencilFace, StencilOp, Viewport,
};

use crate::domain::Domain;
use crate::graphics::FRAMEBUFFER;
use crate::images::texel_of;
use crate::leaf::Want;
use crate::rng::Rng;
use crate::swarm::Policy;
use crate::ty::{F32, I32};
use crate::weights;
use crate::writer::Writer;

/// Vulkan requires each of these for colour attachments, and blending for the first few.
const FORMATS: [&str; 12] = [
    "R16G16B16A16_SFLOAT",
    "R8G8B8A8_UNORM",
    "B8G8R8A8_SRGB",
    "A2B10G10R10_UNORM_PACK32",
    "R32G32B32A32_UINT",
    "R32G32B32A32_SFLOAT",
    "R32G32_SINT",
    "R32_SFLOAT",
    "R16G16B16A16_SINT",
    "R16G16_UINT",
    "R8G8B8A8_SINT",
    "R8_UINT",
];
const BLENDED_FORMATS: usize = 3;

/// What the shader has chosen.
#[derive(Default)]
pub struct Targets {
    colors: Vec<Format>,
    is_blended: bool,
    has_second_source: bool,
    has_depth: bool,
    has_stencil: bool,
    /// Whether the depth is the rasterizer's own.
    is_depth_interpolated: bool,
}

impl Writer<'_> {
    /// Writes the built-in outputs. This comes first, so that no early return leaves one undefined.
    pub fn write_tested(&mut self) -> Targets {
        let is_rich = self.rng.swarm.policy == Policy::Interfaces;
        let percent = if is_rich { weights::TESTED_IN_INTERFACES } else { weights::TESTED };
        let (has_depth, has_stencil) = (self.rng.chance(percent), self.rng.chance(percent / 2));
        let is_early = (has_depth || has_stencil) && self.rng.chance(weights::EARLY_TESTS);
        let replaces_depth = has_depth && !is_early && self.rng.chance(weights::DEPTH_REPLACED);
        if is_early {
            self.add_mode(ExecutionMode::EarlyFragmentTests, &[]);
        }
        let mut outputs = Vec::new();
        if replaces_depth {
            self.add_mode(ExecutionMode::DepthReplacing, &[]);
            // The interpolated depth is 0, so the promise holds.
            if self.rng.chance(weights::DEPTH_HINT) {
                self.add_mode(ExecutionMode::DepthGreater, &[]);
            }
            outputs.push((BuiltIn::FragDepth, Want::new(F32, Domain::Reals(0.0, 1.0)), None));
        }
        if has_stencil
            && !is_early
            && self.rng.swarm.has(Capability::StencilExportEXT)
            && self.rng.flip()
        {
            self.require(Capability::StencilExportEXT);
            self.add_mode(ExecutionMode::StencilRefReplacingEXT, &[]);
            outputs.push((BuiltIn::FragStencilRefEXT, Want::new(I32, Domain::Ints(0, 255)), None));
        }
        if !is_early && self.rng.chance(if self.rng.swarm.samples > 1 { 50 } else { percent / 4 }) {
            outputs.push((BuiltIn::SampleMask, Want::usual(I32), Some(1)));
        }
        for (built_in, want, length) in outputs {
            let (variable, value) =
                (self.built_in_output(built_in, want.ty, length), self.pattern(want, 2).id);
            let element = length.map(|_| self.edit.u32(0));
            self.store_output(variable, want.ty, element, value);
        }
        Targets {
            has_depth,
            has_stencil,
            is_depth_interpolated: has_depth && !replaces_depth,
            ..Targets::default()
        }
    }

    pub fn write_colors(&mut self, targets: &mut Targets) {
        let is_rich = self.rng.swarm.policy == Policy::Interfaces;
        let count = if is_rich { self.rng.within(1..=3) } else { 1 };
        targets.is_blended = is_rich && self.rng.chance(weights::BLENDED);
        targets.has_second_source = targets.is_blended && count == 1 && self.rng.flip();
        for location in 0..count {
            let names =
                &FORMATS[..if targets.is_blended { BLENDED_FORMATS } else { FORMATS.len() }];
            let format = Format::from_name(self.rng.one_of(names)).expect("it is a format");
            let (channel, domain) = texel_of(&format);
            for index in 0..=u32::from(targets.has_second_source) {
                let color = self.located(StorageClass::Output, &channel.times(4).into(), location);
                if index > 0 {
                    self.edit.decorate(color, Decoration::Index, &[index]);
                }
                let value = self.pattern(Want::new(channel.times(4), domain), 3).id;
                self.statement(Op::Store, [color, value]);
            }
            targets.colors.push(format);
        }
    }
}

impl Targets {
    /// Adds the attachments and their state, and a clear where they cannot start with contents.
    pub fn add_to(self, rng: &mut Rng, job: &mut Job, graphics: &mut Graphics) {
        let samples = rng.swarm.samples;
        let shape = ImageShape::flat(FRAMEBUFFER[0], FRAMEBUFFER[1]).with_samples(samples);
        let mut attach = |name: String, format: Format, texel: &mut dyn FnMut() -> Vec<u8>| {
            let texels = (0..shape.texels_before(1)).flat_map(|_| texel());
            let mut bytes = Vec::from_iter(texels.filter(|_| samples == 1));
            bytes.resize(shape.texels_before(1) * format.texel_bytes(), 0);
            job.buffers.push(Buffer {
                name,
                bytes: bytes.into(),
                element: Element::Texel(format),
                image: Some(shape),
            });
            job.buffers.len() - 1
        };
        for (location, format) in (0..).zip(self.colors) {
            let buffer = attach(format!("color{location}"), format, &mut Vec::new);
            graphics.color.push(Attachment { location, buffer, mip_level: 0 });
        }
        let format = |name| Format::from_name(name).expect("it is a format");
        if self.has_depth || self.has_stencil {
            // Odd sixteenths, so that few fragments tie with what is there.
            let is_fixed = !self.has_stencil && rng.flip();
            let mut depth = || match (2 * rng.below(8) + 1, is_fixed) {
                (steps, true) => ((steps << 12) as u16).to_le_bytes().to_vec(),
                (steps, false) => (steps as f32 / 16.0).to_le_bytes().to_vec(),
            };
            graphics.depth = Some(attach(
                "depth".to_owned(),
                format(if is_fixed { "D16_UNORM" } else { "D32_SFLOAT" }),
                &mut depth,
            ));
            graphics.state.depth = DepthState {
                tests: self.has_depth,
                writes: !rng.chance(weights::DEPTH_READ_ONLY),
                compare: compare_op(rng),
                ..DepthState::default()
            };
        }
        if self.is_depth_interpolated {
            graphics.viewport = Some(Viewport {
                origin: [0.0; 2],
                size: FRAMEBUFFER.map(|side| side as f32),
                depth: [0.5, 1.0],
            });
        }
        if self.has_stencil {
            graphics.stencil =
                Some(attach("stencil".to_owned(), format(Format::STENCIL), &mut || {
                    vec![rng.source.random()]
                }));
            (graphics.state.has_stencil_test, graphics.state.stencil) =
                (true, [stencil_face(rng), stencil_face(rng)]);
        }
        if self.is_blended {
            graphics.state.blend = Some([(); 2].map(|()| blend(rng, self.has_second_source)));
        }
        if samples > 1 || self.is_blended {
            let color =
                [(); 4].map(|()| if self.is_blended { rng.below(256) as f32 / 255.0 } else { 0.0 });
            let others = ClearValues { depth: 0.4375, stencil: rng.source.random() };
            job.commands.push(Command::Clear { pipeline: 0, color, others });
        }
    }
}

/// Most fragments are to pass, so that their colours show too.
fn compare_op(rng: &mut Rng) -> CompareOp {
    use CompareOp::*;
    rng.one_of(&[Always, Always, Always, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual])
}

fn stencil_face(rng: &mut Rng) -> StencilFace {
    use StencilOp::*;
    let ops = [
        Keep,
        Zero,
        Replace,
        Replace,
        Replace,
        IncrementAndClamp,
        DecrementAndClamp,
        Invert,
        IncrementAndWrap,
        DecrementAndWrap,
    ];
    let [fail, pass, depth_fail] = [(); 3].map(|()| rng.one_of(&ops));
    let [compare_mask, write_mask] =
        [(); 2].map(|()| if rng.flip() { u8::MAX } else { rng.source.random() });
    StencilFace {
        fail,
        pass,
        depth_fail,
        compare: compare_op(rng),
        compare_mask,
        write_mask,
        reference: rng.source.random(),
    }
}

fn blend(rng: &mut Rng, has_second_source: bool) -> Blend {
    use BlendFactor::*;
    let plain = [
        Zero,
        One,
        SrcColor,
        OneMinusSrcColor,
        DstColor,
        OneMinusDstColor,
        SrcAlpha,
        OneMinusSrcAlpha,
        DstAlpha,
        OneMinusDstAlpha,
        SrcAlphaSaturate,
    ];
    let second = [Src1Color, OneMinusSrc1Color, Src1Alpha, OneMinusSrc1Alpha];
    let ops = [
        BlendOp::Add,
        BlendOp::Add,
        BlendOp::Subtract,
        BlendOp::ReverseSubtract,
        BlendOp::Min,
        BlendOp::Max,
    ];
    let mut factors =
        [rng.one_of(&plain), rng.one_of(if has_second_source { &second } else { &plain[..10] })];
    if rng.flip() && factors[0] != SrcAlphaSaturate {
        factors.reverse();
    }
    Blend { source: factors[0], destination: factors[1], op: rng.one_of(&ops) }
}
