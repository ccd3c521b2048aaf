//! A list and a watch, through kube's watcher.

use std::sync::Arc;
use std::time::Duration;

use futures::{Stream, StreamExt, future, stream};
use kube::core::ApiResource;
use kube::runtime::watcher::{self, Event};
use tokio::time::Instant;
use wasmop_model::{Received, Resource};

use super::client::Client;
use super::limits::ListSize;
use super::untyped::Untyped;
use crate::cluster::Filter;
use crate::error::ApiError;

const PAGE_SIZE: u32 = 250;
/// A second broken connection within this time is an outage rather than a hiccup.
const HICCUP: Duration = Duration::from_secs(10);

pub fn watch<'a>(
    client: &'a Client,
    resource: &Resource,
    filter: &Filter,
    timeout: Duration,
) -> impl Stream<Item = Result<Event<Received>, ApiError>> + use<'a> {
    let mut last_break = None::<Instant>;
    let mut translate = move |event: watcher::Result<Event<Untyped>>| match event {
        Ok(Event::Init) => Some(Ok(Event::Init)),
        Ok(Event::InitApply(object)) => Some(Ok(Event::InitApply(object.received))),
        Ok(Event::InitDone) => Some(Ok(Event::InitDone)),
        Ok(Event::Apply(object)) => Some(Ok(Event::Apply(object.received))),
        Ok(Event::Delete(object)) => Some(Ok(Event::Delete(object.received))),
        // The watcher lists again by itself.
        Err(watcher::Error::WatchError(status)) if status.code == 410 => None,
        Err(watcher::Error::WatchFailed(_)) if last_break.is_none_or(|at| at.elapsed() > HICCUP) => {
            last_break = Some(Instant::now());
            None
        }
        Err(watcher::Error::WatchError(status)) => Some(Err(client.explain(kube::Error::Api(status)))),
        Err(
            watcher::Error::InitialListFailed(error)
            | watcher::Error::WatchStartFailed(error)
            | watcher::Error::WatchFailed(error),
        ) => Some(Err(client.explain(error))),
        Err(error) => Some(Err(client.unavailable(error.to_string()))),
    };
    let (resource, filter) = (resource.clone(), filter.clone());
    let watchers = stream::repeat_with(move || {
        let size = Arc::<ListSize>::default();
        let events = start(client.for_watcher(size.clone()), &resource, &filter, timeout);
        events.take_while(move |_| future::ready(!size.needs_new_list()))
    });
    watchers.flatten().filter_map(move |event| future::ready(translate(event)))
}

fn start(
    client: kube::Client,
    resource: &Resource,
    filter: &Filter,
    timeout: Duration,
) -> impl Stream<Item = watcher::Result<Event<Untyped>>> + use<> {
    let Resource { kind, plural, .. } = resource;
    let resource = ApiResource::from_gvk_with_plural(
        &kube::core::GroupVersionKind::gvk(kind.group(), kind.version(), &kind.kind),
        plural,
    );
    let api = match filter.namespace.as_str() {
        "" => kube::Api::all_with(client, &resource),
        namespace => kube::Api::namespaced_with(client, namespace, &resource),
    };
    let escaped = |name: &String| name.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
    let config = watcher::Config {
        label_selector: Some(filter.labels.clone()).filter(|labels| !labels.is_empty()),
        field_selector: filter.name.as_ref().map(|name| format!("metadata.name={}", escaped(name))),
        // The server ends each watch after this long, so silence beyond it is a stall.
        timeout: Some(timeout.as_secs().clamp(1, 290) as u32),
        page_size: Some(PAGE_SIZE),
        ..watcher::Config::default()
    };
    watcher::watcher(api, config)
}
