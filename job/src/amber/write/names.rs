//! Names that are single tokens, unique, and no keyword.

use std::collections::{BTreeMap, BTreeSet};

use crate::amber::DEFAULT_ATTACHMENT;
use crate::{Job, Stage};

pub struct Names {
    /// By the shader's index and its stage: a declaration is for one stage.
    pub shaders: BTreeMap<(usize, Stage), String>,
    pub buffers: Vec<String>,
    pub samplers: Vec<String>,
    pub pipelines: Vec<String>,
    pub namer: Namer,
}

#[derive(Default)]
pub struct Namer {
    taken: BTreeSet<String>,
}

impl Namer {
    pub fn unique(&mut self, wanted: &str) -> String {
        let mut name = wanted.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let is_like_keyword = !name.contains(|c: char| c.is_ascii_lowercase());
        if is_like_keyword
            || name.starts_with(|c: char| c.is_ascii_digit())
            || name.eq_ignore_ascii_case("nan")
        {
            name.insert_str(0, "the_");
        }
        let stem = name.clone();
        for number in 2.. {
            if self.taken.insert(name.clone()) {
                break;
            }
            name = format!("{stem}_{number}");
        }
        name
    }
}

impl Names {
    pub fn new(job: &Job) -> Self {
        let mut namer = Namer::default();
        // Amber resizes a buffer of this name for every pipeline that has no colour attachment.
        if job
            .pipelines
            .iter()
            .any(|it| it.graphics.as_ref().is_none_or(|graphics| graphics.color.is_empty()))
        {
            namer.unique(DEFAULT_ATTACHMENT);
        }
        let buffers = job.buffers.iter().map(|it| namer.unique(&it.name)).collect();
        let samplers = job.samplers.iter().map(|it| namer.unique(&it.name)).collect();
        let pipelines = job.pipelines.iter().map(|it| namer.unique(&it.name)).collect();
        let mut shaders = BTreeMap::new();
        for stage in job.pipelines.iter().flat_map(|pipeline| &pipeline.stages) {
            let entry = shaders.entry((stage.shader, stage.stage));
            entry.or_insert_with(|| namer.unique(&job.shaders[stage.shader].name));
        }
        Self { shaders, buffers, samplers, pipelines, namer }
    }
}
