//! An event before it has a place in the log.

use oda_events::{
    Kind,
    event::{Replace, SurfaceOp},
};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

/// An event without its seq and time. A reference to any payload converts into one.
#[derive(Debug)]
pub struct Draft {
    pub(super) kind: &'static str,
    pub(super) data: Box<RawValue>,
    pub(super) surface_op: Option<SurfaceOp>,
    pub(super) sources: Vec<u64>,
}

impl Draft {
    /// An event whose payload is JSON already.
    pub fn raw(kind: &'static str, data: Box<RawValue>) -> Self {
        Self { kind, data, surface_op: None, sources: Vec::new() }
    }

    /// Its message goes at the end of the history.
    #[must_use]
    pub fn appended(self) -> Self {
        Self { surface_op: Some(SurfaceOp::Append), ..self }
    }

    /// Its message stands in for those logged at `seqs`, a run of the history. For no seqs it is appended.
    #[must_use]
    pub fn replacing(self, seqs: Vec<u64>) -> Self {
        let (Some(&start_seq), Some(&end_seq)) = (seqs.first(), seqs.last()) else { return self.appended() };
        Self { surface_op: Some(SurfaceOp::Replace(Replace { start_seq, end_seq })), sources: seqs, ..self }
    }

    /// It answers the event at `seq`, if there is one.
    #[must_use]
    pub fn answering(self, seq: Option<u64>) -> Self {
        Self { sources: seq.into_iter().collect(), ..self }
    }
}

impl<Payload: Kind + Serialize> From<&Payload> for Draft {
    fn from(payload: &Payload) -> Self {
        Self::raw(Payload::KIND, to_raw_value(payload).expect("a payload is plain data"))
    }
}
