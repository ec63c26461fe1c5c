//! Finds the code blocks in a reply, whose fences may be nested, indented or left open.

use crate::lab::edits::toggles_triple_quote;
use crate::model::text::{CodeBlock, code_blocks};

const FENCE: &str = "```";
/// The reply is parsed again for each nested fence, so their number is limited.
const MAX_NESTED_FENCES: usize = 100;

#[derive(Debug, PartialEq)]
pub struct ReplyBlock {
    /// The text after the opening fence, such as a language and a file name.
    pub info: String,
    /// The last line of prose before the block.
    pub above: String,
    pub code: String,
}

impl ReplyBlock {
    /// Whether the line above has one of these words, which are given in lower case.
    pub fn is_introduced_with(&self, words: &[&str]) -> bool {
        self.above.to_lowercase().split([' ', ':', ',']).any(|word| words.contains(&word))
    }

    pub fn is_diff(&self) -> bool {
        matches!(self.info.as_str(), "diff" | "patch")
    }

    /// Whether the block appears to contain a command or its output.
    pub fn is_command_or_output(&self) -> bool {
        matches!(self.info.as_str(), "text" | "console" | "output")
            || self.is_introduced_with(&["run", "running", "execute", "output", "usage", "prints", "check", "try"])
    }
}

/// Whether there is a fence that is not inside a Python string.
pub fn has_outer_fence(text: &str) -> bool {
    let lines: Vec<_> = text.lines().collect();
    code_blocks(&lines).iter().any(|block| !ends_inside_string(&lines[..block.opening_line]))
}

pub fn blocks(reply: &str) -> Vec<ReplyBlock> {
    let lines = split_lines_and_closing_fences(reply);
    let mut blocks = Vec::new();
    let mut prose_start = 0;
    for block in outer_blocks(&lines).unwrap_or_else(|| code_blocks(&lines)) {
        let last_prose = lines[prose_start..block.opening_line].iter().copied().rfind(|line| !line.trim().is_empty());
        let indent = match block.introduction() {
            Some(_) => String::new(),
            None => block.prefix.replace(|char: char| !char.is_whitespace(), " "),
        };
        prose_start = block.code.end + 1;
        blocks.push(ReplyBlock {
            info: block.opening_fence.trim_start_matches(['`', '~']).trim().into(),
            above: block.introduction().or(last_prose).unwrap_or_default().into(),
            code: lines[block.code]
                .iter()
                .flat_map(|line| [line.strip_prefix(&indent).unwrap_or(line), "\n"])
                .collect(),
        });
    }
    blocks
}

/// Splits the reply into lines. A closing fence at the end of the last line of code gets a line of its own.
fn split_lines_and_closing_fences(reply: &str) -> Vec<&str> {
    let mut lines = Vec::new();
    let mut has_closing_fence_below = false;
    for line in reply.lines().rev() {
        let code = line.trim_end().strip_suffix(FENCE).filter(|code| !code.contains(FENCE) && !code.ends_with('`'));
        if line.trim_start().starts_with(FENCE) || line.contains(": ```") {
            has_closing_fence_below = line.trim().trim_matches('`').is_empty();
        } else if let Some(code) = code
            && !has_closing_fence_below
        {
            lines.extend([FENCE, code]);
            continue;
        }
        lines.push(line);
    }
    lines.reverse();
    lines
}

/// Models nest fences of the same length, which CommonMark does not allow. This hides each fence that ends a block too
/// early, and parses the reply again. Returns `None` if that leaves a block without an end.
fn outer_blocks<'a>(lines: &[&'a str]) -> Option<Vec<CodeBlock<'a>>> {
    let mut visible = lines.to_vec();
    for _ in 0..MAX_NESTED_FENCES {
        let blocks = code_blocks(&visible);
        let Some(block) = blocks.iter().find(|block| ends_too_early(block, lines)) else { return Some(blocks) };
        *visible.get_mut(block.code.end)? = "";
    }
    None
}

/// Whether the block's code stops inside a Python string or a nested block.
fn ends_too_early(block: &CodeBlock, lines: &[&str]) -> bool {
    let code = &lines[block.code.clone()];
    let inner_fences = code.iter().filter(|line| line.trim_start().starts_with(FENCE)).count();
    let has_plain_fence = block.opening_fence.starts_with(FENCE) && !block.opening_fence.starts_with("````");
    has_plain_fence && (inner_fences % 2 == 1 || ends_inside_string(code))
}

fn ends_inside_string(lines: &[&str]) -> bool {
    lines.iter().filter(|line| toggles_triple_quote(line)).count() % 2 == 1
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

    #[test]
    fn a_nested_block_with_a_language_does_not_close_the_outer_block() {
        let code = "cat <<'E'\n```sh\nmake\n```\nE\n";
        let found = blocks(&format!("```sh\n{code}```\nRun:\n```\ny\n```"));
        assert_eq!(found.iter().map(|block| &block.code).collect::<Vec<_>>(), [code, "y\n"]);
    }

    #[test]
    fn a_quoted_string_without_an_end_does_not_swallow_the_next_block() {
        let found = blocks("```py\n'''a\n```\nFixed:\n```py\n'''a\n'''\n```");
        assert_eq!(found.iter().map(|block| &block.code).collect::<Vec<_>>(), ["'''a\n", "'''a\n'''\n"]);
    }

    #[test]
    fn a_block_that_opens_a_list_item_loses_its_indentation() {
        assert_eq!(blocks("1. ```py\n   if a:\n       b\n   ```")[0].code, "if a:\n    b\n");
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn any_code_survives_a_proper_fence(code in "((```|```sh|'''|~~~|[a-z é]*)\n)*x\n") {
            let blocks = blocks(&format!("name\n{}\nafter", crate::model::text::fenced(&code, "py")));
            prop_assert_eq!(blocks, vec![ReplyBlock { info: "py".into(), above: "name".into(), code }]);
        }

        #[test]
        fn each_block_is_found_in_every_fence_layout(
            codes in prop::collection::vec("([a-z語é=][a-z語é= ]{0,8}[a-z]\n){1,3}", 1..4),
            layouts in prop::collection::vec("(name:\n|name: |name:\n\n)(```py\n@\n```|```py\n@```)\n{1,2}", 3),
        ) {
            let mut reply = String::new();
            let mut wanted = Vec::new();
            for (code, layout) in codes.into_iter().zip(layouts) {
                reply.push_str(&layout.replace('@', code.trim_end()));
                wanted.push(ReplyBlock { info: "py".into(), above: "name:".into(), code });
            }
            prop_assert_eq!(blocks(&reply), wanted);
        }

        #[test]
        fn arbitrary_input_yields_only_text_from_that_input(reply in "(```|~~~|: |'''|[`a語é \u{a0}\u{3000}\r\n])*") {
            for block in blocks(&reply) {
                prop_assert!(block.code.lines().all(|line| reply.contains(line)));
                prop_assert!(reply.contains(&block.info) && reply.contains(&block.above));
            }
        }
    }
}
