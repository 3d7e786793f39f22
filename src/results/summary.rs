//! What a command tells its user at the end: a few lines on standard error, and the same as JSON.

use super::counts::{counted, grouped};
use super::{Solution, held_back};
use crate::formats::write::{Cell, printable};
use crate::formats::{InputTally, Tally};
use crate::ingest::vectors::{Description, Searched};
use crate::store::{Status, StoreMetadata};
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;
use std::fmt::{self, Display};

const MOST_CLASSES_SHOWN: usize = 12;
const LEAST_TRUST_SHOWN: f64 = 0.05;
const MOST_DISPUTES_SHOWN: usize = 3;
const MOST_DISPUTES_LISTED: usize = 10;
const LEAST_POINTS_FOR_HINT: u64 = 500;
const FEW_LABELS_OF_CLASS: u64 = 100;
const MOST_INPUTS_SHOWN: usize = 8;
/// How many waiting labels a store has been given for the length of one command.
pub(crate) const WAITING_NOTE: &str = "waiting_labels";

/// What a job read and found. Its `Display` is the text that the program prints.
#[derive(Clone, Debug)]
pub struct Summary {
    pub(crate) metadata: StoreMetadata,
    pub(crate) tally: Tally,
    pub(crate) solution: Option<Solution>,
    /// What only this command has to say, as more JSON keys and as more lines.
    pub(crate) extra: Map<String, Value>,
    pub(crate) lines: Vec<String>,
    pub(crate) seconds: f64,
}

impl Summary {
    pub(crate) fn new(metadata: &StoreMetadata, tally: Tally, solution: Option<Solution>) -> Self {
        let mut summary =
            Self { metadata: metadata.clone(), tally, solution, extra: Map::new(), lines: Vec::new(), seconds: 0.0 };
        if let Ok(Some(count)) = metadata.note(WAITING_NOTE) {
            summary.add_waiting(count, "solved for here, and not yet in the store");
        }
        summary
    }

    /// Tells of the labels that `serve` has accepted, and that no commit holds yet.
    pub(crate) fn add_waiting(&mut self, count: u64, fate: &str) {
        if count > 0 {
            self.lines.push(format!("waiting    {} from serve, {fate}", counted(count, "label")));
        }
        self.extra.insert("waiting_labels".to_owned(), count.into());
    }

    /// How many points there are, reached or not.
    pub fn points(&self) -> u64 {
        self.metadata.corpus_points()
    }

    /// Whether the solver stopped where it was meant to, and not at its limit of sweeps.
    pub fn converged(&self) -> bool {
        self.solution.as_ref().is_some_and(|solution| solution.fit.converged)
    }

    /// How many records, rows and files were lost: truncated, damaged, unreadable or over a limit.
    pub fn lost(&self) -> u64 {
        self.tally.lost.values().sum()
    }

    /// What the user should know of the inputs and the solve.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.tally
            .all_warnings()
            .chain(self.solution.iter().flat_map(|solution| &solution.fit.warnings))
            .map(String::as_str)
    }

    fn vector_regions(&self) -> Vec<Description<'_>> {
        let searched = Searched::all(&self.metadata).unwrap_or_default();
        searched.iter().map(|(family, searched)| searched.describe(&self.metadata.families[*family])).collect()
    }

    /// The JSON object that `--summary` writes.
    pub fn to_json(&self) -> String {
        format!("{:#}\n", self.json())
    }

    fn json(&self) -> Value {
        let Self { metadata, tally, .. } = self;
        let family = |family: &crate::store::Family| json!({ "name": family.name, "source": family.source, "regions": family.live_regions(), "memberships": family.memberships });
        let mut all = json!({
            "points": metadata.corpus_points(),
            "examples": metadata.examples,
            "regions": metadata.regions(),
            "memberships": metadata.memberships(),
            "families": Vec::from_iter(metadata.families.iter().map(family)),
            "vectors": self.vector_regions(),
            "pages_read": tally.pages,
            "rows_read": tally.rows,
            "skipped": tally.skipped,
            "lost": self.lost(),
            "resumed_files": tally.resumed_files,
            "skipped_examples": tally.examples,
            "inputs": Vec::from_iter(tally.inputs.iter().map(|(name, input)| input_json(name, input))),
            "warnings": Vec::from_iter(self.warnings()),
            "seconds": self.seconds,
        });
        let solved = self.solution.as_ref().map_or_else(
            || json!({ "classes": [], "iterations": 0, "converged": false, "residual": null }),
            solution_json,
        );
        if let (Value::Object(all), Value::Object(solved)) = (&mut all, solved) {
            all.extend(
                solved.into_iter().chain(self.solution.iter().flat_map(held_back::json)).chain(self.extra.clone()),
            );
        }
        all
    }
}

impl serde::Serialize for Summary {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json().serialize(serializer)
    }
}

/// How many labels `--min-confidence` left out.
#[derive(Clone, Copy)]
pub(crate) struct Abstentions {
    pub least_confidence: f64,
    pub abstained: u64,
    /// Inferred labels that were sure enough.
    pub kept: u64,
}

impl Abstentions {
    pub(super) fn new(least_confidence: f64) -> Self {
        Self { least_confidence, abstained: 0, kept: 0 }
    }

    /// Counts a row of results by its status.
    pub(super) fn count(&mut self, row: &[Cell]) {
        match row {
            [_, _, _, Cell::Text("abstained"), ..] => self.abstained += 1,
            [_, _, _, Cell::Text("inferred" | "tie"), ..] => self.kept += 1,
            _ => {}
        }
    }
}

impl Summary {
    pub(crate) fn add_abstentions(&mut self, abstentions: Option<Abstentions>) {
        let Some(Abstentions { least_confidence, abstained, kept }) = abstentions else { return };
        let all = grouped(abstained + kept);
        self.lines.push(format!("abstained  {} of {all} inferred, below {least_confidence}", grouped(abstained)));
        self.extra.insert("abstained".to_owned(), abstained.into());
        if abstained > 0 && kept == 0 {
            self.tally.warnings.push(format!(
                "every inferred point abstained, since none has a confidence of {least_confidence}; \
                 lower --min-confidence, or give more labels"
            ));
        }
    }
}

fn input_json(name: &str, input: &InputTally) -> Value {
    json!({
        "name": name,
        "pages_read": input.pages,
        "rows_read": input.rows,
        "columns": input.columns,
        "first_id": input.first_id.as_ref().map(|first| &first.id),
        "skipped": input.skipped,
    })
}

fn solution_json(solution: &Solution) -> Value {
    let Solution { census, fit, validation, .. } = solution;
    let coding = &solution.decider.coding;
    let classes = Vec::from_iter(solution.class_sizes().map(|(class, _)| class));
    let sizes: Map<String, Value> = solution.class_sizes().map(|(class, size)| (class.clone(), size.into())).collect();
    json!({
        "method": solution.method,
        "classes": classes,
        "class_sizes": sizes,
        "coded_labels": coding.describe(),
        "given": census.with_status(Status::Given),
        "ties": census.with_status(Status::Tie),
        "unreached": census.with_status(Status::Unreached),
        "near_duplicates": solution.duplicates,
        "iterations": fit.iterations,
        "converged": fit.converged,
        "residual": fit.residual,
        "estimated_error": fit.estimated_error,
        "objective": fit.objective,
        "rule": solution.decider.choice,
        "held_back": validation.as_ref().map_or(0, |validation| validation.labels),
        "held_back_error": validation.as_ref().map(|validation| validation.errors as f64 / validation.labels as f64),
        "calibrated_on": solution.decider.calibrated_on(),
        "labels_alone_error": fit.labels_alone_error,
        "disputed": solution.disputes[..solution.disputes.len().min(MOST_DISPUTES_LISTED)],
        "details": fit.details,
        "experts": fit.trust,
        "encoder": fit.encoding,
        "seconds_per_sweep": fit.pace.seconds_per_sweep,
        "bytes_sent_per_sweep": fit.pace.bytes_sent_per_sweep,
        "memberships_per_node": fit.pace.memberships_per_node,
        "tiled": fit.pace.tiled,
    })
}

/// Such as "2 pages and 7 rows", or nothing.
fn amounts_read(pages: u64, rows: u64) -> String {
    let amounts = [(pages, "page"), (rows, "row")].into_iter().filter(|&(count, _)| count > 0);
    Vec::from_iter(amounts.map(|(count, noun)| counted(count, noun))).join(" and ")
}

fn reasons(skipped: &BTreeMap<String, u64>, examples: &BTreeMap<String, String>) -> String {
    let describe = |(reason, &count): (&String, &u64)| match examples.get(reason) {
        Some(example) => format!("{reason}: {} (such as {example})", grouped(count)),
        None => format!("{reason}: {}", grouped(count)),
    };
    Vec::from_iter(skipped.iter().map(describe)).join(", ")
}

/// What one input was understood to hold.
fn describe_input(input: &InputTally) -> String {
    let columns = input.columns.iter().map(|column| format!("{}={}", column.role, column.name));
    let mut facts = vec![amounts_read(input.pages, input.rows), Vec::from_iter(columns).join(", ")];
    if let Some(first) = &input.first_id {
        let end = first.id.floor_char_boundary(100);
        facts.push(format!("first id `{}`{}", &first.id[..end], if end < first.id.len() { "..." } else { "" }));
    }
    if !input.skipped.is_empty() {
        facts.push(format!("skipped {}", reasons(&input.skipped, &BTreeMap::new())));
    }
    facts.retain(|fact| !fact.is_empty());
    if facts.is_empty() { "nothing".to_owned() } else { facts.join("; ") }
}

fn describe_reading(tally: &Tally, out: &mut fmt::Formatter<'_>) -> fmt::Result {
    for (name, input) in tally.inputs.iter().take(MOST_INPUTS_SHOWN) {
        writeln!(out, "input      {}: {}", printable(name), printable(&describe_input(input)))?;
    }
    if tally.inputs.len() > MOST_INPUTS_SHOWN {
        writeln!(out, "           and more, which --summary lists")?;
    }
    if tally.pages + tally.rows > 0 {
        writeln!(out, "read       {}", amounts_read(tally.pages, tally.rows))?;
    }
    if tally.resumed_files > 0 {
        writeln!(out, "resumed    {} that an earlier build had read", counted(tally.resumed_files, "file"))?;
    }
    if !tally.skipped.is_empty() {
        writeln!(out, "skipped    {}", printable(&reasons(&tally.skipped, &tally.examples)))?;
    }
    Ok(())
}

impl Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { metadata, tally, .. } = self;
        describe_reading(tally, out)?;
        let sizes = [
            (metadata.corpus_points(), "point"),
            (metadata.regions(), "region"),
            (metadata.memberships(), "membership"),
        ];
        writeln!(out, "graph      {}", sizes.map(|(count, noun)| counted(count, noun)).join(", "))?;
        if metadata.examples > 0 {
            writeln!(out, "examples   {} from outside, which teach and have no results", grouped(metadata.examples))?;
        }
        for regions in self.vector_regions() {
            writeln!(out, "neighbours {}", printable(&regions.to_string()))?;
        }
        for line in self.lines.iter() {
            writeln!(out, "{line}")?;
        }
        for solution in self.solution.iter() {
            describe(solution, out)?;
            if would_gain_from_encoder(metadata, solution) {
                writeln!(out, "hint       with so few labels, --encoder english or multilingual is likely to help")?;
            }
        }
        if self.seconds > 0.0 {
            writeln!(out, "time       {:.2} s", self.seconds)?;
        }
        for warning in self.warnings() {
            writeln!(out, "warning: {}", printable(warning))?;
        }
        Ok(())
    }
}

/// An encoder helps most where texts have few labels for each class, and words alone get many wrong.
fn would_gain_from_encoder(metadata: &StoreMetadata, solution: &Solution) -> bool {
    let labels = solution.census.with_status(Status::Given) + metadata.examples;
    let is_often_wrong = solution.validation.as_ref().is_none_or(|tested| 10 * tested.errors >= tested.labels);
    metadata.text_characters > 0
        && metadata.points >= LEAST_POINTS_FOR_HINT
        && !solution.fit.trust.is_empty()
        && solution.fit.encoding.is_none()
        && labels <= FEW_LABELS_OF_CLASS * solution.classes.len() as u64
        && is_often_wrong
}

fn describe(solution: &Solution, out: &mut fmt::Formatter<'_>) -> fmt::Result {
    let Solution { census, fit, disputes, .. } = solution;
    let mut sizes: Vec<(&String, u64)> = solution.class_sizes().collect();
    sizes.sort_by_key(|&(_, size)| std::cmp::Reverse(size));
    let shown =
        sizes.iter().take(MOST_CLASSES_SHOWN).map(|(class, size)| format!("{} {}", printable(class), grouped(*size)));
    let more =
        (sizes.len() > MOST_CLASSES_SHOWN).then(|| format!("and {} more classes", sizes.len() - MOST_CLASSES_SHOWN));
    let coded = solution.decider.coding.describe().map(|described| printable(&described));
    let listed = (!sizes.is_empty()).then(|| shown.chain(more).collect::<Vec<_>>().join(", "));
    writeln!(out, "labels     {}", Vec::from_iter(coded.into_iter().chain(listed)).join(": "))?;
    let statuses =
        Status::ALL.into_iter().filter(|&status| census.with_status(status) > 0 || status == Status::Unreached);
    let statuses: Vec<_> =
        statuses.map(|status| format!("{} {}", grouped(census.with_status(status)), status.name())).collect();
    writeln!(out, "status     {}", statuses.join(", "))?;
    if solution.duplicates > 0 {
        writeln!(out, "copies     {} have a near duplicate", counted(solution.duplicates, "point"))?;
    }
    let trusted = fit.trust.iter().filter(|trust| trust.share.abs() >= LEAST_TRUST_SHOWN).map(|trust| {
        let against = if trust.share < 0.0 { " against" } else { "" };
        format!("{} {:.0}%{against}", trust.expert.evidence(), 100.0 * trust.share.abs())
    });
    let method = serde_json::to_value(solution.method).unwrap_or_default();
    let trusted = (!fit.trust.is_empty()).then(|| format!(", trusting {}", Vec::from_iter(trusted).join(", ")));
    writeln!(out, "method     {}{}", method.as_str().unwrap_or_default(), trusted.unwrap_or_default())?;
    if let Some(encoding) = &fit.encoding {
        write!(out, "encoder    {} read {}", printable(&encoding.encoder.name), counted(encoding.points, "point"))?;
        if let Some((own, student)) = encoding.held_back_error.zip(encoding.student_held_back_error) {
            write!(out, ", {:.1}% wrong; its student, for all others: {:.1}%", 100.0 * own, 100.0 * student)?;
        }
        writeln!(out)?;
    }
    let sweeps = counted(fit.iterations, "sweep");
    match (fit.converged, fit.is_scheduled) {
        (false, _) => write!(out, "solver     stopped at {sweeps}, not converged")?,
        (true, true) => write!(out, "solver     {sweeps}, as planned")?,
        (true, false) => write!(out, "solver     converged in {sweeps}")?,
    }
    for error in fit.estimated_error.iter() {
        write!(out, ", estimated error {error:.0e}")?;
    }
    for objective in fit.objective.iter() {
        write!(out, ", objective {objective:.4e}")?;
    }
    for (name, value) in fit.details.iter() {
        write!(out, ", {name} {value}")?;
    }
    writeln!(out)?;
    if fit.pace.bytes_sent_per_sweep > 0 {
        writeln!(out, "network    {} a sweep", indicatif::HumanBytes(fit.pace.bytes_sent_per_sweep))?;
    }
    held_back::describe(solution, out)?;
    for dispute in disputes.iter().take(MOST_DISPUTES_SHOWN) {
        let [id, given, suggested] = [&dispute.id, &dispute.given, &dispute.suggested].map(|text| printable(text));
        writeln!(out, "disputed   {id} is given as {given}, and looks like {suggested}")?;
    }
    Ok(())
}
