//! Fitting messages into conditions and Events.

/// Cuts the middle out of a long text: a server's complaint names the field first and the cause last.
pub fn shortened(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.into();
    }
    let (head, tail) = (text.floor_char_boundary(limit / 2), text.ceil_char_boundary(text.len() - limit / 2 + 5));
    format!("{} … {}", &text[..head], &text[tail..])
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
