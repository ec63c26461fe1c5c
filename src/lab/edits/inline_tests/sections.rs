//! Divides a TOML or INI file at its `[headers]`.

use std::ops::Range;

use toml_edit::{Document, Item, Table};

use super::lines::{lines, whole_lines};

pub struct ConfigSection {
    /// The header with its brackets, as in `[tool.pytest]` or `[[test]]`.
    pub header: String,
    /// From the header's line up to the next header's.
    pub span: Range<usize>,
    pub settings: Vec<ConfigSetting>,
}

pub struct ConfigSetting {
    pub key: String,
    /// The lines of the key and its value.
    pub span: Range<usize>,
}

/// The sections of a TOML file. Invalid TOML is read as INI, which is close enough to keep its settings protected.
pub fn of_toml(text: &str) -> Vec<ConfigSection> {
    let Ok(document) = Document::parse(text) else { return of_ini(text) };
    let mut sections = Vec::new();
    collect_tables(text, document.as_table(), &[], &mut sections);
    sections.sort_by_key(|section| section.span.start);
    end_each_at_the_next(&mut sections);
    sections
}

pub fn of_ini(text: &str) -> Vec<ConfigSection> {
    let mut sections = Vec::new();
    for line in lines(text) {
        if line.text.starts_with('[') {
            let span = line.span.start..text.len();
            sections.push(ConfigSection { header: line.text.into(), span, settings: Vec::new() });
        } else if let Some(section) = sections.last_mut() {
            let key = line.text.split([' ', '=']).next().unwrap_or_default();
            section.settings.push(ConfigSetting { key: key.into(), span: line.span });
        }
    }
    end_each_at_the_next(&mut sections);
    sections
}

fn end_each_at_the_next(sections: &mut [ConfigSection]) {
    for next in 1..sections.len() {
        sections[next - 1].span.end = sections[next].span.start;
    }
}

/// Adds a section for each table below `parent` that has a header. The parser limits how deep tables nest.
fn collect_tables(text: &str, parent: &Table, parent_path: &[&str], sections: &mut Vec<ConfigSection>) {
    for (key, item) in parent {
        let path = [parent_path, &[key]].concat();
        let name = path.join(".");
        let (header, tables) = match item {
            Item::Table(table) => (format!("[{name}]"), vec![table]),
            Item::ArrayOfTables(tables) => (format!("[[{name}]]"), tables.iter().collect()),
            Item::Value(_) | Item::None => continue,
        };
        for table in tables {
            let has_header = !table.is_implicit() && !table.is_dotted();
            if has_header && let Some(span) = table.span() {
                let span = whole_lines(text, span).start..text.len();
                sections.push(ConfigSection { header: header.clone(), span, settings: settings_of(text, table) });
            }
            collect_tables(text, table, &path, sections);
        }
    }
}

fn settings_of(text: &str, table: &Table) -> Vec<ConfigSetting> {
    let mut settings = Vec::new();
    for (key, item) in table {
        // In TOML a value begins on the line of its key.
        if let Item::Value(value) = item
            && let Some(span) = value.span()
        {
            settings.push(ConfigSetting { key: key.into(), span: whole_lines(text, span) });
        }
    }
    settings.sort_by_key(|setting| setting.span.start);
    settings
}
