//! The transformation log: the replay format.

use std::fmt;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::setting::Setting;
use crate::transformation::AnyTransformation;
use crate::{Error, Kind};

const FORMAT: u64 = 1;

/// One applied transformation. It displays as its line in the log.
#[derive(Clone, Debug)]
pub struct Step {
    /// What the step makes is named after this, so it stays the same when other steps are dropped.
    pub(crate) number: u32,
    pub(crate) kind: &'static Kind,
    pub(crate) transformation: Arc<dyn AnyTransformation>,
}

impl Step {
    /// The kind of transformation that it is.
    pub fn kind(&self) -> &'static Kind {
        self.kind
    }

    fn parse(mut fields: Map<String, Value>) -> Result<Self, String> {
        let number = fields.remove("step").and_then(|number| u32::deserialize(number).ok());
        let number = number.ok_or("it has no `step` number")?;
        let name = fields.remove("kind").unwrap_or_default();
        let kind = name
            .as_str()
            .and_then(Kind::named)
            .ok_or_else(|| format!("its kind, {name}, is unknown"))?;
        let transformation =
            (kind.parse)(fields.into()).map_err(|error| format!("{}: {error}", kind.name()))?;
        Ok(Self { number, kind, transformation })
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let json = self.transformation.to_json();
        let fields = json.strip_prefix('{').unwrap_or("}");
        let comma = if fields == "}" { "" } else { "," };
        write!(f, r#"{{"step":{},"kind":"{}"{comma}{fields}"#, self.number, self.kind.name())
    }
}

/// The steps that make a variant from its original. Every subsequence of them gives a valid module
/// that means the same.
#[derive(Clone, Debug)]
pub struct Log {
    /// A hash of the module that it is for.
    pub(crate) original: String,
    pub(crate) setting: Setting,
    pub(crate) steps: Vec<Step>,
}

#[derive(Deserialize)]
struct LogFile {
    original: String,
    #[serde(default)]
    setting: Setting,
    steps: Vec<Map<String, Value>>,
}

impl Log {
    /// Its steps, in order.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The log with only the steps whose index passes `keep`.
    #[must_use]
    pub fn subsequence(&self, mut keep: impl FnMut(usize) -> bool) -> Self {
        let kept = self.steps.iter().enumerate().filter(|&(index, _)| keep(index));
        self.with_steps(kept.map(|(_, step)| step.clone()).collect())
    }

    pub(crate) fn with_steps(&self, steps: Vec<Step>) -> Self {
        Self { original: self.original.clone(), setting: self.setting.clone(), steps }
    }

    /// Versioned JSON with one step a line.
    pub fn to_json(&self) -> String {
        let setting = serde_json::to_string(&self.setting).expect("a setting is plain data");
        let steps: Vec<String> = self.steps.iter().map(|step| format!("\n    {step}")).collect();
        format!(
            "{{\n  \"format\": {FORMAT},\n  \"original\": {},\n  \"setting\": {setting},\n  \"steps\": [{}\n  ]\n}}\n",
            Value::from(self.original.as_str()),
            steps.join(","),
        )
    }

    /// Reads what [`Log::to_json`] wrote, in this release or an earlier one.
    pub fn from_json(json: impl AsRef<[u8]>) -> Result<Self, Error> {
        Self::parse(json.as_ref()).map_err(Error::Log)
    }

    fn parse(bytes: &[u8]) -> Result<Self, String> {
        const FOREIGN: &str = "this is a log of spirv-fuzz, whose steps mean something only to \
            spirv-fuzz; replay it with `spirv-fuzz --replay`, or fuzz again to get a log of ours";
        let json: Value =
            match serde_json::from_slice(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes)) {
                Ok(json) => json,
                Err(_) if is_protobuf_sequence(bytes) => return Err(FOREIGN.to_owned()),
                Err(error) => return Err(format!("not a transformation log: {error}")),
            };
        match json.get("format").and_then(Value::as_u64) {
            Some(FORMAT) => {}
            Some(other) => {
                return Err(format!(
                    "the log has format {other}; this release reads format {FORMAT}"
                ));
            }
            None if json.get("transformation").is_some() => return Err(FOREIGN.to_owned()),
            None => return Err("not a transformation log: it has no `format`".to_owned()),
        }
        let file = LogFile::deserialize(json)
            .map_err(|error| format!("not a transformation log: {error}"))?;
        let mut steps: Vec<Step> = Vec::with_capacity(file.steps.len());
        for (index, fields) in file.steps.into_iter().enumerate() {
            let refuse = |cause: &str| format!("entry {} of `steps`: {cause}", index + 1);
            let step = Step::parse(fields).map_err(|cause| refuse(&cause))?;
            if steps.last().is_some_and(|last| last.number >= step.number) {
                return Err(refuse("step numbers must rise"));
            }
            steps.push(step);
        }
        Ok(Self { original: file.original, setting: file.setting, steps })
    }
}

/// Whether the bytes are a run of protobuf field 1, as a `.transformations` file is.
fn is_protobuf_sequence(mut bytes: &[u8]) -> bool {
    let is_empty = bytes.is_empty();
    while let [0x0a, rest @ ..] = bytes {
        let Some(last) = rest.iter().take(4).position(|byte| byte & 0x80 == 0) else {
            return false;
        };
        let length = rest[..=last]
            .iter()
            .rev()
            .fold(0, |length, byte| length << 7 | usize::from(byte & 0x7f));
        let Some(after) = rest.get(last + 1 + length..) else { return false };
        bytes = after;
    }
    !is_empty && bytes.is_empty()
}
