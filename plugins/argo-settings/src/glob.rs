//! Argo CD's globs are those of gobwas/glob, where `**` may stand anywhere and is no more than a
//! `*` that crosses `/`. Rust's glob crates follow gitignore, so a deny rule would match less.

use regex_lite::{Regex, escape};
use wasmop_sdk::Error;

const SPECIAL: [char; 5] = ['*', '?', '[', '{', '\\'];

/// A pattern with `*`, `**`, `?`, `[a-z]`, `[!a-z]`, `{a,b}` and `\` to escape.
#[derive(Clone, Debug, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct Glob(Matcher);

impl TryFrom<String> for Glob {
    type Error = String;

    fn try_from(pattern: String) -> Result<Self, String> {
        Self::new(&pattern).map_err(|error| error.message)
    }
}

#[derive(Clone, Debug)]
enum Matcher {
    Anything,
    Literal(String),
    Pattern(Regex),
}

impl Glob {
    /// A glob whose `*` and `?` match `/` too.
    pub fn new(pattern: &str) -> Result<Self, Error> {
        if pattern == "*" { Ok(Self(Matcher::Anything)) } else { Self::compile(pattern, ".") }
    }

    /// A glob whose `*` and `?` stop at `/`, while `**` does not.
    pub fn segmented(pattern: &str) -> Result<Self, Error> {
        Self::compile(pattern, "[^/]")
    }

    /// A glob, or a regular expression between slashes, as Argo CD takes for namespaces.
    pub fn or_regex(pattern: &str) -> Result<Self, Error> {
        let Some(regex) = pattern.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) else {
            return Self::new(pattern);
        };
        let regex = Regex::new(regex).map_err(|error| crate::invalid(format!("{pattern:?}: {error}")))?;
        Ok(Self(Matcher::Pattern(regex)))
    }

    /// Whether the whole text matches.
    pub fn matches(&self, text: &str) -> bool {
        match &self.0 {
            Matcher::Anything => true,
            Matcher::Literal(literal) => literal == text,
            Matcher::Pattern(regex) => regex.is_match(text),
        }
    }

    fn compile(pattern: &str, any: &str) -> Result<Self, Error> {
        if !pattern.contains(SPECIAL) {
            return Ok(Self(Matcher::Literal(pattern.into())));
        }
        let regex = translate(pattern, any).and_then(|regex| Regex::new(&format!("(?s)^(?:{regex})$")).ok());
        regex.map(|regex| Self(Matcher::Pattern(regex))).ok_or_else(|| {
            crate::invalid(format!("{pattern:?} is not a valid glob: check its [ ] and {{ }}, or escape them with \\"))
        })
    }
}

fn translate(pattern: &str, any: &str) -> Option<String> {
    let literal = |character: char| escape(character.encode_utf8(&mut [0; 4]));
    let (mut regex, mut open_braces) = (String::new(), 0);
    let mut rest = pattern.chars().peekable();
    while let Some(character) = rest.next() {
        match character {
            '*' if rest.next_if_eq(&'*').is_some() => regex += ".*",
            '*' => regex.extend([any, "*"]),
            '?' => regex += any,
            '{' => {
                open_braces += 1;
                regex += "(?:";
            }
            ',' if open_braces > 0 => regex += "|",
            '}' if open_braces > 0 => {
                open_braces -= 1;
                regex += ")";
            }
            '[' => {
                regex += if rest.next_if(|next| matches!(next, '!' | '^')).is_some() { "[^" } else { "[" };
                loop {
                    match rest.next()? {
                        ']' => break,
                        '-' => regex += "-",
                        '\\' => regex += &literal(rest.next()?),
                        member => regex += &literal(member),
                    }
                }
                regex += "]";
            }
            '\\' => regex += &literal(rest.next()?),
            _ => regex += &literal(character),
        }
    }
    (open_braces == 0).then_some(regex)
}
