//! Two spans in a row, as two cases of a switch.

use serde::{Deserialize, Serialize};
use spvfuzz_ir::{Id, IdMap};

use super::{Region, Span};
use crate::edit::Edit;
use crate::name::Name;
use crate::picker::Picker;
use crate::view::View;

/// The first case is the code before `middle`, and the second the rest.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CasesName {
    from: Name,
    middle: Name,
    until: Name,
    default: DefaultCase,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum DefaultCase {
    First,
    Second,
    Neither,
}

pub(crate) struct Cases {
    pub spans: [Span; 2],
    default: DefaultCase,
}

impl CasesName {
    pub fn pick(pick: &mut Picker<'_>) -> Option<Self> {
        let view = pick.view;
        let (first, second) = (0..4).find_map(|_| {
            let first = pick.span(|span| fits(view, span))?;
            let second = pick.span_from(first.until).filter(|span| fits(view, span))?;
            Some((first, second))
        })?;
        Some(Self {
            from: view.name(first.from)?,
            middle: view.name(first.until)?,
            until: view.name(second.until)?,
            default: pick.one_of(&[
                DefaultCase::First,
                DefaultCase::Second,
                DefaultCase::Neither,
            ])?,
        })
    }

    pub fn find(&self, view: &View) -> Option<Cases> {
        let span = |from, until| {
            Span::between(view, view.find_place(from)?, view.find_place(until)?)
                .filter(|span| fits(view, span))
        };
        Some(Cases {
            spans: [span(&self.from, &self.middle)?, span(&self.middle, &self.until)?],
            default: self.default,
        })
    }
}

fn fits(view: &View, span: &Span) -> bool {
    span.extent.fits_in_switch(view) && span.extent.has_plain_outputs(view)
}

impl Cases {
    /// Makes the switch, which falls through from the first case to the second.
    ///
    /// `enter` is given the first region. It returns the block that is to switch, a selector that is
    /// 0 for the first case and 1 for the second, and any copies that it made of the region.
    pub fn add_switch(
        &self,
        edit: &mut Edit<'_>,
        enter: impl FnOnce(&mut Edit<'_>, &Region) -> (Id, Id, IdMap),
    ) {
        let regions = self.spans.each_ref().map(|span| edit.carve(span));
        let (header, selector, copies) = enter(edit, &regions[0]);
        let (first, second, merge) = (regions[0].first, regions[0].after, regions[1].after);
        let (default, cases) = match self.default {
            DefaultCase::First => (first, vec![(1, second)]),
            DefaultCase::Second => (second, vec![(0, first)]),
            DefaultCase::Neither => (merge, vec![(0, first), (1, second)]),
        };
        edit.make_switch(header, selector, default, &cases, merge);
        let blocks = [&regions[0].blocks[..], &regions[1].blocks].concat();
        edit.repair(regions[0].before, &blocks, &copies);
    }
}
