//! What a fragment shader writes besides its buffers, and the attachments and state that show it.

use rand::RngExt;
use spirv::{BuiltIn, Capability, Decoration, ExecutionMode, GlslStd450Op as Glsl};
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
use crate::ty::{F32, HALF, I32};
use crate::varyings::{Declared, Shape, Varying};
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
    /// The outputs for depth, stencil and the sample mask.
    tested: Vec<Declared>,
    depth_hint: Option<ExecutionMode>,
}

impl Writer<'_> {
    /// Writes the built-in outputs. This comes first, so that no early return leaves one undefined.
    pub fn begin_tested(&mut self) -> Targets {
        use ExecutionMode::{DepthGreater, DepthLess, DepthUnchanged};
        let is_rich = self.rng.swarm.policy == Policy::Interfaces;
        let percent = if is_rich { weights::TESTED_IN_INTERFACES } else { weights::TESTED };
        let (has_depth, has_stencil) = (self.rng.chance(percent), self.rng.chance(percent / 2));
        let is_early = (has_depth || has_stencil) && self.rng.chance(weights::EARLY_TESTS);
        let replaces_depth = has_depth && !is_early && self.rng.chance(weights::DEPTH_REPLACED);
        let mut targets = Targets { has_depth, has_stencil, ..Targets::default() };
        if is_early {
            self.add_mode(ExecutionMode::EarlyFragmentTests, &[]);
        }
        let mut outputs = Vec::new();
        if replaces_depth {
            self.add_mode(ExecutionMode::DepthReplacing, &[]);
            let hint = self.rng.one_of(&[DepthGreater, DepthGreater, DepthLess, DepthUnchanged]);
            targets.depth_hint = self.rng.chance(weights::DEPTH_HINT).then_some(hint);
            targets.depth_hint.into_iter().for_each(|hint| self.add_mode(hint, &[]));
            outputs.push((BuiltIn::FragDepth, Shape::Plain(F32), Domain::Reals(0.0, 1.0)));
        }
        if has_stencil
            && !is_early
            && self.rng.swarm.has(Capability::StencilExportEXT)
            && self.rng.flip()
        {
            self.require(Capability::StencilExportEXT);
            self.add_mode(ExecutionMode::StencilRefReplacingEXT, &[]);
            outputs.push((BuiltIn::FragStencilRefEXT, Shape::Plain(I32), Domain::Ints(0, 255)));
        }
        if !is_early && self.rng.chance(if self.rng.swarm.samples > 1 { 50 } else { percent / 4 }) {
            outputs.push((BuiltIn::SampleMask, Shape::array(I32, 1), Domain::Any));
        }
        let outputs = Vec::from_iter(outputs.into_iter().map(|(built_in, shape, domain)| {
            Varying { domain: Some(domain), ..Varying::built_in(built_in, shape) }
        }));
        targets.tested = self.declare_outputs(&outputs, [None; 2]);
        targets.tested.iter().for_each(|own| self.write_tested(own, targets.depth_hint));
        targets
    }

    /// A compiler has to export the values that come last, after any discard.
    pub fn write_tested_again(&mut self, targets: &Targets) {
        for output in &targets.tested {
            if self.rng.flip() {
                self.write_tested(output, targets.depth_hint);
            }
        }
    }

    fn write_tested(&mut self, output: &Declared, depth_hint: Option<ExecutionMode>) {
        let is_depth = output.varying.built_in == Some(BuiltIn::FragDepth);
        let Some((hint, position)) = depth_hint.filter(|_| is_depth).zip(self.frag_coord) else {
            return self.write_varying(output, None);
        };
        // The depth keeps the promise of its hint.
        let mut depth = self.extract(F32, position, 2);
        if hint != ExecutionMode::DepthUnchanged {
            let other = self.pattern(Want::new(F32, Domain::Reals(0.0, 1.0)), 2).id;
            let op = if hint == ExecutionMode::DepthGreater { Glsl::FMax } else { Glsl::FMin };
            depth = self.emit_glsl(op, F32, &[depth, other]);
        }
        self.store_varying(output, None, depth);
    }

    pub fn write_colors(&mut self, targets: &mut Targets) {
        let is_rich = self.rng.swarm.policy == Policy::Interfaces;
        let count = if is_rich { self.rng.within(1..=4) } else { 1 };
        targets.is_blended = is_rich && self.rng.chance(weights::BLENDED);
        targets.has_second_source = targets.is_blended && count == 1 && self.rng.flip();
        let names = &FORMATS[..if targets.is_blended { BLENDED_FORMATS } else { FORMATS.len() }];
        while (targets.colors.len() as u32) < count {
            let format = Format::from_name(self.rng.one_of(names)).expect("it is a format");
            let (location, (mut channel, domain)) =
                (targets.colors.len() as u32, texel_of(&format));
            if channel == F32 && self.rng.has_type(HALF) && self.rng.chance(weights::NARROW_TEXEL) {
                channel = self.passable(HALF);
            }
            // Blending needs the alpha, whether or not the attachment has one.
            let is_short = !targets.is_blended && self.rng.flip();
            let lanes = if is_short { format.components().len() as u32 } else { 4 };
            let (plain, cut) = (|lanes| Shape::Plain(channel.times(lanes)), self.rng.below(lanes));
            let shapes = match self.rng.below(5) {
                0 if cut > 0 => vec![(0, plain(cut)), (cut, plain(lanes - cut))],
                1 | 2 if location + 1 < count => vec![(0, Shape::array(channel.times(lanes), 2))],
                _ => vec![(0, plain(lanes))],
            };
            targets.colors.extend(vec![format; shapes[0].1.locations() as usize]);
            let varyings = Vec::from_iter(shapes.into_iter().map(|(component, shape)| Varying {
                component,
                domain: Some(domain),
                ..Varying::at(location, shape)
            }));
            for index in 0..=u32::from(targets.has_second_source) {
                for output in self.declare_outputs(&varyings, [None; 2]) {
                    if index > 0 {
                        self.edit.decorate(output.variable, Decoration::Index, &[index]);
                    }
                    self.write_varying(&output, None);
                }
            }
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
        if self.has_depth {
            graphics.viewport = Some(Viewport {
                origin: [0.0; 2],
                size: FRAMEBUFFER.map(|side| side as f32),
                depth: [0.25, 1.0],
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
