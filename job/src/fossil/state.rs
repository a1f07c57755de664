//! A pipeline's record, with its layout, its render pass and its libraries.
//!
//! Records follow Vulkan's create infos, and leave out what the driver would ignore. A missing number
//! therefore counts as zero. Of the structs that extend them, only those named below are read.

use serde_json::Value;

use crate::amber::keywords::Keyword;
use crate::input_error::Error;
use crate::{
    Blend, BlendFactor, BlendOp, CompareOp, DepthState, DescriptorKind, FixedFunction, PolygonMode,
    Raster, RecordedAttribute, RecordedBinding, RecordedColor, RecordedDraw, Recording,
    StencilFace, StencilOp, SubgroupControl, SubgroupSize, Topology,
};

pub const SET_LAYOUT_TAG: u64 = 2;
pub const LAYOUT_TAG: u64 = 3;
pub const RENDER_PASS_TAG: u64 = 5;
/// `VK_PIPELINE_CREATE_LIBRARY_BIT_KHR`.
const IS_LIBRARY: u32 = 0x800;

/// By `VkDescriptorType`.
const KINDS: [DescriptorKind; 11] = {
    use DescriptorKind::*;
    [
        Sampler,
        CombinedImageSampler,
        SampledImage,
        StorageImage,
        UniformTexel,
        StorageTexel,
        Uniform,
        Storage,
        UniformDynamic,
        StorageDynamic,
        InputAttachment,
    ]
};

/// Gives the record that a tag and a hash name. It is `null` for a hash of zero.
pub type Lookup<'a> = &'a mut dyn FnMut(u64, &Value) -> Result<Value, Error>;

fn number(value: &Value) -> u32 {
    value.as_u64().unwrap_or(0) as u32
}

fn is_on(value: &Value) -> bool {
    number(value) != 0
}

fn real(value: &Value) -> f32 {
    value.as_f64().unwrap_or(0.0) as f32
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A member of whichever struct in a record's `pNext` has it.
pub fn extended<'a>(record: &'a Value, member: &str) -> &'a Value {
    list(&record["pNext"]).iter().find_map(|own| own.get(member)).unwrap_or(&Value::Null)
}

/// The variant that a Vulkan enum's number stands for.
macro_rules! variant {
    ($ty:ty, $value:expr) => {{
        let raw = number(&$value);
        let found = <$ty>::WORDS.iter().find(|own| own.1 as u32 == raw);
        found
            .map(|own| own.1)
            .ok_or_else(|| Error::unsupported(format!("the {} {raw}", stringify!($ty))))
    }};
}

pub fn subgroups(stage: &Value) -> SubgroupControl {
    let (flags, size) = (number(&stage["flags"]), number(extended(stage, "requiredSubgroupSize")));
    SubgroupControl {
        varying_size: flags & 1 != 0,
        fully_populated: flags & 2 != 0,
        required_size: (size > 0).then_some(SubgroupSize::Exactly(size)),
    }
}

/// `parts` are a pipeline and then its libraries. `None` if it is itself only a library.
pub fn recording(
    parts: &[Value],
    is_draw: bool,
    lookup: Lookup<'_>,
) -> Result<Option<Recording>, Error> {
    if number(&parts[0]["flags"]) & IS_LIBRARY != 0 {
        return Ok(None);
    }
    let mut recording = Recording::default();
    for part in parts {
        let layout = lookup(LAYOUT_TAG, &part["layout"])?;
        let ends = list(&layout["pushConstantRanges"]).iter();
        let ends =
            ends.map(|range| number(&range["offset"]).saturating_add(number(&range["size"])));
        recording.push_constant_bytes = ends.fold(recording.push_constant_bytes, u32::max);
        for (set, hash) in (0..).zip(list(&layout["setLayouts"])) {
            if recording.layout.iter().all(|own| own.set != set) {
                let bindings = lookup(SET_LAYOUT_TAG, hash)?;
                recording.layout.extend(list(&bindings["bindings"]).iter().filter_map(|own| {
                    let kind = *KINDS.get(number(&own["descriptorType"]) as usize)?;
                    let [binding, count, stages] =
                        ["binding", "descriptorCount", "stageFlags"].map(|it| number(&own[it]));
                    (count > 0).then_some(RecordedBinding { set, binding, kind, count, stages })
                }));
            }
        }
    }
    recording.draw = is_draw.then(|| draw(parts, lookup)).transpose()?;
    Ok(Some(recording))
}

fn draw(parts: &[Value], lookup: Lookup<'_>) -> Result<RecordedDraw, Error> {
    let state = |name: &str| parts.iter().find_map(|part| part.get(name)).unwrap_or(&Value::Null);
    let (rasterization, multisample, tests) =
        (state("rasterizationState"), state("multisampleState"), state("depthStencilState"));
    let (input, assembly) = (state("vertexInputState"), state("inputAssemblyState"));
    let attributes = list(&input["attributes"]).iter().map(|own| {
        let mut bindings = list(&input["bindings"]).iter();
        let binding = bindings.find(|it| it["binding"] == own["binding"]).unwrap_or(&Value::Null);
        RecordedAttribute {
            location: number(&own["location"]),
            format: number(&own["format"]).cast_signed(),
            offset: number(&own["offset"]),
            stride: number(&binding["stride"]),
            per_instance: is_on(&binding["inputRate"]),
        }
    });
    let bias = ["depthBiasConstantFactor", "depthBiasClamp", "depthBiasSlopeFactor"];
    let dynamic = parts.iter().flat_map(|part| list(&part["dynamicState"]["dynamicState"]));
    // The part that says how to blend also says to what.
    let output =
        parts.iter().find(|part| part.get("colorBlendState").is_some()).unwrap_or(&parts[0]);
    let (formats, depth_stencil_format) = formats(output, lookup)?;
    let color = formats.into_iter().enumerate().map(|(location, format)| {
        let own = &output["colorBlendState"]["attachments"][location];
        let blend = is_on(&own["blendEnable"]).then(|| {
            Ok::<_, Error>([blend(own, "Color", "color")?, blend(own, "Alpha", "alpha")?])
        });
        let (blend, write_mask) = (blend.transpose()?, number(&own["colorWriteMask"]));
        Ok(format.map(|format| RecordedColor { format, write_mask, blend }))
    });
    Ok(RecordedDraw {
        attributes: attributes.collect(),
        topology: assembly.get("topology").map(|own| variant!(Topology, own)).transpose()?,
        state: FixedFunction {
            patch_size: Some(number(&state("tessellationState")["patchControlPoints"]))
                .filter(|&size| size > 0)
                .unwrap_or(3),
            polygon_mode: variant!(PolygonMode, rasterization["polygonMode"])?,
            depth: DepthState {
                tests: is_on(&tests["depthTestEnable"]),
                writes: is_on(&tests["depthWriteEnable"]),
                compare: variant!(CompareOp, tests["depthCompareOp"])?,
                clamps: is_on(&rasterization["depthClampEnable"]),
                bias: bias.map(|own| {
                    if is_on(&rasterization["depthBiasEnable"]) {
                        real(&rasterization[own])
                    } else {
                        0.0
                    }
                }),
            },
            has_stencil_test: is_on(&tests["stencilTestEnable"]),
            stencil: [stencil(&tests["front"])?, stencil(&tests["back"])?],
            blend: None,
        },
        raster: Raster {
            samples: number(&multisample["rasterizationSamples"]),
            min_sample_shading: is_on(&multisample["sampleShadingEnable"])
                .then(|| real(&multisample["minSampleShading"])),
            alpha_to_coverage: is_on(&multisample["alphaToCoverageEnable"]),
            culls_front: number(&rasterization["cullMode"]) & 1 != 0,
            culls_back: number(&rasterization["cullMode"]) & 2 != 0,
            is_clockwise: is_on(&rasterization["frontFace"]),
            discards: is_on(&rasterization["rasterizerDiscardEnable"]),
            dynamic_states: dynamic.map(|own| number(own).cast_signed()).collect(),
        },
        color: color.collect::<Result<_, Error>>()?,
        depth_stencil_format,
    })
}

/// Those of the colour attachments and of depth and stencil, from a render pass or without one.
fn formats(part: &Value, lookup: Lookup<'_>) -> Result<(Vec<Option<i32>>, Option<i32>), Error> {
    let format = |value: &Value| Some(number(value).cast_signed()).filter(|&own| own != 0);
    let pass = lookup(RENDER_PASS_TAG, &part["renderPass"])?;
    if pass.is_null() {
        let tested = ["depthAttachmentFormat", "stencilAttachmentFormat"].into_iter();
        let colors = list(extended(part, "colorAttachmentFormats")).iter().map(format).collect();
        return Ok((colors, tested.filter_map(|own| format(extended(part, own))).next()));
    }
    let subpass = &pass["subpasses"][number(&part["subpass"]) as usize];
    let referred = |reference: &Value| {
        format(&pass["attachments"][reference["attachment"].as_u64()? as usize]["format"])
    };
    Ok((
        list(&subpass["colorAttachments"]).iter().map(referred).collect(),
        referred(&subpass["depthStencilAttachment"]),
    ))
}

fn blend(record: &Value, part: &str, first_word: &str) -> Result<Blend, Error> {
    Ok(Blend {
        source: variant!(BlendFactor, record[format!("src{part}BlendFactor")])?,
        destination: variant!(BlendFactor, record[format!("dst{part}BlendFactor")])?,
        op: variant!(BlendOp, record[format!("{first_word}BlendOp")])?,
    })
}

fn stencil(record: &Value) -> Result<StencilFace, Error> {
    let [compare_mask, write_mask, reference] =
        ["compareMask", "writeMask", "reference"].map(|own| number(&record[own]) as u8);
    Ok(StencilFace {
        fail: variant!(StencilOp, record["failOp"])?,
        pass: variant!(StencilOp, record["passOp"])?,
        depth_fail: variant!(StencilOp, record["depthFailOp"])?,
        compare: variant!(CompareOp, record["compareOp"])?,
        compare_mask,
        write_mask,
        reference,
    })
}
