//! Work that is built once, however many nodes ask for it.

use vitric_size::Size;

use crate::{Builder, Graph, Result, Value};

/// A name, operands and sizes.
pub(super) type Key = (&'static str, Vec<Value>, Vec<Size>);

impl Builder<'_> {
    /// Gives what it has given before for this name, these operands and these sizes, if that is in reach. It is for work that each
    /// layer of a model would repeat, and that rewrites would take several rounds to share.
    pub fn once(
        &self,
        name: &'static str,
        operands: &[Value],
        sizes: &[Size],
        make: impl FnOnce() -> Result<Vec<Value>>,
    ) -> Result<Vec<Value>> {
        let key = (name, operands.to_vec(), sizes.to_vec());
        let earlier = self.notes.borrow().made.get(&key).cloned();
        let values = earlier.map_or_else(make, Ok)?;
        if self.region.get() == Graph::TOP {
            self.notes.borrow_mut().made.insert(key, values.clone());
        }
        Ok(values)
    }
}
