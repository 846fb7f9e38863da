//! The greeting for WebAssembly, whose functions take only numbers. Text goes both ways through one buffer.

use std::cell::RefCell;

thread_local! {
    static BUFFER: RefCell<Vec<u8>> = RefCell::default();
}

/// Gives the buffer that length, and says where it is.
#[no_mangle]
pub extern "C" fn buffer(length: usize) -> *mut u8 {
    BUFFER.with_borrow_mut(|bytes| {
        bytes.resize(length, 0);
        bytes.as_mut_ptr()
    })
}

/// Replaces the name in the buffer with its greeting, and gives the length of that.
#[no_mangle]
pub extern "C" fn greet() -> usize {
    BUFFER.with_borrow_mut(|bytes| {
        *bytes = hello_rs::greet(&String::from_utf8_lossy(bytes)).into_bytes();
        bytes.len()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_greeting_replaces_the_name() {
        unsafe { buffer(3).copy_from(b"Ada".as_ptr(), 3) };
        let length = greet();
        assert_eq!(unsafe { std::slice::from_raw_parts(buffer(length), length) }, b"Hello, Ada!");
    }
}
