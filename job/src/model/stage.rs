//! The stages of pipelines, and their names.

use serde::{Deserialize, Serialize};
use spirv::ExecutionModel as Model;

/// In the order of the bits of `VkShaderStageFlags`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Stage {
    Vertex,
    TessellationControl,
    TessellationEvaluation,
    Geometry,
    Fragment,
    Compute,
    Task,
    Mesh,
    RayGeneration,
    AnyHit,
    ClosestHit,
    Miss,
    Intersection,
    Callable,
}

/// In the same order, each with its model and the extension of its GLSL files.
const STAGES: [(Stage, Model, &str); 14] = [
    (Stage::Vertex, Model::Vertex, "vert"),
    (Stage::TessellationControl, Model::TessellationControl, "tesc"),
    (Stage::TessellationEvaluation, Model::TessellationEvaluation, "tese"),
    (Stage::Geometry, Model::Geometry, "geom"),
    (Stage::Fragment, Model::Fragment, "frag"),
    (Stage::Compute, Model::GLCompute, "comp"),
    (Stage::Task, Model::TaskEXT, "task"),
    (Stage::Mesh, Model::MeshEXT, "mesh"),
    (Stage::RayGeneration, Model::RayGenerationKHR, "rgen"),
    (Stage::AnyHit, Model::AnyHitKHR, "rahit"),
    (Stage::ClosestHit, Model::ClosestHitKHR, "rchit"),
    (Stage::Miss, Model::MissKHR, "rmiss"),
    (Stage::Intersection, Model::IntersectionKHR, "rint"),
    (Stage::Callable, Model::CallableKHR, "rcall"),
];

impl Stage {
    pub fn of_model(model: Model) -> Option<Self> {
        match model {
            Model::TaskNV => Some(Self::Task),
            Model::MeshNV => Some(Self::Mesh),
            _ => STAGES.iter().find(|row| row.1 == model).map(|row| row.0),
        }
    }

    pub fn of_extension(extension: &str) -> Option<Self> {
        STAGES.iter().find(|row| row.2 == extension).map(|row| row.0)
    }

    pub fn of_flag(flag: u32) -> Option<Self> {
        STAGES.iter().map(|row| row.0).find(|own| own.flag() == flag)
    }

    pub fn model(self) -> Model {
        STAGES[self as usize].1
    }

    pub fn extension(self) -> &'static str {
        STAGES[self as usize].2
    }

    /// Its bit of `VkShaderStageFlags`.
    pub fn flag(self) -> u32 {
        1 << self as u32
    }

    /// Where it runs among the stages of a draw.
    pub fn rank(self) -> impl Ord {
        (self == Self::Fragment, self)
    }

    pub fn has_workgroups(self) -> bool {
        matches!(self, Self::Compute | Self::Task | Self::Mesh)
    }

    pub fn is_ray_tracing(self) -> bool {
        self >= Self::RayGeneration
    }
}
