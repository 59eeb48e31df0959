//! Slow clients, large bodies and bursts.

use std::{
    io::{Read, Write},
    thread,
    time::Duration,
};

use oda_tests::{Gate, Reply, probe};

use super::{Delivery, Server, pull_request, status_of, with_rules};

#[test]
fn a_dripped_body_or_a_silent_client_is_cut_off_and_delays_nobody() {
    let oda = with_rules(&[""]);
    let server = Server::start(&oda);
    let (mut silent, mut dripping) = (server.connect(), server.connect());
    dripping.write_all(Delivery::signed("slow", vec![b' '; 100_000]).head().as_bytes()).unwrap();
    let mut tap = dripping.try_clone().unwrap();
    thread::spawn(move || {
        while tap.write_all(b" ").is_ok() {
            thread::sleep(Duration::from_millis(200));
        }
    });
    assert_eq!(server.deliver("d1"), 202);
    assert_eq!(status_of(dripping), 408);
    assert_eq!(silent.read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_burst_of_a_thousand_is_answered_in_bounded_memory() {
    let oda = with_rules(&[""]);
    let gate = Gate::new();
    oda.mock.script([(); 8].map(|()| Reply::empty().and_wait(&gate).and_text("Reviewed.")));
    let server = Server::start(&oda);
    let before = probe::peak_memory_kib(server.process.pid());

    // 100 MB in all, from more clients at once than the listener takes.
    let delivery = Delivery::of("", &pull_request(&"x".repeat(100_000)));
    let statuses: Vec<u16> = thread::scope(|scope| {
        let (server, delivery) = (&server, &delivery);
        let send = move |id: usize| server.send(&delivery.clone().with("X-GitHub-Delivery", &id.to_string()));
        let clients: Vec<_> = (0..334)
            .map(|client| scope.spawn(move || (client..1000).step_by(334).map(send).collect::<Vec<_>>()))
            .collect();
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    });
    let count = |status: u16| statuses.iter().filter(|&&other| other == status).count();
    assert_eq!((count(202), count(503)), (8, 992));
    let grown_mib = (probe::peak_memory_kib(server.process.pid()) - before) >> 10;
    assert!(grown_mib < 90, "it grew by {grown_mib} MiB");

    gate.open();
    server.wait_for_lines(8, " completed");
    assert_eq!(oda.session_ids().len(), 8);
}

#[test]
fn bodies_past_the_room_for_all_are_refused_until_it_is_free_again() {
    let oda = with_rules(&[]);
    let server = Server::start(&oda);
    // Each lacks its last byte, and three do not fit into 64 MiB.
    let head = Delivery::signed("d1", "").with("Content-Length", "25000001").head();
    let mut clients = [(); 3].map(|()| server.connect());
    for client in &mut clients {
        client.write_all(head.as_bytes()).and_then(|()| client.write_all(&vec![b' '; 25_000_000])).unwrap();
    }
    let [mut first, mut second, third] = clients;
    assert_eq!(status_of(third), 503);
    for client in [&mut first, &mut second] {
        client.write_all(b" ").unwrap();
    }
    assert_eq!([status_of(first), status_of(second), server.deliver("d2")], [401, 401, 202]);
}

#[test]
fn a_payload_of_many_small_or_deep_values_does_not_exhaust_the_profile() {
    let oda = with_rules(&[""]);
    oda.config("plugins.webhook.limits.memory_mib = 32");
    let server = Server::start(&oda);
    let (many, deep) = ("0,".repeat(1 << 20), "[".repeat(100_000) + &"]".repeat(100_000));
    assert_eq!(server.send(&Delivery::signed("d1", format!("{{\"a\":[{many}{deep}],\"number\":7}}"))), 202);
    server.wait_for_lines(1, " completed");
}
