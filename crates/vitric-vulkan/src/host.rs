//! The table through which a program's entry function reaches its queue.

use vitric_abi::Status;
use vitric_abi::{Request, Service};

use crate::{Fault, Queue};

pub const TABLE: Service = Service { request };

unsafe extern "C" fn request(device: *mut Service, request: Request, words: *const u64) -> u64 {
    // SAFETY: the table is the first field of its queue, and only the thread that started the run uses it.
    let queue = unsafe { &mut *device.cast::<Queue>() };
    if queue.fault.is_some() {
        return 0;
    }
    // SAFETY: the program vouches for its requests.
    unsafe { serve(queue, request, words) }.unwrap_or_else(|fault| {
        queue.fault = Some(fault);
        0
    })
}

/// # Safety
/// The words are those that the request describes, and the memory that they name is valid for it.
unsafe fn serve(queue: &mut Queue, request: Request, words: *const u64) -> Result<u64, Fault> {
    // SAFETY: the caller's promise.
    unsafe {
        let word = |number: usize| words.add(number).read();
        match request {
            Request::Allocate => return queue.allocate(word(0), word(1) as usize),
            Request::Free => queue.free(word(0)),
            // An empty buffer may have no address.
            Request::Upload if word(2) == 0 => queue.upload(word(0), &[])?,
            Request::Upload => {
                queue.upload(word(0), std::slice::from_raw_parts(word(1) as *const u8, word(2) as usize))?
            }
            Request::Download => queue.download(word(0) as *mut u8, word(1), word(2) as usize)?,
            Request::Dispatch => queue.dispatch(word(0) as usize, word(1), word(2) as Status, words.add(3))?,
            Request::Time => queue.timer = Some(word(0)),
            Request::Wait => queue.wait()?,
            Request::Text => unreachable!("a device has no strings"),
        }
    }
    Ok(1)
}
