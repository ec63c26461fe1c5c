//! Finds the fenced code blocks in an agent's message, and separates its own words from what it quotes.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag};

/// A fenced code block. Lines are given by their index in the message.
pub struct CodeBlock<'a> {
    pub opening_line: usize,
    /// The indentation, list marker or words that precede the opening fence on its line.
    pub prefix: &'a str,
    /// The opening fence and what follows it, such as a language.
    pub opening_fence: &'a str,
    /// The lines between the fences. The closing fence is the next line, unless the message ends first.
    pub code: Range<usize>,
}

impl<'a> CodeBlock<'a> {
    /// Returns the words that precede the opening fence on its line, such as "Here it is:".
    pub fn introduction(&self) -> Option<&'a str> {
        ends_in_colon(self.prefix).then(|| self.prefix.trim_end())
    }
}

pub fn code_blocks<'a>(lines: &[&'a str]) -> Vec<CodeBlock<'a>> {
    let document = fences_as_commonmark(lines);
    let line_ends: Vec<_> = document.match_indices('\n').map(|(offset, _)| offset).collect();
    let mut blocks = Vec::new();
    let mut events = Parser::new(&document).into_offset_iter();
    while let Some((event, range)) = events.next() {
        let Event::Start(Tag::CodeBlock(_)) = event else { continue };
        let opening_line = line_ends.partition_point(|end| *end < range.start);
        let (prefix, opening_fence) = split_at_fence(lines[opening_line]).unwrap_or_default();
        let mut code = opening_line + 1..opening_line + 1;
        while let Some((Event::Text(text), _)) = events.next() {
            code.end += text.matches('\n').count();
        }
        blocks.push(CodeBlock { opening_line, prefix, opening_fence, code });
    }
    blocks
}

/// Moves each possible fence to the start of its line, and leaves all other lines blank.
///
/// Models indent fences freely, and put them after words or directly below an HTML tag. CommonMark would miss those
/// blocks, and their code would then count as the agent's own words.
fn fences_as_commonmark(lines: &[&str]) -> String {
    let mut fences_below = lines.iter().filter_map(|line| split_at_fence(line)).count();
    let mut document = String::new();
    for line in lines {
        if let Some((prefix, fence)) = split_at_fence(line) {
            fences_below -= 1;
            let fence = fence.trim_end().replace('\r', " ");
            // A sentence may only mention a fence. It opens a block if a fence below is left over to close it.
            let is_only_mentioned = ends_in_colon(prefix) && fences_below % 2 == 0;
            if prefix.trim().is_empty() {
                document.push_str(&fence);
            } else if !is_only_mentioned {
                // The added language keeps this fence from closing a block that is already open.
                document.push_str(&format!("{fence} text"));
            }
        }
        document.push('\n');
    }
    document
}

/// Splits a line before a fence that follows only indentation, a list marker, or words that end in a colon.
fn split_at_fence(line: &str) -> Option<(&str, &str)> {
    let (prefix, fence) = line.split_at(line.find("```").or_else(|| line.find("~~~"))?);
    let is_margin = prefix.chars().all(|char| char.is_whitespace() || char.is_ascii_digit() || "-*.".contains(char));
    let follows_words = ends_in_colon(prefix) && fence.starts_with('`') && !prefix.trim_start().starts_with('>');
    let is_inline_code = fence.trim_start_matches('`').contains('`');
    ((is_margin || follows_words) && !is_inline_code).then_some((prefix, fence))
}

/// Whether the text is an introduction such as "Here it is: " or "**REPRO:** ".
fn ends_in_colon(prefix: &str) -> bool {
    prefix.ends_with(' ') && prefix.trim_end_matches([' ', '*']).ends_with(':')
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LineKind {
    /// The writer's own words.
    Own,
    Quoted,
    /// Opens or closes a code block.
    Fence,
    Code,
}

#[derive(Clone, Copy, Debug)]
pub struct MarkdownLine<'a> {
    /// The line's text, without the fence if a code block opens after words on this line.
    pub text: &'a str,
    pub kind: LineKind,
}

pub fn markdown_lines(message: &str) -> Vec<MarkdownLine<'_>> {
    let texts: Vec<_> = message.lines().collect();
    let kind_of = |text: &str| if text.trim_start().starts_with('>') { LineKind::Quoted } else { LineKind::Own };
    let mut lines: Vec<_> = texts.iter().map(|text| MarkdownLine { text, kind: kind_of(text) }).collect();
    for block in code_blocks(&texts) {
        match block.introduction() {
            Some(words) => lines[block.opening_line].text = words,
            None => lines[block.opening_line].kind = LineKind::Fence,
        }
        if let Some(closing_line) = lines.get_mut(block.code.end) {
            closing_line.kind = LineKind::Fence;
        }
        for line in &mut lines[block.code] {
            line.kind = LineKind::Code;
        }
    }
    lines
}

/// The lines that are the agent's own words: neither quoted nor in a code block.
pub fn own_lines(message: &str) -> impl Iterator<Item = &str> {
    markdown_lines(message).into_iter().filter(|line| line.kind == LineKind::Own).map(|line| line.text)
}

/// The code block at the start of `lines`, if any, including its fences and any blank lines before it.
pub fn leading_block<'l, 'a>(lines: &'l [MarkdownLine<'a>]) -> Option<&'l [MarkdownLine<'a>]> {
    let start = lines.iter().position(|line| !line.text.trim().is_empty())?;
    if !matches!(lines[start].kind, LineKind::Fence | LineKind::Code) {
        return None;
    }
    let code_lines = lines[start + 1..].iter().take_while(|line| line.kind == LineKind::Code).count();
    let closing_fence = start + 1 + code_lines;
    Some(lines.get(..=closing_fence).unwrap_or(lines))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_is_not_taken_for_own_words_where_commonmark_would_miss_the_block() {
        for (message, own) in [
            ("<details>\n```\ncode\n```\nafter", vec!["<details>", "after"]),
            ("before\n    ```\ncode\n    ```\nafter", vec!["before", "after"]),
            ("1. ```sh\ncode\n```\nafter", vec!["after"]),
            ("a: ```\ncode\n```\nb: ```sh\ncode\n```", vec!["a:", "b:"]),
        ] {
            assert_eq!(own_lines(message).collect::<Vec<_>>(), own, "{message}");
        }
    }

    #[test]
    fn a_fence_after_words_or_a_list_marker_does_not_close_a_block() {
        for line in ["a: ```", "- ```"] {
            assert_eq!(own_lines(&format!("```\n{line}\ncode\n```\nafter")).collect::<Vec<_>>(), ["after"], "{line}");
        }
    }
}
