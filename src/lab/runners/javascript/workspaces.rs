//! Finds the members of an npm, yarn, pnpm or bun workspace.

use std::path::Path;

use globset::{GlobBuilder, GlobMatcher};
use serde_json::Value;

use crate::lab::runners::project::ProjectFiles;

/// How many folders below the root a member is looked for.
const MAX_MEMBER_DEPTH: usize = 4;

/// The folders that the workspace's patterns match, and that have a `package.json`.
pub fn members(project: &ProjectFiles) -> Vec<String> {
    let patterns = patterns(project);
    let excluded: Vec<_> = patterns.iter().filter_map(|pattern| matcher(pattern.strip_prefix('!')?)).collect();
    let mut members = Vec::new();
    for pattern in patterns.iter().filter(|pattern| !pattern.starts_with('!')) {
        let Some(wanted) = matcher(pattern) else { continue };
        let parts: Vec<_> = bare(pattern).split('/').collect();
        let fixed: Vec<_> = parts.iter().copied().take_while(|part| !part.contains(['*', '{', '?'])).collect();
        let levels = if pattern.contains("**") { MAX_MEMBER_DEPTH } else { parts.len() };
        for folder in packages_in(project, &fixed.join("/"), levels.saturating_sub(fixed.len())) {
            if wanted.is_match(&folder) && !excluded.iter().any(|other| other.is_match(&folder)) {
                members.push(folder);
            }
        }
    }
    members.retain(|member| !matches!(member.as_str(), "" | ".") && !member.starts_with(".."));
    members.sort();
    members.dedup();
    members
}

fn patterns(project: &ProjectFiles) -> Vec<String> {
    let mut patterns = Vec::new();
    let pnpm = project.read("pnpm-workspace.yaml");
    let mut below_key = pnpm.lines().skip_while(|line| !line.starts_with("packages:"));
    let on_its_line = below_key.next().unwrap_or_default().trim_start_matches("packages:").split(['[', ',', ']']);
    let listed = below_key
        .take_while(|line| !line.starts_with(char::is_alphabetic))
        .filter_map(|line| line.trim().strip_prefix("- "));
    for item in on_its_line.chain(listed) {
        let pattern = item.split('#').next().unwrap_or_default().trim_matches([' ', '"', '\'']);
        if !pattern.is_empty() {
            patterns.push(pattern.to_owned());
        }
    }
    let package: Value = serde_json::from_str(&project.read("package.json")).unwrap_or_default();
    let workspaces = &package["workspaces"];
    for item in workspaces.as_array().or(workspaces["packages"].as_array()).into_iter().flatten() {
        patterns.extend(item.as_str().map(String::from));
    }
    patterns
}

fn bare(pattern: &str) -> &str {
    pattern.trim_start_matches("./").trim_end_matches('/')
}

fn matcher(pattern: &str) -> Option<GlobMatcher> {
    Some(GlobBuilder::new(bare(pattern)).literal_separator(true).build().ok()?.compile_matcher())
}

/// The folders that have a `package.json`, among `folder` and those up to `levels` below it.
fn packages_in(project: &ProjectFiles, folder: &str, levels: usize) -> Vec<String> {
    let mut packages = Vec::new();
    if !folder.is_empty() && project.has(&format!("{folder}/package.json")) {
        packages.push(folder.to_owned());
    }
    if levels == 0 {
        return packages;
    }
    for name in project.names_in(Path::new(folder)) {
        let name = name.to_string_lossy();
        if name != "node_modules" && !name.starts_with('.') {
            packages.extend(packages_in(project, format!("{folder}/{name}").trim_start_matches('/'), levels - 1));
        }
    }
    packages
}
