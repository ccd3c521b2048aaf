use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use wasmop_sdk::{HttpRequest, HttpResponse};

use super::*;
use crate::parameters::slug;
use crate::services::{github, gitlab};

/// A set that is called again and again, with its memo, its annotations and the Applications pr-1 and pr-2.
struct Polled {
    set: Value,
    readable: Vec<Value>,
    memo: Option<String>,
    asked: Vec<HttpRequest>,
}

impl Polled {
    fn new(generator: Value) -> Self {
        let set = set(generator, json!({"template": {"metadata": {"name": "pr-{{number}}"}}}));
        Self { set, readable: Vec::new(), memo: None, asked: Vec::new() }
    }

    /// Calls it at this second. The server has exactly these answers, and all must be asked for.
    #[track_caller]
    fn at(&mut self, second: u64, answers: &[HttpResponse]) -> Result<Response> {
        let (asked, script) = (Rc::new(RefCell::new(Vec::new())), answers.to_vec());
        let noted = asked.clone();
        let call = self.readable.iter().fold(call(&self.set), Call::readable).http(move |request| {
            noted.borrow_mut().push(request.clone());
            script.get(noted.borrow().len() - 1).unwrap_or_else(|| panic!("{} was asked for", request.url)).clone()
        });
        let call = call.child(child("pr-1", json!({}))).child(child("pr-2", json!({}))).memo(self.memo.take());
        let result = call.now(SystemTime::UNIX_EPOCH + Duration::from_secs(second)).reconcile();
        self.asked = asked.take();
        assert_eq!(self.asked.len(), answers.len(), "{result:?}");
        match &result {
            Ok(response) => {
                self.memo.clone_from(&response.memo);
                json_patch::merge(&mut self.set, response.parent_patch.as_ref().unwrap_or(&json!({})));
            }
            Err(failure) => self.memo = failure.memo.as_deref().map(Into::into),
        }
        result
    }

    #[track_caller]
    fn fails(&mut self, second: u64, answers: &[HttpResponse], text: &str) {
        let failure = self.at(second, answers).unwrap_err();
        assert!(failure.message.contains(text), "{failure}");
    }

    fn refresh(&mut self) {
        self.set["metadata"]["annotations"][REFRESH] = json!("true");
    }
}

fn pulls(more: Value) -> Value {
    let mut fields = json!({"github": {"owner": "acme", "repo": "shop", "api": "https://git.test"}});
    json_patch::merge(&mut fields, &more);
    json!({"pullRequest": fields})
}

fn answer(status: u16, body: Value, headers: &[(&str, &str)]) -> HttpResponse {
    let mut response = HttpResponse::new(status, body.to_string());
    response.headers = headers.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect();
    response
}

fn page(numbers: &[u64], headers: &[(&str, &str)]) -> HttpResponse {
    let pull = |number: &u64| {
        json!({
            "number": number, "title": format!("Fix {number}"), "user": null, "labels": [{"name": format!("l{number}")}],
            "head": {"ref": format!("fix/{number}"), "sha": "0123456789"}, "base": {"ref": "Release_1"},
        })
    };
    answer(200, numbers.iter().map(pull).collect(), headers)
}

fn both() -> [HttpResponse; 1] {
    [page(&[1, 2], &[])]
}

const NEXT: (&str, &str) = ("link", r#"<https://git.test/x?per_page=100&page=2>; rel="next""#);

#[test]
fn an_api_has_the_root_that_argo_cd_gives_it() {
    let table = [
        (github::root(""), "https://api.github.com/"),
        (github::root("https://git.test/"), "https://git.test/api/v3/"),
        (github::root("https://git.test/api/v3"), "https://git.test/api/v3/"),
        (github::root("https://api.acme.ghe.test"), "https://api.acme.ghe.test/"),
        (gitlab::root(""), "https://gitlab.com/api/v4/"),
        (gitlab::root("https://git.test/lab/api/v4/"), "https://git.test/lab/api/v4/"),
    ];
    for (root, expected) in table {
        assert_eq!(root, expected);
    }
}

#[test]
fn a_slug_is_latin_and_is_cut_between_words() {
    assert_eq!(slug("_Feature/Über_R&D@v1.2's--"), "feature-uber-randdatv1-2s");
    assert_eq!(slug(&format!("{}/b/c", "a".repeat(48))), format!("{}-b", "a".repeat(48)));
    assert_eq!(slug(&format!("{}/bc", "a".repeat(48))), "a".repeat(48));
    assert_eq!(slug(&"a".repeat(60)), "a".repeat(50));
}

#[test]
fn a_pull_request_must_have_all_labels_and_pass_one_filter() {
    let numbers = |more| {
        let found = go_parameters(pulls(more), |call| call.http(|_| page(&[1, 2, 3], &[])));
        found.as_array().unwrap().iter().map(|row| row["number"].as_str().unwrap()).collect::<String>()
    };
    assert_eq!(numbers(json!({"github": {"labels": ["l2"]}})), "2");
    let filters =
        json!([{"branchMatch": "[12]", "titleMatch": "[23]"}, {"targetBranchMatch": "^Rel", "titleMatch": "3"}]);
    assert_eq!(numbers(json!({"filters": filters})), "23");
    let expected = json!([{
        "number": "1", "title": "Fix 1", "author": "", "labels": ["l1"], "branch": "fix/1", "branch_slug": "fix-1",
        "target_branch": "Release_1", "target_branch_slug": "release-1",
        "head_sha": "0123456789", "head_short_sha": "01234567", "head_short_sha_7": "0123456",
    }]);
    assert_eq!(go_parameters(pulls(json!({})), |call| call.http(|_| page(&[1], &[]))), expected);
}

#[test]
fn a_service_is_asked_again_only_when_that_is_due_or_requested() {
    let mut set = Polled::new(pulls(json!({})));
    assert_eq!(set.at(0, &both()).unwrap().requeue_after, Some(Duration::from_secs(1800)));
    assert_eq!(set.at(1799, &[]).unwrap().requeue_after, Some(Duration::from_secs(1)));
    set.at(1800, &both()).unwrap();
    set.refresh();
    set.at(1801, &both()).unwrap();
    set.set["metadata"]["generation"] = json!(2);
    set.at(1802, &both()).unwrap();

    let mut once = Polled::new(pulls(json!({"requeueAfterSeconds": 0})));
    assert_eq!(once.at(0, &both()).unwrap().requeue_after, None);
    once.at(1_000_000, &[]).unwrap();
}

#[test]
fn a_failure_is_not_retried_for_three_minutes_even_while_a_refresh_is_pending() {
    let mut set = Polled::new(pulls(json!({})));
    set.refresh();
    set.fails(
        0,
        &[answer(500, json!({"message": "oops"}), &[])],
        "https://git.test/api/v3/repos/acme/shop/pulls: 500: oops",
    );
    set.fails(179, &[], "500: oops");
    set.at(180, &both()).unwrap();

    set.set["spec"]["templatePatch"] = json!("- not an object");
    assert!(!set.at(181, &[]).unwrap_err().permanent);
    set.fails(182, &[], "templatePatch");
}

#[test]
fn every_sort_of_rate_limit_is_waited_out() {
    let secondary = json!({"message": "You have exceeded a secondary rate limit."});
    let table = [
        (answer(403, json!({}), &[("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "900")]), 900),
        (answer(429, json!({}), &[("ratelimit-remaining", "0"), ("ratelimit-reset", "40")]), 40),
        (
            answer(
                403,
                secondary.clone(),
                &[("retry-after", "7"), ("x-ratelimit-remaining", "9"), ("x-ratelimit-reset", "900")],
            ),
            7,
        ),
        (answer(503, json!({}), &[("retry-after", "Thu, 01 Jan 1970 00:10:00 GMT")]), 600),
        (answer(429, json!({}), &[("retry-after", "99999999999")]), 86_400),
        (answer(403, secondary, &[]), 60),
        (page(&[1], &[NEXT, ("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "30")]), 30),
    ];
    for (limited, end) in table {
        let mut set = Polled::new(pulls(json!({"requeueAfterSeconds": 1})));
        set.fails(0, &[limited], "the rate limit is reached");
        set.refresh();
        set.set["metadata"]["generation"] = json!(2);
        set.fails(end - 1, &[], "the rate limit is reached");
        set.at(end, &both()).unwrap();
    }

    let (mut set, limited) = (Polled::new(pulls(json!({}))), [answer(429, json!({}), &[])]);
    set.fails(0, &limited, "before 1970-01-01T00:01:00Z");
    set.fails(60, &limited, "before 1970-01-01T00:03:00Z");
}

#[test]
fn a_short_answer_is_an_error() {
    let (next, shifted) = (("x-next-page", "2"), "a part of it is missing");
    let table = [
        (vec![HttpResponse::new(200, "")], "unexpected answer"),
        (vec![HttpResponse::new(204, "")], "204"),
        (vec![HttpResponse::new(200, r#"[{"number": 1"#)], "unexpected answer"),
        (vec![answer(200, json!(null), &[])], "unexpected answer"),
        (vec![answer(200, json!([{"number": 1}]), &[])], "missing field"),
        (vec![answer(404, json!({}), &[])], "404: not found"),
        (vec![page(&[1], &[NEXT]), answer(404, json!({}), &[])], shifted),
        (vec![page(&[1], &[NEXT]), page(&[], &[])], shifted),
        (vec![page(&[3, 1], &[NEXT]), page(&[1], &[])], shifted),
        (vec![page(&[1], &[("x-total", "2")])], shifted),
        (vec![page(&[1], &[("x-total-pages", "2")])], shifted),
        (vec![page(&[1], &[next, ("x-total", "3")]), page(&[3], &[("x-total", "2")])], shifted),
        (vec![page(&[1], &[("link", r#"<a?page=2>; rel="next", <a?page=3>; rel="last""#)]), page(&[3], &[])], shifted),
        (vec![page(&[1], &[NEXT]), page(&[3], &[NEXT])], "does not name that page"),
        (vec![page(&[1], &[("link", "<https://git.test/?after=x>; rel=next")])], "does not name that page"),
        (vec![page(&[1], &[("x-github-sso", "partial-results; organizations=1")])], "single sign-on"),
    ];
    for (answers, text) in table {
        Polled::new(pulls(json!({}))).fails(0, &answers, text);
    }
}

#[test]
fn an_application_is_deleted_only_if_two_readings_lack_it() {
    let after = |answers: &[HttpResponse]| {
        let mut set = Polled::new(pulls(json!({})));
        set.at(0, &both()).unwrap();
        let response = set.at(1800, answers).unwrap();
        assert_eq!(set.at(1801, &[]).unwrap().objects, response.objects);
        modes(&response).into_iter().map(|(_, mode)| mode).collect::<Vec<_>>()
    };
    assert_eq!(after(&[page(&[1], &[]), page(&[2], &[])]), [Mode::Apply, Mode::Apply]);
    assert_eq!(after(&[page(&[1], &[]), page(&[1], &[])]), [Mode::Apply]);
    assert_eq!(after(&[page(&[], &[]), page(&[], &[])]), [Mode::Delete, Mode::Delete]);
    Polled::new(pulls(json!({}))).fails(0, &[page(&[1], &[]), answer(502, json!({}), &[])], "502");
}

#[test]
fn closing_the_last_pull_request_needs_no_approval_but_losing_the_repository_does() {
    let generator = pulls(json!({"continueOnRepoNotFoundError": true}));
    let matrix = json!({"matrix": {"generators": [list(&["a"]), generator]}});
    let (empty, gone) = (page(&[], &[]), answer(404, json!({}), &[]));
    for (answers, mode) in [(vec![empty.clone(), empty], Mode::Delete), (vec![gone], Mode::Keep)] {
        let mut set = Polled::new(matrix.clone());
        set.at(0, &both()).unwrap();
        assert_eq!(modes(&set.at(1800, &answers).unwrap()), [("pr-1", mode), ("pr-2", mode)]);
    }
}

#[test]
fn a_token_is_not_taken_from_a_secret_that_is_for_something_else() {
    let with = |secret: Value, api: &str, flags: Value| {
        let reference = json!({"secretName": secret["metadata"]["name"], "key": "password"});
        let mut set = Polled::new(pulls(json!({"github": {"api": api, "tokenRef": reference}})));
        set.readable = vec![secret, config_map("argocd-cmd-params-cm", flags)];
        set
    };
    let labelled = |label, url| secret(label, "s", json!({}), &[("password", "t0ken\n"), ("url", url)]);
    let plain = |name: &str, sort: &str| {
        let mut secret = labelled("", "");
        json_patch::merge(&mut secret, &json!({"metadata": {"name": name, "labels": null}, "type": sort}));
        secret
    };
    let (api, none) = ("https://git.test", json!({}));
    let strict = json!({"applicationsetcontroller.enable.tokenref.strict.mode": "true"});
    let listed = json!({"applicationsetcontroller.allowed.scm.providers": "https://a.test,https://git.test"});
    let allowed = [
        (plain("s", "Opaque"), api, &listed),
        (labelled("scm-creds", ""), api, &strict),
        (labelled("repo-creds", "https://git.test/acme"), api, &none),
        (labelled("repository", "git@git.test:acme/shop.git"), "https://api.git.test", &none),
    ];
    for (secret, api, flags) in allowed {
        let mut set = with(secret, api, flags.clone());
        set.at(0, &both()).unwrap();
        assert!(set.asked[0].headers.contains(&("authorization".into(), "Bearer t0ken".into())));
    }
    let refused = [
        (labelled("cluster", ""), api, &none, "is not for generators"),
        (plain("argocd-secret", "Opaque"), api, &none, "is not for generators"),
        (plain("s", "kubernetes.io/service-account-token"), api, &none, "is not for generators"),
        (plain("s", "Opaque"), api, &strict, "is not for generators"),
        (labelled("repo-creds", "https://git.test"), "https://git.test.other.test", &none, "is for https://git.test,"),
        (labelled("scm-creds", "https://git.test"), "http://git.test", &none, "is for https://git.test,"),
        (labelled("scm-creds", "https://git.test"), "https://git.test:8443", &none, "is for https://git.test,"),
        (plain("s", "Opaque"), "https://git.test@other.test", &none, "no login or query"),
        (plain("s", "Opaque"), "https://other.test", &listed, "allows only https://a.test, https://git.test"),
        (plain("s", "Opaque"), api, &json!({"applicationsetcontroller.enable.scm.providers": "false"}), "off"),
    ];
    for (secret, api, flags, text) in refused {
        with(secret, api, flags.clone()).fails(0, &[], text);
    }
}

#[test]
fn a_name_cannot_lead_to_another_resource() {
    Polled::new(pulls(json!({"github": {"owner": ".."}}))).fails(0, &[], "a name may not be");
    let mut set = Polled::new(pulls(json!({"github": {"repo": "a/../b?c"}})));
    set.at(0, &both()).unwrap();
    assert_eq!(set.asked[0].url, "https://git.test/api/v3/repos/acme/a%2F..%2Fb%3Fc/pulls?per_page=100&page=1");
    Polled::new(pulls(json!({"filters": [{"titleMatch": "("}]}))).fails(0, &[], "filters[0].titleMatch: not a regular");
}

#[test]
fn a_branch_must_pass_a_filter_of_each_sort_and_no_other_repository_is_asked() {
    let filters = json!([{"repositoryMatch": "^pr"}, {"branchMatch": "[12]"}, {}]);
    let github = json!({"organization": "acme", "api": "https://git.test", "allBranches": true});
    let mut set = Polled::new(json!({"scmProvider": {"github": github, "filters": filters}}));
    set.set["spec"]["template"]["metadata"]["name"] = json!("{{repository}}-{{branch}}");
    let repository = |id, name| json!({"id": id, "name": name, "owner": {"login": "acme"}, "ssh_url": "", "clone_url": "", "default_branch": "1"});
    let branches = ["1", "2", "3"].map(|name| json!({"name": name, "commit": {"sha": "0"}}));
    let answers =
        [answer(200, json!([repository(1, "other"), repository(2, "pr")]), &[]), answer(200, json!(branches), &[])];
    assert_eq!(modes(&set.at(0, &answers).unwrap()), [("pr-1", Mode::Apply), ("pr-2", Mode::Apply)]);
}

#[test]
fn a_plugin_must_give_a_list_and_an_empty_one_holds_the_deletions() {
    let plugin = |token: &str| {
        let mut set =
            Polled::new(json!({"plugin": {"configMapRef": {"name": "p"}, "input": {"parameters": {"a": null}}}}));
        let settings = config_map("p", json!({"baseUrl": "http://plugin.test/", "token": token}));
        set.readable = vec![settings, secret("", "argocd-secret", json!({}), &[("key", "t0ken")])];
        set
    };
    for body in [
        json!({}),
        json!({"output": {}}),
        json!({"output": {"parameters": null}}),
        json!({"output": {"parameters": [1]}}),
    ] {
        plugin("$key").fails(0, &[answer(200, body, &[])], "unexpected answer");
    }
    plugin("t0ken").fails(0, &[], "token must be $KEY");
    plugin("$other").fails(0, &[], "no text in the key other");

    let mut set = plugin("$key");
    let response = set.at(0, &[answer(200, json!({"output": {"parameters": []}}), &[])]).unwrap();
    assert_eq!(modes(&response), [("pr-1", Mode::Keep), ("pr-2", Mode::Keep)]);
    assert_eq!(set.asked[0].url, "http://plugin.test/api/v1/getparams.execute");
    assert_eq!(set.asked[0].body, br#"{"applicationSetName":"shop","input":{"parameters":{"a":null}}}"#);
}

#[test]
fn a_github_app_is_used_only_on_the_server_of_its_secret() {
    let with = |api: &str, key: &str, url: &str| {
        let mut set = Polled::new(pulls(json!({"github": {"api": api, "appSecretName": "app", "insecure": true}})));
        let data = [("githubAppID", "1"), ("githubAppPrivateKey", "pem"), (key, url)];
        set.readable = vec![secret("repo-creds", "app", json!({}), &data)];
        set
    };
    let enterprise = "https://git.test/api/v3";
    for mut set in
        [with("", "githubAppEnterpriseBaseUrl", enterprise), with("https://git.test", "url", "https://git.test/acme")]
    {
        set.at(0, &both()).unwrap();
        let options = set.asked[0].headers.iter().find(|(name, _)| name == "wasmop-options").unwrap();
        let options: Value = serde_json::from_str(&options.1).unwrap();
        let app = &options["credentials"]["githubApp"];
        assert_eq!(json!([app["apiUrl"], app["owner"], options["insecure"]]), json!([enterprise, "acme", true]));
        assert!(set.asked[0].url.starts_with(enterprise));
    }
    with("https://other.test", "url", "https://git.test/acme").fails(0, &[], "the Secret app is for https://git.test,");
}

#[test]
fn a_github_app_whose_secret_names_no_server_is_for_github_com() {
    let mut set = Polled::new(pulls(json!({"github": {"appSecretName": "app"}})));
    set.readable =
        vec![secret("repo-creds", "app", json!({}), &[("githubAppID", "1"), ("githubAppPrivateKey", "pem")])];
    set.fails(0, &[], "add the key githubAppEnterpriseBaseUrl");
}

/// A scan that makes pr-1 and pr-2 of the repositories 1 and 2.
fn scan(provider: &str, more: Value) -> Polled {
    let owner = if provider == "github" { "organization" } else { "group" };
    let mut fields = json!({provider: {owner: "acme", "api": "https://git.test"}});
    json_patch::merge(&mut fields, &more);
    let mut set = Polled::new(json!({"scmProvider": fields}));
    set.set["spec"]["template"]["metadata"]["name"] = json!("pr-{{repository}}");
    set
}

/// In the words of both providers.
fn repositories(is_empty: bool) -> HttpResponse {
    let repository = |id: u64| {
        json!({
            "id": id, "name": id.to_string(), "path": id.to_string(), "default_branch": "main", "empty_repo": is_empty,
            "owner": {"login": "acme"}, "namespace": {"full_path": "acme"},
            "ssh_url": "", "clone_url": "", "ssh_url_to_repo": "", "http_url_to_repo": "",
        })
    };
    answer(200, json!([repository(1), repository(2)]), &[])
}

fn main_branch() -> Value {
    json!({"name": "main", "commit": {"sha": "0", "id": "0"}})
}

#[test]
fn a_repository_that_is_listed_and_then_not_found_is_an_error_unless_it_is_empty() {
    let (main, gone) = (answer(200, main_branch(), &[]), answer(404, json!({}), &[]));
    let (all, none) = (answer(200, json!([main_branch()]), &[]), answer(200, json!([]), &[]));
    let failing = [
        (scan("github", json!({})), vec![repositories(false), main.clone(), gone.clone(), gone.clone()]),
        (scan("gitlab", json!({})), vec![repositories(false), main.clone(), gone.clone(), gone.clone()]),
        (
            scan("gitlab", json!({"gitlab": {"allBranches": true}})),
            vec![repositories(false), all.clone(), gone.clone()],
        ),
    ];
    for (mut set, answers) in failing {
        set.fails(0, &answers, "branches: 404: not found");
    }
    let passing = [
        ("github", vec![repositories(false), main.clone(), gone.clone(), all], 2),
        ("github", vec![repositories(false), gone.clone(), none.clone(), gone, none], 0),
        ("gitlab", vec![repositories(true)], 0),
    ];
    for (provider, answers, count) in passing {
        let response = scan(provider, json!({})).at(0, &answers).unwrap();
        assert_eq!(response.objects.iter().filter(|object| object.mode == Mode::Apply).count(), count);
    }
}

#[test]
fn gitlabs_archived_projects_keep_their_applications() {
    for fields in [json!({}), json!({"includeArchivedRepos": false}), json!({"includeArchivedRepos": true})] {
        let mut set = scan("gitlab", json!({"gitlab": fields}));
        set.at(0, &[repositories(true)]).unwrap();
        assert!(!set.asked[0].url.contains("archived"), "{fields}");
    }
}

#[test]
fn a_404_from_a_proxy_does_not_mean_that_a_path_is_absent() {
    for body in ["", "<html>404 Not Found</html>", "404"] {
        let answers = [repositories(false), answer(200, main_branch(), &[]), HttpResponse::new(404, body)];
        scan("github", json!({"filters": [{"pathsExist": ["k8s"]}]})).fails(0, &answers, "not from the API");
    }
}

#[test]
fn changing_to_a_login_that_sees_nothing_holds_the_deletions() {
    let main = answer(200, main_branch(), &[]);
    let table = [
        (scan("github", json!({})), vec![repositories(false), main.clone(), main], answer(200, json!([]), &[])),
        (Polled::new(pulls(json!({"continueOnRepoNotFoundError": true}))), both().into(), answer(404, json!({}), &[])),
    ];
    for (mut set, before, after) in table {
        set.at(0, &before).unwrap();
        set.readable = vec![secret("scm-creds", "weak", json!({}), &[("token", "t0ken")])];
        let (_, fields) = set.set["spec"]["generators"][0].as_object_mut().unwrap().iter_mut().next().unwrap();
        fields["github"]["tokenRef"] = json!({"secretName": "weak", "key": "token"});
        assert_eq!(modes(&set.at(1, &[after]).unwrap()), [("pr-1", Mode::Keep), ("pr-2", Mode::Keep)]);
        assert_eq!(modes(&set.at(2, &[]).unwrap()), [("pr-1", Mode::Keep), ("pr-2", Mode::Keep)]);
    }
}

#[test]
fn a_second_reading_that_finds_no_repository_confirms_nothing() {
    let mut set = Polled::new(pulls(json!({"continueOnRepoNotFoundError": true})));
    set.at(0, &both()).unwrap();
    let response = set.at(1800, &[page(&[1], &[]), answer(404, json!({}), &[])]).unwrap();
    assert_eq!(modes(&response), [("pr-1", Mode::Keep), ("pr-2", Mode::Keep)]);
}

#[test]
fn a_misspelt_field_of_a_provider_is_refused() {
    Polled::new(pulls(json!({"github": {"label": ["preview"]}}))).fails(0, &[], "unknown field `label`");
    scan("gitlab", json!({"gitlab": {"tokenref": {}}})).fails(0, &[], "unknown field `tokenref`");
    Polled::new(pulls(json!({"filter": []}))).fails(0, &[], "unknown field `filter`");
}
