//! Expectations that give values or a colour.

use std::cmp::Ordering;

use super::view::{Interval, View, show, show_found, wrapped};
use super::{Outcome, Verdict};
use crate::{Comparator, Component, Field, Format, Number, ScalarType, Tolerance};

const FLOAT_TOLERANCE: Tolerance = Tolerance { amount: 0.000_001, percent: true };
const PIXEL_TOLERANCE: Tolerance = Tolerance { amount: 0.002, percent: false };

/// A percentage is of `base`.
fn is_near(value: f64, base: f64, Tolerance { amount, percent }: Tolerance) -> bool {
    if value.is_nan() || base.is_nan() {
        return value.is_nan() == base.is_nan();
    }
    let most = if percent { amount / 100.0 * base.abs() } else { amount };
    // Equal infinities differ by a NaN, which passes.
    (value - base).abs().partial_cmp(&most) != Some(Ordering::Greater)
}

fn holds(
    found: Number,
    comparator: Comparator,
    wanted: Number,
    tolerance: Option<Tolerance>,
) -> bool {
    let (order, is_equal) = match (found, wanted, tolerance) {
        (Number::Int(found), Number::Int(wanted), None) => {
            (found.partial_cmp(&wanted), found == wanted)
        }
        _ => {
            let (found, wanted) = (found.to_f64(), wanted.to_f64());
            (
                found.partial_cmp(&wanted),
                is_near(found, wanted, tolerance.unwrap_or(FLOAT_TOLERANCE)),
            )
        }
    };
    // As in Amber, a NaN passes every test of order.
    match comparator {
        Comparator::Eq => is_equal,
        Comparator::Ne => !is_equal,
        Comparator::Lt => order.is_none_or(|order| order.is_lt()),
        Comparator::Le => order.is_none_or(|order| order.is_le()),
        Comparator::Gt => order.is_none_or(|order| order.is_gt()),
        Comparator::Ge => order.is_none_or(|order| order.is_ge()),
    }
}

/// An expected number as the field's type holds it. A float16 is compared as a float.
fn converted(number: Number, scalar: ScalarType) -> Number {
    match (scalar, number) {
        (ScalarType::Float(64), _) => Number::Float(number.to_f64()),
        (ScalarType::Float(_), _) => Number::Float((number.to_f64() as f32).into()),
        (_, Number::Int(value)) => Number::Int(wrapped(value, scalar)),
        (_, Number::Float(_)) => number,
    }
}

/// The values at which a test's result can change: the ends, and the wanted one if it is inside.
fn turning_points(found: Option<Interval>, wanted: Number) -> impl Iterator<Item = Number> {
    found.into_iter().flat_map(move |interval| {
        let [low, high] = interval.ends();
        let is_inside = low < wanted.to_f64() && wanted.to_f64() < high;
        [interval.0, interval.1].into_iter().chain(is_inside.then_some(wanted))
    })
}

/// The worst verdict, the first item that has it, and how many have it.
fn worst<T>(items: impl Iterator<Item = (Verdict, T)>) -> Option<(Verdict, T, usize)> {
    let doubtful = items.filter(|(verdict, _)| *verdict != Verdict::Pass);
    doubtful.fold(None, |worst, (verdict, item)| match worst {
        Some((known, first, count)) if known >= verdict => {
            Some((known, first, count + usize::from(known == verdict)))
        }
        _ => Some((verdict, item, 1)),
    })
}

pub fn values(
    view: &View,
    offset: u64,
    comparator: Comparator,
    values: &[Number],
    tolerance: Option<Tolerance>,
) -> Outcome {
    let (layout, length) = (view.layout(), view.bytes.len());
    if !offset.is_multiple_of(layout.stride as u64) {
        return (
            Verdict::Fail,
            format!("byte {offset} does not start an element of {} bytes", layout.stride),
        );
    }
    let fields = || layout.fields_from(offset.min(length as u64) as usize).take(values.len());
    if fields().any(|field| field.bytes().end > length) {
        return (
            Verdict::Fail,
            format!("the values from byte {offset} on go past its {length} bytes"),
        );
    }
    let verdicts = fields().zip(values).map(|(field, &wanted)| {
        let wanted = converted(wanted, field.scalar);
        let points = turning_points(view.value(field), wanted);
        (
            Verdict::of(points.map(|found| holds(found, comparator, wanted, tolerance))),
            (field, wanted),
        )
    });
    let Some((verdict, (field, wanted), count)) = worst(verdicts) else {
        return (Verdict::Pass, String::new());
    };
    let relation = relation(comparator);
    let margin =
        tolerance.map(|it| format!(" ± {}{}", it.amount, if it.percent { "%" } else { "" }));
    let wanted = format!("{relation}{}{}", show(wanted, field.scalar), margin.unwrap_or_default());
    let found = show_found(view.value(field), |number| show(number, field.scalar));
    let (at, all) = (field.offset, values.len());
    (verdict, format!("at byte {at}: expected {wanted}, got {found} ({count} of {all} values)"))
}

/// VkRunner's comparison, in which a NaN is unequal to everything but within every tolerance.
pub fn one_value(
    view: &View,
    field: Field,
    comparator: Comparator,
    wanted: Number,
    tolerance: Option<f64>,
) -> Outcome {
    let (at, length) = (field.offset, view.bytes.len());
    if field.bytes().end > length {
        return (Verdict::Fail, format!("the value at byte {at} goes past its {length} bytes"));
    }
    let holds = |found: Number| {
        let order = match (found, wanted) {
            (Number::Int(found), Number::Int(wanted)) => Some(found.cmp(&wanted)),
            _ => found.to_f64().partial_cmp(&wanted.to_f64()),
        };
        let distance = (found.to_f64() - wanted.to_f64()).abs();
        match (comparator, tolerance) {
            (_, Some(most)) => distance.partial_cmp(&most).is_none_or(Ordering::is_le),
            (Comparator::Eq, _) => order.is_some_and(Ordering::is_eq),
            (Comparator::Ne, _) => order.is_none_or(Ordering::is_ne),
            (Comparator::Lt, _) => order.is_some_and(Ordering::is_lt),
            (Comparator::Le, _) => order.is_some_and(Ordering::is_le),
            (Comparator::Gt, _) => order.is_some_and(Ordering::is_gt),
            (Comparator::Ge, _) => order.is_some_and(Ordering::is_ge),
        }
    };
    let found = view.stored_value(field);
    let verdict = Verdict::of(turning_points(found, wanted).map(holds));
    let margin = tolerance.map(|most| format!(" ± {most}")).unwrap_or_default();
    let (relation, wanted) = (relation(comparator), show(wanted, field.scalar));
    let found = show_found(found, |number| show(number, field.scalar));
    (verdict, format!("at byte {at}: expected {relation}{wanted}{margin}, got {found}"))
}

fn relation(comparator: Comparator) -> &'static str {
    match comparator {
        Comparator::Eq => "",
        Comparator::Ne => "other than ",
        Comparator::Lt => "less than ",
        Comparator::Le => "at most ",
        Comparator::Gt => "more than ",
        Comparator::Ge => "at least ",
    }
}

/// A channel of the texel at a byte offset, as a shader would read it.
fn channel(view: &View, format: &Format, start: usize, component: Component) -> Option<Interval> {
    let (numeric, texel) = (format.numeric(), start..start + format.texel_bytes());
    let stored = if format.is_packed() {
        let known = view.bytes.get(texel.clone()).filter(|_| view.doubt(texel).is_none())?;
        [component.stored(numeric, component.bits_in(known)); 2]
    } else {
        let offset = start + usize::from(component.bit_offset / 8);
        view.value(Field { offset, scalar: format.data_type().scalar })?.ends()
    };
    let [low, high] = stored.map(|stored| Number::Float(component.scaled(numeric, stored)));
    Some(Interval(low, high))
}

pub fn pixels(
    view: &View,
    origin: [u32; 2],
    size: [u32; 2],
    rgba: [Option<f32>; 4],
    tolerances: &[Tolerance],
) -> Outcome {
    let (Some(format), Some(shape)) = (view.buffer.format(), view.buffer.image) else {
        return (Verdict::Fail, "it is not an image".to_owned());
    };
    let [width, height, _] = shape.extent.map(|side| side as usize);
    let [columns, rows] =
        [0, 1].map(|axis| origin[axis] as usize..origin[axis] as usize + size[axis] as usize);
    if columns.end > width
        || rows.end > height
        || view.bytes.len() < width * height * format.texel_bytes()
    {
        return (Verdict::Fail, format!("the rectangle goes past its {width} by {height} pixels"));
    }
    // Amber uses the first tolerance for all channels unless each has one.
    let tolerance = |channel: usize| {
        tolerances
            .get(if tolerances.len() == 4 { channel } else { 0 })
            .copied()
            .unwrap_or(PIXEL_TOLERANCE)
    };
    let mut probed: Vec<_> = format
        .components()
        .iter()
        .filter_map(|&c| Some((c, f64::from(rgba[c.channel as usize]?))))
        .collect();
    probed.sort_by_key(|(component, _)| component.channel as usize);
    let found = |(x, y), component| {
        channel(view, format, (y * width + x) * format.texel_bytes(), component)
    };
    let verdicts = rows.flat_map(|y| columns.clone().map(move |x| (x, y))).map(|pixel| {
        let channels = probed.iter().map(|&(component, wanted)| {
            let points = turning_points(found(pixel, component), Number::Float(wanted));
            Verdict::of(points.map(|found| {
                is_near(wanted, found.to_f64(), tolerance(component.channel as usize))
            }))
        });
        (channels.max().unwrap_or(Verdict::Pass), pixel)
    });
    let Some((verdict, pixel, count)) = worst(verdicts) else {
        return (Verdict::Pass, String::new());
    };
    let level = |unit: Number| ((unit.to_f64() * 25_500.0).round() / 100.0).to_string();
    let wanted: Vec<_> = probed.iter().map(|&(_, wanted)| level(Number::Float(wanted))).collect();
    let found: Vec<_> =
        probed.iter().map(|&(c, _)| show_found(found(pixel, c), level).to_string()).collect();
    let (wanted, found, all) = (wanted.join(", "), found.join(", "), size[0] * size[1]);
    (
        verdict,
        format!("at pixel {pixel:?}: expected ({wanted}), got ({found}) ({count} of {all} pixels)"),
    )
}
