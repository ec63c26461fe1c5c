//! Checks that the flags, the settings and the manual agree.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use clap::{Command, CommandFactory};

use super::Cli;
use crate::model::settings::Settings;
use crate::model::text;

/// The flags of other programs that the manual names.
const FLAGS_OF_OTHERS: &str = "allowedTools array bail continue continue-on-collection-errors cpus-per-task editable \
    if-exists ignored lib locked log-junit no-fail-fast noinput path profile test token wait workspace wrap";

fn read(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

fn manual() -> String {
    let mut manual = read("README.md");
    for page in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs")).unwrap() {
        let name = page.unwrap().file_name().into_string().unwrap();
        if name.ends_with(".md") {
            manual += &read(&format!("docs/{name}"));
        }
    }
    manual
}

/// The first group of each match of `pattern`.
fn find_all(pattern: &str, text: &str) -> BTreeSet<String> {
    text::compile(pattern).captures_iter(text).map(|found| found[1].to_owned()).collect()
}

fn flags_in(text: &str) -> BTreeSet<String> {
    find_all(r"(?:^|[^\w-])--([a-z][\w-]*)", text)
}

/// The long flags that the help of a command shows.
fn own_flags(command: &Command) -> BTreeSet<String> {
    command.get_arguments().filter(|arg| !arg.is_hide_set()).filter_map(|arg| arg.get_long()).map(Into::into).collect()
}

fn flags_of_clap() -> BTreeSet<String> {
    ["help".into(), "version".into()].into()
}

fn flags_with_those_of_subcommands(command: &Command) -> BTreeSet<String> {
    let mut flags = own_flags(command);
    flags.extend(command.get_subcommands().flat_map(flags_with_those_of_subcommands));
    flags
}

#[test]
fn the_manual_names_every_command_and_flag_and_invents_none() {
    let (manual, definition) = (manual(), Cli::command());
    for command in definition.get_subcommands().map(Command::get_name) {
        let is_named = manual.contains(&format!("daveloop {command}")) || manual.contains(&format!("`{command}"));
        assert!(is_named, "the manual lacks `daveloop {command}`");
    }
    let (named, real) = (flags_in(&manual), flags_with_those_of_subcommands(&definition));
    assert_eq!(&real - &named, BTreeSet::new(), "the manual lacks these flags");
    let others = FLAGS_OF_OTHERS.split(' ').map(String::from).chain(flags_of_clap()).collect();
    assert_eq!(&(&named - &real) - &others, BTreeSet::new(), "the manual names flags that do not exist");
}

#[test]
fn each_example_uses_only_the_flags_of_its_command() {
    let definition = Cli::command();
    for example in find_all(r"(?m)(?:^|`|\$ )daveloop ([^`\n]*)", &manual()) {
        // What is quoted, and whatever follows `--`, belongs to another program.
        let unquoted = text::compile(r#""[^"]*"?|'[^']*'| ?-- .*|[|#;&].*"#).replace_all(&example, "");
        let flags = match unquoted.split(' ').next().and_then(|word| definition.find_subcommand(word)) {
            Some(command) => flags_with_those_of_subcommands(command),
            None => own_flags(&definition),
        };
        assert_eq!(&(&flags_in(&unquoted) - &flags) - &flags_of_clap(), BTreeSet::new(), "daveloop {example}");
    }
}

#[test]
fn the_settings_table_has_every_setting_with_the_default_that_its_flag_shows() {
    let page = read("docs/configuration.md");
    let table = page.split("\n## ").find(|section| section.starts_with("Settings\n")).unwrap();
    let defaults = serde_json::to_value(Settings::default()).unwrap();
    let definition = Cli::command();
    let mut listed = BTreeSet::new();
    for row in table.lines().filter(|line| line.starts_with("| `")) {
        let cells: Vec<_> = row.split('|').collect();
        for key in find_all(r"`(\w+)`", cells[1]) {
            let flag = definition.get_arguments().find(|arg| arg.get_long() == Some(&key.replace('_', "-")));
            let help = flag.unwrap_or_else(|| panic!("{key} has no flag")).get_help().unwrap().to_string();
            for default in find_all(r"\[default: (\d+|[^\s\]]+)(?:\]| per )", &help) {
                assert!(cells[2].to_lowercase().contains(&default), "--help says that {key} is {default}");
            }
            listed.insert(key);
        }
    }
    assert_eq!(listed, defaults.as_object().unwrap().keys().cloned().collect());
}

#[test]
fn every_flag_of_the_debug_loop_is_a_setting_unless_the_manual_says_that_it_is_not() {
    let page = read("docs/configuration.md");
    let exceptions = flags_in(page.split("\n\n").find(|paragraph| paragraph.contains("are not settings")).unwrap());
    let settings = serde_json::to_value(Settings::default()).unwrap();
    let is_setting = |flag: &str| settings.get(flag.replace('-', "_")).is_some();
    let mut others = own_flags(&Cli::command());
    others.retain(|flag| !is_setting(flag) && !flag.strip_prefix("no-").is_some_and(is_setting));
    assert_eq!(others, exceptions);
}
