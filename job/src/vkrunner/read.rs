//! The sections of a script.

use std::path::Path;

use super::commands::Script;
use super::numbers::{Shape, bits, store, whole};
use crate::input_error::Error;
use crate::tools::{Language, Source};
use crate::{
    DataType, Element, Field, Format, Job, ScalarType, Shader, Stage, VertexInput, corpus,
};

const PASSTHROUGH: &str =
    "#version 430\nlayout(location = 0) in vec4 position;\nvoid main() { gl_Position = position; }";
const MAX_SIDE: u32 = 4096;

/// Lines with their numbers.
type Lines<'a> = Vec<(u32, &'a str)>;

/// `path` is where `#include` looks.
pub fn parse(text: &str, path: &Path) -> Result<Job, Error> {
    let mut sections: Vec<(u32, &str, Lines<'_>)> = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        let name = line.trim_end().strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        match (name.filter(|name| !name.starts_with('[')), sections.last_mut()) {
            (Some(name), _) => sections.push((number, name, Vec::new())),
            (None, Some((.., lines))) => lines.push((number, line)),
            (None, None) if line.trim().is_empty() || line.trim().starts_with('#') => {}
            (None, None) => return Err(Error::bad("expected a section, such as [test]").at(number)),
        }
    }
    // Commands need all the rest, wherever it stands.
    sections.sort_by_key(|section| section.1 == "test");
    let mut script = Script::default();
    for (start, name, lines) in &sections {
        let mut each = |read: fn(&mut Script, &[&str], u32) -> Result<(), Error>| {
            statements(lines).into_iter().try_for_each(|(line, text)| {
                let words =
                    Vec::from_iter(text.split(|it: char| it.is_whitespace() || "(),".contains(it)));
                let words = Vec::from_iter(words.into_iter().filter(|word| !word.is_empty()));
                read(&mut script, &words, line).map_err(|error| error.at(line))
            })
        };
        match *name {
            "comment" => {}
            "require" => each(require)?,
            "test" => each(Script::command)?,
            "vertex data" => each(vertex_row)?,
            "indices" => each(indices)?,
            _ => shader(&mut script, name, lines, path).map_err(|error| {
                let line = start + error.line.unwrap_or(0);
                Error { line: Some(line), ..error }
            })?,
        }
    }
    script.finish()
}

/// Without comments, and with each line that ends in a backslash joined to the next.
fn statements(lines: &Lines<'_>) -> Vec<(u32, String)> {
    let (mut all, mut goes_on) = (Vec::<(u32, String)>::new(), false);
    for &(number, line) in lines {
        let line = line.split('#').next().unwrap_or(line).trim();
        let text = line.trim_end_matches('\\');
        match all.last_mut().filter(|_| goes_on) {
            Some((_, last)) => *last += &format!(" {text}"),
            None => all.push((number, text.to_owned())),
        }
        goes_on = line.ends_with('\\');
    }
    all.retain(|(_, text)| !text.trim().is_empty());
    all
}

fn format(name: &str) -> Result<Format, Error> {
    Format::from_name(name).ok_or_else(|| Error::unsupported(format!("the format {name}")))
}

fn require(script: &mut Script, words: &[&str], _: u32) -> Result<(), Error> {
    match *words {
        ["framebuffer", name] => script.format = Some(format(name)?),
        ["fbsize", width, height] => {
            let size: [u32; 2] = [whole(width)?, whole(height)?];
            let fits = size.iter().all(|side| (1..=MAX_SIDE).contains(side));
            let size = fits
                .then_some(size)
                .ok_or_else(|| Error::bad(format!("a side is 1 to {MAX_SIDE}")));
            script.size = Some(size?);
        }
        ["vulkan", _] => {}
        ["depthstencil", _] => return Err(Error::unsupported("depth and stencil")),
        [name] if name.starts_with("VK_") => script.job.device_extensions.push(name.to_owned()),
        [name] => script.job.features.push(name.to_owned()),
        _ => return Err(Error::unsupported(format!("the requirement `{}`", words.join(" ")))),
    }
    Ok(())
}

fn shader(script: &mut Script, section: &str, lines: &Lines<'_>, path: &Path) -> Result<(), Error> {
    let unknown = || Error::bad(format!("[{section}] is no section"));
    let (name, form) = section.split_once(" shader").ok_or_else(unknown)?;
    let stage = match name {
        "vertex" => Stage::Vertex,
        "fragment" => Stage::Fragment,
        "compute" => Stage::Compute,
        _ => return Err(Error::unsupported(format!("{name} shaders"))),
    };
    let (text, folders) = (
        String::from_iter(lines.iter().flat_map(|it| [it.1, "\n"])),
        [path.parent().unwrap_or(path)],
    );
    let build = |text, language| Source { text, language, folders: &folders }.build(None);
    let words = match form.trim() {
        "" => build(&text, Language::Glsl(stage))?,
        "spirv" => build(&text, Language::Assembly)?,
        "passthrough" if stage == Stage::Vertex => build(PASSTHROUGH, Language::Glsl(stage))?,
        "binary" => {
            let text = String::from_iter(statements(lines).into_iter().map(|it| it.1 + " "));
            text.split_whitespace()
                .map(|word| whole(&format!("0x{word}")))
                .collect::<Result<_, _>>()?
        }
        _ => return Err(unknown()),
    };
    if script.stages.insert(stage, (script.job.shaders.len(), "main".to_owned())).is_some() {
        return Err(Error::unsupported("several shaders of one stage"));
    }
    let (words, generated) = (corpus::checked(words)?.into(), form.trim() == "passthrough");
    script.job.shaders.push(Shader { name: name.to_owned(), words, generated });
    Ok(())
}

fn indices(script: &mut Script, words: &[&str], _: u32) -> Result<(), Error> {
    let element = Element::Data(DataType::scalar(ScalarType::Uint(16)));
    let buffer =
        script.index_buffer.unwrap_or_else(|| script.add_buffer("indices".to_owned(), element));
    script.index_buffer = Some(buffer);
    for word in words {
        script.job.buffers[buffer].bytes.extend(whole::<u16>(word)?.to_le_bytes());
    }
    Ok(())
}

/// The first row names the attributes. Each gets a buffer of its own.
fn vertex_row(script: &mut Script, words: &[&str], _: u32) -> Result<(), Error> {
    if script.vertex_inputs.is_empty() {
        return words.iter().try_for_each(|word| attribute(script, word));
    }
    let mut words = words.iter();
    for input in &script.vertex_inputs {
        let (bytes, ty) = (&mut script.job.buffers[input.buffer].bytes, input.format.data_type());
        for _ in 0..ty.rows {
            let word = words.next().ok_or_else(|| Error::bad("the row has too few values"))?;
            let field = Field { offset: bytes.len(), scalar: ty.scalar };
            store(bytes, &[(field, bits(word, ty.scalar)?)]);
        }
    }
    words.next().map_or(Ok(()), |_| Err(Error::bad("the row has too many values")))
}

fn attribute(script: &mut Script, heading: &str) -> Result<(), Error> {
    let bad = || Error::bad(format!("`{heading}` is not LOCATION/FORMAT"));
    let (location, format) = match heading.split('/').collect::<Vec<_>>()[..] {
        [location, name] => (location, format(name)?),
        [location, stored, seen] => {
            let stored = match stored {
                "byte" => "int8_t",
                "ubyte" => "uint8_t",
                "short" => "int16_t",
                "ushort" => "uint16_t",
                "half" => "float16_t",
                other => other,
            };
            let (scalar, rows) = (Shape::named(stored)?.scalar, Shape::named(seen)?.rows as u8);
            (location, DataType { rows, ..DataType::scalar(scalar) }.format().ok_or_else(bad)?)
        }
        _ => return Err(bad()),
    };
    let (location, stride) = (whole(location)?, format.texel_bytes() as u32);
    let buffer = script.add_buffer(format!("attribute_{location}"), Element::Texel(format.clone()));
    script.vertex_inputs.push(VertexInput {
        location,
        buffer,
        format,
        offset: 0,
        stride,
        per_instance: false,
    });
    Ok(())
}
