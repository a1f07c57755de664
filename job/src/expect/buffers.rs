//! Expectations that compare two buffers. One with more mip levels is compared as far as both go.

use super::view::{Interval, View};
use super::{Outcome, Verdict};
use crate::{Field, Layout, ScalarType};

fn shared_fields<'a>(
    layout: &'a Layout,
    left: &View,
    right: &View,
) -> impl Iterator<Item = Field> + use<'a> {
    let length = left.bytes.len().min(right.bytes.len());
    layout.fields_from(0).take_while(move |field| field.bytes().end <= length)
}

/// The least and the most by which two values may differ.
fn distance(left: Option<Interval>, right: Option<Interval>) -> [f64; 2] {
    let (Some([low, high]), Some([from, to])) =
        (left.map(Interval::ends), right.map(Interval::ends))
    else {
        return [0.0, f64::INFINITY];
    };
    if low.is_nan() || from.is_nan() {
        return [f64::NAN; 2];
    }
    [(from - high).max(low - to).max(0.0), (to - low).max(high - from)]
}

pub fn equal(left: &View, right: &View) -> Outcome {
    let name = &right.buffer.name;
    if [left, right].iter().any(|view| view.bytes.len() != view.buffer.bytes.len()) {
        return (Verdict::Fail, format!("it or {name} was not read back whole"));
    }
    let bytes = 0..left.bytes.len().min(right.bytes.len());
    let is_doubtful = |&at: &usize| left.doubt(at..at + 1).or(right.doubt(at..at + 1)).is_some();
    let mut different =
        bytes.clone().filter(|&at| left.bytes[at] != right.bytes[at] && !is_doubtful(&at));
    if let Some(at) = different.next() {
        let (own, other, count) = (left.bytes[at], right.bytes[at], 1 + different.count());
        return (
            Verdict::Fail,
            format!("at byte {at}: it has {own}, and {name} has {other} ({count} bytes differ)"),
        );
    }
    match bytes.into_iter().find(is_doubtful) {
        Some(at) => (Verdict::Undecided, format!("byte {at} may differ from that of {name}")),
        None => (Verdict::Pass, String::new()),
    }
}

/// Holds a measure that lies between two bounds against its tolerance. As in Amber, a NaN passes.
fn within(bounds: [f64; 2], tolerance: f64, measure: &str, other: &View) -> Outcome {
    let [low, high] = bounds;
    let found = if low == high { low.to_string() } else { format!("{low} to {high}") };
    let message =
        format!("its {measure} {} is {found}, with a tolerance of {tolerance}", other.buffer.name);
    (Verdict::of(bounds.map(|bound| bound <= tolerance || bound.is_nan())), message)
}

pub fn root_mean_square(left: &View, right: &View, tolerance: f64) -> Outcome {
    let (layout, mut sums, mut count) = (left.layout(), [0.0; 2], 0.0);
    for field in shared_fields(&layout, left, right) {
        let distances = distance(left.value(field), right.value(field));
        sums = [0, 1].map(|end| sums[end] + distances[end] * distances[end]);
        count += 1.0;
    }
    within(
        sums.map(|sum: f64| (sum / count).sqrt()),
        tolerance,
        "root mean square error against",
        right,
    )
}

/// The earth mover's distance of the channel in which it is largest.
pub fn histogram_distance(left: &View, right: &View, tolerance: f64) -> Outcome {
    const LEVELS: usize = 256;
    let layout = left.layout();
    if layout.fields.len() != 4
        || layout.fields.iter().any(|field| field.scalar != ScalarType::Uint(8))
    {
        return (Verdict::Fail, "a histogram needs four channels of eight bits".to_owned());
    }
    let of_channel = |channel| {
        // Doubtful values count as their least, and can move the distance by their spread.
        let (mut surplus, mut spread, mut texels) = ([0.0; LEVELS], 0.0, 0.0);
        for field in shared_fields(&layout, left, right).skip(channel).step_by(4) {
            for (view, sign) in [(left, 1.0), (right, -1.0)] {
                let [low, high] = view.value(field).map_or([0.0, 255.0], Interval::ends);
                surplus[low as usize] += sign;
                spread += high - low;
            }
            texels += 1.0;
        }
        let carried = surplus.iter().scan(0.0_f64, |carried, more| {
            *carried += more;
            Some(carried.abs())
        });
        let work: f64 = carried.sum();
        [work - spread, work + spread].map(|work| work / texels / LEVELS as f64)
    };
    let bounds = (0..4)
        .map(of_channel)
        .fold([0.0_f64; 2], |most, own| [0, 1].map(|end| most[end].max(own[end])));
    within(bounds, tolerance, "histogram's distance from that of", right)
}
