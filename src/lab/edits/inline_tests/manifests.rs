//! The settings in a project's manifest that decide which tests run.

use super::landmark::{Landmark, Module};
use super::sections::{self, Section};

/// How the headers of pytest's sections begin. The first is left open for its sub-tables and plugins.
const PYTEST_HEADERS: [&str; 3] = ["[tool.pytest", "[tool:pytest]", "[pytest]"];

/// The keys of Cargo's `[package]` and `[lib]` that can turn tests off.
const CARGO_SWITCHES: [&str; 4] = ["autotests", "test", "doctest", "harness"];

pub fn pytest_settings_in_toml(text: &str) -> Vec<Landmark> {
    pytest_settings(sections::of_toml(text))
}

pub fn pytest_settings_in_ini(text: &str) -> Vec<Landmark> {
    pytest_settings(sections::of_ini(text))
}

fn pytest_settings(sections: Vec<Section>) -> Vec<Landmark> {
    sections
        .into_iter()
        .filter(|section| PYTEST_HEADERS.iter().any(|start| section.header.starts_with(start)))
        .map(|section| Landmark::top_level_test(section.span))
        .collect()
}

/// `[[test]]` targets, and the keys that can turn tests off.
pub fn cargo_settings(text: &str) -> Vec<Landmark> {
    let mut landmarks = Vec::new();
    for section in sections::of_toml(text) {
        match section.header.as_str() {
            "[[test]]" => landmarks.push(Landmark::top_level_test(section.span)),
            "[package]" | "[lib]" => {
                let module = Module::top().child(&section.header);
                for setting in section.settings {
                    if CARGO_SWITCHES.contains(&setting.key.as_str()) {
                        landmarks.push(Landmark::Test { module: module.clone(), span: setting.span });
                    }
                }
                landmarks.push(Landmark::ModuleEnd { module, at: section.span.end });
            }
            _ => {}
        }
    }
    landmarks
}
