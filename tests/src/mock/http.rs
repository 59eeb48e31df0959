//! As much HTTP/1.1 as the mock needs: persistent connections, and chunked responses that it can break off.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::TcpStream;

/// One client's connection.
pub(super) struct Connection(BufReader<TcpStream>);

/// A request as it came.
pub(super) struct Incoming {
    pub(super) method: String,
    pub(super) target: String,
    pub(super) headers: Vec<(String, String)>,
    pub(super) body: Vec<u8>,
}

impl Connection {
    pub(super) fn new(stream: TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        Ok(Self(BufReader::new(stream)))
    }

    /// Reads the next request. A closed connection is an error.
    pub(super) fn read_request(&mut self) -> io::Result<Incoming> {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            if self.0.read_until(b'\n', &mut head)? == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
        }
        let mut slots = [httparse::EMPTY_HEADER; 64];
        let mut parsed = httparse::Request::new(&mut slots);
        parsed.parse(&head).map_err(io::Error::other)?;
        let headers: Vec<(String, String)> = (parsed.headers.iter())
            .map(|header| (header.name.to_lowercase(), String::from_utf8_lossy(header.value).into_owned()))
            .collect();
        let length = headers.iter().find(|(name, _)| name == "content-length").map(|(_, value)| value.parse());
        let mut body = vec![0; length.unwrap_or(Ok(0)).map_err(io::Error::other)?];
        self.0.read_exact(&mut body)?;
        let (method, target) = (parsed.method.unwrap_or_default(), parsed.path.unwrap_or_default());
        Ok(Incoming { method: method.to_owned(), target: target.to_owned(), headers, body })
    }

    /// Sends a whole response.
    pub(super) fn respond(&mut self, status: u16, headers: &[(String, String)], body: &str) -> io::Result<()> {
        let framing = format!("content-length: {}", body.len());
        self.write((head(status, "application/json", &framing, headers) + body).as_bytes())
    }

    /// Begins an event stream.
    pub(super) fn start_stream(&mut self, headers: &[(String, String)]) -> io::Result<()> {
        self.write(head(200, "text/event-stream", "transfer-encoding: chunked", headers).as_bytes())
    }

    /// Sends part of a stream.
    pub(super) fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.write(&chunk(bytes))
    }

    /// Sends the rest of a stream together with its end, so that a client which stops reading at the API's end marker
    /// has the whole response and can use the connection again.
    pub(super) fn end_stream(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.write(&[&chunk(bytes), b"0\r\n\r\n".as_slice()].concat())
    }

    /// Fails if the client has hung up.
    pub(super) fn check_open(&self) -> io::Result<()> {
        let stream = self.0.get_ref();
        stream.set_nonblocking(true)?;
        let peeked = stream.peek(&mut [0]);
        stream.set_nonblocking(false)?;
        match peeked {
            Ok(0) => Err(ErrorKind::UnexpectedEof.into()),
            Err(error) if error.kind() != ErrorKind::WouldBlock => Err(error),
            _ => Ok(()),
        }
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.get_mut().write_all(bytes)
    }
}

fn head(status: u16, content_type: &str, framing: &str, headers: &[(String, String)]) -> String {
    let mut lines: Vec<String> = headers.iter().map(|(name, value)| format!("{name}: {value}")).collect();
    if !headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type")) {
        lines.push(format!("content-type: {content_type}"));
    }
    format!("HTTP/1.1 {status} Mock\r\n{framing}\r\n{}\r\n\r\n", lines.join("\r\n"))
}

/// Frames bytes as a chunk. An empty chunk would end the stream, so no bytes give nothing.
fn chunk(bytes: &[u8]) -> Vec<u8> {
    if bytes.is_empty() { Vec::new() } else { [format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat() }
}
