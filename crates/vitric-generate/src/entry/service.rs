//! How the entry function makes a request.

use vitric_abi::Request;
use vitric_kernel::{Builder, HostCall, Statement, Type, Value};

use super::table_entry;

#[derive(Clone, Copy)]
pub struct Service {
    table: Value,
    /// A slot with room for those of any request.
    words: Value,
}

impl Service {
    /// Adds its parameter.
    pub fn new(b: &mut Builder, words: usize) -> Self {
        Self { table: b.param(Type::PTR), words: b.slot(8 * words as u32) }
    }

    pub fn request(self, b: &mut Builder, request: Request, arguments: &[Value]) -> Value {
        arguments.iter().enumerate().for_each(|(number, &word)| b.store(word, table_entry(self.words, number)));
        let result = b.fresh(Type::PTR);
        b.push(Statement::Host { host: self.table, call: HostCall::Request { result, request, words: self.words } });
        result
    }
}
