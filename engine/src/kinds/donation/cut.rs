//! Smaller forms of well-formed donated code, for the shrinker.

use rustc_hash::{FxHashMap, FxHashSet};

use super::code::{Arg, Line, Word};

/// Forms with runs of statements left out, the longest runs first, and then forms with one
/// construct replaced by what it holds. A few of the latter are ill-formed.
pub(super) fn smaller_forms(lines: &[Line]) -> Vec<Vec<Line>> {
    let ends = statement_ends(lines);
    let root = lines.iter().rposition(|line| line.word == Word::Function).unwrap_or(0);
    let is_removable = |index: usize| match lines[index].word {
        // Calls of the last function name their parameters, and so outlast the loss of one.
        word if word.is_parameter() => index > root,
        word => word != Word::Function && !word.divides() && !word.closes(),
    };
    let mut cuts: Vec<Vec<usize>> = Vec::new();
    let mut length = lines.len().next_power_of_two();
    while length > 0 {
        for start in (0..lines.len()).step_by(length) {
            let run = (start..lines.len().min(start + length)).filter(|&index| is_removable(index));
            let whole = run.filter(|&index| ends[index] < start + length);
            cuts.push(whole.flat_map(|index| index..=ends[index]).collect());
        }
        length /= 2;
    }
    for index in (0..lines.len()).filter(|&index| lines[index].word.opens() && is_removable(index))
    {
        cuts.push((index..=ends[index]).collect());
        let after = |&inner: &usize| Some(ends[inner] + 1).filter(|&next| next <= ends[index]);
        let inside = std::iter::successors(Some(index + 1), after);
        let frame =
            inside.filter(|&inner| lines[inner].word.divides() || lines[inner].word.closes());
        cuts.push(frame.chain([index]).collect());
    }
    for cut in &mut cuts {
        cut.sort_unstable();
        cut.dedup();
    }
    let mut seen = FxHashSet::default();
    let distinct = cuts.iter().filter(|&cut| !cut.is_empty() && seen.insert(cut));
    distinct.map(|cut| without_unused(without(lines, cut))).collect()
}

/// For each line, the last one of the statement that it starts.
fn statement_ends(lines: &[Line]) -> Vec<usize> {
    let mut ends: Vec<usize> = (0..lines.len()).collect();
    let mut open = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        if line.word.opens() {
            open.push(index);
        } else if let Some(start) = open.pop_if(|_| line.word.closes()) {
            ends[start] = index;
        }
    }
    ends
}

/// Zero stands in for the values that go, and what used a variable that goes follows it.
fn without(lines: &[Line], cut: &[usize]) -> Vec<Line> {
    let mut gone: FxHashMap<u32, Option<Arg>> = FxHashMap::default();
    let mut kept = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        let stand_in = |arg: &Arg| match arg.name().and_then(|name| gone.get(&name)) {
            Some(zero) => zero.clone(),
            None => Some(arg.clone()),
        };
        let args: Option<Vec<Arg>> = line.args.iter().map(stand_in).collect();
        match args.filter(|_| cut.binary_search(&index).is_err()) {
            Some(args) => kept.push(Line { args, ty: line.ty.clone(), ..*line }),
            None => {
                let zero = line.ty.clone().filter(|_| line.word.is_value()).map(Arg::zero);
                gone.extend(line.name.map(|name| (name, zero)));
            }
        }
    }
    kept
}

/// Drops the variables that nothing names, and the functions that the last does not lead to.
pub(super) fn without_unused(mut lines: Vec<Line>) -> Vec<Line> {
    let ends = statement_ends(&lines);
    let mut used: FxHashSet<u32> = FxHashSet::default();
    let mut top =
        Vec::from_iter(std::iter::successors(Some(0), |&index| Some(ends.get(index)? + 1)));
    top.pop();
    let is_used =
        |used: &FxHashSet<u32>, line: &Line| line.name.is_some_and(|name| used.contains(&name));
    for start in top.into_iter().rev() {
        let range = start..=ends[start];
        if is_used(&used, &lines[start]) || ends[start] + 1 == ends.len() {
            used.extend(lines[range].iter().flat_map(|line| &line.args).filter_map(Arg::name));
        } else {
            lines.drain(range);
        }
    }
    lines.retain(|line| line.word != Word::Var || is_used(&used, line));
    lines
}
