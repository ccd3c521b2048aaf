use crate::oci::{Reference, sha256};

#[test]
fn a_reference_prints_in_one_form_that_parses_to_itself() {
    let digest = sha256(b"");
    let both = format!("a.io/b:1@{digest}");
    let pinned = format!("a.io/b@{digest}");
    for (written, printed) in [
        ("oci://registry.example.com/plugins/hello:1.0.0", "registry.example.com/plugins/hello:1.0.0"),
        ("localhost/a", "localhost/a:latest"),
        ("Registry:5000/a__b/c--d.e:_V-1", "registry:5000/a__b/c--d.e:_V-1"),
        ("[::1]:5000/a:1", "[::1]:5000/a:1"),
        ("index.docker.io/hello:1", "docker.io/library/hello:1"),
        (&both, &both),
        (&pinned, &pinned),
    ] {
        let reference: Reference = written.parse().unwrap();
        assert_eq!(reference.to_string(), printed);
        assert_eq!(printed.parse::<Reference>().unwrap(), reference);
    }
}

#[test]
fn a_bad_reference_is_told_which_part_is_wrong() {
    for (written, cause) in [
        ("", "host name"),
        ("hello.wasm", "host name"),
        ("dist/plugins/hello.wasm", "host name"),
        ("./hello.wasm", "HOST:PORT"),
        ("a.io:99999/b", "HOST:PORT"),
        ("a.io?x/b", "HOST:PORT"),
        ("https://a.io/b", "only scheme"),
        ("a.io/Hello:1", "lower-case letters"),
        ("a.io/", "lower-case letters"),
        ("a.io/b/../c", "lower-case letters"),
        ("a.io/b:", "a tag"),
        ("a.io/b:1.0+build", "a tag"),
        ("a.io/b:1/../../c", "a tag"),
        ("a.io/b@sha256:abc", "a digest"),
    ] {
        let message = written.parse::<Reference>().unwrap_err().to_string();
        assert!(message.contains(cause), "{written}: {message}");
    }
}

#[test]
fn a_password_in_a_reference_is_not_repeated() {
    for written in ["oci://me:hunter2@a.io/b:1", "me:hunter2@a.io", "me:hun/ter2@a.io/b"] {
        let message = written.parse::<Reference>().unwrap_err().to_string();
        assert!(!message.contains("ter2") && message.contains("a.io"), "{message}");
    }
}

#[test]
fn no_edit_of_a_reference_panics_or_escapes_its_url_path() {
    let valid = format!("oci://a.io:1/b/c:1@{}", sha256(b""));
    for at in 0..valid.len() {
        for inserted in ["", "/", "..", ":", "@", "?", "#", "%2e", "\\", " ", "\n", "é", "[", "\0"] {
            let edited = format!("{}{inserted}{}", &valid[..at], &valid[at + 1..]);
            if let Ok(reference) = edited.parse::<Reference>() {
                let path = format!("/v2/{}/manifests/{}", reference.repository(), reference.tag().unwrap_or("x"));
                let url = url::Url::parse(&format!("https://{}{path}", reference.registry())).unwrap();
                assert_eq!(url.path(), path, "{edited:?}");
            }
        }
    }
}
