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

/// Whether there is a fence that is not inside a Python string.
pub fn has_outer_fence(text: &str) -> bool {
    let mut in_string = false;
    text.lines().any(|line| {
        in_string ^= toggles_string(line);
        !in_string && fence(line.trim()).is_some()
    })
}

pub fn blocks(reply: &str) -> Vec<Block> {
    let (mut blocks, mut above, mut lines) = (Vec::new(), "", reply.lines());
    while let Some(mut line) = lines.next() {
        // "Here it is: ```python"
        if let Some(at) = line.find(": ```").filter(|at| fence(&line[at + 2..]).is_some()) {
            (above, line) = (&line[..=at], &line[at + 2..]);
        }
        let Some(opener) = fence(line.trim_start()) else {
            above = if line.trim().is_empty() { above } else { line };
            continue;
        };
        let indent = &line[..line.len() - line.trim_start().len()];
        let mut rest: Vec<_> = lines.clone().collect();
        // Models nest fences of the same length, so first try to pair them up.
        let end = closing_line(&rest, opener, true).or_else(|| closing_line(&rest, opener, false));
        let end = end.unwrap_or_else(|| {
            // The closing fence may be on the last line of code.
            let Some(last) = rest.iter().position(|line| line.ends_with(opener)) else { return rest.len() };
            rest[last] = rest[last].trim_end_matches(opener);
            last + 1
        });
        let code = rest[..end].iter().flat_map(|line| [line.strip_prefix(indent).unwrap_or(line), "\n"]).collect();
        blocks.push(Block {
            info: line.trim()[opener.len()..].trim().into(),
            above: std::mem::take(&mut above).into(),
            code,
        });
        lines.nth(end);
    }
    blocks
}

fn closing_line(lines: &[&str], opener: &str, nesting: bool) -> Option<usize> {
    let (mut depth, mut in_string) = (0, false);
    lines.iter().position(|line| {
        in_string ^= nesting && toggles_string(line);
        match fence(line.trim()).filter(|found| found.starts_with(opener) && !in_string) {
            Some(found) if found != line.trim() => depth += usize::from(nesting),
            Some(_) if depth == 0 => return true,
            Some(_) => depth -= 1,
            None => {}
        }
        false
    })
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
