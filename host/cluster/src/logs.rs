//! A Pod's log, as it is written.

use bytes::Bytes;
use futures::{AsyncReadExt, Stream};

use crate::Address;
use crate::ApiError;
use crate::Connection;

const CHUNK_BYTES: usize = 16 << 10;

impl Connection {
    pub async fn stream_pod_log(
        &self,
        pod: Address<'_>,
        query: &[(&str, &str)],
    ) -> Result<impl Stream<Item = std::io::Result<Bytes>> + Send + use<>, ApiError> {
        let request = http::Request::get(pod.url("log", query)).body(Vec::new());
        let request = request.map_err(|error| ApiError::Answered { code: 400, message: error.to_string() })?;
        let reader =
            self.unless_down(self.client.request_stream(request)).await?.map_err(|error| self.explain(error))?;
        Ok(futures::stream::try_unfold(Box::pin(reader), |mut reader| async move {
            let mut chunk = vec![0; CHUNK_BYTES];
            let length = reader.read(&mut chunk).await?;
            chunk.truncate(length);
            Ok((length > 0).then(|| (chunk.into(), reader)))
        }))
    }
}
