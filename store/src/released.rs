//! Converts what earlier releases stored, so that no other code has to know their formats.
//!
//! `tests/samples` has a sample of each format.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use spvfuzz_harness::runner::{Fingerprint, Kind, Symptom, TargetId};
use spvfuzz_harness::{Phase, failed_check, stable_message};
use spvfuzz_triage::{FINDING_FORMAT, Finding};

use crate::files::{self, FINDING_FILE};
use crate::key::{Key, parse_kind, split_note};

/// Format 2 told a phi that leaves a loop from other values that do.
fn rename_conditions(text: &str) -> String {
    text.replace("phi after loop", "value after loop")
}

/// Findings before format 3 have no target, fingerprint or hash, but have all that these are made from.
pub(crate) fn finding(mut json: Value, folder: &Path) -> Result<Finding> {
    if json["format"] == FINDING_FORMAT {
        return Ok(serde_json::from_value(json)?);
    }
    let original = files::read(&folder.join("original.spv")).unwrap_or_default();
    json["original_hash"] = format!("{:016x}", xxhash_rust::xxh3::xxh3_64(&original)).into();
    (json["format"], json["shape"]) = (FINDING_FORMAT.into(), "".into());
    (json["target"], json["fingerprint"]) =
        (json!(TargetId::default()), json!(Fingerprint::WrongOutput));
    json["cause"] = serde_json::from_str(&rename_conditions(&json["cause"].to_string()))?;
    let mut finding: Finding = serde_json::from_value(json)?;

    let Finding { symptom: text, log, frames, .. } = finding.clone();
    let phase = if text.contains("while compiling") { Phase::Compile } else { Phase::Run };
    let after = |separator| text.split_once(separator).map_or("", |parts| parts.1).to_owned();
    let frames = frames.into_iter().map(Into::into).collect();
    finding.fingerprint = Fingerprint::of(&match finding.kind {
        Kind::Mismatch => Symptom::Undefined(text.clone()),
        Kind::Crash => Symptom::Crash { phase, cause: after("(").replace(')', ""), log, frames },
        Kind::Hang => Symptom::Hang { phase, frames, by_watchdog: false },
        Kind::CompileError => Symptom::CompileError(format!("{}\n{log}", after(": "))),
        Kind::InvalidOutput => Symptom::InvalidOutput(after(": ")),
    });
    finding.target = finding.device.id(finding.via.as_ref().filter(|_| finding.is_vias()));
    finding.signature = Key::of(&finding).to_string();
    finding.shape = finding.signature.clone();
    Ok(finding)
}

/// The key and the note on a line of `--known`, which may be from this release or an earlier one.
pub(crate) fn known_line(
    line: &str,
    targets: &[TargetId],
    results: &[PathBuf],
) -> Result<(Key, Option<String>)> {
    // Old messages had no quotes, and a `#` for each number. A note came after all of them.
    let start = line.rfind("; on ").or(line.rfind("; needs ")).unwrap_or(0);
    let has_quotes = [": \"", ": check \"", ": in \""].iter().any(|start| line.contains(start));
    let (message, rest) = line.split_at(if has_quotes { 0 } else { start });
    let (rest, note) = split_note(rest);
    let text = format!("{message}{rest}");
    let key = converted(&text, has_quotes, targets).or_else(|error| {
        // A line that was copied from a finding at hand means that very finding.
        let mut readings = [text.as_str(), line].into_iter();
        readings.find_map(|text| finding_named(text, results)).ok_or(error)
    })?;
    Ok((key, note))
}

fn converted(text: &str, has_quotes: bool, targets: &[TargetId]) -> Result<Key> {
    let (kind, rest) = text.split_once(": ").unwrap_or((text, ""));
    let mut parts = Vec::from_iter(rest.trim_start_matches("via, ").split("; "));
    let is_message = |part: &&&str| !["needs ", "on "].iter().any(|label| part.starts_with(label));
    let said = Vec::from_iter(parts.drain(..parts.iter().take_while(is_message).count()));
    // A `#` took the place of the check's file and line, which are needed to read it.
    let placed = |line: &str| line.rsplit_once("# ").map(|(_, rest)| format!("file:1: {rest}"));
    let check =
        said.last().and_then(|line| failed_check(&placed(line).unwrap_or(line.to_string())));
    let check = check.filter(|check| !check.condition.contains('#'));
    let mut key: Key = match (parse_kind(kind), said.first(), check) {
        (None | Some(Kind::Mismatch), ..) | (_, None, _) => rename_conditions(text).parse(),
        _ if has_quotes => text.parse(),
        (.., Some(check)) => {
            let target = parts.last().filter(|part| part.starts_with("on "));
            let target = target.map(|part| format!("; {part}")).unwrap_or_default();
            let pass = check.pass.map(|name| format!("; pass {name}")).unwrap_or_default();
            format!("{kind}: check \"{}\"{pass}{target}", check.condition.replace('"', "'")).parse()
        }
        (Some(own), Some(first), None) => {
            // After a signal came the addresses of three frames.
            let message = if own == Kind::Crash { first.split(", ").next() } else { None };
            let message = message.map_or_else(|| stable_message(first), str::to_owned);
            let quoted = format!("\"{}\"", message.replace('"', "'"));
            parts.insert(0, &quoted);
            rename_conditions(&format!("{kind}: {}", parts.join("; "))).parse()
        }
    }?;
    key.compiler = key.compiler.take().map(|name| compiler_name(name, targets)).transpose()?;
    Ok(key)
}

/// A device's name used to end in its driver's major version, and a command's was only its first word.
fn compiler_name(name: String, targets: &[TargetId]) -> Result<String> {
    if targets.iter().any(|target| target.compiler == name) {
        return Ok(name);
    }
    let (device, version) = name.rsplit_once(' ').unwrap_or_default();
    for TargetId { compiler, build } in targets {
        if build.is_some() && compiler == device && version.parse::<u32>().is_ok() {
            return Ok(compiler.clone());
        } else if compiler.starts_with(&format!("{name} ")) {
            bail!(
                "`on {name}` fits more than one compiler; if it means this one, write `on {compiler}`"
            );
        }
    }
    Ok(name)
}

/// The key of the finding that has this id or had this signature.
fn finding_named(text: &str, results: &[PathBuf]) -> Option<Key> {
    let folders = results.iter().filter_map(|own| fs::read_dir(own.join("findings")).ok());
    folders.flatten().flatten().find_map(|entry| {
        let json: Value =
            files::read_json(&entry.path().join(FINDING_FILE), FINDING_FORMAT).ok()?;
        let is_named = ["id", "signature", "shape"].iter().any(|field| json[field] == text);
        Some(Key::of(&finding(json, &entry.path()).ok().filter(|_| is_named)?))
    })
}

/// Rewrites a journal of format 1 or 2, which does not start with its format. `files` is the number
/// of files in the campaign.
pub fn upgrade_journal(path: &Path, files: u64) -> Result<()> {
    let mut start = [0; 10];
    let read =
        fs::File::open(path).and_then(|mut file| std::io::Read::read_exact(&mut file, &mut start));
    if read.is_err() || &start == b"{\"format\":" {
        return Ok(());
    }
    let bytes = fs::read(path)?;
    let lines = bytes.split_inclusive(|&byte| byte == b'\n');
    let whole = lines.take_while(|line| line.ends_with(b"\n") && !line.contains(&0));
    let old: Vec<Value> = whole.map(serde_json::from_slice).collect::<Result<_, _>>()?;
    let mut events = vec![json!({ "format": 3 })];
    // These counts were only kept in the summary.
    let summary = files::read_json(&path.with_file_name("summary.json"), files::SUMMARY_FORMAT);
    if let Ok::<Value, _>(summary) = summary {
        let fields = ["seconds", "cpu_seconds", "memory_replacements", "kinds"];
        let present = fields.into_iter().filter(|field| !summary[field].is_null());
        events.push(
            json!({ "used": Value::from_iter(present.map(|own| (own, summary[own].clone()))) }),
        );
    }
    for event in &old {
        let new = upgrade_event(event, &old, files);
        events.extend(new.with_context(|| format!("{event} is no event of a journal"))?);
    }
    files::replace(path, String::from_iter(events.iter().map(|event| format!("{event}\n"))))
}

fn upgrade_event(event: &Value, all: &[Value], files: u64) -> Option<Vec<Value>> {
    // Programs counted as files after the last one.
    let seed = |file: &Value| {
        let index = file.as_u64()?;
        Some(if index < files {
            json!({ "file": index })
        } else {
            json!({ "program": index - files + 1 })
        })
    };
    let test = |shader: &Value, variant: &Value| {
        Some(
            json!({ "seed": seed(&shader["file"])?, "shader": shader["shader"], "variant": variant }),
        )
    };
    let alarm = |id: &Value| {
        Some(json!({ "test": test(&id["shader"], &id["variant"])?, "target": id["target"] }))
    };
    let task = |old: &Value| match old.get("test") {
        Some(own) => Some(json!({ "test": test(&own[0], &own[1])? })),
        None => Some(json!({ "survey": seed(&old["survey"])? })),
    };
    let Some((name, old)) = event.as_object().and_then(|fields| fields.iter().next()) else {
        return Some(vec![event.clone()]);
    };
    let new = match name.as_str() {
        "started" | "abandoned" => json!({ name: task(old)? }),
        "examining" => json!({ "started": { "examine": alarm(old)? } }),
        "paused" => json!({ "abandoned": { "examine": alarm(old)? } }),
        "surveyed" => json!({ name: [seed(&old[0])?, old[1]] }),
        "unfinished" | "hit" | "settled" => json!({ name: [alarm(&old[0])?, old[1]] }),
        // In format 1 such a finding stood for a test until that was done.
        "provisional" => {
            let (shader, variant) = (&old[0]["test"][0], &old[0]["test"][1]);
            if all.iter().any(|own| (&own["tested"][0], &own["tested"][1]) == (shader, variant)) {
                return Some(Vec::new());
            }
            json!({ "hit": [{ "test": test(shader, variant)?, "target": 0 }, { "finding": old[1] }] })
        }
        "tested" => return Some(upgrade_test(test(&old[0], &old[1])?, old[2].clone())),
        _ => event.clone(),
    };
    Some(vec![new])
}

fn upgrade_test(test: Value, mut result: Value) -> Vec<Value> {
    const NO_REASON: &str = "an earlier release kept no reason";
    // Format 1 examined a test's alarms before it recorded the test.
    let alarm = json!({ "test": test, "target": 0 });
    let hits = result["hits"].as_array().into_iter().flatten();
    let mut after = Vec::from_iter(hits.map(|hit| json!({ "hit": [alarm, hit] })));
    let is_excused = result["excused"] == true;
    if is_excused || !after.is_empty() {
        let settlement =
            if is_excused { json!({ "excused": NO_REASON }) } else { json!("counted") };
        after.push(json!({ "settled": [alarm, settlement] }));
        result["alarms"] = json!([{ "target": 0 }]);
    }
    if result["reason"].is_null() && (result["not_run"] == true || result["engine_fault"] == true) {
        result["reason"] = NO_REASON.into();
    }
    for raised in result.get_mut("alarms").and_then(Value::as_array_mut).into_iter().flatten() {
        let said = raised["signature"].as_str().and_then(|text| text.split_once(": "));
        let (kind, fingerprint) = said
            .map_or(("mismatch", Fingerprint::WrongOutput), |(kind, text)| {
                (kind, Fingerprint::Bare(text.to_owned()))
            });
        (raised["kind"], raised["fingerprint"]) = (json!(kind), json!(fingerprint));
    }
    [vec![json!({ "tested": [test, result] })], after].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> Result<String> {
        let targets =
            [("llvmpipe", Some("Mesa 26.2".to_owned())), ("sh a.sh", None), ("glslc", None)];
        let targets = targets.map(|(name, build)| TargetId { compiler: name.to_owned(), build });
        let (key, note) = known_line(line, &targets, &[])?;
        Ok(format!("{key}|{}", note.unwrap_or_default()))
    }

    #[test]
    fn old_lines_are_made_exact() {
        for (old, new) in [
            (
                "mismatch: needs phi after loop + several lanes; on llvmpipe 22 # see #4",
                "mismatch: needs value after loop; on llvmpipe|see #4",
            ),
            (
                "crash: via, SIGSEGV, a.so+0x10, a.so+0x20; needs BitCount; on glslc",
                r#"crash: "SIGSEGV"; needs BitCount; on glslc|"#,
            ),
            (
                "crash: SIGABRT; # fold: Assertion `ok' failed.; needs ISub; on llvmpipe 26",
                r#"crash: check "ok"; pass fold; on llvmpipe|"#,
            ),
            (
                "hang: compiling; needs FMod + loop; gone with A=1; on llvmpipe 26",
                r#"hang: "compiling"; needs FMod; gone with A=1; on llvmpipe|"#,
            ),
        ] {
            assert_eq!(read(old).unwrap(), new);
        }
    }

    #[test]
    fn old_lines_that_cannot_be_made_exact_are_refused() {
        for old in [
            "mismatch: SMax; at SMax",
            "mismatch: needs loop(Unroll); on llvmpipe 22",
            "mismatch: needs BitwiseOr; on sh",
            "mismatch-0c2b8d",
            "crash: via, SIGSEGV",
            "hang: compiling",
        ] {
            assert!(read(old).is_err(), "{old}");
        }
    }
}
