//! Asks CPython where the program is.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::LazyLock;

use super::preload::find;

type Object = *mut c_void;

struct Interpreter {
    is_initialized: unsafe extern "C" fn() -> c_int,
    thread_state: unsafe extern "C" fn() -> Object,
    take_lock: unsafe extern "C" fn() -> c_int,
    release_lock: unsafe extern "C" fn(c_int),
    frame: unsafe extern "C" fn() -> Object,
    line: unsafe extern "C" fn(Object) -> c_int,
    code: unsafe extern "C" fn(Object) -> Object,
    attribute: unsafe extern "C" fn(Object, *const c_char) -> Object,
    file_name: unsafe extern "C" fn(Object) -> Object,
    bytes: unsafe extern "C" fn(Object) -> *const c_char,
    release: unsafe extern "C" fn(Object),
}

// SAFETY: these are the functions' types in CPython's stable ABI.
static INTERPRETER: LazyLock<Option<Interpreter>> = LazyLock::new(|| unsafe {
    Some(Interpreter {
        is_initialized: find(c"Py_IsInitialized")?,
        thread_state: find(c"PyGILState_GetThisThreadState")?,
        take_lock: find(c"PyGILState_Ensure")?,
        release_lock: find(c"PyGILState_Release")?,
        frame: find(c"PyEval_GetFrame")?,
        line: find(c"PyFrame_GetLineNumber")?,
        code: find(c"PyFrame_GetCode")?,
        attribute: find(c"PyObject_GetAttrString")?,
        file_name: find(c"PyUnicode_EncodeFSDefault")?,
        bytes: find(c"PyBytes_AsString")?,
        release: find(c"Py_DecRef")?,
    })
});

pub(crate) fn is_present() -> bool {
    INTERPRETER.is_some()
}

/// The file and line that this thread runs. It takes the interpreter's lock, so hold none of ours.
pub(crate) fn current_line() -> Option<String> {
    let python = INTERPRETER.as_ref()?;
    let given = |object: Object| (!object.is_null()).then_some(object);
    // SAFETY: the interpreter runs, and its lock is held while its objects are used. Each new
    // reference is released once.
    unsafe {
        if (python.is_initialized)() == 0 || (python.thread_state)().is_null() {
            return None;
        }
        let before = (python.take_lock)();
        let place = given((python.frame)()).and_then(|frame| {
            let code = (python.code)(frame);
            let name = given((python.attribute)(code, c"co_filename".as_ptr()));
            let encoded = name.and_then(|name| given((python.file_name)(name)));
            let place = encoded.map(|encoded| {
                let file = CStr::from_ptr((python.bytes)(encoded)).to_string_lossy();
                format!("{file}:{}", (python.line)(frame))
            });
            for object in [Some(code), name, encoded].into_iter().flatten() {
                (python.release)(object);
            }
            place
        });
        (python.release_lock)(before);
        place
    }
}
