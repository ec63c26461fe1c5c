//! Finds the code blocks in a reply, whose fences may be nested, indented or left open.

use crate::lab::edits::toggles_string;
use crate::model::text::{fence, start_of_fence_after_words};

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
        if let Some(start) = start_of_fence_after_words(line) {
            above = line[..start].trim_end();
            line = &line[start..];
        }
        let Some(opener) = fence(line.trim_start()) else {
            if !line.trim().is_empty() {
                above = line;
            }
            continue;
        };
        let Body { code, length } = body(&lines[next..], opener);
        let indent = &line[..line.len() - line.trim_start().len()];
        let info = line.trim()[opener.len()..].trim();
        blocks.push(Block { info: info.into(), above: above.into(), code: unindented(&code, indent) });
        above = "";
        next += length;
    }
    blocks
}

/// What follows an opening fence.
struct Body<'a> {
    code: Vec<&'a str>,
    /// How many lines it takes up, with its closing fence.
    length: usize,
}

fn body<'a>(lines: &[&'a str], opener: &str) -> Body<'a> {
    // Models nest fences of the same length, so pairing them up is tried first.
    let end = paired_closing_line(lines, opener)
        .or_else(|| lines.iter().position(|line| fence_role(line, opener) == Some(FenceRole::Closes)))
        .or_else(|| lines.iter().position(|line| ends_in_fence(line, opener)));
    let Some(end) = end else { return Body { code: lines.to_vec(), length: lines.len() } };
    let mut code = lines[..end].to_vec();
    if ends_in_fence(lines[end], opener) {
        code.push(lines[end].trim_end().trim_end_matches(opener));
    }
    Body { code, length: end + 1 }
}

/// The line that closes the block if inner blocks pair up, and fences in Python strings do not count.
fn paired_closing_line(lines: &[&str], opener: &str) -> Option<usize> {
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
            None if depth == 0 && ends_in_fence(line, opener) && !closes_a_block(&lines[index + 1..], opener) => {
                return Some(index);
            }
            None => {}
        }
    }
    None
}

/// Whether the line has code, and then what may be the closing fence.
fn ends_in_fence(line: &str, opener: &str) -> bool {
    line.trim_end().ends_with(opener) && fence_role(line, opener).is_none()
}

/// Whether the first fence in `lines` is left over once the others are paired up, and so closes an earlier block.
fn closes_a_block(lines: &[&str], opener: &str) -> bool {
    let role_between_blocks = |line: &str| match start_of_fence_after_words(line) {
        Some(_) => Some(FenceRole::Opens),
        None => fence_role(line, opener),
    };
    let mut roles = lines.iter().filter_map(|line| role_between_blocks(line));
    roles.next() == Some(FenceRole::Closes) && roles.count().is_multiple_of(2)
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

    #[test]
    fn a_fence_at_the_end_of_a_comment_does_not_close_the_block() {
        let code = "# Strips ```\n# and ```\nx\n";
        assert_eq!(blocks(&format!("```py\n{code}```\nRun:\n```\ny\n```"))[0].code, code);
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn any_code_survives_a_proper_fence(code in "((```|```sh|'''|~~~|[a-z é]*)\n)*x\n") {
            let blocks = blocks(&format!("name\n{}\nafter", crate::model::text::fenced(&code, "py")));
            prop_assert_eq!(blocks, vec![Block { info: "py".into(), above: "name".into(), code }]);
        }

        #[test]
        fn each_block_is_found_wherever_its_fences_stand(
            codes in prop::collection::vec("([a-z語é=][a-z語é= ]{0,8}[a-z]\n){1,3}", 1..4),
            layouts in prop::collection::vec("(name:\n|name: |name:\n\n)(```py\n@\n```|```py\n@```)\n{1,2}", 3),
        ) {
            let mut reply = String::new();
            let mut wanted = Vec::new();
            for (code, layout) in codes.into_iter().zip(layouts) {
                reply.push_str(&layout.replace('@', code.trim_end()));
                wanted.push(Block { info: "py".into(), above: "name:".into(), code });
            }
            prop_assert_eq!(blocks(&reply), wanted);
        }

        #[test]
        fn a_jumble_gives_only_code_that_is_in_it(reply in "(```|~~~|: |'''|[`a語é \u{a0}\u{3000}\r\n])*") {
            for block in blocks(&reply) {
                prop_assert!(block.code.lines().all(|line| reply.contains(line)));
                prop_assert!(reply.contains(&block.info) && reply.contains(&block.above));
            }
        }
    }
}
