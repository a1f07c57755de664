//! The state of a graphics pipeline that is not programmed.
//!
//! The variants of each enum are in the order of Vulkan's, and the defaults are Amber's.

use serde::{Deserialize, Serialize};

use super::CompareOp;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct FixedFunction {
    /// The vertices in each patch of a draw.
    pub patch_size: u32,
    pub polygon_mode: PolygonMode,
    pub depth: DepthState,
    pub has_stencil_test: bool,
    /// For front faces, and then for back faces.
    pub stencil: [StencilFace; 2],
    /// For the colour channels and then for alpha, in every colour attachment. The blend constants
    /// are zero.
    pub blend: Option<[Blend; 2]>,
}

impl Default for FixedFunction {
    fn default() -> Self {
        let (polygon_mode, depth, stencil) = Default::default();
        Self { patch_size: 3, polygon_mode, depth, has_stencil_test: false, stencil, blend: None }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum PolygonMode {
    #[default]
    Fill,
    Line,
    Point,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DepthState {
    pub tests: bool,
    /// It has no effect without the test.
    pub writes: bool,
    pub compare: CompareOp,
    pub clamps: bool,
    /// The constant factor, the clamp and the slope factor.
    pub bias: [f32; 3],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StencilFace {
    pub fail: StencilOp,
    pub pass: StencilOp,
    pub depth_fail: StencilOp,
    pub compare: CompareOp,
    pub compare_mask: u8,
    pub write_mask: u8,
    pub reference: u8,
}

impl Default for StencilFace {
    fn default() -> Self {
        let (fail, pass, depth_fail, compare, reference) = Default::default();
        Self { fail, pass, depth_fail, compare, compare_mask: 255, write_mask: 255, reference }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum StencilOp {
    #[default]
    Keep,
    Zero,
    Replace,
    IncrementAndClamp,
    DecrementAndClamp,
    Invert,
    IncrementAndWrap,
    DecrementAndWrap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blend {
    pub source: BlendFactor,
    pub destination: BlendFactor,
    pub op: BlendOp,
}

impl Default for Blend {
    fn default() -> Self {
        Self { source: BlendFactor::One, destination: BlendFactor::Zero, op: BlendOp::Add }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum BlendFactor {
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
    ConstantColor,
    OneMinusConstantColor,
    ConstantAlpha,
    OneMinusConstantAlpha,
    SrcAlphaSaturate,
    Src1Color,
    OneMinusSrc1Color,
    Src1Alpha,
    OneMinusSrc1Alpha,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum BlendOp {
    Add,
    Subtract,
    ReverseSubtract,
    Min,
    Max,
}

impl FixedFunction {
    /// Whether blending reads the fragment output that has an `Index` of 1.
    pub fn has_second_source(&self) -> bool {
        self.blend_factors().any(|factor| factor >= BlendFactor::Src1Color)
    }

    pub fn blend_factors(&self) -> impl Iterator<Item = BlendFactor> {
        self.blend.iter().flatten().flat_map(|own| [own.source, own.destination])
    }

    /// Optional features of a device, each with whether this state needs it.
    pub fn features(&self) -> [(bool, &'static str); 4] {
        [
            (self.polygon_mode != PolygonMode::Fill, "fillModeNonSolid"),
            (self.depth.clamps, "depthClamp"),
            (self.depth.bias[1] != 0.0, "depthBiasClamp"),
            (self.has_second_source(), "dualSrcBlend"),
        ]
    }
}
