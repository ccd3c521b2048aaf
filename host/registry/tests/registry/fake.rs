//! An HTTP server on loopback that answers as a test tells it to.

use std::sync::{Arc, Mutex};

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use wasmop_registry::Reference;

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub authorization: Option<String>,
}

pub struct Fake {
    pub address: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Fake {
    /// Serves until the test's runtime ends.
    pub async fn start(mut answer: impl FnMut(&Request) -> Vec<u8> + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let fake = Self { address: listener.local_addr().unwrap().to_string(), requests: Arc::default() };
        let requests = fake.requests.clone();
        tokio::spawn(async move {
            loop {
                let mut stream = BufReader::new(listener.accept().await.unwrap().0);
                let request = read_request(&mut stream).await;
                requests.lock().unwrap().push(request.clone());
                // The client hangs up on an answer that is too long.
                stream.write_all(&answer(&request)).await.ok();
            }
        });
        fake
    }

    pub fn reference(&self, name: &str) -> Reference {
        format!("{}/{name}", self.address).parse().unwrap()
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    pub fn count(&self, path_part: &str) -> usize {
        self.requests().iter().filter(|request| request.path.contains(path_part)).count()
    }
}

/// With no Content-Length, so the client learns the body's size only by reading it.
pub fn reply(status: u16, headers: &[&str], body: impl AsRef<[u8]>) -> Vec<u8> {
    let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
    [format!("HTTP/1.1 {status} X\r\nConnection: close\r\n{headers}\r\n").as_bytes(), body.as_ref()].concat()
}

async fn read_request(stream: &mut BufReader<TcpStream>) -> Request {
    let (mut request, mut length) = (Request::default(), 0);
    loop {
        let mut line = String::new();
        stream.read_line(&mut line).await.unwrap();
        match line.trim_end().split_once(' ') {
            None => break,
            Some(("authorization:", value)) => request.authorization = Some(value.into()),
            Some(("content-length:", value)) => length = value.parse().unwrap(),
            Some((method, rest)) if request.method.is_empty() => {
                (request.method, request.path) = (method.into(), rest.replace(" HTTP/1.1", ""));
            }
            Some(_) => {}
        }
    }
    stream.read_exact(&mut vec![0; length]).await.unwrap();
    request
}
