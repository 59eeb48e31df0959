//! The keeper as a program of its own, which the host embeds.

fn main() {
    oda_keeper::run()
}
