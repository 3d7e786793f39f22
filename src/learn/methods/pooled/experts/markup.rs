//! What a page's markup and the shape of its URL say of its kind: forms, lists, tables, link density, depth and dates.

use super::prelude::*;
use crate::base::document::{KeptText, MarkupCounts, Measure, TAGS};
use crate::learn::methods::Evidence;
use crate::learn::methods::pooled::fitted::{Needs, Reason};
use crate::learn::methods::pooled::views::*;
use crate::store::codec::hash;
use serde::{Deserialize, Serialize};

const PENALTY: f64 = 1.0;
const COUNTS: usize = 0;
const HINTS: usize = 1;
const URL: usize = 2;
/// A rate is a count for each so many characters of text. A page counts as having at least the second number.
const RATE_CHARACTERS: f32 = 20_000.0;
const LEAST_CHARACTERS: f32 = 200.0;
/// Deeper parts of a path all count as this one.
const DEEPEST: usize = 6;

pub(super) struct Markup;

impl Expert for Markup {
    fn kind(&self) -> ExpertKind {
        ExpertKind::Markup
    }

    fn applies_to(&self, inputs: Inputs) -> bool {
        inputs.has_texts
    }

    fn standing(&self) -> Standing {
        Standing { anchor_weight: 0.2, ..Standing::OPTIONAL }
    }

    fn fit(&self, _: &mut FitContext) -> Result<Fit> {
        Ok(fit_view(PENALTY, |_| Ok(MarkupView)))
    }

    fn load(&self, section: Section) -> Result<SharedExpert> {
        load::<ViewRidge<MarkupView>>(section)
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct MarkupView;

type Emit<'e> = &'e mut dyn FnMut(Term, &dyn Fn() -> Reason);

impl View for MarkupView {
    const NEEDS: Needs = Needs::TEXT;

    fn groups(&self) -> Vec<Group> {
        [1.0, 0.7, 0.7].map(|length| Group { slots: 1 << 17, weighting: Weighting::TfIdf, length }).into()
    }

    fn terms(&self, point: &Evidence, mut emit: impl FnMut(Term, &dyn Fn() -> Reason)) {
        let Some(kept) = point.text else { return };
        if let Some(markup) = &kept.markup {
            emit_counts(kept, markup, &mut emit);
            for hint in markup.hints.split_terminator(' ') {
                emit(Term::once(HINTS, hash(hint.as_bytes())), &|| Reason::Feature(format!("marked as {hint}")));
            }
        }
        if let Some((_, address)) = kept.url.split_once("://") {
            emit_url(address, &mut emit);
        }
    }
}

/// Each count and each rate, as two neighbouring bins of its logarithm that share a weight of 1.
fn emit_counts(kept: &KeptText, markup: &MarkupCounts, emit: Emit) {
    let mut emit_bins = |measure: u64, value: f32, reason: &dyn Fn() -> Reason| {
        let level = (1.0 + value).log2();
        for (bin, count) in [(level as u64, 1.0 - level.fract()), (level as u64 + 1, level.fract())] {
            emit(Term { group: COUNTS, key: mix(measure, bin), count }, reason);
        }
    };
    emit_bins(0, kept.length as f32, &|| Reason::Feature(format!("{} characters of text", kept.length)));
    let per_text = RATE_CHARACTERS / (kept.length as f32 + LEAST_CHARACTERS);
    let mut emit_count = |measure: u64, count: u32, reason: &dyn Fn() -> Reason| {
        if count > 0 {
            emit_bins(2 * measure + 1, count as f32, reason);
            emit_bins(2 * measure + 2, count as f32 * per_text, reason);
        }
    };
    for ((position, tag), &count) in (0..).zip(TAGS).zip(&markup.tags) {
        emit_count(2 * position, count, &|| Reason::Feature(format!("<{tag}> elements: {count}")));
    }
    for &measure in Measure::ALL {
        let count = markup.get(measure);
        emit_count(2 * measure as u64 + 1, count, &|| Reason::Feature(format!("{}: {count}", measure.name())));
    }
}

/// `address` is a URL without its scheme. Its words are a family of their own, so only their shapes count here.
fn emit_url(address: &str, emit: Emit) {
    let mut emit_trait = |name: &str, detail: &str| {
        let key = mix(hash(name.as_bytes()), hash(detail.as_bytes()));
        emit(Term::once(URL, key), &|| Reason::Feature(format!("URL {name} {detail}")));
    };
    let (address, query) = address.split_once('?').unwrap_or((address, ""));
    let (_, path) = address.split_once('/').unwrap_or_default();
    let parts = Vec::from_iter(path.split('/').filter(|part| !part.is_empty()));
    emit_trait("with a depth of", itoa::Buffer::new().format(parts.len().min(DEEPEST)));
    for name in query.split_terminator('&').filter_map(|parameter| parameter.split('=').next()) {
        emit_trait("with the parameter", name);
    }
    let Some((last, folders)) = parts.split_last() else { return };
    let (stem, extension) = last.rsplit_once('.').filter(|(_, it)| it.len() <= 5).unwrap_or((last, ""));
    if !extension.is_empty() {
        emit_trait("with the extension", extension);
    } else if path.ends_with('/') {
        emit_trait("that ends in", "a slash");
    }
    emit_trait("that ends in", shape_of(stem));
    for (depth, folder) in folders.iter().enumerate() {
        emit_trait(if depth == 0 { "that starts with" } else { "that passes through" }, shape_of(folder));
    }
}

fn shape_of(part: &str) -> &'static str {
    let digits = part.bytes().filter(u8::is_ascii_digit).count();
    let words = part.split(['-', '_', '+', '.', '%']).filter(|word| !word.is_empty()).count();
    match part.len() {
        4 if digits == 4 && (part.starts_with("19") || part.starts_with("20")) => "a year",
        ..=2 if digits == part.len() => "a small number",
        length if digits == length => "a number",
        _ if part.starts_with(['~', '@']) => "a user's name",
        _ if words > 3 => "a sentence",
        _ if digits > 0 => "letters and digits",
        _ if words > 1 => "a few words",
        ..=2 => "one or two letters",
        _ => "one word",
    }
}
