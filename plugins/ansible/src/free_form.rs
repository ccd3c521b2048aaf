//! Arguments on one line, such as `name=web msg="a b" size={{ a + b }}`. They are split before they are templated.

/// The pairs, and the words that are none.
pub fn parse(line: &str) -> (Vec<(String, String)>, String) {
    let (mut pairs, mut rest) = (Vec::new(), Vec::new());
    let is_name = |key: &str| !key.is_empty() && key.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
    for word in words(line) {
        match word.split_once('=').filter(|(key, _)| is_name(key) || key.starts_with("{{") && key.ends_with("}}")) {
            Some((key, value)) => pairs.push((key.to_owned(), unquoted(value))),
            None => rest.push(unquoted(word)),
        }
    }
    (pairs, rest.join(" "))
}

fn words(line: &str) -> Vec<&str> {
    let (mut quote, mut depth, mut last) = (None, 0_usize, ' ');
    let is_separator = |letter: char| {
        match (std::mem::replace(&mut last, letter), letter) {
            ('{', '{' | '%' | '#') => depth += 1,
            ('}' | '%' | '#', '}') if depth > 0 => (depth, last) = (depth - 1, ' '),
            ('\\', _) => last = ' ',
            (_, '"' | '\'') if depth == 0 && quote.is_none() => quote = Some(letter),
            _ if depth == 0 && quote == Some(letter) => quote = None,
            _ => {}
        }
        letter.is_whitespace() && depth == 0 && quote.is_none()
    };
    line.split(is_separator).filter(|word| !word.is_empty()).collect()
}

fn unquoted(value: &str) -> String {
    let inner = ['"', '\''].iter().find_map(|quote| value.strip_prefix(*quote)?.strip_suffix(*quote));
    inner.unwrap_or(value).replace("\\\"", "\"").replace("\\'", "'").replace("\\n", "\n")
}

#[cfg(test)]
mod tests {
    #[test]
    fn quotes_and_templates_keep_their_spaces() {
        let (pairs, rest) = super::parse(r#"{{ a == 'b' }}.yml a=1 b="x \"y\" z" c={{ d | e('f g') }}  h='{{ i }} j'"#);
        let pairs: Vec<_> = pairs.iter().map(|(key, value)| format!("{key}:{value}")).collect();
        assert_eq!(pairs, ["a:1", r#"b:x "y" z"#, "c:{{ d | e('f g') }}", "h:{{ i }} j"]);
        assert_eq!(rest, "{{ a == 'b' }}.yml");
    }
}
