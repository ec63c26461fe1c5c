//! Finds the code blocks in a reply, whose fences may be nested, indented or left open.

use crate::agent::signal::fence;
use crate::lab::edits::toggles_string;

#[derive(Debug, PartialEq)]
pub struct Block {
    /// What follows the opening fence.
    pub info: String,
    /// The last line of prose before it.
    pub above: String,
    pub code: String,
}

impl Block {
    /// Whether the line above has one of these words, which are given in lower case.
    pub fn is_introduced_with(&self, words: &[&str]) -> bool {
        self.above.to_lowercase().split([' ', ':', ',']).any(|word| words.contains(&word))
    }

    pub fn is_diff(&self) -> bool {
        matches!(self.info.as_str(), "diff" | "patch")
    }

    /// Whether it seems to hold a command or its output.
    pub fn is_about_running(&self) -> bool {
        matches!(self.info.as_str(), "text" | "console" | "output")
            || self.is_introduced_with(&["run", "running", "execute", "output", "usage", "prints", "check", "try"])
    }
}

/// Whether there is a fence that is not inside a Python string.
pub fn has_outer_fence(text: &str) -> bool {
    let mut in_string = false;
    for line in text.lines() {
        if toggles_string(line) {
            in_string = !in_string;
        }
        if !in_string && fence(line.trim()).is_some() {
            return true;
        }
    }
    false
}

pub fn blocks(reply: &str) -> Vec<Block> {
    let lines: Vec<_> = reply.lines().collect();
    let mut blocks = Vec::new();
    let mut above = "";
    let mut next = 0;
    while next < lines.len() {
        let mut line = lines[next];
        next += 1;
        if let Some(start) = start_of_fence_after_prose(line) {
            above = line[..start].trim_end();
            line = &line[start..];
        }
        let Some(opener) = fence(line.trim_start()) else {
            if !line.trim().is_empty() {
                above = line;
            }
            continue;
        };
        let code = code_lines(&lines[next..], opener);
        let indent = &line[..line.len() - line.trim_start().len()];
        let info = line.trim()[opener.len()..].trim();
        blocks.push(Block { info: info.into(), above: above.into(), code: unindented(&code, indent) });
        above = "";
        // The line after the code is taken for the closing fence.
        next += code.len() + 1;
    }
    blocks
}

/// Finds a fence that follows a colon on a line of prose, such as "Here it is:".
fn start_of_fence_after_prose(line: &str) -> Option<usize> {
    let start = line.find(": ```")? + ": ".len();
    fence(&line[start..]).is_some().then_some(start)
}

/// Of the lines that follow `opener`, those that are in its block.
fn code_lines<'a>(lines: &[&'a str], opener: &str) -> Vec<&'a str> {
    // Models nest fences of the same length, so pairing them up is tried first.
    if let Some(end) = paired_closing_fence(lines, opener) {
        return lines[..end].to_vec();
    }
    if let Some(end) = lines.iter().position(|line| fence_role(line, opener) == Some(FenceRole::Closes)) {
        return lines[..end].to_vec();
    }
    // The closing fence may be on the last line of code.
    if let Some(last) = lines.iter().position(|line| line.ends_with(opener)) {
        let mut code = lines[..last].to_vec();
        code.push(lines[last].trim_end_matches(opener));
        return code;
    }
    lines.to_vec()
}

/// The line that closes the block if inner blocks pair up, and fences in Python strings do not count.
fn paired_closing_fence(lines: &[&str], opener: &str) -> Option<usize> {
    let mut depth = 0;
    let mut in_string = false;
    for (index, line) in lines.iter().enumerate() {
        if toggles_string(line) {
            in_string = !in_string;
        }
        if in_string {
            continue;
        }
        match fence_role(line, opener) {
            Some(FenceRole::Opens) => depth += 1,
            Some(FenceRole::Closes) if depth == 0 => return Some(index),
            Some(FenceRole::Closes) => depth -= 1,
            None => {}
        }
    }
    None
}

#[derive(PartialEq)]
enum FenceRole {
    /// The fence is followed by something, such as a language.
    Opens,
    Closes,
}

/// `None` unless the line is a fence of the same kind as `opener`, and at least as long.
fn fence_role(line: &str, opener: &str) -> Option<FenceRole> {
    let line = line.trim();
    let marks = fence(line)?;
    if !marks.starts_with(opener) {
        None
    } else if marks == line {
        Some(FenceRole::Closes)
    } else {
        Some(FenceRole::Opens)
    }
}

fn unindented(lines: &[&str], indent: &str) -> String {
    let mut code = String::new();
    for line in lines {
        code.push_str(line.strip_prefix(indent).unwrap_or(line));
        code.push('\n');
    }
    code
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn any_code_survives_a_proper_fence(code in "((```|```sh|'''|~~~|[a-z é]*)\n)*x\n") {
            let blocks = blocks(&format!("name\n{}\nafter", crate::model::text::fenced(&code, "py")));
            prop_assert_eq!(blocks, vec![Block { info: "py".into(), above: "name".into(), code }]);
        }
    }
}
