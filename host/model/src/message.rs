//! Fitting messages for where they are shown, and the wording that several places share.

use crate::Kind;

const MAX_QUOTED_CHARS: usize = 200;

/// With nothing that a terminal would act on, other than line ends and tabs.
pub fn printable(text: &str) -> String {
    let steers = |letter: char| match letter {
        '\n' | '\t' => false,
        // These change the order in which text is drawn.
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => true,
        _ => letter.is_control(),
    };
    text.replace("\r\n", "\n").replace(steers, "\u{fffd}")
}

/// `place` is where the kind is named.
pub fn not_served(kind: &Kind, place: &str) -> String {
    // The group of a CRD has a dot.
    let remedy = if kind.group().contains('.') { "install its CRD, or correct" } else { "correct" };
    format!("the cluster does not serve {kind}; {remedy} {place}")
}

/// Cuts the middle out of a long text: a server's complaint names the field first and the cause last.
pub fn shortened(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.into();
    }
    let (head, tail) = (text.floor_char_boundary(limit / 2), text.ceil_char_boundary(text.len() - limit / 2 + 5));
    format!("{} … {}", &text[..head], &text[tail..])
}

/// Another program's text, made safe to show: one short line with no terminal controls.
pub fn quoted(text: &str) -> String {
    let printable = text.trim().chars().map(|c| if c.is_control() { ' ' } else { c });
    printable.take(MAX_QUOTED_CHARS).collect()
}

/// The first few names, and how many more there are.
pub fn some_of(names: &[String]) -> String {
    const NAMED: usize = 5;
    let more = if names.len() > NAMED { format!(" and {} more", names.len() - NAMED) } else { String::new() };
    format!("{}{more}", names[..names.len().min(NAMED)].join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shortening_keeps_both_ends_and_whole_characters() {
        for limit in 20..30 {
            let short = shortened(&format!("head{}tail", "é𝄞".repeat(50)), limit);
            assert!(short.len() <= limit && short.starts_with("head") && short.ends_with("tail"), "{short}");
        }
    }
}
