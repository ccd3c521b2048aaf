//! The web server of `wasmop ui`. The page is `ui/`, built into the binary.

mod api;
mod guard;

use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Router, middleware};
use http::{StatusCode, Uri, header};
use include_dir::{Dir, include_dir};
use tokio::net::TcpListener;

use self::guard::Guard;
use crate::Viewer;

static PAGE: Dir = include_dir!("$CARGO_MANIFEST_DIR/ui");
const REQUEST_BYTES: usize = 64 << 10;

/// `announce` is given an address that works once: at the start, and whenever the last has been used.
pub async fn serve(viewer: Arc<Viewer>, listener: TcpListener, announce: fn(&str)) -> std::io::Result<()> {
    let guard = Arc::new(Guard::new(listener.local_addr()?)?);
    announce(&guard.url());
    let sessions = guard.clone();
    let sign_in = move |token: String| {
        let session = sessions.exchange(&token);
        if session.is_some() {
            announce(&sessions.url());
        }
        std::future::ready(session.ok_or((StatusCode::UNAUTHORIZED, "that address has been used")))
    };
    let router = Router::new()
        .route("/session", post(sign_in))
        .route("/api/about", get(api::about))
        .route("/api/overview", get(api::overview))
        .route("/api/tree", get(api::tree))
        .route("/api/object", get(api::object))
        .route("/api/logs", get(api::logs))
        .route("/api/action", post(api::act))
        .fallback(get(file))
        .layer(DefaultBodyLimit::max(REQUEST_BYTES))
        .layer(middleware::from_fn_with_state(guard, guard::admit))
        .with_state(viewer);
    axum::serve(listener, router).await
}

async fn file(uri: Uri) -> Response {
    let path = uri.path().strip_prefix('/').filter(|path| !path.is_empty()).unwrap_or("index.html");
    let media_type = match path.rsplit('.').next() {
        Some("html") => Some("text/html; charset=utf-8"),
        Some("js") => Some("text/javascript; charset=utf-8"),
        Some("css") => Some("text/css; charset=utf-8"),
        Some("svg") => Some("image/svg+xml"),
        _ => None,
    };
    match media_type.zip(PAGE.get_file(path)) {
        Some((media_type, file)) => ([(header::CONTENT_TYPE, media_type)], file.contents()).into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}
