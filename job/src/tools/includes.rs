//! Finds GLSL and HLSL headers that include themselves.
//!
//! glslang follows such an `#include` until memory runs out, unless it lies inside an `#if`. In that
//! case it may be an include guard, and if it is not, glslang stops at its limit on nested `#if`s. So
//! a cycle with no condition is refused beforehand, and one with a condition only explains that error.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Error, ErrorKind};
use crate::files;

/// For each header, the headers that it includes, and whether it does so inside an `#if`.
pub(super) struct Includes(BTreeMap<PathBuf, Vec<(PathBuf, bool)>>);

impl Includes {
    /// Reads every header that `text` names, directly or not. Missing ones are left to glslang.
    pub fn of(text: &str, folders: &[&Path]) -> Self {
        let mut headers = BTreeMap::new();
        let folders = Vec::from_iter(folders.iter().map(|folder| folder.to_path_buf()));
        let mut pending = vec![(None, text.to_owned(), folders)];
        while let Some((header, text, folders)) = pending.pop() {
            let mut included = Vec::new();
            for (name, is_conditional) in directives(&text) {
                let path = folders.iter().map(|folder| folder.join(&name)).find(|it| it.is_file());
                let Some((real, path)) = path.and_then(|it| Some((it.canonicalize().ok()?, it)))
                else {
                    continue;
                };
                included.push((real.clone(), is_conditional));
                headers.entry(real.clone()).or_insert_with(|| {
                    let text = files::decode_text(&files::read(&path).unwrap_or_default());
                    // glslang looks beside the header first, and then where its includer looks.
                    let own = path.parent().map(Path::to_owned);
                    let folders = own.into_iter().chain(folders.iter().cloned()).collect();
                    pending.push((Some(real), text, folders));
                    Vec::new()
                });
            }
            headers.extend(header.map(|header| (header, included)));
        }
        Self(headers)
    }

    /// Fails if some header includes itself. Includes inside an `#if` count only if asked for.
    pub fn check(&self, with_conditional: bool) -> Result<(), Error> {
        let next = |header: &PathBuf, left: &[&PathBuf]| {
            let counted = self.0[header].iter().filter(|it| with_conditional || !it.1);
            counted.map(|it| &it.0).find(|it| left.binary_search(it).is_ok())
        };
        // What remains after dropping the headers that include none of the others leads to a cycle.
        let mut left = Vec::from_iter(self.0.keys());
        loop {
            let kept = Vec::from_iter(left.iter().copied().filter(|it| next(it, &left).is_some()));
            if kept.len() == left.len() {
                break;
            }
            left = kept;
        }
        let mut walk = std::iter::successors(left.first().copied(), |header| next(header, &left));
        let Some(first) = walk.nth(left.len()) else { return Ok(()) };
        let name = |path: &PathBuf| path.file_name().unwrap_or_default().display().to_string();
        let between = Vec::from_iter(walk.take_while(|&header| header != first).map(name));
        let through = if between.is_empty() {
            String::new()
        } else {
            format!(" through {}", between.join(", "))
        };
        let message = format!("the header {} includes itself{through}", name(first));
        Err(Error::new(ErrorKind::Invalid, message))
    }
}

/// The name in each `#include "NAME"`, and whether it is inside an `#if`.
fn directives(text: &str) -> Vec<(String, bool)> {
    let (mut found, mut depth) = (Vec::new(), 0_u32);
    for line in without_comments(&text.replace("\\\r\n", "").replace("\\\n", "")).lines() {
        let Some(directive) = line.trim().strip_prefix('#').map(str::trim) else { continue };
        if directive.starts_with("if") {
            depth += 1;
        } else if directive.starts_with("endif") {
            depth = depth.saturating_sub(1);
        } else if directive.starts_with("include") {
            found.extend(directive.split('"').nth(1).map(|name| (name.to_owned(), depth > 0)));
        }
    }
    found
}

fn without_comments(mut text: &str) -> String {
    let mut kept = String::new();
    while let Some((before, after)) = text.split_once('/') {
        kept += before;
        text = if let Some(comment) = after.strip_prefix('*') {
            comment.split_once("*/").map_or("", |(_, rest)| rest)
        } else if after.starts_with('/') {
            after.find('\n').map_or("", |end| &after[end..])
        } else {
            kept.push('/');
            after
        };
    }
    kept + text
}
