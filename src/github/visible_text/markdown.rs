//! Converts Markdown to HTML that holds its visible text. Markdown punctuation is kept as text, and embedded HTML is
//! passed through.
//!
//! Only content that is known to be visible is written, so unforeseen ways of hiding text are dropped too.

use pulldown_cmark::{CodeBlockKind, Event, LinkType, OffsetIter, Options, Parser, Tag, TagEnd};

use super::html::{IMAGE, PARAGRAPH, attachment_address};

/// GitHub draws code blocks in these languages as pictures, in which comments do not show.
const DIAGRAM_LANGUAGES: [&str; 5] = ["geojson", "math", "mermaid", "stl", "topojson"];
/// GitHub shows these tags as text, and issues about web pages often mention them.
const SHOWN_AS_TEXT: [&str; 2] = ["script", "style"];

/// What Python, JavaScript, Java and Ruby call code without a name. A browser takes these for tags and hides them, but
/// such fixed words cannot carry an instruction.
const NAMES_IN_TRACEBACKS: [&str; 14] = [
    "module",
    "lambda",
    "listcomp",
    "dictcomp",
    "setcomp",
    "genexpr",
    "locals",
    "stdin",
    "string",
    "anonymous",
    "computed",
    "init",
    "clinit",
    "main",
];

pub fn to_html(markdown: &str) -> String {
    let options = Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES | Options::ENABLE_MATH;
    let mut cited_footnotes = Vec::new();
    let mut html = String::new();
    let mut ends = Vec::new();
    let mut events = Parser::new_ext(markdown, options).into_offset_iter();
    while let Some((event, range)) = events.next() {
        let source = &markdown[range];
        match event {
            Event::Start(tag) => match placeholder_for(&tag, &cited_footnotes) {
                Some(placeholder) => {
                    html += placeholder;
                    html += &attachment_of(&tag);
                    skip_to_end(&mut events);
                }
                None => {
                    let MarkdownDelimiters { start, end } = delimiters_for(&tag, source);
                    html += &start;
                    ends.push(end);
                }
            },
            Event::End(tag) => {
                if tag == TagEnd::Item {
                    html.truncate(html.trim_end_matches('\n').len());
                }
                html += &ends.pop().unwrap_or_default();
            }
            Event::FootnoteReference(name) => cited_footnotes.push(name.into_string()),
            Event::Text(text) => html += &escaped(&text),
            Event::Code(code) => html += &format!("`{}`", escaped(&code)),
            // Commands and comments in a formula can hide text. A formula without them is kept, since it may well be
            // two shell variables.
            Event::InlineMath(_) | Event::DisplayMath(_) if source.contains(['\\', '%']) => html += "[a formula]",
            Event::InlineMath(_) | Event::DisplayMath(_) => html += &escaped(source),
            Event::Html(raw) | Event::InlineHtml(raw) if only_mentions_tag(&raw, markdown) => html += &escaped(&raw),
            Event::Html(raw) | Event::InlineHtml(raw) => html += &raw,
            Event::SoftBreak | Event::HardBreak | Event::Rule => html.push('\n'),
            Event::TaskListMarker(_) => {}
        }
    }
    html
}

/// The placeholder for an element whose own text is not displayed. `None` if its text is displayed.
fn placeholder_for(tag: &Tag, cited_footnotes: &[String]) -> Option<&'static str> {
    match tag {
        Tag::Image { .. } => Some(IMAGE),
        Tag::FootnoteDefinition(name) if !cited_footnotes.iter().any(|cited| **name == *cited) => Some(""),
        Tag::CodeBlock(CodeBlockKind::Fenced(info)) => {
            let language = info.split_whitespace().next()?.to_lowercase();
            DIAGRAM_LANGUAGES.contains(&language.as_str()).then_some("[a diagram]\n\n")
        }
        _ => None,
    }
}

fn attachment_of(tag: &Tag) -> String {
    match tag {
        Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => attachment_address(dest_url),
        _ => String::new(),
    }
}

/// Skips to the end of the element that has just started.
fn skip_to_end(events: &mut OffsetIter) {
    let mut depth = 1;
    while depth > 0 {
        match events.next() {
            Some((Event::Start(_), _)) => depth += 1,
            Some((Event::End(_), _)) | None => depth -= 1,
            Some(_) => {}
        }
    }
}

fn only_mentions_tag(raw: &str, markdown: &str) -> bool {
    let is_unclosed = |name: &&str| raw == format!("<{name}>") && !markdown.contains(&format!("</{name}"));
    SHOWN_AS_TEXT.iter().any(is_unclosed) || NAMES_IN_TRACEBACKS.iter().any(|name| raw.trim() == format!("<{name}>"))
}

/// The text to write before and after a Markdown element.
#[derive(Default)]
struct MarkdownDelimiters {
    start: String,
    end: String,
}

/// The delimiters for `tag`. `source` is the element's original Markdown.
fn delimiters_for(tag: &Tag, source: &str) -> MarkdownDelimiters {
    let delimiters = |start: &str, end: &str| MarkdownDelimiters { start: start.into(), end: end.into() };
    let paragraph =
        |start: &str, end: &str| delimiters(&format!("{start}<{PARAGRAPH}>"), &format!("</{PARAGRAPH}>{end}"));
    // The original emphasis markers are kept, because `__init__` in a pasted traceback is parsed as bold.
    let original_marker = |length: usize| source.get(..length).unwrap_or_default();
    match tag {
        Tag::Paragraph => paragraph("", "\n\n"),
        Tag::HtmlBlock | Tag::Table(_) => delimiters("", "\n\n"),
        Tag::Heading { .. } => paragraph("## ", "\n\n"),
        Tag::BlockQuote(_) => delimiters("&gt; ", ""),
        Tag::CodeBlock(_) => delimiters("\n```\n", "```\n\n"),
        Tag::List(_) => delimiters("\n", "\n"),
        Tag::Item => paragraph(&format!("{} ", source.split_whitespace().next().unwrap_or("-")), "\n"),
        Tag::TableHead | Tag::TableRow => delimiters("|", "\n"),
        Tag::TableCell => paragraph(" ", " |"),
        Tag::Emphasis => delimiters(original_marker(1), original_marker(1)),
        Tag::Strong => delimiters(original_marker(2), original_marker(2)),
        Tag::Link { link_type, .. } if *link_type != LinkType::Autolink => delimiters("", &attachment_of(tag)),
        _ => MarkdownDelimiters::default(),
    }
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}
