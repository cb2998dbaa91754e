//! A run's strings: the numbers that its inputs get, and the service that its steps call.
#![allow(unsafe_code)]

use std::sync::Arc;

use rustc_hash::FxHashMap;
use vitric_abi::{Request, Service};
use vitric_graph::{DType, Inputs, Tensor};
use vitric_plan::Plan;
use vitric_text::{Dictionary, Strings, TextOp, TooMuchText};

use super::arguments::Arguments;

/// By the numbers of their kernels.
pub type TextOps = FxHashMap<u64, Arc<TextOp>>;

pub fn operations(plan: &Plan) -> TextOps {
    plan.text_calls()
        .filter_map(|call| Some((call.kernel.as_u32().into(), plan.kernel(call).text()?.clone())))
        .collect()
}

/// It is kept from run to run, for its memory.
#[derive(Default)]
pub struct Text {
    strings: Strings,
    /// Those of all inputs, end to end.
    numbers: Vec<u32>,
}

impl Text {
    /// Gives each of the program's tensors to `take`, with numbers in place of strings.
    pub fn admit(
        &mut self,
        known: &Arc<Dictionary>,
        arguments: &Arguments<'_>,
        mut take: impl FnMut(usize, &[u8]),
    ) -> Result<(), TooMuchText> {
        self.strings.start(known);
        self.numbers.clear();
        let is_text = |tensor: &usize| arguments.dtype(*tensor) == DType::Text;
        for string in (0..arguments.count()).filter(is_text).flat_map(|tensor| arguments.strings(tensor)) {
            self.numbers.push(self.strings.intern(string)?);
        }
        let mut rest = &self.numbers[..];
        for tensor in 0..arguments.count() {
            let own = is_text(&tensor).then(|| rest.split_off(..arguments.shape(tensor).iter().product())).flatten();
            take(tensor, own.map_or_else(|| arguments.data(tensor), bytemuck::cast_slice));
        }
        Ok(())
    }

    /// Puts strings in place of their numbers.
    pub fn deliver(&self, outputs: &mut [Tensor]) -> Result<(), TooMuchText> {
        for tensor in outputs.iter_mut().filter(|tensor| tensor.dtype == DType::Text) {
            *tensor = Tensor::from_strings(std::mem::take(&mut tensor.shape), self.strings.all(&tensor.data))?;
        }
        Ok(())
    }

    pub fn service<'a>(&'a mut self, operations: &'a TextOps) -> TextService<'a> {
        TextService { table: Service { request }, strings: &mut self.strings, operations, fault: None }
    }
}

#[repr(C)]
pub struct TextService<'a> {
    /// First, so that the table's address is this one's.
    table: Service,
    strings: &'a mut Strings,
    operations: &'a TextOps,
    pub fault: Option<String>,
}

unsafe extern "C" fn request(service: *mut Service, _: Request, words: *const u64) -> u64 {
    // SAFETY: the table is the first field of its service. The words are those of `Request::Text`, so they name whole
    // buffers, of which the operands have been written and the target is none of those.
    let (service, kernel, operands, result) = unsafe {
        let [kernel, buffers @ ..] = words.cast::<[u64; 7]>().read();
        let place = |at: usize| match buffers[2 * at + 1] {
            0 => (std::ptr::dangling_mut(), 0),
            bytes => (buffers[2 * at] as *mut u8, bytes as usize),
        };
        let (target, bytes) = place(0);
        target.write_bytes(0, bytes);
        let operands = [1, 2].map(place).map(|(start, bytes)| std::slice::from_raw_parts(start, bytes));
        (&mut *service.cast::<TextService<'_>>(), kernel, operands, std::slice::from_raw_parts_mut(target, bytes))
    };
    service.fault = service.strings.apply(&service.operations[&kernel], operands, result).err();
    service.fault.is_none().into()
}
