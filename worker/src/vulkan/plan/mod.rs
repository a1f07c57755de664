//! Checks a job against Vulkan's rules and the device's limits, and works out what to create.

mod bindings;
mod draws;
mod graphics;
mod images;
mod instructions;
mod made_up;
mod portability;
mod recorded;
mod samplers;
mod shader;
mod stage;
mod stages;

use std::collections::{BTreeMap, BTreeSet};

use ash::vk;

use super::feature_table::ADDRESSES;
use super::support::Support;
use crate::failure::Failure;
pub(super) use bindings::{BindingPlan, Bound};
pub(super) use graphics::GraphicsPlan;
pub(super) use images::{ImagePlan, View, aspects_of};
use spvfuzz_job::{Command, Job, Observation, Pipeline, Topology};
pub(super) use stage::StagePlan;

macro_rules! invalid {
    ($($message:tt)*) => { $crate::failure::Failure::InvalidJob(format!($($message)*)) };
}
macro_rules! unsupported {
    ($($message:tt)*) => { $crate::failure::Failure::Unsupported(format!($($message)*)) };
}
use {invalid, unsupported};

type Checked<T = ()> = Result<T, Failure>;

/// One of the Vulkan objects that may stand for a job's buffer. They are kept alike by copying.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Form {
    /// Every buffer has this one.
    Linear,
    Image,
    /// For a colour format that is compared, which needs a depth format.
    Depth,
    /// Apart from `Image`, so that a shader that reads its own target sees the earlier contents.
    /// A multisampled image cannot be copied, so it has this form for every use.
    Attachment,
}

/// A job's buffer in one form.
pub(super) type Holder = (usize, Form);

pub(super) struct Plan<'a> {
    pub job: &'a Job,
    pub observations: Vec<Observation>,
    /// `None` for a pipeline that no command names.
    pub pipelines: Vec<Option<PipelinePlan>>,
    pub buffer_usage: Vec<vk::BufferUsageFlags>,
    pub images: BTreeMap<Holder, ImagePlan>,
}

#[derive(Default)]
pub(super) struct PipelinePlan {
    /// Set if it is only compiled, and nothing is bound to it.
    pub is_made_up: bool,
    /// Empty if the pipeline is only cleared.
    pub stages: Vec<StagePlan>,
    /// Sorted by set and binding.
    pub bindings: Vec<BindingPlan>,
    /// The buffer, and the size of the range.
    pub push_constants: Option<(usize, u32)>,
    pub graphics: Option<GraphicsPlan>,
    /// What has to be up to date before it runs, and whether it may then change.
    pub accesses: BTreeMap<Holder, bool>,
}

struct Planner<'a, 'b> {
    job: &'a Job,
    support: &'b Support,
    plan: Plan<'a>,
    /// Those of the pipeline at hand.
    accesses: BTreeMap<Holder, bool>,
}

impl<'a> Plan<'a> {
    pub fn new(job: &'a Job, support: &Support) -> Checked<Self> {
        check_requests(job, support)?;
        check_sizes(job)?;
        portability::check(job, support)?;
        let plan = Self {
            job,
            observations: job.observations(),
            pipelines: Vec::new(),
            buffer_usage: vec![vk::BufferUsageFlags::empty(); job.buffers.len()],
            images: BTreeMap::new(),
        };
        let mut planner = Planner { job, support, plan, accesses: BTreeMap::new() };
        for (index, pipeline) in job.pipelines.iter().enumerate() {
            let names_it = |command: &&Command| pipeline_of(command) == Some(index);
            let commands: Vec<_> = job.commands.iter().filter(names_it).collect();
            let plan = (!commands.is_empty()).then(|| planner.pipeline(pipeline, &commands));
            let plan = plan.transpose().map_err(within(format!("pipeline `{}`", pipeline.name)))?;
            planner.plan.pipelines.push(plan);
        }
        planner.check_images()?;
        Ok(planner.plan)
    }
}

impl Planner<'_, '_> {
    fn pipeline(&mut self, pipeline: &Pipeline, commands: &[&Command]) -> Checked<PipelinePlan> {
        if let [Command::Compile { .. }, ..] = commands {
            return made_up::plan(pipeline, self.job, self.support);
        }
        let mut plan = PipelinePlan::default();
        if commands.iter().any(|command| !matches!(command, Command::Clear { .. })) {
            stages::check_set(pipeline, pipeline.graphics.is_some())?;
            let mut in_order = Vec::from_iter(&pipeline.stages);
            in_order.sort_by_key(|own| own.stage.rank());
            for stage in in_order {
                let shader = &self.job.shaders[stage.shader];
                let own = shader::read(&shader.words, false, self.support)
                    .and_then(|module| StagePlan::new(stage, &module, &shader.words, self.support));
                plan.stages.push(own.map_err(within(format!("shader `{}`", shader.name)))?);
            }
            stages::check_links(&plan.stages)?;
            plan.bindings = self.bindings(pipeline, &plan.stages)?;
            plan.push_constants = self.push_constants(pipeline, &plan.stages)?;
            for address in self.job.addresses() {
                require(self.support, ADDRESSES, "an address")?;
                self.use_buffer(address.target, vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS, true);
            }
        }
        if let Some(graphics) = &pipeline.graphics {
            plan.graphics = Some(self.graphics(graphics, &plan)?);
        }
        for command in commands {
            self.command(pipeline, &mut plan, command)?;
        }
        plan.accesses = std::mem::take(&mut self.accesses);
        let mut forms = plan.accesses.keys();
        if forms.any(|&(buffer, form)| form == Form::Linear && self.job.samples_of(buffer) > 1) {
            return Err(unsupported!("a multisampled image cannot be bound as a buffer"));
        }
        let mut written = BTreeSet::new();
        for (&(buffer, _), _) in plan.accesses.iter().filter(|&(_, &writes)| writes) {
            if !written.insert(buffer) {
                let name = &self.job.buffers[buffer].name;
                return Err(invalid!("`{name}` is written through two kinds of binding at once"));
            }
        }
        Ok(plan)
    }

    fn command(
        &mut self,
        pipeline: &Pipeline,
        plan: &mut PipelinePlan,
        command: &Command,
    ) -> Checked {
        match (command, pipeline.graphics.as_ref().zip(plan.graphics.as_mut())) {
            (Command::Dispatch { groups, .. }, None) => {
                let most = self.support.limits.max_compute_work_group_count;
                let mut axes = groups.iter().zip(most);
                axes.try_for_each(|(&count, most)| at_most(count, most, "workgroups on one axis"))
            }
            (Command::Draw { draw, .. }, Some((graphics, graphics_plan))) => {
                self.draw(graphics, graphics_plan, &plan.stages, draw)
            }
            (Command::Clear { .. }, Some(_)) => Ok(()),
            (_, Some(_)) => Err(invalid!("a graphics pipeline cannot be dispatched")),
            (_, None) => Err(invalid!("a compute pipeline cannot draw or clear")),
        }
    }

    fn push_constants(
        &self,
        pipeline: &Pipeline,
        stages: &[StagePlan],
    ) -> Checked<Option<(usize, u32)>> {
        let used = stages.iter().filter_map(|stage| stage.interface.push_constants);
        let used = used.map(|block| block.size).max();
        let Some(buffer) = pipeline.push_constants else {
            return used.map_or(Ok(None), |_| Err(invalid!("no push constants are bound")));
        };
        let given = self.job.buffers[buffer].bytes.len() as u64;
        let size = given.max(used.unwrap_or(0));
        at_most(size, self.support.limits.max_push_constants_size, "bytes of push constants")?;
        Ok((size > 0).then_some((buffer, (size as u32).next_multiple_of(4))))
    }

    fn access(&mut self, holder: Holder, writes: bool) {
        *self.accesses.entry(holder).or_default() |= writes;
    }

    fn use_buffer(&mut self, buffer: usize, usage: vk::BufferUsageFlags, writes: bool) {
        self.plan.buffer_usage[buffer] |= usage;
        self.access((buffer, Form::Linear), writes);
    }
}

/// What tells apart the Vulkan pipelines that one graphics pipeline needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Assembly {
    /// `None` for meshes.
    pub topology: Option<Topology>,
    /// Whether the vertices are a rectangle's or a grid's, and not the pipeline's own.
    pub generated: bool,
}

fn pipeline_of(command: &Command) -> Option<usize> {
    match *command {
        Command::Dispatch { pipeline, .. }
        | Command::Draw { pipeline, .. }
        | Command::Compile { pipeline, .. }
        | Command::Clear { pipeline, .. } => Some(pipeline),
        Command::Copy { .. } | Command::Expect(_) => None,
    }
}

fn check_requests(job: &Job, support: &Support) -> Checked {
    for name in &job.features {
        // AmberScript puts its own name for the feature struct before the member's.
        let member = name.rsplit('.').next().unwrap_or(name);
        // Our scripts name these for a capability, which a newer device allows format by format.
        let is_by_format = member.starts_with("shaderStorageImage")
            && member.ends_with("WithoutFormat")
            && support.has_any("VK_VERSION_1_3 VK_KHR_format_feature_flags2");
        if !support.has(name) && !support.has(member) && !support.offers(member) && !is_by_format {
            return Err(unsupported!("the feature {name} is not available"));
        }
    }
    let mut extensions = job.device_extensions.iter().chain(&job.instance_extensions);
    match extensions.find(|name| !support.available_extensions.contains(name)) {
        Some(name) => Err(unsupported!("the device lacks the extension {name}")),
        None => Ok(()),
    }
}

fn check_sizes(job: &Job) -> Checked {
    let size = |buffer: usize| job.buffers[buffer].bytes.len();
    let name = |buffer: usize| &job.buffers[buffer].name;
    for (buffer, bytes) in job.further_inputs.iter().flat_map(|set| &set.buffers) {
        if bytes.len() != size(*buffer) {
            return Err(invalid!("an input set changes the size of `{}`", name(*buffer)));
        }
    }
    let has_contents = |buffer| {
        (0..job.input_count())
            .any(|input| job.initial_bytes(input, buffer).iter().any(|&byte| byte != 0))
    };
    if let Some(buffer) =
        (0..job.buffers.len()).find(|&it| job.samples_of(it) > 1 && has_contents(it))
    {
        return Err(unsupported!(
            "the multisampled image `{}` can only start as zeros",
            name(buffer)
        ));
    }
    job.commands.iter().try_for_each(|command| match *command {
        Command::Copy { from, to } if job.samples_of(from).max(job.samples_of(to)) > 1 => {
            Err(unsupported!("a multisampled image cannot be copied"))
        }
        Command::Copy { from, to } if size(from) != size(to) => {
            Err(invalid!("`{}` is copied to `{}`, which has another size", name(from), name(to)))
        }
        _ => Ok(()),
    })
}

fn at_most(count: impl Into<u64>, most: impl Into<u64>, what: &str) -> Checked {
    match (count.into(), most.into()) {
        (count, most) if count > most => {
            Err(unsupported!("it needs {count} {what}, and the device allows {most}"))
        }
        _ => Ok(()),
    }
}

/// Fails unless the device has one of the features that `what` needs.
fn require(support: &Support, names: &str, what: impl std::fmt::Display) -> Checked {
    if support.has_any(names) {
        return Ok(());
    }
    let names = names.split_whitespace().collect::<Vec<_>>().join(" or ");
    Err(unsupported!("{what} needs {names}, which the device lacks"))
}

/// Says where in the job a refusal arose.
fn within(place: String) -> impl Fn(Failure) -> Failure {
    move |failure| match failure {
        Failure::InvalidJob(why) => invalid!("{place}: {why}"),
        Failure::Unsupported(why) => unsupported!("{place}: {why}"),
        other => other,
    }
}
