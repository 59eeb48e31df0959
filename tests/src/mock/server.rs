//! The mock's threads: one accepts, and one for each connection judges its requests and plays the replies.

use std::io;
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use super::http::{Connection, Incoming};
use super::reply::{Form, Reply};
use super::rules::Refusal;
use super::wire::{self, Action};
use super::{Api, Request, State, view};
use crate::wait::Watched;

/// How often a held reply looks whether its client is still there.
const HANGUP_CHECK: Duration = Duration::from_millis(10);

pub(super) fn accept(listener: &TcpListener, state: &Arc<Watched<State>>) {
    for stream in listener.incoming().flatten().take_while(|_| !state.lock().stopped) {
        let number = state.update(|state| {
            state.connections += 1;
            state.connections
        });
        let state = Arc::clone(state);
        thread::spawn(move || serve(stream, number, &state));
    }
}

/// Answers requests until either side closes the connection.
fn serve(stream: TcpStream, number: usize, state: &Watched<State>) -> io::Result<()> {
    let mut connection = Connection::new(stream)?;
    loop {
        let incoming = connection.read_request()?;
        let api = Api::at(&incoming.target).unwrap_or(Api::ChatCompletions);
        let (request, reply) = match admit(incoming, number, state) {
            Ok(admitted) => admitted,
            Err(Refusal { status, message }) => {
                let body = api.error_body(status, &message).to_string();
                state.update(|state| state.refusals.push(message));
                connection.respond(status, &[], &body)?;
                continue;
            }
        };
        match &reply.form {
            Form::Status(status, body) => connection.respond(*status, &reply.headers, body)?,
            Form::Error(status, message) => {
                connection.respond(*status, &reply.headers, &api.error_body(*status, message).to_string())?;
            }
            Form::Stream | Form::Bare => {
                let actions = wire::encode(&request, &reply, &mut state.lock().ledger);
                let played = connection.start_stream(&reply.headers).and_then(|()| play(&mut connection, actions));
                if !played.inspect_err(|_| state.update(|state| state.hangups += 1))? {
                    return Ok(());
                }
            }
        }
    }
}

/// Records a request, judges it and picks its reply.
fn admit(incoming: Incoming, connection: usize, state: &Watched<State>) -> Result<(Arc<Request>, Reply), Refusal> {
    let request = Arc::new(view::read(incoming, connection)?);
    let (queued, responder) = state.update(|state| {
        state.requests.push(Arc::clone(&request));
        state.rules.check(&request)?;
        state.ledger.check(&request)?;
        let position = state.queue.iter().position(|(condition, _)| condition(&request));
        Ok::<_, Refusal>((position.and_then(|position| state.queue.remove(position)), state.responder.clone()))
    })?;
    // The responder runs unlocked, because a test's closure may block.
    let reply = queued.map(|(_, reply)| reply).or_else(|| Some(responder?(&request)));
    let reply = reply.ok_or_else(|| format!("no reply is scripted for {:.200?}", request.fresh()))?;
    Ok((request, reply))
}

/// Plays a stream, and says whether the connection can be used again. It fails if the client hangs up.
fn play(connection: &mut Connection, actions: Vec<Action>) -> io::Result<bool> {
    for action in actions {
        match action {
            Action::Send(bytes) => connection.send(&bytes)?,
            Action::Wait(gate) => {
                gate.arrive();
                while !gate.opens_within(HANGUP_CHECK) {
                    connection.check_open()?;
                }
            }
            Action::End(bytes) => return connection.end_stream(&bytes).map(|()| true),
        }
    }
    Ok(false)
}
