//! A job's commands. Each sees all that earlier ones wrote.

use serde::{Deserialize, Serialize};
use spirv::ExecutionMode;

use super::Field;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Command {
    Dispatch {
        pipeline: usize,
        groups: [u32; 3],
    },
    Draw {
        pipeline: usize,
        draw: Draw,
    },
    /// Compiles a pipeline as it was recorded, or else its one stage with all the rest made up.
    Compile {
        pipeline: usize,
        /// Why it is not run.
        why: String,
    },
    /// Clears every attachment of a pipeline.
    Clear {
        pipeline: usize,
        /// As in Amber, it is passed to Vulkan as floats whatever the format.
        color: [f32; 4],
        #[serde(default)]
        others: ClearValues,
    },
    /// Copies all bytes between two buffers of one size.
    Copy {
        from: usize,
        to: usize,
    },
    /// Executors only read back the buffers that it looks at: see [`super::Job::observations`].
    Expect(Expectation),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClearValues {
    pub depth: f32,
    pub stencil: u8,
}

impl Default for ClearValues {
    fn default() -> Self {
        Self { depth: 1.0, stencil: 0 }
    }
}

impl Command {
    /// Clears colours and stencil to 0, and depth to 1.
    pub fn clear(pipeline: usize) -> Self {
        Self::Clear { pipeline, color: [0.0; 4], others: ClearValues::default() }
    }

    pub fn pipeline_mut(&mut self) -> Option<&mut usize> {
        match self {
            Self::Dispatch { pipeline, .. }
            | Self::Draw { pipeline, .. }
            | Self::Compile { pipeline, .. }
            | Self::Clear { pipeline, .. } => Some(pipeline),
            Self::Copy { .. } | Self::Expect(_) => None,
        }
    }

    /// The pipeline whose shaders it needs.
    pub fn compiles(&self) -> Option<usize> {
        match *self {
            Self::Dispatch { pipeline, .. }
            | Self::Draw { pipeline, .. }
            | Self::Compile { pipeline, .. } => Some(pipeline),
            Self::Clear { .. } | Self::Copy { .. } | Self::Expect(_) => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Draw {
    /// A rectangle in pixels. Its vertices go to location 0 in place of the pipeline's inputs.
    Rect { origin: [f32; 2], size: [f32; 2] },
    /// The same, cut into cells.
    Grid { origin: [f32; 2], size: [f32; 2], cells: [u32; 2] },
    Arrays {
        topology: Topology,
        indexed: bool,
        /// The first vertex. As in Amber, an indexed draw adds it to each index.
        first: u32,
        count: u32,
        first_instance: u32,
        instances: u32,
    },
    /// Workgroups of the task shader, or of the mesh shader if there is none.
    Mesh { groups: [u32; 3] },
}

/// In the order of `VkPrimitiveTopology`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Topology {
    PointList,
    LineList,
    LineStrip,
    TriangleList,
    TriangleStrip,
    TriangleFan,
    LineListWithAdjacency,
    LineStripWithAdjacency,
    TriangleListWithAdjacency,
    TriangleStripWithAdjacency,
    PatchList,
}

/// The input modes of a geometry shader, each with its list topology and the vertices it gets.
const GEOMETRY_INPUTS: [(ExecutionMode, Topology, u32); 5] = [
    (ExecutionMode::InputPoints, Topology::PointList, 1),
    (ExecutionMode::InputLines, Topology::LineList, 2),
    (ExecutionMode::Triangles, Topology::TriangleList, 3),
    (ExecutionMode::InputLinesAdjacency, Topology::LineListWithAdjacency, 4),
    (ExecutionMode::InputTrianglesAdjacency, Topology::TriangleListWithAdjacency, 6),
];

impl Topology {
    /// The list that feeds a geometry shader with this mode.
    pub fn feeding(mode: ExecutionMode) -> Option<Self> {
        GEOMETRY_INPUTS.iter().find(|row| row.0 == mode).map(|row| row.1)
    }

    /// The list of the same kind of primitive.
    #[must_use]
    pub fn list(self) -> Self {
        match self {
            Self::LineStrip => Self::LineList,
            Self::TriangleStrip | Self::TriangleFan => Self::TriangleList,
            Self::LineStripWithAdjacency => Self::LineListWithAdjacency,
            Self::TriangleStripWithAdjacency => Self::TriangleListWithAdjacency,
            list => list,
        }
    }

    /// The vertices of one primitive. `None` for a patch.
    pub fn vertices(self) -> Option<u32> {
        GEOMETRY_INPUTS.iter().find(|row| row.1 == self.list()).map(|row| row.2)
    }
}

impl Draw {
    /// One instance of the first `count` vertices.
    pub fn arrays(topology: Topology, count: u32) -> Self {
        Self::Arrays { topology, indexed: false, first: 0, count, first_instance: 0, instances: 1 }
    }

    /// `None` if the draw has no vertex stage.
    pub fn topology(&self) -> Option<Topology> {
        match *self {
            Self::Rect { .. } => Some(Topology::TriangleStrip),
            Self::Grid { .. } => Some(Topology::TriangleList),
            Self::Arrays { topology, .. } => Some(topology),
            Self::Mesh { .. } => None,
        }
    }

    /// The `R32G32_SFLOAT` vertices that Amber makes for a rectangle or a grid.
    pub fn generated_vertices(&self, framebuffer: [u32; 2]) -> Option<(Topology, Vec<[f32; 2]>)> {
        let (Self::Rect { origin, size } | Self::Grid { origin, size, .. }) = *self else {
            return None;
        };
        let [x, y] = [0, 1].map(|axis| origin[axis] / framebuffer[axis] as f32 * 2.0 - 1.0);
        let [width, height] = [0, 1].map(|axis| size[axis] / framebuffer[axis] as f32 * 2.0);
        let Self::Grid { cells: [columns, rows], .. } = *self else {
            let corners = vec![[x, y + height], [x, y], [x + width, y + height], [x + width, y]];
            return Some((Topology::TriangleStrip, corners));
        };
        let (cell_width, cell_height) = (width / columns as f32, height / rows as f32);
        let cells = (0..rows).flat_map(|row| (0..columns).map(move |column| (row, column)));
        let vertices = cells.flat_map(|(row, column)| {
            let [left, right] = [column, column + 1].map(|n| x + cell_width * n as f32);
            let [top, bottom] = [row, row + 1].map(|n| y + cell_height * n as f32);
            [
                [right, bottom],
                [left, bottom],
                [left, top],
                [right, bottom],
                [left, top],
                [right, top],
            ]
        });
        Some((Topology::TriangleList, vertices.collect()))
    }
}

/// An `EXPECT` line. It holds for the first input set only.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Expectation {
    /// Its line in the script; 0 if it has none.
    pub line: u32,
    pub buffer: usize,
    pub check: Check,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Check {
    /// Values of the buffer's element type, from a byte offset on.
    Values {
        offset: u64,
        comparator: Comparator,
        values: Vec<Number>,
        tolerances: Vec<Tolerance>,
    },
    /// A rectangle of one colour, with channels from 0 to 1.
    Pixels {
        origin: [u32; 2],
        size: [u32; 2],
        rgb: [f32; 3],
        alpha: Option<f32>,
        tolerances: Vec<Tolerance>,
    },
    EqualBuffer {
        other: usize,
    },
    RootMeanSquareError {
        other: usize,
        tolerance: f64,
    },
    HistogramDistance {
        other: usize,
        tolerance: f64,
    },
    /// One value of a VkRunner `probe ssbo`. Unlike `Values`, it has a type of its own, may start at
    /// any byte, and is compared as IEEE 754 compares.
    Probe {
        field: Field,
        comparator: Comparator,
        bits: u64,
        /// How far a float may be from the expected one, for `~=`.
        tolerance: Option<f64>,
    },
}

impl Expectation {
    /// The buffers that it looks at.
    pub fn buffers(&self) -> impl Iterator<Item = usize> + use<> {
        let other = match self.check {
            Check::Values { .. } | Check::Pixels { .. } | Check::Probe { .. } => None,
            Check::EqualBuffer { other }
            | Check::RootMeanSquareError { other, .. }
            | Check::HistogramDistance { other, .. } => Some(other),
        };
        std::iter::once(self.buffer).chain(other)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Comparator {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Number {
    Int(i128),
    Float(f64),
}

impl Number {
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tolerance {
    pub amount: f64,
    pub percent: bool,
}
