//! Serving the list of stored sessions a page at a time.

use std::{cell::Cell, iter::Peekable};

use oda_events::{
    Failure, code,
    command::{ListSessions, SessionPage, SessionSummary},
};

use crate::{
    agent::real_folder,
    session::{Listed, Listing, Store},
};

const SESSIONS_PER_PAGE: usize = 100;

/// Keeps the rest of the latest listing, with the request that would ask for it. Sorting the store anew
/// for each page would make reading all of it quadratic.
#[derive(Default)]
pub(super) struct Pager(Cell<Option<(ListSessions, Peekable<Listing>)>>);

impl Pager {
    pub(super) async fn page(&self, store: &Store, request: ListSessions) -> Result<SessionPage, Failure> {
        let kept = self.0.take().filter(|(expected, _)| *expected == request);
        let (store, cwd) = (store.clone(), request.cwd.clone());
        let read = move || {
            let mut listing = kept.map_or_else(|| start(&store, request), |(_, listing)| Ok(listing))?;
            let readable = listing
                .by_ref()
                .filter_map(|listed| listed.inspect_err(|failure| tracing::warn!("{}", failure.message)).ok());
            let page: Vec<Listed> = readable.take(SESSIONS_PER_PAGE).collect();
            let next = listing.peek().and(page.last()).map(Listed::cursor);
            Ok::<_, Failure>((page, next, listing))
        };
        let (page, next, listing) =
            tokio::task::spawn_blocking(read).await.map_err(|error| Failure::new(code::UNKNOWN, error))??;
        self.0.set(next.is_some().then(|| (ListSessions { cwd, cursor: next.clone() }, listing)));
        Ok(SessionPage { sessions: page.into_iter().map(summarise).collect(), next })
    }
}

fn start(store: &Store, ListSessions { cwd, cursor }: ListSessions) -> Result<Peekable<Listing>, Failure> {
    // A folder that is gone may still have sessions.
    let resolve =
        |cwd: String| real_folder(&cwd).or_else(|failure| if cwd.starts_with('/') { Ok(cwd) } else { Err(failure) });
    let listing = store.list()?.in_folder(cwd.map(resolve).transpose()?);
    let Some(cursor) = cursor else { return Ok(listing.peekable()) };
    let unknown = || Failure::new(code::INVALID_ARGUMENT, format!("{cursor:.80} is not a cursor that a list gave"));
    listing.after(&cursor).map(Listing::peekable).ok_or_else(unknown)
}

fn summarise(Listed { header, title, updated }: Listed) -> SessionSummary {
    SessionSummary { session_id: header.id, cwd: header.cwd, title, updated_at: format!("{updated:.3}") }
}
