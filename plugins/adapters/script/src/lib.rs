//! An adapter that plays a fixed conversation in place of a model.
