//! `wasi:http`, carried outside as whole requests and responses.

use std::sync::Arc;

use http_body_util::{BodyExt, Full, Limited};
use tokio::sync::Semaphore;
use wasmop_model::reconciler::Limits;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use crate::{HttpError, Outside};

/// Each holds a request and a response in the host's memory.
const MAX_IN_FLIGHT: usize = 8;

type Ending = Box<dyn Future<Output = Result<(), Error>> + Send>;

pub(crate) struct Outgoing {
    outside: Option<Arc<dyn Outside>>,
    limits: Limits,
    sent: u32,
    /// A permit goes with each response's body, until the guest has read or dropped it.
    in_flight: Arc<Semaphore>,
}

impl Outgoing {
    pub(crate) fn new(outside: Option<Arc<dyn Outside>>, limits: Limits) -> Self {
        Self { outside, limits, sent: 0, in_flight: Arc::new(Semaphore::new(MAX_IN_FLIGHT)) }
    }
}

impl WasiHttpHooks for Outgoing {
    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        _: Option<RequestOptions>,
        _: Ending,
    ) -> Box<dyn Future<Output = Result<(http::Response<WasiBody>, Ending), Error>> + Send> {
        self.sent = self.sent.saturating_add(1);
        let (outside, limits, sent, in_flight) = (self.outside.clone(), self.limits, self.sent, self.in_flight.clone());
        Box::new(async move {
            let outside = outside.ok_or(Error::HttpRequestDenied)?;
            if sent > limits.host_calls {
                return Err(Error::InternalError(Some(format!(
                    "more than {} requests; raise limits.hostCalls in the Reconciler",
                    limits.host_calls
                ))));
            }
            let permit = in_flight.acquire_owned().await.map_err(|_| Error::ConnectionLimitReached)?;
            let (head, body) = request.into_parts();
            let body = Limited::new(body, limits.http_size.bytes()).collect().await.map_err(|error| {
                match error.downcast::<Error>() {
                    Ok(error) => *error,
                    Err(_) => HttpError::too_large("request", &limits).into(),
                }
            })?;
            let response = outside.http(http::Request::from_parts(head, body.to_bytes())).await?;
            let holding_permit = move |never| {
                let _held = &permit;
                match never {}
            };
            Ok((
                response.map(|bytes| Full::new(bytes).map_err(holding_permit).boxed_unsync()),
                Box::new(async { Ok(()) }) as Ending,
            ))
        })
    }
}

impl From<HttpError> for Error {
    fn from(error: HttpError) -> Self {
        match error {
            HttpError::Denied => Self::HttpRequestDenied,
            HttpError::Failed(cause) => Self::InternalError(Some(cause)),
        }
    }
}
