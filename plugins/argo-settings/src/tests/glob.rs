use crate::Glob;

#[test]
fn a_star_crosses_slashes_unless_the_glob_is_segmented() {
    let table = [
        // pattern, text, whole, segmented
        ("*", "a/b", true, false),
        ("*.yaml", "a/b.yaml", true, false),
        ("*.yaml", "b.yaml", true, true),
        ("*.yaml", "b-yaml", false, false),
        ("a?b", "a/b", true, false),
        ("org**", "org-two/repo", true, true),
        ("**/*.yaml", "b.yaml", false, false),
        ("{*.yml,x{1,2}}", "x2", true, true),
        ("{a,b}", "ab", false, false),
        ("a,b}", "a,b}", true, true),
        ("[a-c]é", "bé", true, true),
        ("[!a-c]", "b", false, false),
        ("[&&]", "&", true, true),
        ("\\*", "*", true, true),
        ("\\*", "a", false, false),
        ("", "", true, true),
    ];
    for (pattern, text, whole, segmented) in table {
        assert_eq!(Glob::new(pattern).unwrap().matches(text), whole, "{pattern} on {text}");
        assert_eq!(Glob::segmented(pattern).unwrap().matches(text), segmented, "segmented {pattern} on {text}");
    }
}

#[test]
fn a_broken_glob_is_an_error_that_quotes_it() {
    for pattern in ["[a", "{a,b", "[z-a]", "[]"] {
        super::assert_fails(Glob::new(pattern), pattern);
    }
}

#[test]
fn many_stars_do_not_take_exponential_time() {
    assert!(!Glob::new(&format!("{}b", "*a".repeat(50))).unwrap().matches(&"a".repeat(200)));
}
