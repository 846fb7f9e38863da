//! What the shared library exports. The caller gives each answer back to `hello_free`.

use std::ffi::{c_char, CStr, CString};

/// # Safety
/// `text` must be a C string.
unsafe fn answer(function: fn(&str) -> String, text: *const c_char) -> *mut c_char {
    let text = CStr::from_ptr(text).to_string_lossy();
    CString::new(function(&text)).unwrap_or_default().into_raw()
}

#[no_mangle]
unsafe extern "C" fn hello_greet(name: *const c_char) -> *mut c_char {
    answer(crate::greet, name)
}

#[no_mangle]
unsafe extern "C" fn hello_free(text: *mut c_char) {
    drop(CString::from_raw(text));
}
