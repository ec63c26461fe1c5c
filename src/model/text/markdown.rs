//! Tells an agent's own words from what it quotes or puts in a code block.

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
    /// If a code block opens at the end of a line of words, this is the line without that fence.
    pub text: &'a str,
    pub kind: LineKind,
}

pub fn markdown_lines(message: &str) -> Vec<MarkdownLine<'_>> {
    let is_fence = |line: &str| fence(line.trim()).is_some();
    let mut fences_below = message.lines().filter(|line| is_fence(line)).count();
    let mut open_fence: Option<&str> = None;
    let mut lines = Vec::new();
    for mut text in message.lines() {
        if is_fence(text) {
            fences_below -= 1;
        }
        let line = text.trim();
        let mut kind = LineKind::Own;
        if let Some(opener) = open_fence {
            kind = LineKind::Code;
            if closes(opener, line) {
                kind = LineKind::Fence;
                open_fence = None;
            }
        } else if let Some(opener) = fence(without_list_marker(line)) {
            kind = LineKind::Fence;
            open_fence = Some(opener);
        } else if line.starts_with('>') {
            kind = LineKind::Quoted;
        } else if let Some(start) = start_of_fence_after_words(text) {
            // A sentence may only mention a fence. It opens a block if a fence below is left over to close that.
            if fences_below % 2 == 1 {
                open_fence = fence(&text[start..]);
                text = text[..start].trim_end();
            }
        }
        lines.push(MarkdownLine { text, kind });
    }
    lines
}

/// The lines that are the agent's own words: neither quoted nor in a code block.
pub fn own_lines(message: &str) -> impl Iterator<Item = &str> {
    markdown_lines(message).into_iter().filter(|line| line.kind == LineKind::Own).map(|line| line.text)
}

/// The code block with which `lines` begin, blank lines aside. It has its fences, and those blank lines.
pub fn leading_block<'l, 'a>(lines: &'l [MarkdownLine<'a>]) -> Option<&'l [MarkdownLine<'a>]> {
    let start = lines.iter().position(|line| !line.text.trim().is_empty())?;
    if !matches!(lines[start].kind, LineKind::Fence | LineKind::Code) {
        return None;
    }
    let code_lines = lines[start + 1..].iter().take_while(|line| line.kind == LineKind::Code).count();
    let closing_fence = start + 1 + code_lines;
    Some(lines.get(..=closing_fence).unwrap_or(lines))
}

/// The run of backticks or tildes with which this line opens or closes a code block.
pub fn fence(line: &str) -> Option<&str> {
    let mark = line.chars().next()?;
    if !matches!(mark, '`' | '~') {
        return None;
    }
    let language = line.trim_start_matches(mark);
    let run = &line[..line.len() - language.len()];
    (run.len() >= 3 && !language.contains('`')).then_some(run)
}

/// Finds a fence that follows a colon on a line of words, such as "Here it is:" or "**REPRO:**".
pub fn start_of_fence_after_words(line: &str) -> Option<usize> {
    let start = line.find(" ```")? + ' '.len_utf8();
    let follows_a_colon = line[..start].trim_end_matches([' ', '*']).ends_with(':');
    (follows_a_colon && fence(&line[start..]).is_some()).then_some(start)
}

/// A closing fence stands alone on its line, and is at least as long as the one that opened the block.
fn closes(opener: &str, line: &str) -> bool {
    fence(line) == Some(line) && line.starts_with(opener)
}

fn without_list_marker(line: &str) -> &str {
    line.trim_start_matches(|char: char| "-*. ".contains(char) || char.is_ascii_digit())
}
