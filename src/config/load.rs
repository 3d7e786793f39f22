//! Lays a config's keys over the defaults, and names a fault with its line.

use super::Config;
use super::method::{Method, PROPAGATION};
use crate::base::error::{Error, Result};
use serde::{Deserialize, Serialize};
use std::path::Path;
use toml::de::{DeTable, DeValue};
use toml::{Table, Value};

macro_rules! built_in {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../../configs/", $name, ".toml")))),*] };
}

/// The default comes first.
const BUILT_IN: &[(&str, &str)] = built_in![
    "default", //
    "propagation",
    "plain",
    "logistic",
    "continuous",
    "naive-bayes",
    "web-pages",
    "gaussian-mixture",
    "view-regions",
    "harmonic",
    "label-tree",
    "co-training",
    "co-em",
    "bayesian-co-training",
    "fisher-kernel",
    "entities",
    "region-selection",
];
const SECOND_RELEASE: &str = include_str!("second_release.toml");
const FIRST_RELEASE: &str = include_str!("first_release.toml");
const LARGEST_FILE: u64 = 16 << 20;

pub(crate) fn built_in_names() -> Vec<&'static str> {
    BUILT_IN.iter().map(|(name, _)| *name).collect()
}

/// What a user asked for, which is what a store remembers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ConfigChoice {
    /// The config's name or path, and its text.
    pub file: Option<(String, String)>,
    /// Single keys from flags, as `section.key` and a TOML value. They win over the file.
    pub settings: Vec<(String, String)>,
    /// The text of the defaults that lie under those two, if they are not today's.
    #[serde(default)]
    pub defaults: Option<String>,
}

impl ConfigChoice {
    /// Reads a file, or else takes the built-in config of that name.
    pub fn read_file(name: &Path) -> Result<(String, String)> {
        let shown = name.display().to_string();
        if !name.is_file()
            && let Some((_, text)) = BUILT_IN.iter().find(|(known, _)| *known == shown)
        {
            return Ok((shown, (*text).to_owned()));
        }
        let mut bytes = Vec::new();
        let read = |file| std::io::Read::read_to_end(&mut std::io::Read::take(file, LARGEST_FILE), &mut bytes);
        if let Err(cause) = std::fs::File::open(name).and_then(read) {
            let known = built_in_names();
            let hint = nearest(&shown, &known).unwrap_or_else(|| format!("the built-in ones are {}", known.join(", ")));
            return Err(Error::input(format_args!("the config {shown} cannot be read: {cause}; {hint}")));
        }
        if bytes.len() as u64 == LARGEST_FILE {
            return Err(Error::input(format_args!("{shown}: a config must be under 16M")));
        }
        // TOML is UTF-8, unless a byte-order mark declares UTF-16.
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        if is_malformed {
            return Err(Error::input(format_args!("{shown}: a config must be saved as UTF-8")));
        }
        Ok((shown, text.replace("\r\n", "\n").replace('\r', "\n")))
    }

    /// This choice, with whatever `newer` says in place of what it said.
    pub fn overridden_by(mut self, newer: &Self) -> Self {
        self.file = newer.file.clone().or(self.file);
        // Asking for the default gives today's, whatever a store was solved with.
        if newer.file.as_ref().is_some_and(|(_, text)| text == BUILT_IN[0].1) {
            self.file = None;
            self.defaults = None;
            self.settings.retain(|(key, _)| key != "method");
        }
        self.settings.retain(|(key, _)| newer.settings.iter().all(|(newer, _)| newer != key));
        self.settings.extend(newer.settings.iter().cloned());
        self
    }

    /// The same for what a call asks, whose keys the method must read. With `has_lambda`, the flag `--lambda` selects
    /// propagation unless a method is named.
    pub fn changed_by(self, call: &Self, has_lambda: bool) -> Result<Self> {
        let before = self.merge()?.config.method;
        let mut choice = self.overridden_by(call);
        if has_lambda {
            choice = choice.with_propagation_by_default()?;
        }
        choice.resolve()?;
        let Merged { config, table, file_keys, setting_keys } = choice.merge()?;
        let method = config.method;
        let mut settings = Vec::new();
        for (setting, paths) in std::mem::take(&mut choice.settings).into_iter().zip(setting_keys) {
            match paths.iter().find(|path| !method.reads(path)) {
                Some(path) if call.settings.contains(&setting) => return Err(unread(method, path)),
                // A store forgets the flags of the method that it leaves.
                Some(_) if method != before || call.file.is_some() => {}
                _ => settings.push(setting),
            }
        }
        choice.settings = settings;
        if call.file.is_some() || method != before {
            // A copy of the default config names its method, and has every key.
            let is_copy = file_keys.iter().any(|path| path[0] == "method");
            let defaults = ConfigChoice::default().defaults_table()?;
            let is_set = |path: &[String]| !is_copy || value_in(&table, path) != value_in(&defaults, path);
            if let Some(path) = file_keys.iter().find(|path| !method.reads(path) && is_set(path)) {
                return Err(unread(method, path).within(choice.name()));
            }
        }
        Ok(choice)
    }

    /// A method that the file or a flag names still wins.
    fn with_propagation_by_default(self) -> Result<Self> {
        let mut defaults = self.defaults_table()?;
        defaults.insert("method".to_owned(), Value::try_from(PROPAGATION).map_err(Error::failure)?);
        Ok(Self { defaults: Some(defaults.to_string()), ..self })
    }

    pub fn name(&self) -> &str {
        self.file.as_ref().map_or("default", |(name, _)| name)
    }

    /// This choice as a store keeps it: with every default, so that a later release's cannot change the store.
    pub fn in_full(&self) -> Result<Self> {
        Ok(Self { defaults: Some(self.defaults_table()?.to_string()), ..self.clone() })
    }

    /// A choice that a store has kept. One from the first release holds no defaults, and gets that release's.
    pub fn into_stored(self) -> Result<Self> {
        let choice = Self { defaults: self.defaults.or_else(|| Some(FIRST_RELEASE.to_owned())), ..self };
        // A store of format 2 may name no method, and have been solved by propagation because it has a key of that.
        let Merged { config, file_keys, setting_keys, .. } = choice.merge()?;
        let mut keys = file_keys.iter().chain(setting_keys.iter().flatten());
        let names_method = keys.clone().any(|path| path[0] == "method");
        if !names_method && keys.any(|path| !config.method.reads(path) && PROPAGATION.reads(path)) {
            return choice.with_propagation_by_default();
        }
        Ok(choice)
    }

    /// Keys that came after these defaults have the values that change nothing, or else today's.
    fn defaults_table(&self) -> Result<Table> {
        let mut table: Table = BUILT_IN[0].1.parse().map_err(Error::failure)?;
        if let Some(text) = &self.defaults {
            for text in [SECOND_RELEASE, text] {
                overlay(&mut table, text)
                    .map_err(|(_, why)| Error::failure(format_args!("the store's config: {why}")))?;
            }
        }
        Ok(table)
    }

    pub fn resolve(&self) -> Result<Config> {
        let config = self.merge()?.config;
        if config.pool.multi_label && !config.method.abilities().takes_several_classes {
            return Err(Error::input("--multi-label needs the pooled method, without --lambda or another --config"));
        }
        if config.pool.multi_label && !config.encoder.classes.is_empty() {
            return Err(Error::input("--classes gives each point one class, and so excludes --multi-label"));
        }
        Ok(config)
    }

    fn merge(&self) -> Result<Merged> {
        let mut table = self.defaults_table()?;
        let mut file_keys = Vec::new();
        if let Some((name, text)) = &self.file {
            let line =
                |offset: usize| text.as_bytes()[..offset].iter().filter(|&&byte| byte == b'\n').count() as u64 + 1;
            file_keys =
                overlay(&mut table, text).map_err(|(offset, why)| Error::at(Path::new(name), line(offset), why))?;
        }
        let mut setting_keys = Vec::new();
        for (key, value) in &self.settings {
            // A bare word is taken as text, which spares the shell's quotes.
            let is_toml = format!("key = {value}").parse::<Table>().is_ok();
            let value = if is_toml { value.clone() } else { Value::from(value.as_str()).to_string() };
            setting_keys.push(overlay(&mut table, &format!("{key} = {value}")).map_err(|(_, why)| Error::input(why))?);
        }
        Ok(Merged { config: typed(&table).map_err(Error::input)?, table, file_keys, setting_keys })
    }
}

/// A choice laid over its defaults. A key is the path of its names.
struct Merged {
    config: Config,
    table: Table,
    file_keys: Vec<Vec<String>>,
    /// For each of the choice's settings.
    setting_keys: Vec<Vec<Vec<String>>>,
}

/// Names the first built-in config that reads the key.
fn unread(method: Method, path: &[String]) -> Error {
    let reads = |(name, text): &&(&str, &str)| {
        let choice = ConfigChoice { file: Some((name.to_string(), text.to_string())), ..ConfigChoice::default() };
        choice.resolve().is_ok_and(|config| config.method.reads(path))
    };
    let reader = BUILT_IN.iter().find(reads).unwrap_or(&BUILT_IN[0]).0;
    let method = Value::try_from(method).map(|name| name.to_string()).unwrap_or_default();
    Error::input(format_args!("the method {method} does not read `{}`; --config {reader} does", path.join(".")))
}

fn value_in<'t>(table: &'t Table, path: &[String]) -> Option<&'t Value> {
    path[1..].iter().try_fold(table.get(&path[0])?, Value::get)
}

/// Returns the keys that `text` sets. Fails with an offset in it.
fn overlay(merged: &mut Table, text: &str) -> Result<Vec<Vec<String>>, (usize, String)> {
    let syntax = |error: toml::de::Error| (error.span().map_or(0, |span| span.start), error.message().to_owned());
    let values = Value::Table(text.parse().map_err(syntax)?);
    let mut leaves = Vec::new();
    collect_leaves(DeTable::parse(text).map_err(syntax)?.get_ref(), &[], &mut leaves);
    leaves.sort();
    let value_at = |path: &[String]| path.iter().fold(&values, |value, key| &value[key]);
    let mut whole = merged.clone();
    for (_, path) in &leaves {
        set(&mut whole, path, value_at(path));
    }
    if typed(&whole).is_ok() {
        *merged = whole;
    } else {
        // Checking after each key is slow, and finds the one at fault.
        for (offset, path) in &leaves {
            set(merged, path, value_at(path));
            typed(merged).map_err(|why| (*offset, explain(path, &why)))?;
        }
    }
    Ok(leaves.into_iter().map(|(_, path)| path).collect())
}

fn collect_leaves(table: &DeTable, above: &[String], leaves: &mut Vec<(usize, Vec<String>)>) {
    for (key, value) in table {
        let path = [above, &[key.get_ref().to_string()]].concat();
        match value.get_ref() {
            DeValue::Table(inner) if !inner.is_empty() => collect_leaves(inner, &path, leaves),
            _ => leaves.push((key.span().start, path)),
        }
    }
}

fn set(table: &mut Table, path: &[String], value: &Value) {
    let slot = table.entry(&path[0]).or_insert_with(|| Table::new().into());
    match (slot, &path[1..]) {
        (Value::Table(_), []) if value.is_table() => {}
        (slot, []) => *slot = value.clone(),
        (Value::Table(inner), rest) => set(inner, rest, value),
        (slot, _) => *slot = Table::new().into(),
    }
}

fn typed(merged: &Table) -> Result<Config, String> {
    let config: Config = merged.clone().try_into().map_err(|error: toml::de::Error| error.message().to_owned())?;
    config.check_values().map(|()| config)
}

/// Turns serde's list of what it expected into a suggestion.
fn explain(path: &[String], why: &str) -> String {
    let key = path.join(".");
    let quoted: Vec<&str> = why.split('`').skip(1).step_by(2).collect();
    let (true, [wrong, known @ ..]) = (why.starts_with("unknown "), &quoted[..]) else {
        return format!("`{key}`: {why}");
    };
    let in_other_section = || {
        if !why.starts_with("unknown field") {
            return None;
        }
        let defaults: Table = BUILT_IN[0].1.parse().ok()?;
        let sections = defaults.iter().filter(|(_, section)| section.get(wrong).is_some());
        let names: Vec<String> = sections.map(|(name, _)| format!("[{name}]")).collect();
        (!names.is_empty()).then(|| format!("it belongs under {}", names.join(" or ")))
    };
    let hint = in_other_section().or_else(|| nearest(wrong, known));
    let hint = hint.unwrap_or_else(|| format!("the choices are {}", known.join(", ")));
    match why.starts_with("unknown field") {
        true => format!("there is no key `{key}`; {hint}"),
        false => format!("`{key}` cannot be \"{wrong}\"; {hint}"),
    }
}

fn nearest(wrong: &str, known: &[&str]) -> Option<String> {
    let likeness = |name: &&str| strsim::jaro_winkler(&wrong.to_lowercase(), name);
    let best = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))?;
    (likeness(best) > 0.75).then(|| format!("did you mean `{best}`?"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve(text: &str) -> Result<Config> {
        ConfigChoice { file: Some(("my.toml".into(), text.into())), ..ConfigChoice::default() }.resolve()
    }

    #[test]
    fn every_built_in_config_resolves() {
        for (name, text) in BUILT_IN {
            assert_eq!(resolve(text).err(), None, "{name}");
        }
        assert_eq!(resolve("").unwrap().pages, Default::default());
    }

    #[test]
    fn a_fault_is_named_with_its_line_and_a_suggestion() {
        let said = |text| resolve(text).unwrap_err().to_string();
        assert_eq!(
            said("[regions]\ndampng = 1"),
            "my.toml:2: there is no key `regions.dampng`; did you mean `damping`?"
        );
        assert_eq!(said("damping = 1"), "my.toml:1: there is no key `damping`; it belongs under [pool] or [regions]");
        assert_eq!(said("\n[regions]\ndamping = 2"), "my.toml:3: `regions.damping`: must be from 0 to 1");
        assert!(said("[regions]\nedges = 'pair'").ends_with("did you mean `pairs`?"));
        assert!(said("\n[regions").starts_with("my.toml:2: "));
    }
}
