//! `PIPELINE` and `DERIVE_PIPELINE`, but for what is bound to them.

use super::Reader;
use super::contents::{bits, fitting};
use super::fixed_function;
use super::lexer::{Lexer, Token, unexpected};
use super::shader::shader_type;
use crate::amber::Error;
use crate::{
    Binding, Command, Graphics, PipelineStage, Recording, ScalarType, Stage, SubgroupSize, Viewport,
};

const DEFAULT_FRAMEBUFFER: [u32; 2] = [250, 250];

#[derive(Clone, Default)]
pub struct PipelineDraft {
    pub name: String,
    pub line: u32,
    pub is_compute: bool,
    /// Set if it is only compiled.
    pub is_made_up: bool,
    pub recording: Option<Recording>,
    /// Each with its optimizer passes. Shaders are counted as declared, not yet as built.
    pub stages: Vec<(PipelineStage, Vec<String>)>,
    /// Each with its line.
    pub bindings: Vec<(u32, Binding)>,
    pub push_constants: Option<usize>,
    pub addresses: Vec<crate::Address>,
    /// Amber lets a compute pipeline size its buffers through this too.
    pub graphics: Graphics,
}

/// Replaces the item with the same key, or else appends.
pub fn put<T, K: PartialEq>(items: &mut Vec<T>, item: T, key: impl Fn(&T) -> K) {
    match items.iter_mut().find(|old| key(old) == key(&item)) {
        Some(old) => *old = item,
        None => items.push(item),
    }
}

impl<'a> Reader<'a> {
    pub(super) fn pipeline(&mut self) -> Result<(), Error> {
        let recording = (self.lexer.peek() == Token::Word("recorded")).then(Recording::default);
        let is_compute = match self.lexer.take() {
            Token::Word("compute") => true,
            Token::Word("graphics" | "recorded") => false,
            Token::Word("raytracing" | "ray_tracing") => {
                return Err(Error::unsupported("ray tracing"));
            }
            token => return Err(unexpected("compute or graphics", token)),
        };
        let name = self.lexer.word("a name for the pipeline")?;
        let graphics = Graphics { framebuffer: DEFAULT_FRAMEBUFFER, ..Graphics::default() };
        let is_made_up = recording.is_some();
        self.pipeline_body(
            name,
            PipelineDraft {
                is_compute,
                is_made_up,
                recording,
                graphics,
                ..PipelineDraft::default()
            },
        )
    }

    pub(super) fn derived_pipeline(&mut self) -> Result<(), Error> {
        let name = self.lexer.word("a name for the pipeline")?;
        self.lexer.require("FROM")?;
        let parent = self.pipelines.take(&mut self.lexer)?;
        self.pipeline_body(name, self.pipelines.items[parent].clone())
    }

    fn pipeline_body(&mut self, name: &'a str, mut draft: PipelineDraft) -> Result<(), Error> {
        (draft.name, draft.line) = (name.to_owned(), self.lexer.line);
        self.lexer.end_line()?;
        while let Some(word) = self.lexer.block_word()? {
            self.pipeline_setting(word, &mut draft)?;
            self.lexer.end_line()?;
        }
        let line = draft.line;
        self.size_attachments(&draft.graphics).map_err(|error| error.at(line))?;
        self.pipelines.declare(name, draft).map_err(|error| error.at(line))
    }

    fn pipeline_setting(&mut self, word: &str, draft: &mut PipelineDraft) -> Result<(), Error> {
        let (lexer, state) = (&mut self.lexer, &mut draft.graphics.state);
        match word {
            "ATTACH" => match self.attach(draft)? {
                stage if stage.is_ray_tracing() => return Err(Error::unsupported("ray tracing")),
                stage if !draft.is_made_up && draft.is_compute != (stage == Stage::Compute) => {
                    return Err(Error::bad(
                        "a compute shader goes in a compute pipeline, and no other does",
                    ));
                }
                _ => {}
            },
            "RECORDING" if draft.is_made_up => {
                let (text, _) = lexer.text_until_end()?;
                draft.recording = Some(serde_json::from_str(text).map_err(Error::bad)?);
            }
            "SHADER_OPTIMIZATION" => self.optimization(draft)?,
            "SUBGROUP" => self.subgroup(draft)?,
            "BIND" => self.bind(draft)?,
            "VERTEX_DATA" => self.vertex_data(&mut draft.graphics)?,
            "INDEX_DATA" => self.index_data(&mut draft.graphics)?,
            "FRAMEBUFFER_SIZE" => {
                draft.graphics.framebuffer = [lexer.positive()?, lexer.positive()?]
            }
            "VIEWPORT" => draft.graphics.viewport = Some(viewport(lexer)?),
            "POLYGON_MODE" => state.polygon_mode = lexer.keyword()?,
            "DEPTH" => fixed_function::depth(lexer, &mut state.depth)?,
            "STENCIL" => fixed_function::stencil(lexer, state)?,
            "BLEND" => fixed_function::blend(lexer, state.blend.get_or_insert_default())?,
            "PATCH_CONTROL_POINTS" => state.patch_size = lexer.positive()?,
            _ => return Err(unexpected("a pipeline setting", Token::Word(word))),
        }
        Ok(())
    }

    /// Our `COMPILE`, which takes what `ATTACH` does.
    pub(super) fn compile(&mut self) -> Result<Command, Error> {
        let (line, pipeline) = (self.lexer.line, self.pipelines.items.len());
        super::limits::NAMES.check(pipeline + 1)?;
        let name = "made up".to_owned();
        let mut draft = PipelineDraft { name, line, is_made_up: true, ..PipelineDraft::default() };
        self.attach(&mut draft)?;
        self.pipelines.items.push(draft);
        Ok(Command::Compile { pipeline, why: "the script only compiles it".to_owned() })
    }

    fn attach(&mut self, draft: &mut PipelineDraft) -> Result<Stage, Error> {
        let lexer = &mut self.lexer;
        let shader = self.shaders.take(lexer)?;
        let declared = self.shaders.items[shader].stage;
        let stage = if lexer.accept("TYPE") {
            shader_type(lexer.word("a shader type")?)?
        } else {
            declared
        };
        let stage = stage.ok_or_else(|| Error::bad("a multi shader needs a TYPE"))?;
        // As in Amber, a shader that replaces another takes over its settings.
        let old = draft.stages.iter().find(|(old, _)| old.stage == stage).cloned();
        let (mut attached, passes) = old.unwrap_or((PipelineStage::new(stage, shader), Vec::new()));
        attached.shader = shader;
        while let Some(option) = lexer.option()? {
            match option {
                "ENTRY_POINT" => attached.entry_point = lexer.text("an entry point")?,
                "SPECIALIZE" => {
                    put(&mut attached.specialization, specialization(lexer)?, |&(id, _)| id)
                }
                _ => return Err(unexpected("ENTRY_POINT or SPECIALIZE", Token::Word(option))),
            }
            super::limits::NAMES.check(attached.specialization.len())?;
        }
        put(&mut draft.stages, (attached, passes), |(each, _)| each.stage);
        Ok(stage)
    }

    /// The stage that holds the shader that the next word names.
    fn attached<'d>(
        &mut self,
        draft: &'d mut PipelineDraft,
    ) -> Result<&'d mut (PipelineStage, Vec<String>), Error> {
        let shader = self.shaders.take(&mut self.lexer)?;
        let found = draft.stages.iter_mut().find(|(stage, _)| stage.shader == shader);
        found.ok_or_else(|| Error::bad("that shader is not attached to this pipeline"))
    }

    fn optimization(&mut self, draft: &mut PipelineDraft) -> Result<(), Error> {
        let (_, passes) = self.attached(draft)?;
        passes.clear();
        while let Some(pass) = self.lexer.block_word()? {
            // Anything else would be a file for spirv-opt to read or write.
            if !matches!(pass, "-O" | "-Os") && !pass.starts_with("--") {
                return Err(unexpected("a pass of spirv-opt", Token::Word(pass)));
            }
            super::limits::NAMES.check(passes.len() + 1)?;
            passes.push(pass.to_owned());
        }
        Ok(())
    }

    fn subgroup(&mut self, draft: &mut PipelineDraft) -> Result<(), Error> {
        let control = &mut self.attached(draft)?.0.subgroup;
        let lexer = &mut self.lexer;
        while let Some(setting) = lexer.block_word()? {
            match setting {
                "FULLY_POPULATED" => control.fully_populated = lexer.keyword()?,
                "VARYING_SIZE" => control.varying_size = lexer.keyword()?,
                "REQUIRED_SIZE" => control.required_size = Some(subgroup_size(lexer)?),
                _ => return Err(unexpected("a subgroup setting", Token::Word(setting))),
            }
        }
        Ok(())
    }
}

fn subgroup_size(lexer: &mut Lexer) -> Result<SubgroupSize, Error> {
    if lexer.accept("MIN") {
        return Ok(SubgroupSize::Min);
    }
    if lexer.accept("MAX") {
        return Ok(SubgroupSize::Max);
    }
    match lexer.int::<u32>()? {
        size @ ..=128 if size.is_power_of_two() => Ok(SubgroupSize::Exactly(size)),
        _ => Err(Error::bad("a subgroup size is a power of two up to 128")),
    }
}

fn specialization(lexer: &mut Lexer) -> Result<(u32, u32), Error> {
    let id = lexer.int()?;
    lexer.require("AS")?;
    let scalar: ScalarType = lexer.keyword()?;
    if scalar.bytes() != 4 {
        return Err(Error::bad("a specialization value has a 32-bit type"));
    }
    Ok((id, bits(fitting(lexer.number()?, scalar)?, scalar) as u32))
}

fn viewport(lexer: &mut Lexer) -> Result<Viewport, Error> {
    let origin = [lexer.float()?, lexer.float()?];
    lexer.require("SIZE")?;
    let mut viewport =
        Viewport { origin, size: [lexer.float()?, lexer.float()?], depth: [0.0, 1.0] };
    while let Some(option) = lexer.option()? {
        match option {
            "MIN_DEPTH" => viewport.depth[0] = lexer.float()?,
            "MAX_DEPTH" => viewport.depth[1] = lexer.float()?,
            _ => return Err(unexpected("MIN_DEPTH or MAX_DEPTH", Token::Word(option))),
        }
    }
    if viewport.size[0] <= 0.0 {
        return Err(Error::bad("a viewport's width is more than 0"));
    }
    Ok(viewport)
}
