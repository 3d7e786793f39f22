//! Searches a config's keys, one at a time, for the fewest errors on held-back labels.
//!
//! Every trial is a whole solve on a fork of the store, with the same folds. The store itself is only read.

mod space;
mod trials;

pub(crate) use space::Axis;

use super::{build_labelled, open_current, prepare};
use crate::base::error::{Error, Result};
use crate::config::{Config, ConfigChoice};
use crate::formats::Tally;
use crate::formats::tables::TableOptions;
use crate::formats::write::{check_writable, replace_file};
use crate::ingest::build::{Inputs, check_one_stdin, is_derived_for};
use crate::learn::labels::{LabelFiles, Strictness};
use crate::learn::methods::solve;
use crate::model::coding::Coding;
use crate::runtime::worker::Worker;
use crate::store::{ConfigOptions, Settings, Store};
use space::{used_families, usual_axes};
use std::path::PathBuf;
use trials::{Trial, Tuned};

/// What `tune` is given.
#[derive(Clone, Debug)]
pub(crate) struct Tune {
    pub store: Option<PathBuf>,
    pub output: Option<PathBuf>,
    pub search: Vec<Axis>,
    pub labels: LabelFiles,
    pub config: ConfigOptions,
    pub inputs: Inputs,
}

/// Collective.
pub(crate) fn tune(worker: Worker, job: &Tune) -> Result<Tuned> {
    let output = if worker.team.is_root() { job.output.as_deref() } else { None };
    output.into_iter().try_for_each(check_writable)?;
    let (store, settings, tally) = open(worker, job)?;
    let mut warnings = Vec::from_iter(tally.all_warnings().cloned());
    let (mut axes, flags) = worker.team.from_root(|| Ok((job.search.clone(), job.config.flags())))?;
    if axes.is_empty() {
        axes = usual_axes(&settings.config, &store.metadata)?;
        axes.retain(|axis| !axis.values.is_empty() && flags.iter().all(|(key, _)| *key != axis.key));
    }
    if axes.is_empty() {
        return Err(Error::input(
            "these inputs, this method and these flags leave nothing to tune: name a key with --search",
        ));
    }
    let mut search = ConfigSearch { worker, store, trials: Vec::new(), warnings: Vec::new() };
    search.run(&settings, &axes)?;
    let best = search.best();
    if let Some(path) = output {
        let caveat = best.caveat(search.trials.len());
        replace_file(path, format!("# Tuned: {caveat}\n\n{}", best.config.to_file()?).as_bytes())?;
    }

    let changes =
        Vec::from_iter(best.choice.settings.iter().filter(|setting| !settings.choice.settings.contains(setting)));
    let is_remembered =
        |key: &String| settings.choice.settings.iter().any(|setting| setting.0 == *key && !flags.contains(setting));
    warnings.extend(search.warnings.iter().cloned());
    warnings.extend(changes.iter().filter(|(key, _)| is_remembered(key)).map(|(key, value)| {
        format!("the store remembers a flag for {key}, which wins over a config: add --set {key}={value}")
    }));
    let changes = changes.into_iter().cloned().collect();
    Ok(Tuned { best: best.clone(), trials: search.trials, changes, warnings, tally })
}

/// A temporary store with the graph and the labels, its settings, and what reading them met. Collective.
fn open(worker: Worker, job: &Tune) -> Result<(Store, Settings, Tally)> {
    check_one_stdin(job.inputs.paths().chain(job.labels.paths()))?;
    worker.team.agree("whether there is a --store", if job.store.is_some() { "one" } else { "none" })?;
    if job.store.is_some() == worker.team.any(!job.inputs.is_empty())? {
        return Err(Error::input("give either inputs or --store to tune on"));
    }
    if job.store.is_none() && !worker.team.any(job.labels.paths().next().is_some())? {
        return Err(Error::input("there are no labels: give --labels FILE"));
    }
    let stored = job.store.as_ref().map(|folder| open_current(worker, folder)).transpose()?;
    let settings = Settings::choose(worker, &job.config, stored.as_ref())?;
    // A wrong key or value must not wait for a long build.
    for axis in &job.search {
        for value in axis.values.iter() {
            settings.choice.clone().changed_by(&setting(&axis.key, value), false)?;
        }
    }
    let mut store = stored.as_ref().map_or_else(Store::temporary, Store::fork);
    let tally = match stored {
        Some(_) => {
            settings.save(&mut store)?;
            prepare(worker, &mut store, &settings.config, &job.labels, &job.inputs.table_options)?
        }
        None => build_labelled(worker, &mut store, (&job.inputs, &job.labels), &settings, &Default::default(), true)?,
    };
    worker.team.from_root(|| tally.check_columns())?;
    Ok((store, settings, tally))
}

fn with(choice: &ConfigChoice, key: &str, value: &str) -> ConfigChoice {
    choice.clone().overridden_by(&setting(key, value))
}

fn setting(key: &str, value: &str) -> ConfigChoice {
    ConfigChoice { settings: vec![(key.to_owned(), value.to_owned())], ..ConfigChoice::default() }
}

struct ConfigSearch<'a> {
    worker: Worker<'a>,
    /// Derived for the last trial.
    store: Store,
    trials: Vec<Trial>,
    /// Those of the best trial's solve.
    warnings: Vec<String>,
}

impl ConfigSearch<'_> {
    /// Collective.
    fn run(&mut self, settings: &Settings, axes: &[Axis]) -> Result<()> {
        let starts = axes.iter().filter_map(|axis| Some((&axis.key, axis.start.as_ref()?)));
        self.try_choice(starts.fold(settings.choice.clone(), |choice, (key, value)| with(&choice, key, value)), None)?;
        for _ in 0..settings.config.tune.passes {
            for (key, value) in axes.iter().flat_map(|axis| axis.values.iter().map(move |value| (&axis.key, value))) {
                self.try_choice(with(&self.best().choice, key, value), Some((key.clone(), value.clone())))?;
            }
        }
        Ok(())
    }

    /// There must have been a trial.
    fn best(&self) -> &Trial {
        self.trials.iter().rfind(|trial| trial.is_taken).unwrap_or(&self.trials[0])
    }

    /// Solves under `choice`, unless that has been done or would leave no family. Collective.
    fn try_choice(&mut self, choice: ConfigChoice, change: Option<(String, String)>) -> Result<()> {
        let worker = self.worker;
        let config = choice.resolve()?;
        let is_empty = used_families(&config, &self.store.metadata).next().is_none();
        if change.is_some() && (is_empty || self.trials.iter().any(|trial| is_same(&trial.config, &config))) {
            return Ok(());
        }
        if !is_derived_for(&self.store, &config)? {
            prepare(worker, &mut self.store, &config, &LabelFiles::default(), &TableOptions::default())?;
        }
        let solution = solve(worker, &mut self.store.fork(), &validating(&config)?, Strictness::Refuse)?;
        let validation = solution.validation.ok_or_else(|| {
            Error::input(match solution.decider.coding {
                Coding::Numbers(_) => "tune counts wrong classes; for numbers, compare the summaries' held_back_rmse",
                _ => "no label can be held back: tuning needs --labels with two or more points of some class",
            })
        })?;
        let mut trial =
            Trial { change, choice, config, errors: validation.errors, labels: validation.labels, is_taken: true };
        trial.is_taken = self.trials.is_empty() || trial.error() < self.best().error();
        if trial.is_taken {
            self.warnings = solution.fit.warnings;
        }
        self.trials.push(trial);
        Ok(())
    }
}

/// Naming a family with the settings that it has anyway changes nothing.
fn is_same(a: &Config, b: &Config) -> bool {
    let [a, b] = [a, b].map(|config| {
        let mut config = config.clone();
        config.families.retain(|_, settings| *settings != Default::default());
        config
    });
    a == b
}

/// The same config, holding labels back however few they are.
fn validating(config: &Config) -> Result<Config> {
    let mut config = config.clone();
    config.validation.least_labels = 0;
    if config.validation.folds == 0 {
        config.validation.folds = ConfigChoice::default().resolve()?.validation.folds;
    }
    Ok(config)
}
