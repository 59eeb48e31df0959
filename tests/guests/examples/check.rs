//! The test check on its own.

oda_guest::export_check!(oda_test_guests::Obedient);
