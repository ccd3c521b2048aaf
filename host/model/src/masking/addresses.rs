//! Telling the addresses and names in a Secret from its credentials. A status must be able to say where a database is.

use std::net::{IpAddr, SocketAddr};

use url::Url;

/// The last word of a key such as `host`, `DB_HOST` or `readerEndpoint`.
const ADDRESS_WORDS: &str = "addr address addresses brokers domain endpoint endpoints fqdn host hostname hosts ip port \
    server servers";
const NAME_WORDS: &str = "bucket cluster database db dbname instance name namespace namespaces project provider region \
    schema service topic type user username zone";
/// Anywhere in a key, as in `PGPASSWORD` or `password_db`.
const SECRET_WORDS: &str = "auth cred hook key pass pwd salt secret token";
/// With those of countries. A passphrase may be words with dots between them.
const DOMAINS: &str = "com internal local net org svc";
/// Of letters and digits, with no break. A token is often given as a user's name.
const SHORTEST_TOKEN: usize = 20;

/// Whether a key and its value say where something is or what it is called, and nothing that opens it.
pub fn is_descriptive(key: &str, value: &str) -> bool {
    let (value, lower) = (value.trim(), key.to_lowercase());
    if SECRET_WORDS.split(' ').any(|word| lower.replace("keycloak", "").contains(word)) {
        return false;
    }
    let ends_with_one_of = |words: &str| words.split(' ').any(|word| ends_with_word(key, word));
    let is_plain = |extra: &str| value.chars().all(|letter| letter.is_ascii_alphanumeric() || extra.contains(letter));
    let runs = || value.split(|letter: char| !letter.is_ascii_alphanumeric());
    let is_long = |run: &str| run.len() >= SHORTEST_TOKEN && !run.chars().all(|letter| letter.is_ascii_lowercase());
    let has_a_token = runs().any(|run| is_long(run) || is_scrambled(run));
    is_address(value)
        || ends_with_one_of(ADDRESS_WORDS)
            && (is_plain("-._:,[]") && !runs().any(is_scrambled) || is_url_with_no_login(value) && !has_a_token)
        || ends_with_one_of(NAME_WORDS) && is_plain("-._,@") && !has_a_token
}

/// As a generated password is, and hardly any name.
fn is_scrambled(run: &str) -> bool {
    let has = |class: fn(&u8) -> bool| run.as_bytes().iter().any(class);
    let has_inner_capital = run.bytes().skip(1).any(|letter| letter.is_ascii_uppercase());
    run.len() >= 8 && has(u8::is_ascii_lowercase) && has_inner_capital
}

/// By its form alone: an IP address, a name with two dots or a port in a common domain, or a URL that has nothing but a host.
pub fn is_address(text: &str) -> bool {
    let (host, has_port) = match text.rsplit_once(':') {
        Some((host, port)) if port.parse::<u16>().is_ok() => (host, true),
        _ => (text, false),
    };
    let is_label =
        |label: &str| !label.is_empty() && label.chars().all(|letter| matches!(letter, 'a'..='z' | '0'..='9' | '-'));
    let is_domain = |last: &str| {
        let is_common = has_port || last.len() == 2 || DOMAINS.split(' ').any(|domain| domain == last);
        is_common && last.chars().all(|letter| letter.is_ascii_lowercase())
    };
    let is_name = host.split('.').all(is_label)
        && host.matches('.').count() + usize::from(has_port) >= 2
        && host.rsplit('.').next().is_some_and(is_domain);
    is_name || text.parse::<IpAddr>().is_ok() || text.parse::<SocketAddr>().is_ok() || is_bare_url(text)
}

/// Such as the `server` of a kubeconfig, which messages about that cluster must name.
pub fn is_bare_url(text: &str) -> bool {
    is_url_with_no_login(text) && Url::parse(text).is_ok_and(|url| matches!(url.path(), "" | "/"))
}

fn is_url_with_no_login(text: &str) -> bool {
    Url::parse(text).is_ok_and(|url| url.has_host() && url.query().is_none() && url.fragment().is_none())
        && !text.contains(['@', ';', '=', ' ', '\n'])
}

/// Whether the key ends with the word, and that is not the tail of a longer one, as in `transport`.
fn ends_with_word(key: &str, word: &str) -> bool {
    let Some((stem, tail)) = key.len().checked_sub(word.len()).and_then(|at| key.split_at_checked(at)) else {
        return false;
    };
    let begins_a_word = !stem.ends_with(|letter: char| letter.is_ascii_alphabetic())
        || stem.ends_with(|letter: char| letter.is_ascii_lowercase()) && tail.starts_with(char::is_uppercase)
        || stem.eq_ignore_ascii_case("pg");
    begins_a_word && tail.eq_ignore_ascii_case(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_and_names_are_descriptive() {
        for (key, value) in [
            ("host", "orders-rw"),
            ("DB_HOST", "orders-1.db.example.com\n"),
            ("PGHOST", "orders-primary"),
            ("readerEndpoint", "https://s3.example.com/bucket"),
            ("server", "https://0123456789ABCDEF0123456789ABCDEF.eks.example.com"),
            ("bootstrap.servers", "kafka-0:9092,kafka-1:9092"),
            ("username", "orders-service-1"),
            ("keycloak-user", "admin@example.com"),
            ("dbname", "orders_production"),
            ("primary", "orders-1.db.svc"),
            ("anything", "10.1.2.3:5432"),
            ("url", "redis://cache-1:6379"),
        ] {
            assert!(is_descriptive(key, value), "{key}: {value}");
        }
    }

    #[test]
    fn a_credential_is_not_whatever_its_key_or_form() {
        for (key, value) in [
            ("password", "correct.horse.battery"),
            ("PASSWORD_DB", "swordfish"),
            ("database", "postgres://app:swordfish@db/orders"),
            ("server", "https://app:swordfish@example.com"),
            ("endpoint", "https://example.com/a?signature=abc"),
            ("endpoint", "https://example.com/services/T0/B0/Xk29fLq8Zr41TtXk29fLq8Zr"),
            ("url", "https://example.com/services/abc"),
            ("dsn", "https://0123abcd@example.com"),
            ("webhook", "https://abc123.example.com"),
            ("username", "ghp_Xk29fLq8Zr41TtXk29fLq8Zr"),
            ("user", "admin:swordfish"),
            ("transport", "swordfish"),
            ("admin", "correct.horse.battery"),
            ("mnemonic", "apple.river.stone.cloud"),
            ("db", "Xk29fLq8Zr41Tt"),
            ("orders-service", "Pq77mmAa90zzKk"),
            ("mail-server", "PqxxmmAaZzzKk"),
            ("slack-endpoint", "https://hooks.example.com/services/T0AB/B0CD/Xk29fLq8Zr41Tt99"),
            ("jwt", "eyJhbGci.eyJzdWIi.c2lnbmF0dXJl"),
        ] {
            assert!(!is_descriptive(key, value), "{key}: {value}");
        }
    }
}
