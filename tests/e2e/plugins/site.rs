//! A web server on loopback, for plugins to reach or to be kept from.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

pub struct Site {
    pub address: SocketAddr,
    /// The head of each request; an empty one for a connection that sent none.
    heads: Arc<Mutex<Vec<String>>>,
}

/// A status, header lines that each end in CRLF, and a body.
pub type Response = (u16, String, String);

impl Site {
    /// Answers each request with what `respond` makes of its path and its whole head.
    pub fn start(respond: impl Fn(&str, &str) -> Response + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Self { address: listener.local_addr().unwrap(), heads: Arc::default() };
        let heads = site.heads.clone();
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let head = read_request(&stream);
                heads.lock().unwrap().push(head.clone());
                let (status, headers, body) = respond(head.split(' ').nth(1).unwrap_or_default(), &head);
                let length = body.len();
                let head =
                    format!("HTTP/1.1 {status} -\r\n{headers}connection: close\r\ncontent-length: {length}\r\n\r\n");
                // The client may stop reading a long body.
                _ = stream.write_all((head + &body).as_bytes());
            }
        });
        site
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    pub fn requests(&self) -> Vec<String> {
        self.heads.lock().unwrap().clone()
    }
}

pub fn page(content_type: &str, body: impl Into<String>) -> Response {
    (200, format!("content-type: {content_type}\r\n"), body.into())
}

pub fn redirect(location: &str) -> Response {
    (307, format!("location: {location}\r\n"), String::new())
}

fn read_request(stream: &TcpStream) -> String {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    _ = reader.take(length.unwrap_or(0)).read_to_end(&mut Vec::new());
    head.join("\n")
}
