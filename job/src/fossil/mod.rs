//! Fossilize archives: a list of named, checksummed and perhaps deflated JSON documents.
//!
//! Opening one reads only the headers, so its size does not matter.

mod state;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use base64::Engine;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::input_error::Error;
use crate::{PipelineStage, Recording, Stage};

const MAGIC: &[u8; 15] = b"\x81FOSSILIZEDB\0\0\0";
const VERSIONS: std::ops::RangeInclusive<u8> = 5..=6;
/// The name of an entry in hexadecimal, and then four words.
const NAME_BYTES: usize = 40;
const HEADER_BYTES: usize = NAME_BYTES + 16;
const MAX_ENTRY_BYTES: u32 = 64 << 20;
const MODULE_TAG: u64 = 4;
/// Graphics, compute and ray tracing.
const PIPELINE_TAGS: [u64; 3] = [6, 7, 9];
/// A pipeline has four parts, and libraries may be linked into libraries.
const MAX_LIBRARIES: usize = 64;
const STORED: u32 = 1;
const DEFLATED: u32 = 2;

/// Where things are in an archive.
#[derive(Debug, Default)]
pub struct Index {
    /// By tag and hash.
    entries: HashMap<(u64, u64), u64>,
    /// Each with its hash, in the order of the file.
    pub pipelines: Vec<(u64, u64)>,
    /// Set if the archive is cut off or damaged from this byte on.
    pub broken_at: Option<u64>,
}

#[derive(Debug)]
pub struct Archive {
    pub path: PathBuf,
    pub index: Index,
}

/// A pipeline, with the libraries that are linked into it.
pub struct Recorded {
    /// Each with its module.
    pub stages: Vec<(PipelineStage, Vec<u32>)>,
    /// `None` for a library, and for ray tracing.
    pub recording: Option<Recording>,
}

impl Archive {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let file = File::open(path).map_err(Error::bad)?;
        Ok(Self { path: path.to_owned(), index: Index::of(&mut BufReader::new(file))? })
    }

    pub fn pipeline(&self, offset: u64) -> Result<Recorded, Error> {
        self.index.pipeline(&mut File::open(&self.path).map_err(Error::bad)?, offset)
    }
}

struct Header {
    tag: u64,
    hash: u64,
    size: u32,
    format: u32,
    checksum: u32,
    full_size: u32,
}

impl Header {
    fn read(from: &mut impl Read) -> Option<Self> {
        let mut bytes = [0; HEADER_BYTES];
        from.read_exact(&mut bytes).ok()?;
        let (name, words) =
            (str::from_utf8(&bytes[..NAME_BYTES]).ok()?, bytes[NAME_BYTES..].as_chunks().0);
        let number = |start: usize| u64::from_str_radix(name.get(start..start + 16)?, 16).ok();
        let [size, format, checksum, full_size] =
            [0, 1, 2, 3].map(|at| u32::from_le_bytes(words[at]));
        Some(Self { tag: number(8)?, hash: number(24)?, size, format, checksum, full_size })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Document<T> {
    #[serde(
        alias = "graphicsPipelines",
        alias = "computePipelines",
        alias = "raytracingPipelines",
        alias = "setLayouts",
        alias = "pipelineLayouts",
        alias = "renderPasses",
        alias = "renderPasses2"
    )]
    shader_modules: HashMap<String, T>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ModuleRecord {
    #[serde(default)]
    varint_offset: usize,
    varint_size: Option<usize>,
    /// In base 64, where there are no varints.
    code: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct StageRecord {
    stage: u32,
    module: String,
    name: String,
    specialization_info: Option<Specialization>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Specialization {
    data: String,
    map_entries: Vec<MapEntry>,
}

#[derive(Deserialize)]
struct MapEntry {
    offset: usize,
    size: usize,
    #[serde(rename = "constantID")]
    id: u32,
}

impl Index {
    pub fn of<R: Read + Seek>(file: &mut BufReader<R>) -> Result<Self, Error> {
        let length = file.seek(SeekFrom::End(0)).map_err(Error::bad)?;
        let mut start = [0; 16];
        if file.rewind().and_then(|()| file.read_exact(&mut start)).is_err()
            || !start.starts_with(MAGIC)
        {
            return Err(Error::bad("not a Fossilize archive"));
        } else if !VERSIONS.contains(&start[15]) {
            return Err(Error::unsupported(format!(
                "a Fossilize archive of version {}",
                start[15]
            )));
        }
        let (mut index, mut offset) = (Self::default(), start.len() as u64);
        while offset < length {
            let end = |header: &Header| offset + HEADER_BYTES as u64 + u64::from(header.size);
            let Some(header) = Header::read(file).filter(|header| end(header) <= length) else {
                index.broken_at = Some(offset);
                break;
            };
            index.entries.insert((header.tag, header.hash), offset);
            if PIPELINE_TAGS.contains(&header.tag) {
                index.pipelines.push((header.hash, offset));
            }
            offset = end(&header);
            file.seek_relative(header.size.into()).map_err(Error::bad)?;
        }
        Ok(index)
    }

    pub fn pipeline(&self, file: &mut (impl Read + Seek), offset: u64) -> Result<Recorded, Error> {
        let mut parts: Vec<Value> = vec![entry(file, offset)?.0];
        for next in 0..MAX_LIBRARIES {
            let Some(part) = parts.get(next) else { break };
            for hash in
                state::list(state::extended(part, "libraries")).to_vec().iter().take(MAX_LIBRARIES)
            {
                let mut places =
                    PIPELINE_TAGS.iter().filter_map(|&tag| self.place(tag, hash.as_str()?).ok());
                let place = places
                    .next()
                    .ok_or_else(|| Error::bad(format!("the archive lacks the library {hash}")))?;
                parts.extend(
                    (parts.len() < MAX_LIBRARIES)
                        .then(|| entry(file, place))
                        .transpose()?
                        .map(|own| own.0),
                );
            }
        }
        let records = parts
            .iter()
            .flat_map(|part| part.get("stage").into_iter().chain(state::list(&part["stages"])));
        let stages = records.map(|value| {
            let record = StageRecord::deserialize(value).map_err(Error::bad)?;
            let stage = Stage::of_flag(record.stage);
            let stage = stage.ok_or_else(|| Error::unsupported("a shader of an unknown stage"))?;
            let words = module(file, self.place(MODULE_TAG, &record.module)?)?;
            let specialization = record.specialization_info.map_or(Ok(Vec::new()), constants)?;
            let (entry_point, subgroup) = (record.name, state::subgroups(value));
            Ok((PipelineStage { stage, shader: 0, entry_point, specialization, subgroup }, words))
        });
        let stages: Vec<(PipelineStage, _)> = stages.collect::<Result<_, Error>>()?;
        let mut lookup =
            |tag, hash: &Value| match hash.as_str().filter(|own| own.contains(|it| it != '0')) {
                Some(hash) => Ok(entry(file, self.place(tag, hash)?)?.0),
                None => Ok(Value::Null),
            };
        let recording = match stages.first().map(|own| own.0.stage) {
            Some(stage) if !stage.is_ray_tracing() => {
                state::recording(&parts, stage != Stage::Compute, &mut lookup)?
            }
            _ => None,
        };
        Ok(Recorded { stages, recording })
    }

    fn place(&self, tag: u64, hash: &str) -> Result<u64, Error> {
        let place = u64::from_str_radix(hash, 16).ok().and_then(|it| self.entries.get(&(tag, it)));
        place.copied().ok_or_else(|| Error::bad(format!("the archive lacks the entry {hash}")))
    }
}

/// The one record of an entry, and the bytes after its JSON.
fn entry<T: DeserializeOwned>(
    file: &mut (impl Read + Seek),
    offset: u64,
) -> Result<(T, Vec<u8>), Error> {
    let damaged =
        |how: &dyn std::fmt::Display| Error::bad(format!("the entry at byte {offset}: {how}"));
    file.seek(SeekFrom::Start(offset)).map_err(Error::bad)?;
    let header = Header::read(file).ok_or_else(|| damaged(&"it is cut off"))?;
    if header.size.max(header.full_size) > MAX_ENTRY_BYTES {
        return Err(damaged(&format!("it has over {} MiB", MAX_ENTRY_BYTES >> 20)));
    }
    let stored = all_of(file.take(header.size.into())).map_err(|cause| damaged(&cause))?;
    if header.checksum != 0 && crc32fast::hash(&stored) != header.checksum {
        return Err(damaged(&"its checksum is wrong"));
    }
    let mut bytes = match header.format {
        STORED => stored,
        DEFLATED => {
            all_of(flate2::read::ZlibDecoder::new(&stored[..]).take(header.full_size.into()))
                .map_err(|cause| damaged(&cause))?
        }
        other => return Err(damaged(&format!("its compression, {other}, is unknown"))),
    };
    let end = bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len());
    let document: Document<T> = serde_json::from_slice(&bytes[..end]).map_err(|it| damaged(&it))?;
    let record =
        document.shader_modules.into_values().next().ok_or_else(|| damaged(&"it is empty"))?;
    Ok((record, bytes.split_off((end + 1).min(bytes.len()))))
}

fn all_of(mut from: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    from.read_to_end(&mut bytes).map(|_| bytes)
}

fn decode(text: &str) -> Result<Vec<u8>, Error> {
    base64::engine::general_purpose::STANDARD.decode(text).map_err(Error::bad)
}

fn module(file: &mut (impl Read + Seek), offset: u64) -> Result<Vec<u32>, Error> {
    let (ModuleRecord { varint_offset, varint_size, code }, rest) = entry(file, offset)?;
    let Some(size) = varint_size else {
        return spvfuzz_ir::words_from_bytes(&decode(&code.unwrap_or_default())?)
            .map_err(Error::bad);
    };
    let bytes = rest.get(varint_offset..).and_then(|own| own.get(..size));
    let bytes =
        bytes.ok_or_else(|| Error::bad(format!("the module at byte {offset} is cut off")))?;
    // Seven bits a byte, the lowest first. The top bit says that more follow.
    let word = |own: &[u8]| own.iter().rfold(0, |word, byte| word << 7 | u32::from(byte & 0x7f));
    Ok(bytes.split_inclusive(|byte| byte & 0x80 == 0).map(word).collect())
}

fn constants(
    Specialization { data, map_entries }: Specialization,
) -> Result<Vec<(u32, u32)>, Error> {
    let data = decode(&data)?;
    let constant = |MapEntry { offset, size, id }| match data
        .get(offset..)
        .and_then(<[u8]>::first_chunk)
    {
        Some(&bytes) if size == 4 => Ok((id, u32::from_le_bytes(bytes))),
        None if size == 4 => Err(Error::bad(format!("specialization constant {id} has no data"))),
        _ => Err(Error::unsupported(format!("a specialization constant of {size} bytes"))),
    };
    map_entries.into_iter().map(constant).collect()
}
