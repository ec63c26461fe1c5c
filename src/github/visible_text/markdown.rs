//! Spells out what some Markdown shows, with its marks, and passes on the HTML that is written in it.
//!
//! Only what is known to show is written, so a hiding place that nobody has thought of is left out too.

use pulldown_cmark::{CodeBlockKind, Event, OffsetIter, Options, Parser, Tag, TagEnd};

use super::html::{IMAGE, PARAGRAPH};

/// GitHub draws code blocks in these languages as pictures, in which comments do not show.
const DRAWN: [&str; 5] = ["geojson", "math", "mermaid", "stl", "topojson"];
/// GitHub shows these tags as text, and issues about web pages often mention them.
const SHOWN_AS_TEXT: [&str; 2] = ["script", "style"];

pub fn to_html(markdown: &str) -> String {
    let options = Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES | Options::ENABLE_MATH;
    let mut cited_footnotes = Vec::new();
    let mut html = String::new();
    let mut ends = Vec::new();
    let mut events = Parser::new_ext(markdown, options).into_offset_iter();
    while let Some((event, place)) = events.next() {
        let source = &markdown[place];
        match event {
            Event::Start(tag) => match stand_in_for(&tag, &cited_footnotes) {
                Some(stand_in) => {
                    html += stand_in;
                    skip_to_end(&mut events);
                }
                None => {
                    let Marks { start, end } = marks_of(&tag, source);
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
            Event::Text(words) => html += &escaped(&words),
            Event::Code(code) => html += &format!("`{}`", escaped(&code)),
            // A formula's commands and comments can hide text. Without them, it is as likely to be two shell variables.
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

/// `Some` for a part whose own text does not show.
fn stand_in_for(tag: &Tag, cited_footnotes: &[String]) -> Option<&'static str> {
    match tag {
        Tag::Image { .. } => Some(IMAGE),
        Tag::FootnoteDefinition(name) if !cited_footnotes.iter().any(|cited| **name == *cited) => Some(""),
        Tag::CodeBlock(CodeBlockKind::Fenced(info)) => {
            let language = info.split_whitespace().next()?.to_lowercase();
            DRAWN.contains(&language.as_str()).then_some("[a diagram]\n\n")
        }
        _ => None,
    }
}

/// Passes over the part that has just begun.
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
    SHOWN_AS_TEXT.iter().any(|name| raw == format!("<{name}>") && !markdown.contains(&format!("</{name}")))
}

/// What stands before and after a part of the Markdown.
#[derive(Default)]
struct Marks {
    start: String,
    end: String,
}

/// `source` is the part as it was written.
fn marks_of(tag: &Tag, source: &str) -> Marks {
    let marks = |start: &str, end: &str| Marks { start: start.into(), end: end.into() };
    let paragraph = |start: &str, end: &str| marks(&format!("{start}<{PARAGRAPH}>"), &format!("</{PARAGRAPH}>{end}"));
    // The writer's own marks are kept, since `__init__` in a pasted traceback reads as bold.
    let own_mark = |length: usize| source.get(..length).unwrap_or_default();
    match tag {
        Tag::Paragraph => paragraph("", "\n\n"),
        Tag::HtmlBlock | Tag::Table(_) => marks("", "\n\n"),
        Tag::Heading { .. } => paragraph("## ", "\n\n"),
        Tag::BlockQuote(_) => marks("&gt; ", ""),
        Tag::CodeBlock(_) => marks("\n```\n", "```\n\n"),
        Tag::List(_) => marks("\n", "\n"),
        Tag::Item => paragraph(&format!("{} ", source.split_whitespace().next().unwrap_or("-")), "\n"),
        Tag::TableHead | Tag::TableRow => marks("|", "\n"),
        Tag::TableCell => paragraph(" ", " |"),
        Tag::Emphasis => marks(own_mark(1), own_mark(1)),
        Tag::Strong => marks(own_mark(2), own_mark(2)),
        _ => Marks::default(),
    }
}

fn escaped(words: &str) -> String {
    words.replace('&', "&amp;").replace('<', "&lt;")
}
