//! AmberScript's words for the values of a job, for reading and for writing.

use crate::{
    AddressMode, BlendFactor, BlendOp, BorderColor, Comparator, CompareOp, DescriptorKind,
    Dimension, Filter, PolygonMode, ScalarType, Stage, StencilOp, Topology,
};

pub trait Keyword: Copy + PartialEq + 'static {
    /// Every value. Where one has two words, the first is the one that Amber knows.
    const WORDS: &[(&str, Self)];

    fn from_word(word: &str) -> Option<Self> {
        Self::WORDS.iter().find(|(known, _)| *known == word).map(|&(_, value)| value)
    }

    fn word(self) -> &'static str {
        Self::WORDS.iter().find(|(_, value)| *value == self).map_or("", |(word, _)| word)
    }
}

impl Keyword for bool {
    const WORDS: &[(&str, Self)] = &[("on", true), ("off", false)];
}

impl Keyword for Stage {
    const WORDS: &[(&str, Self)] = &[
        ("compute", Self::Compute),
        ("vertex", Self::Vertex),
        ("fragment", Self::Fragment),
        ("geometry", Self::Geometry),
        ("tessellation_control", Self::TessellationControl),
        ("tessellation_evaluation", Self::TessellationEvaluation),
        ("task", Self::Task),
        ("mesh", Self::Mesh),
        ("ray_generation", Self::RayGeneration),
        ("any_hit", Self::AnyHit),
        ("closest_hit", Self::ClosestHit),
        ("miss", Self::Miss),
        ("intersection", Self::Intersection),
        ("callable", Self::Callable),
    ];
}

impl Keyword for ScalarType {
    const WORDS: &[(&str, Self)] = &[
        ("int8", Self::Int(8)),
        ("int16", Self::Int(16)),
        ("int32", Self::Int(32)),
        ("int64", Self::Int(64)),
        ("uint8", Self::Uint(8)),
        ("uint16", Self::Uint(16)),
        ("uint32", Self::Uint(32)),
        ("uint64", Self::Uint(64)),
        ("float16", Self::Float(16)),
        ("float", Self::Float(32)),
        ("double", Self::Float(64)),
    ];
}

impl Keyword for Dimension {
    const WORDS: &[(&str, Self)] = &[
        ("DIM_1D", Self::D1),
        ("DIM_2D", Self::D2),
        ("DIM_3D", Self::D3),
        ("DIM_2D", Self::Multisampled),
    ];
}

impl Keyword for Filter {
    const WORDS: &[(&str, Self)] = &[("nearest", Self::Nearest), ("linear", Self::Linear)];
}

impl Keyword for AddressMode {
    const WORDS: &[(&str, Self)] = &[
        ("repeat", Self::Repeat),
        ("mirrored_repeat", Self::MirroredRepeat),
        ("clamp_to_edge", Self::ClampToEdge),
        ("clamp_to_border", Self::ClampToBorder),
        ("mirror_clamp_to_edge", Self::MirrorClampToEdge),
        ("mirrored_clamp_to_edge", Self::MirrorClampToEdge),
    ];
}

impl Keyword for BorderColor {
    const WORDS: &[(&str, Self)] = &[
        ("float_transparent_black", Self::FloatTransparentBlack),
        ("int_transparent_black", Self::IntTransparentBlack),
        ("float_opaque_black", Self::FloatOpaqueBlack),
        ("int_opaque_black", Self::IntOpaqueBlack),
        ("float_opaque_white", Self::FloatOpaqueWhite),
        ("int_opaque_white", Self::IntOpaqueWhite),
    ];
}

impl Keyword for CompareOp {
    const WORDS: &[(&str, Self)] = &[
        ("never", Self::Never),
        ("less", Self::Less),
        ("equal", Self::Equal),
        ("less_or_equal", Self::LessOrEqual),
        ("greater", Self::Greater),
        ("not_equal", Self::NotEqual),
        ("greater_or_equal", Self::GreaterOrEqual),
        ("always", Self::Always),
    ];
}

impl Keyword for DescriptorKind {
    const WORDS: &[(&str, Self)] = &[
        ("uniform", Self::Uniform),
        ("storage", Self::Storage),
        ("uniform_dynamic", Self::UniformDynamic),
        ("storage_dynamic", Self::StorageDynamic),
        ("uniform_texel_buffer", Self::UniformTexel),
        ("storage_texel_buffer", Self::StorageTexel),
        ("storage_image", Self::StorageImage),
        ("sampled_image", Self::SampledImage),
        ("combined_image_sampler", Self::CombinedImageSampler),
        ("input_attachment", Self::InputAttachment),
    ];
}

impl Keyword for Topology {
    const WORDS: &[(&str, Self)] = &[
        ("TRIANGLE_LIST", Self::TriangleList),
        ("TRIANGLE_STRIP", Self::TriangleStrip),
        ("TRIANGLE_FAN", Self::TriangleFan),
        ("TRIANGLE_fan", Self::TriangleFan),
        ("POINT_LIST", Self::PointList),
        ("LINE_LIST", Self::LineList),
        ("LINE_STRIP", Self::LineStrip),
        ("LINE_LIST_WITH_ADJACENCY", Self::LineListWithAdjacency),
        ("LINE_STRIP_WITH_ADJACENCY", Self::LineStripWithAdjacency),
        ("TRIANGLE_LIST_WITH_ADJACENCY", Self::TriangleListWithAdjacency),
        ("TRIANGLE_STRIP_WITH_ADJACENCY", Self::TriangleStripWithAdjacency),
        ("PATCH_LIST", Self::PatchList),
    ];
}

impl Keyword for Comparator {
    const WORDS: &[(&str, Self)] = &[
        ("EQ", Self::Eq),
        ("NE", Self::Ne),
        ("LT", Self::Lt),
        ("LE", Self::Le),
        ("GT", Self::Gt),
        ("GE", Self::Ge),
    ];
}

impl Keyword for PolygonMode {
    const WORDS: &[(&str, Self)] =
        &[("fill", Self::Fill), ("line", Self::Line), ("point", Self::Point)];
}

impl Keyword for StencilOp {
    const WORDS: &[(&str, Self)] = &[
        ("keep", Self::Keep),
        ("zero", Self::Zero),
        ("replace", Self::Replace),
        ("increment_and_clamp", Self::IncrementAndClamp),
        ("decrement_and_clamp", Self::DecrementAndClamp),
        ("invert", Self::Invert),
        ("increment_and_wrap", Self::IncrementAndWrap),
        ("decrement_and_wrap", Self::DecrementAndWrap),
    ];
}

impl Keyword for BlendOp {
    const WORDS: &[(&str, Self)] = &[
        ("add", Self::Add),
        ("substract", Self::Subtract),
        ("reverse_substract", Self::ReverseSubtract),
        ("subtract", Self::Subtract),
        ("reverse_subtract", Self::ReverseSubtract),
        ("min", Self::Min),
        ("max", Self::Max),
    ];
}

impl Keyword for BlendFactor {
    const WORDS: &[(&str, Self)] = &[
        ("zero", Self::Zero),
        ("one", Self::One),
        ("src_color", Self::SrcColor),
        ("one_minus_src_color", Self::OneMinusSrcColor),
        ("dst_color", Self::DstColor),
        ("one_minus_dst_color", Self::OneMinusDstColor),
        ("src_alpha", Self::SrcAlpha),
        ("one_minus_src_alpha", Self::OneMinusSrcAlpha),
        ("dst_alpha", Self::DstAlpha),
        ("one_minus_dst_alpha", Self::OneMinusDstAlpha),
        ("constant_color", Self::ConstantColor),
        ("one_minus_constant_color", Self::OneMinusConstantColor),
        ("constant_alpha", Self::ConstantAlpha),
        ("one_minus_constant_alpha", Self::OneMinusConstantAlpha),
        ("src_alpha_saturate", Self::SrcAlphaSaturate),
        ("src1_color", Self::Src1Color),
        ("one_minus_src1_color", Self::OneMinusSrc1Color),
        ("src1_alpha", Self::Src1Alpha),
        ("one_minus_src1_alpha", Self::OneMinusSrc1Alpha),
    ];
}
