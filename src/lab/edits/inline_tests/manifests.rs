//! The settings in a project's manifest that decide which tests run.

use super::marker::{Marker, ModulePath};
use super::sections::{self, ConfigSection};

/// Prefixes of pytest's section headers. The first has no closing bracket, so it also matches sub-tables and plugins.
const PYTEST_HEADERS: [&str; 3] = ["[tool.pytest", "[tool:pytest]", "[pytest]"];

/// The keys of Cargo's `[package]` and `[lib]` that can turn tests off.
const CARGO_SWITCHES: [&str; 4] = ["autotests", "test", "doctest", "harness"];

pub fn pytest_settings_in_toml(text: &str) -> Vec<Marker> {
    pytest_settings(sections::of_toml(text))
}

pub fn pytest_settings_in_ini(text: &str) -> Vec<Marker> {
    pytest_settings(sections::of_ini(text))
}

fn pytest_settings(sections: Vec<ConfigSection>) -> Vec<Marker> {
    sections
        .into_iter()
        .filter(|section| PYTEST_HEADERS.iter().any(|start| section.header.starts_with(start)))
        .map(|section| Marker::top_level_test(section.span))
        .collect()
}

/// `[[test]]` targets, and the keys that can turn tests off.
pub fn cargo_settings(text: &str) -> Vec<Marker> {
    let mut markers = Vec::new();
    for section in sections::of_toml(text) {
        match section.header.as_str() {
            "[[test]]" => markers.push(Marker::top_level_test(section.span)),
            "[package]" | "[lib]" => {
                let module = ModulePath::top().child(&section.header);
                for setting in section.settings {
                    if CARGO_SWITCHES.contains(&setting.key.as_str()) {
                        markers.push(Marker::Test { module: module.clone(), span: setting.span });
                    }
                }
                markers.push(Marker::ModuleEnd { module, at: section.span.end });
            }
            _ => {}
        }
    }
    markers
}
