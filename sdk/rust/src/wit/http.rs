//! One whole request and response over `wasi:http`.

use std::io::{Read, Write};

use wasip2::http::outgoing_handler;
use wasip2::http::types::{ErrorCode, Fields, Method, OutgoingBody, OutgoingRequest, Scheme};

use crate::{Error, ErrorKind, HttpRequest, HttpResponse};

pub(super) fn send(request: &HttpRequest) -> Result<HttpResponse, Error> {
    let error = |kind, cause: &str| Error { kind, message: format!("{} request: {cause}", request.method) };
    let invalid = |cause| error(ErrorKind::Invalid, cause);
    let broken = || error(ErrorKind::Unavailable, "the connection broke");
    let failed = |code| match code {
        ErrorCode::HttpRequestDenied => error(ErrorKind::Denied, "the URL is not in permissions.http"),
        ErrorCode::InternalError(Some(cause)) => error(ErrorKind::Unavailable, &cause),
        code => error(ErrorKind::Unavailable, &code.to_string()),
    };

    let outgoing = head(request).map_err(invalid)?;
    let body = outgoing.body().map_err(|()| broken())?;
    let pending = outgoing_handler::handle(outgoing, None).map_err(failed)?;
    // A request that was refused also fails to send, and the refusal says more.
    let sent =
        body.write().is_ok_and(|mut stream| stream.write_all(&request.body).is_ok() && stream.blocking_flush().is_ok())
            && OutgoingBody::finish(body, None).is_ok();
    pending.subscribe().block();
    let response = pending.get().and_then(Result::ok).ok_or_else(broken)?.map_err(failed)?;
    if !sent {
        return Err(broken());
    }

    let headers = response.headers().entries();
    let incoming = response.consume().map_err(|()| broken())?;
    let mut body = Vec::new();
    incoming.stream().map_err(|()| broken())?.read_to_end(&mut body).map_err(|_| broken())?;
    Ok(HttpResponse {
        status: response.status(),
        headers: headers.into_iter().map(|(name, value)| (name, String::from_utf8_lossy(&value).into())).collect(),
        body,
    })
}

fn head(request: &HttpRequest) -> Result<OutgoingRequest, &'static str> {
    let (scheme, rest) = match request.url.split_once("://") {
        Some(("http", rest)) => (Scheme::Http, rest),
        Some(("https", rest)) => (Scheme::Https, rest),
        _ => return Err("the URL must start with http:// or https://"),
    };
    let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let path = format!("/{}", path.strip_prefix('/').unwrap_or(path));
    let headers: Vec<_> =
        request.headers.iter().map(|(name, value)| (name.clone(), value.clone().into_bytes())).collect();
    let outgoing = OutgoingRequest::new(Fields::from_list(&headers).map_err(|_| "a header is malformed or forbidden")?);
    outgoing.set_method(&Method::Other(request.method.clone())).map_err(|()| "the method is malformed")?;
    outgoing
        .set_scheme(Some(&scheme))
        .and_then(|()| outgoing.set_authority(Some(authority)))
        .and_then(|()| outgoing.set_path_with_query(Some(&path)))
        .map_err(|()| "the URL is malformed")?;
    Ok(outgoing)
}
