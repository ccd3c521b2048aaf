//! The names that operator-sdk gives to the fields of a spec. Roles depend on its oddities, so they are kept.

use serde_json::Value;

const ACRONYMS: [&str; 3] = ["HTTP", "URL", "IP"];

/// Converts the keys at every depth, those of labels and annotations included.
pub fn keys(value: &Value) -> Value {
    match value {
        Value::Object(fields) => fields.iter().map(|(key, field)| (name(key), keys(field))).collect(),
        Value::Array(items) => items.iter().map(keys).collect(),
        _ => value.clone(),
    }
}

fn name(key: &str) -> String {
    let spaced = with_spaced_numbers(key);
    let trimmed = spaced.trim_matches(' ');
    let letters: Vec<char> = ACRONYMS.iter().fold(trimmed.to_owned(), set_apart).chars().collect();
    let (mut words, mut word) = (Vec::new(), String::new());
    for (index, &letter) in letters.iter().enumerate() {
        let next = letters.get(index + 1).copied().unwrap_or(' ');
        if !word.is_empty() && letter.is_ascii_uppercase() && next.is_ascii_lowercase() {
            words.push(std::mem::replace(&mut word, letter.into()));
        } else if !word.is_empty() && letter.is_ascii_lowercase() && next.is_ascii_uppercase() {
            word.push(letter);
            words.push(std::mem::take(&mut word));
        } else if matches!(letter, ' ' | '_' | '-') {
            words.push(std::mem::take(&mut word));
        } else {
            word.push(letter);
        }
    }
    words.push(word);
    let is_acronym = ACRONYMS.iter().any(|acronym| acronym.eq_ignore_ascii_case(&words[0]));
    let is_capital = trimmed.starts_with(|letter: char| letter.is_ascii_uppercase());
    format!("{}{}", if is_capital && !is_acronym { "_" } else { "" }, words.join("_").to_lowercase())
}

/// Puts spaces around a number that has a letter before it, and one letter and a number after it.
fn with_spaced_numbers(key: &str) -> String {
    let digits = |text: &str| text.bytes().take_while(u8::is_ascii_digit).count();
    let letter_and_number = |text: &str| {
        let rest = text.strip_prefix(|letter: char| letter.is_ascii_alphabetic())?;
        Some(digits(rest) + 1).filter(|length| *length > 1)
    };
    let (mut spaced, mut rest) = (String::new(), key);
    while let Some(letter) = rest.chars().next() {
        spaced.push(letter);
        let mut length = letter.len_utf8();
        if let Some(first) = letter_and_number(rest)
            && let Some(second) = letter_and_number(&rest[first..])
        {
            length = first + second;
            spaced.push_str(&format!(" {} {}", &rest[1..first], &rest[first..length]));
        }
        rest = &rest[length..];
    }
    spaced
}

/// Makes a word of the acronym's first occurrence, with its plural `s`.
fn set_apart(key: String, acronym: &&str) -> String {
    let Some((before, after)) = key.split_once(acronym) else { return key };
    let (plural, after) = after.strip_prefix('s').map_or(("", after), |rest| ("S", rest));
    let opening = if before.is_empty() && !after.is_empty() { "" } else { "_" };
    let closing = if after.is_empty() { "" } else { "_" };
    format!("{before}{opening}{acronym}{plural}{closing}{after}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_those_of_operator_sdk() {
        let pairs = "size=size maxMemory=max_memory Size=_size serviceURL=service_url clusterIPs=cluster_ips \
            HTTPProxy=http_proxy podIPsList=pod_ips_list enableTLS=enable_tls myTLSCert=my_tls_cert s3Bucket=s3_bucket \
            a1b2=a_1_b2 k8sName=k8s_name aB=ab node-name=node_name already_snake=already_snake \
            app.kubernetes.io/partOf=app.kubernetes.io/part_of größeMax=größe_max =";
        for (key, expected) in pairs.split(' ').filter_map(|pair| pair.split_once('=')) {
            assert_eq!(name(key), expected);
        }
    }
}
