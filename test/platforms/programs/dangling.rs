// Reads a box after dropping it.

use std::ptr::{read_volatile, write_volatile};

#[inline(never)]
fn open_session(session: &mut *mut [u64; 6]) {
    unsafe { write_volatile(session, Box::into_raw(Box::new([7; 6]))) }
}

#[inline(never)]
fn close_session(session: *mut [u64; 6]) {
    drop(unsafe { Box::from_raw(session) });
    println!("closed");
}

#[inline(never)]
fn use_session(session: *mut [u64; 6]) -> u64 {
    unsafe { read_volatile(session.cast()) }
}

fn main() {
    let mut session = std::ptr::null_mut();
    open_session(&mut session);
    close_session(session);
    println!("{}", use_session(session));
}
