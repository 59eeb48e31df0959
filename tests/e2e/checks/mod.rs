//! The invariant checks: each rule fires, a finding stops only its own operation, and the operator selects them.

mod cases;
mod failure;
mod rules_of_the_loop;
mod rules_of_the_tools;
mod selection;
mod stored_logs;
