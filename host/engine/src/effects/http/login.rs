//! Requests for which the host logs in, so that the plugin never holds the token.

use bytes::Bytes;
use http::{HeaderValue, Method, Request, Response, StatusCode, header};
use url::Url;
use wasmop_model::interface::Error;
use wasmop_model::interface::options::{self, HttpCredentials, HttpOptions};
use wasmop_model::reconciler::without_secrets;
use wasmop_sandbox::HttpError;
use wasmop_sources::{Error as SourceError, GitHubApp};

use crate::effects::World;

const OPTIONS_HEADER: &str = "wasmop-options";

pub fn take_options(request: &mut Request<Bytes>) -> Result<HttpOptions, String> {
    let text = request.headers_mut().remove(OPTIONS_HEADER);
    options::parse(&text.map(|text| String::from_utf8_lossy(text.as_bytes()).into_owned()).unwrap_or_default())
}

impl World {
    pub(super) async fn follow_as_app(
        &self,
        credentials: &HttpCredentials,
        url: Url,
        mut request: Request<Bytes>,
    ) -> Result<Response<Bytes>, HttpError> {
        let failed = |error: Error| HttpError::Failed(error.message);
        self.check_request(request.method(), &url)?;
        let secret = self.secret(&credentials.secret).await.map_err(failed)?;
        let app = self.github_app(&secret, &credentials.github_app).map_err(failed)?;
        if url.origin() != app.api_url.origin() {
            let api = without_secrets(&app.api_url);
            return Err(HttpError::Failed(format!("the GitHub App's token goes only to its API server, {api}")));
        }
        if self.stand_ins.is_some() {
            return self.follow(url, request).await;
        }
        let token = self.authorize(&mut request, &app, None).await?;
        let response = self.follow(url.clone(), request.clone()).await?;
        if response.status() != StatusCode::UNAUTHORIZED {
            return Ok(response);
        }
        self.authorize(&mut request, &app, Some(&token)).await?;
        self.follow(url, request).await
    }

    /// Gives the token, which is another than the one that was `refused`.
    async fn authorize(
        &self,
        request: &mut Request<Bytes>,
        app: &GitHubApp,
        refused: Option<&str>,
    ) -> Result<String, HttpError> {
        let client = self.client(&app.api_url, request.extensions().get()).await?;
        // An exchange changes nothing, so it is allowed wherever a GET is.
        let visit = |url: &Url| {
            self.check_request(&Method::GET, url).map_err(|_| SourceError::NotGranted { url: url.to_string() })
        };
        let token = self.capabilities.services.sources.tokens().get(app, &client, &visit, refused).await;
        let token = token.map_err(|error| match error {
            SourceError::NotGranted { .. } => HttpError::Denied,
            error => HttpError::Failed(error.to_string()),
        })?;
        self.mask_token(&token);
        let mut value = HeaderValue::try_from(format!("Bearer {token}"))
            .map_err(|_| HttpError::Failed("the GitHub App's token is not fit for a header".into()))?;
        value.set_sensitive(true);
        request.headers_mut().insert(header::AUTHORIZATION, value);
        Ok(token)
    }
}
