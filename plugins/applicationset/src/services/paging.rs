//! What the headers of one page say about the whole list.

use wasmop_sdk::HttpResponse;

pub struct Page {
    pub has_next: bool,
    /// The number of the last page, and the count of all items. A server may give neither.
    pub last: Option<usize>,
    pub total: Option<usize>,
}

impl Page {
    /// A link is read for its number and never followed, so it cannot lead a token anywhere.
    pub fn of(response: &HttpResponse, number: usize) -> Result<Self, &'static str> {
        if header(response, "x-github-sso").is_some_and(|value| value.starts_with("partial-results")) {
            return Err("the list is partial; authorize the token for single sign-on");
        }
        let next = header(response, "x-next-page").or_else(|| link(response, "next"));
        if next.is_some_and(|next| next.parse() != Ok(number + 1)) {
            return Err("the link to the next page does not name that page");
        }
        let last = header(response, "x-total-pages").or_else(|| link(response, "last"));
        Ok(Self {
            has_next: next.is_some(),
            last: last.and_then(|last| last.parse().ok()),
            total: header(response, "x-total").and_then(|total| total.parse().ok()),
        })
    }
}

/// None if it is absent or empty.
pub fn header<'a>(response: &'a HttpResponse, name: &str) -> Option<&'a str> {
    response
        .headers
        .iter()
        .find(|(key, _)| key == name)
        .map(|(_, value)| value.trim())
        .filter(|value| !value.is_empty())
}

/// The parameter `page` of the link with this relation; empty if the link has none.
fn link<'a>(response: &'a HttpResponse, relation: &str) -> Option<&'a str> {
    let headers = response.headers.iter().filter(|(key, _)| key == "link");
    let mut links = headers.flat_map(|(_, value)| value.split('<')).filter_map(|link| link.split_once('>'));
    let (url, _) = links.find(|(_, about)| about.split([';', ',', ' ', '"', '=']).any(|word| word == relation))?;
    Some(url.split(['?', '&']).skip(1).find_map(|pair| pair.strip_prefix("page=")).unwrap_or_default())
}
